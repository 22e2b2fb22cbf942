#!/bin/bash
# Stands in for lamina in a harness that calls "train", and runs "tune" instead.
# LAMINA is the binary. TUNE_TIMES=10 gives each search ten times as long as the default
# preset takes on its table; the harness then sees that first training's time too.
set -euo pipefail
lamina=${LAMINA:-lamina}
[ "$1" = train ] || exec "$lamina" "$@"
shift
if [ -n "${TUNE_TIMES:-}" ]; then
  start_time=$(date +%s%N)
  "$lamina" train "$@" >/dev/null
  set -- "$@" --time "$((($(date +%s%N) - start_time) * TUNE_TIMES))ns"
fi
exec "$lamina" tune "$@"
