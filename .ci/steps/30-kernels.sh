#!/bin/bash
# Checks the generated assembly, and runs the NEON kernels under emulation.
set -euo pipefail

if ! hash qemu-aarch64 aarch64-linux-gnu-objdump x86_64-linux-gnu-objdump 2>/dev/null; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update -qq
  $as_root apt-get install -y -qq qemu-user binutils-aarch64-linux-gnu binutils-x86-64-linux-gnu
fi

# The generated files are current, and their hand-made encodings agree with objdump.
go vet -C internal/kernel/gen .
go test -C internal/kernel/gen -count=1 .

export GOARCH=arm64 CGO_ENABLED=0
go vet ./internal/kernel
go test -exec qemu-aarch64 ./internal/kernel ./nn
