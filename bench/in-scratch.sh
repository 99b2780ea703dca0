#!/bin/sh
# Runs a command in a new folder that lies in memory, natively as well as in a sandbox.
set -eu
folder=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
"$@"
