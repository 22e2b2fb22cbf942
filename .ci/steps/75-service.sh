#!/bin/bash
# The example service is a nested module, so that its SQLite driver reaches no user of the library.
set -euo pipefail
. .ci/install.sh
install_golangci_lint

cd examples/service
go mod tidy -diff
go test .
golangci-lint run
