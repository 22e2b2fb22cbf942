#!/usr/bin/env bash
# Builds a Python wheel for each platform, with the lamina program inside. It needs Go and Python 3.11.
# usage: scripts/build-wheels.sh DIRECTORY [OS/ARCH...]    for example scripts/build-wheels.sh dist linux/amd64
set -euo pipefail
[ $# -gt 0 ] || { sed -n '3s/^# //p' "$0" >&2; exit 2; }
mkdir -p "$1"
output_directory=$(cd "$1" && pwd)
shift
[ $# -gt 0 ] || set -- {linux,darwin,windows}/{amd64,arm64}
cd "$(dirname "$0")/.."
GOFLAGS="-trimpath $(go env GOFLAGS)"
export GOFLAGS

# Embed the static playground, so that studio --export needs no Go toolchain.
go generate ./cmd/internal/studio/site >&2
for platform; do
  GOOS=${platform%/*} GOARCH=${platform#*/} GOFLAGS="$GOFLAGS -tags=embedwasm" python3 python/build_backend.py "$output_directory"
done
