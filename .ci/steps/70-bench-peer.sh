#!/usr/bin/env bash
# The benchmark's Go peer is a nested module, which `go vet ./...` at the root does not reach.
set -euo pipefail
go vet -C bench/gomlx ./...
