#!/bin/bash
# Formatting, vet and linters on code and tests; types on Python source; generated files.
set -euo pipefail
. .ci/install.sh
conda_env lint ruff mypy
install_golangci_lint
bin=$LAMINA_TOOLS/lint/bin

unformatted=$(git ls-files '*.go' | xargs gofmt -l)
[ -z "$unformatted" ] || { echo "run gofmt -w on: $unformatted"; exit 1; }
go vet ./...
go mod tidy -diff
golangci-lint run ./...

git ls-files '*.py' | xargs "$bin/ruff" check --quiet
# The python step checks the package's types, where its dependencies are installed.
git ls-files '*.py' | grep -vE 'testdata/|^python/(lamina|tests)/' | xargs "$bin/mypy" --strict --no-namespace-packages --ignore-missing-imports \
  --allow-untyped-decorators --allow-untyped-calls --cache-dir "$LAMINA_TOOLS/mypy-cache"

go generate ./examples/...
git diff --exit-code --stat -- 'examples/*.csv'
