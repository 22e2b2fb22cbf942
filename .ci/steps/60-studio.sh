#!/bin/bash
# The studio and the static playground: lint and types, then the browser tests in Chromium and Firefox.
set -euo pipefail
. .ci/install.sh
hash chromium 2>/dev/null || debian_packages chromium
hash firefox-esr 2>/dev/null || hash firefox 2>/dev/null || debian_packages firefox-esr
if [[ $(node --version 2>/dev/null) != v26.* ]]; then
  conda_env node nodejs=26
  PATH=$LAMINA_TOOLS/node/bin:$PATH
fi
install_golangci_lint

cd cmd/internal/studio
trap 'rm -rf node_modules' EXIT # One package has Go source, which ./... would match.
npm ci --no-audit --no-fund --prefer-offline
npm run --silent check

golangci-lint run --build-tags browser ./browsertest
GOOS=js GOARCH=wasm go vet -tags unicodeonly ./wasm
go test -tags browser -count=1 ./browsertest
