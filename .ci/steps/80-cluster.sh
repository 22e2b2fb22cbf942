#!/bin/bash
# The cluster module, against a real Temporal server and a real S3 store on loopback.
set -euo pipefail
. .ci/install.sh
conda_env cluster temporalio-cli seaweedfs
install_golangci_lint
hash temporal weed # Without them the tests would skip.

cd cmd/lamina-cluster
go mod tidy -diff
go test -count=1 .
golangci-lint run
