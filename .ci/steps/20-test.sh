#!/bin/bash
# The README's test command, then the concurrent code under the race detector and the numerical code without assembly.
set -euo pipefail

go test ./...
# The public tables add time, but no code path, to the rest.
export LAMINA_TESTDATA=
go test -race ./fit ./internal/jobs ./internal/parallel ./serve ./table
go test -race -run 'Threads|Interrupted' .
go test -tags purego ./internal/kernel ./nn ./fit
go test -tags purego -run Stored .
