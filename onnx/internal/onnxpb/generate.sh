#!/bin/bash
# Usage: generate.sh PATH/TO/onnx-ml.proto, with protoc and protoc-gen-go on the PATH.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

# A name of our own lets a program link this beside another copy of ONNX's types.
sed 's/^package onnx;/package lamina.onnx;/' "$1" >"$work/lamina-onnx.proto"
protoc -I "$work" --descriptor_set_out="$work/set" lamina-onnx.proto
protoc --descriptor_set_in="$work/set" --go_out="$work" --go_opt=paths=source_relative \
  --go_opt=Mlamina-onnx.proto=github.com/lamina/lamina/onnx/internal/onnxpb lamina-onnx.proto
cp "$work/lamina-onnx.pb.go" "$(dirname "$0")/onnx.pb.go"
