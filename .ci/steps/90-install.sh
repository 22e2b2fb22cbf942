#!/bin/bash
# Lamina as a user gets it, away from the checkout: from a release archive, by go install
# from a git URL, and as a library of another module. Each must give the same predictions.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
module=$(go list -m) platform=$(go env GOOS)/$(go env GOARCH)
export CGO_ENABLED=0

# Untrimmed paths let this reuse what the other steps have compiled.
archive=$(GOFLAGS=-trimpath=false DIST=$work/dist scripts/release.sh v0.0.0-check "$platform")

# A repository of the tracked files stands in for the public one, and git may reach no other.
git init -q -b main "$work/origin"
git ls-files -z | tar -c --null -T - | tar -x -C "$work/origin"
git -C "$work/origin" add -A
git -C "$work/origin" -c user.name=check -c user.email=check@localhost -c commit.gpgsign=false commit -qm check
commit=$(git -C "$work/origin" rev-parse HEAD)
export GOPRIVATE=${module%/*} GIT_ALLOW_PROTOCOL=file
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$work/origin.insteadOf GIT_CONFIG_VALUE_0=https://$module

cd "$work/dist"
sha256sum --quiet -c SHA256SUMS
mkdir "$work/archive"
tar -xf "$archive" -C "$work/archive" --strip-components 1
cd "$work"
cp archive/examples/houses*.csv .
archive/lamina --version | grep -F v0.0.0-check

mkdir installed
GOBIN=$work/installed go install "$module/cmd/lamina@$commit"
installed/lamina --version | grep -F "${commit:0:12}"

for way in archive installed; do
  $way/lamina train houses.csv --target price --preset plain -o $way.lamina >$way.log 2>&1 || { cat $way.log; exit 1; }
  $way/lamina predict $way.lamina houses-new.csv >$way.csv
done

# A release embeds the static playground. After go install, the Go toolchain must compile the same files.
PATH=/nonexistent archive/lamina studio --export archive-site
installed/lamina studio --export installed-site
diff -r --exclude engine.wasm archive-site installed-site
[ -s archive-site/engine.wasm ] && [ -s installed-site/engine.wasm ] || exit 1

mkdir library
cat >library/main.go <<GO
package main

import (
	"context"
	"log"
	"os"

	"$module"
	"$module/table"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx, config := context.Background(), lamina.Config{Targets: []string{"price"}, Preset: lamina.Plain}
	model, _, err := lamina.Train(ctx, must(table.Open("../houses.csv", table.Options{})), config, lamina.Options{})
	must(must(model, err).WritePredictions(ctx, must(table.Open("../houses-new.csv", table.Options{})), os.Stdout, "csv", lamina.PredictOptions{}))
}
GO
(cd library && go mod init example.com/library 2>/dev/null && go get "$module@$commit" && go run . >../library.csv)

[ "$(wc -l <archive.csv)" = "$(wc -l <houses-new.csv)" ]
cmp archive.csv installed.csv
cmp archive.csv library.csv
