#!/bin/sh
# Each folder named may include headers only from itself and from those before it, by their path from the root.
set -eu

allowed=
status=0
for layer; do
	allowed="${allowed:+$allowed|}$layer"
	# A generated file has no folder in its name.
	if grep -rnE '^#\s*include "' "$layer" | grep -vE "include \"(($allowed)/[a-z0-9_/]+\.[a-z]+|[a-z0-9_]+\.inc)\""; then
		echo "$layer/ may include only from: $allowed" >&2
		status=1
	fi
done
exit $status
