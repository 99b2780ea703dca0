#!/bin/bash
# Runs a command under runc, or the OCI runtime $RUNTIME, on the host's programs, with the current folder writable.
set -euo pipefail
bundle=$PWD/.bundle
mkdir -p "$bundle/root"

mounts=
bind() { mounts+=",{\"destination\":\"$1\",\"source\":\"$1\",\"type\":\"bind\",\"options\":[\"rbind\",\"$2\"]}"; }
for folder in /usr /bin /lib /lib64 /etc "$(dirname "$0")"; do bind "$folder" ro; done
bind "$PWD" rw
arguments=
for word; do
	word=${word//\\/\\\\}
	arguments+=${arguments:+,}\"${word//\"/\\\"}\"
done

cat >"$bundle/config.json" <<EOF
{"ociVersion":"1.0.2","root":{"path":"root"},
 "process":{"user":{"uid":0,"gid":0},"args":[$arguments],"env":["PATH=/usr/bin:/bin"],"cwd":"$PWD"},
 "mounts":[{"destination":"/proc","type":"proc"},{"destination":"/dev","type":"tmpfs"},
  {"destination":"/dev/shm","type":"tmpfs"},{"destination":"/tmp","type":"tmpfs"}$mounts],
 "linux":{"namespaces":[{"type":"pid"},{"type":"mount"},{"type":"ipc"},{"type":"uts"}]}}
EOF
exec "${RUNTIME:-runc}" --root "$bundle/state" run --bundle "$bundle" "bench-$$"
