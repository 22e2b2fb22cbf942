#!/bin/bash
# Loads lamina serve with one-row requests on loopback. It needs Linux, Go, wrk, curl and micromamba.
#   bench/serving/run.sh speed [SECONDS]   against FastAPI with ONNX Runtime; 4 seconds a run by default
#   bench/serving/run.sh soak              100 model swaps under load, then memory over a million requests
set -euo pipefail
[[ ${1:-} =~ ^(speed|soak)$ ]] || { sed -n '2,4s/^# //p' "$0"; exit 2; }
here=$(cd "$(dirname "$0")" && pwd)
root=$here/../..
work=$(mktemp -d)
server='' loader=''
trap 'kill $server $loader 2>/dev/null; wait; rm -rf "$work"' EXIT
go build -C "$root" -o "$work/lamina" ./cmd/lamina
cd "$work"

port=${PORT:-18080}
url=http://127.0.0.1:$port
export BODY='{"rows": [{"size": 136, "bedrooms": 5, "age": 4, "zip": "94103", "income": 139}]}' no_proxy=127.0.0.1
unset LAMINA_TOKEN

train() { ./lamina train "$root/examples/houses.csv" --target price "$@" >train.log 2>&1 || { cat train.log; exit 1; }; }
send_request() { curl -fsS "$url/predict" -H 'Content-Type: application/json' -d "$BODY" "$@"; }
run_load() { wrk -t 1 -c "$1" -d "$2" -s "$here/request.lua" "$url/predict"; }

# start_server TEXT COMMAND... runs a server, and waits until its log has the text that shows the port is its own.
start_server() {
  : >server.log
  "${@:2}" >>server.log 2>&1 &
  server=$!
  until grep -q "$1" server.log && send_request >prediction.json 2>/dev/null; do
    kill -0 $server || { cat server.log; exit 1; }
    sleep 0.1
  done
}
start_lamina() { start_server listening ./lamina serve "$1" --addr "127.0.0.1:$port"; }
stop_server() {
  kill $server
  wait $server || true
  server=''
}

# measure prints wrk's figures for the running server and its prediction, and stops it.
measure() {
  run_load 32 1 >/dev/null
  echo "$(run_load 32 "$seconds" | tail -1) $(grep -oP '"price_pred":\K[^,}]+' prediction.json)"
  stop_server
}

speed() {
  export LAMINA_TOOLS=${LAMINA_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/lamina-tools}
  . "$root/.ci/install.sh"
  conda_env fastapi python=3.12 fastapi uvicorn uvloop httptools 'onnxruntime=*=*cpu*'
  echo '| Preset | Server | Requests a second | Median, ms | 99th percentile, ms | Lamina is faster by |'
  echo '|---|---|--:|--:|--:|--:|'
  for preset in auto plain; do
    train --preset $preset -o model.lamina
    ./lamina export model.lamina --format onnx -o model.onnx 2>/dev/null
    start_lamina model.lamina
    measure >figures
    # The peer's best number of processes depends on the machine, as wrk needs a share of it.
    for workers in 1 "$(nproc)"; do
      start_server 'Uvicorn running' env MODEL=model.onnx PYTHONDONTWRITEBYTECODE=1 "$LAMINA_TOOLS/fastapi/bin/python" -m uvicorn peer:app --app-dir "$here" \
        --host 127.0.0.1 --port "$port" --workers "$workers" --loop uvloop --http httptools --no-access-log
      until [ "$(grep -c 'startup complete' server.log)" -ge "$workers" ]; do sleep 0.1; done
      measure >>figures
    done
    awk -v preset=$preset -v cores="$(nproc)" '
      NR == 1 { rate = $3; prediction = $6 }
      $2 > 0 || ($6 / prediction - 1) ^ 2 > 1e-10 { print "requests failed, or the predictions differ: " $0; exit 1 }
      { name = NR == 1 ? "lamina serve" : NR == 2 ? "FastAPI, 1 process" : "FastAPI, " cores " processes"
        printf "| `%s` | %s | %d | %s | %s | %s |\n", preset, name, $3, $4, $5, NR == 1 ? "" : sprintf("%.1f×", rate / $3) }' figures
  done
}

soak() {
  for seed in 0 1; do train --epochs 3 --seed $((seed + 1)) -o $seed.lamina; done
  cp 0.lamina live.lamina
  start_lamina live.lamina
  wrk -t 1 -c 32 -d 1h -s "$here/request.lua" "$url/predict" >wrk.log &
  loader=$!
  print_rss() { awk '/VmRSS/ { printf "%.1f MB", $2 / 1024 }' /proc/$server/status; }
  for swap in $(seq 100); do
    cp $((swap % 2)).lamina next.lamina
    mv next.lamina live.lamina
    until [ "$(grep -c 'model loaded' server.log)" -gt "$swap" ]; do sleep 0.05; done
    [ $((swap % 20)) != 0 ] || echo "$swap swaps: $(print_rss)"
  done
  for mark in 100000 250000 500000 750000 1000000; do
    until [ "$(curl -fsS "$url/metrics" | awk '/^lamina_rows_total/ { print $2 }')" -ge $mark ]; do sleep 0.2; done
    echo "$mark requests since the last swap: $(print_rss)"
  done
  kill -INT $loader
  wait $loader
  loader=''
  read -r requests failures _ < <(tail -1 wrk.log)
  echo "$requests requests in all, of which $failures failed"
  [ "$failures" = 0 ]
}

seconds=${2:-4}
"$1"
