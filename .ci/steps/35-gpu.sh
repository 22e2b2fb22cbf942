#!/bin/bash
# The GPU kernel assembles for every supported architecture, and lamina does not link its driver.
# The tests that need a GPU skip without one.
set -euo pipefail
. .ci/install.sh
conda_env cuda cuda-nvcc-tools
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for architecture in sm_80 sm_86 sm_89 sm_90 sm_100 sm_120; do
  ptxas --warning-as-error --gpu-name "$architecture" --output-file "$work/kernel.cubin" internal/cuda/generated.ptx
done

if CGO_ENABLED=0 go list -deps ./cmd/lamina | grep purego; then
  echo "lamina imports purego, which would make it dynamically linked" >&2
  exit 1
fi
