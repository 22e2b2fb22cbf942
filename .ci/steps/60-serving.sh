#!/bin/bash
# The server, on loopback, against Triton's client, Prometheus's parser and an OpenAPI validator.
set -euo pipefail
. .ci/install.sh
conda_env serving python=3.12 tritonclient geventhttpclient prometheus_client openapi-spec-validator

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
go build -o "$work/lamina" ./cmd/lamina
"$LAMINA_TOOLS/serving/bin/python" serve/testdata/clients.py "$work/lamina" examples/houses.csv "$work"
