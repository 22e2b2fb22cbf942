#!/bin/bash
# Everything builds without cgo for each supported system and architecture.
set -euo pipefail

for platform in linux/amd64 darwin/arm64 windows/amd64; do
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build ./...
done
