#!/bin/bash
# Times lamina-cluster on one machine. It needs Go, and temporal on the path.
#   bench/cluster/run.sh speedup [S]  a search of S-second jobs (5), on one one-core worker and on two
#   bench/cluster/run.sh many [N]     a search of N trivial trials, 10,000 by default
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
server='' workers=()
trap 'kill $server "${workers[@]}" 2>/dev/null; wait; rm -rf "$work"' EXIT
go build -C "$root" -o "$work/lamina" ./cmd/lamina
go build -C "$root/cmd/lamina-cluster" -o "$work/lamina-cluster" .
cd "$work"

port=${PORT:-17233}
unset "${!TEMPORAL_@}"
export TEMPORAL_ADDRESS=127.0.0.1:$port TEMPORAL_CONFIG_FILE=/dev/null TEMPORAL_VERSION_CHECK_DISABLED=1
temporal server start-dev --headless --ip 127.0.0.1 --port "$port" \
  --dynamic-config-value frontend.enableServerVersionCheck=false >server.log 2>&1 &
server=$!
until grep -qs Server: server.log; do
  kill -0 $server || { cat server.log; exit 1; }
  sleep 0.2
done

now() { date +%s.%N; }
calculate() { awk "BEGIN { printf \"$1\", $2 }"; }

# search WORKERS THREADS FLAG... runs a search on a new queue and store, and sets seconds.
search() {
  local count=$1 threads=$2 start_time
  local where=(--queue "queue-$count" --store "store-$count")
  for _ in $(seq "$count"); do
    GOMAXPROCS=$threads ./lamina-cluster worker "${where[@]}" --cache cache 2>>workers.log &
    workers+=($!)
  done
  sleep 1
  start_time=$(now)
  ./lamina-cluster tune "${@:3}" "${where[@]}" --space space.yaml --json -o "$count.lamina" >"$count.json" 2>tune.log || { cat tune.log; exit 1; }
  seconds=$(calculate %.1f "$(now) - $start_time")
  kill "${workers[@]}"
  workers=()
}

echo 'lr: {min: 0.0003, max: 0.003, log: true}' >space.yaml
case ${1:-} in
speedup)
  job=("$root/examples/houses.csv" --target price --preset plain --patience 0 --folds 2)
  start_time=$(now)
  ./lamina train "${job[@]}" --epochs 3000 --threads 1 >/dev/null 2>&1
  epochs=$(calculate %d "${2:-5} * 2 * 3000 / ($(now) - $start_time)")
  # Rounds of 6, 2 and 2 jobs: the trials, the second fold of the best two, and the model.
  search 1 1 "${job[@]}" --epochs "$epochs" --trials 6
  one=$seconds
  search 2 1 "${job[@]}" --epochs "$epochs" --trials 6
  cmp 1.lamina 2.lamina
  echo "one worker ${one}s, two workers ${seconds}s: $(calculate %.2f "$one / $seconds") times as fast"
  ;;
many)
  search 2 4 "$root/examples/ring.csv" --target inside --hidden none --epochs 1 --folds 2 --trials "${2:-10000}"
  echo "$(grep -c '"number":' 2.json) trials, $(find store-2/outputs -type f | wc -l) jobs, ${seconds}s, $(du -sm --apparent-size store-2 | cut -f1) MB in the store"
  temporal workflow list --output json >histories.json
  for field in historyLength historySizeBytes; do
    echo "$(grep -c $field histories.json) histories; the largest $field is $(grep $field histories.json | tr -dc '0-9\n' | sort -n | tail -1)"
  done
  ;;
*)
  sed -n '2,4s/^# //p' "$root/bench/cluster/run.sh"
  exit 2
  ;;
esac
