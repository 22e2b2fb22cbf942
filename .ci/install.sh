# Sourced by the steps: installs programs that are not there yet.

# conda_env NAME PACKAGE... makes $LAMINA_TOOLS/NAME from conda-forge, and puts its programs last on PATH.
conda_env() {
  local prefix=$LAMINA_TOOLS/$1
  shift
  if [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ]; then
    hash micromamba 2>/dev/null || { echo "this step needs micromamba on PATH" >&2; return 1; }
    rm -rf "$prefix"
    micromamba create -q -y -p "$prefix" -c conda-forge "$@"
    echo "$*" >"$prefix/.packages"
  fi
  PATH=$PATH:$prefix/bin
}

# debian_packages PACKAGE... installs those that are missing.
debian_packages() {
  local as_root=
  [ "$(id -u)" = 0 ] || as_root=sudo
  if [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>&1 | sort -u)" != installed ]; then
    $as_root apt-get update -qq
    $as_root apt-get install -y -qq --no-install-recommends "$@"
  fi
}

# install_golangci_lint builds the linter and puts it first on PATH. It must be built with the project's Go version.
install_golangci_lint() {
  local version=v2.15.0
  local directory=$LAMINA_TOOLS/golangci-lint-$version
  [ -x "$directory/golangci-lint" ] || GOBIN=$directory go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$version"
  PATH=$directory:$PATH
}
