#!/bin/bash
# Runs the ONNX and Go exports of every kind of model against predict.
set -euo pipefail
. .ci/install.sh

if [ -z "${LAMINA_PYTHON:-}" ]; then
  conda_env onnx onnx=1.22 'onnxruntime=1.26=*cpu*'
  export LAMINA_PYTHON=$LAMINA_TOOLS/onnx/bin/python
fi

go test -count=1 -run AgreesWithPredict ./onnx ./gosource
