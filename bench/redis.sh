#!/bin/bash
# A Redis server and its own load generator, on the same loopback. Prints nanoseconds a request.
set -euo pipefail
port=$1
redis-server --bind 127.0.0.1 --port "$port" --save '' >/dev/null &
server=$!
trap 'kill "$server"; wait' EXIT
for _ in $(seq 100); do
	redis-cli -p "$port" ping >/dev/null 2>&1 && break
	sleep 0.05
done
rate=$(redis-benchmark -p "$port" -t set -n 20000 -c 16 --csv | tail -n 1 | cut -d '"' -f 4)
echo $((1000000000 / ${rate%.*}))
