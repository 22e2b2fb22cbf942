#!/usr/bin/env bash
# Builds an archive for each platform, and their checksums, into $DIST (default: dist).
# usage: scripts/release.sh VERSION [OS/ARCH...]    for example scripts/release.sh v1.2.0 linux/amd64
set -euo pipefail
[[ ${1:-} =~ ^v[0-9][0-9A-Za-z.+-]*$ ]] || { sed -n '3s/^# //p' "$0" >&2; exit 2; }
version=$1
shift
[ $# -gt 0 ] || set -- {linux,darwin,windows}/{amd64,arm64}

dist=${DIST:-$(dirname "$0")/../dist}
mkdir -p "$dist"
dist=$(cd "$dist" && pwd)
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CGO_ENABLED=0 GOFLAGS="-trimpath $(go env GOFLAGS)"

# The licenses of the linked modules must be distributed with the binary.
print_licenses() {
  go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/lamina | sort -u |
    while read -r module directory; do
      printf '\n==== %s\n\n' "$module"
      find "$directory" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) -exec cat {} +
    done
}

# Embed the static playground, so that studio --export needs no Go toolchain.
go generate ./cmd/internal/studio/site

archives=()
for platform; do
  export GOOS=${platform%/*} GOARCH=${platform#*/}
  name=lamina-$version-$GOOS-$GOARCH program=$work/lamina$(go env GOEXE) format=tar.gz
  [ "$GOOS" != windows ] || format=zip
  go build -tags embedwasm -o "$program" -ldflags "-s -w -X $(go list ./cmd/internal/cli).version=$version" ./cmd/lamina
  print_licenses >"$work/THIRD-PARTY-LICENSES"
  # Git writes both formats, and dates the files by the commit, so a rebuild gives the same bytes.
  git archive -o "$dist/$name.$format" --prefix "$name/" --add-file "$program" --add-file "$work/THIRD-PARTY-LICENSES" \
    HEAD LICENSE ':(glob)**/README.md' docs examples ':!examples/generate' ':!bench'
  archives+=("$name.$format")
  echo "$dist/$name.$format"
done
cd "$dist"
if hash sha256sum 2>/dev/null; then sha256sum "${archives[@]}"; else shasum -a 256 "${archives[@]}"; fi >SHA256SUMS
