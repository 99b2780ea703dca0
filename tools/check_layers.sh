#!/bin/sh
# Holds that includes point one way. docs/architecture.md says what each folder is for.
#
#   tools/check_layers.sh FOLDER...
#
# Each folder named may include headers only from itself and from those before it, by their path from the root.
# Below them, no folder may include one that leads back to it.
set -eu

status=0
allowed=
for layer; do
	allowed="${allowed:+$allowed|}$layer"
	# A generated file has no folder in its name.
	if grep -rnE '^#\s*include "' "$layer" | grep -vE "include \"(($allowed)/[a-z0-9_/]+\.[a-z]+|[a-z0-9_]+\.inc)\""; then
		echo "$layer/ may include only from: $allowed" >&2
		status=1
	fi
done

# The folders of each of these need each other, and so count as one.
FILE_GOFER='gofer/fs(/[a-z]+)?'
SENTRY_CORE='sentry/(task|mm|vfs|fs/tmp|loader|time|futex|ipc|account|shortcut)'
GRANTS='sentry/fs/gofer(/cache)?'

grep -roE '^#\s*include "[^"]*/' "$@" | sed -E 's,/[^/]*:#.*", ,; s,/$,,' |
	sed -E "s,$GRANTS,grants,g; s,$FILE_GOFER,file-gofer,g; s,$SENTRY_CORE,core,g" | sort -u | tsort >/dev/null || status=1
exit $status
