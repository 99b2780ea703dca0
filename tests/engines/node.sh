#!/bin/bash
# Process 1 of a node: node.sh FOLDER BUILD. It starts in new namespaces, at the top of the checkout, and lives
# until its stdin ends. Whatever engines write to their usual places lands in FOLDER, or in memory.
set -euo pipefail
folder=$1 build=$2
[ $$ = 1 ] || { echo "node.sh is for tests/engines/node.py to run" >&2 && exit 1; }

for place in /etc /usr/local; do
	mkdir -p "$folder$place"/{upper,work}
	mount -t overlay -o "lowerdir=$place,upperdir=$folder$place/upper,workdir=$folder$place/work" overlay $place
done
for place in /var/lib /var/cache /var/log; do
	mkdir -p "$folder$place"
	mount --bind "$folder$place" $place
done
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs tmpfs /dev/shm

# Daemons like to tune the kernel. Only the network's settings are the node's own.
for place in /proc/sys/{fs,kernel,vm}; do
	mount --bind -o ro "$place" "$place"
done
# Linux lets a user namespace mount a /proc only while one can be seen whole.
mkdir -m 700 /run/whole
mkdir /run/whole/proc
mount -t proc proc /run/whole/proc

# Mounted afresh, each hierarchy starts at the node's own cgroup.
cgroups=$(grep ' /sys/fs/cgroup' /proc/mounts)
umount -R /sys
mount -t sysfs sysfs /sys
while read -r source place type options _; do
	mkdir -p "$place"
	mount -t "$type" -o "${options/#ro,/rw,}" "$source" "$place"
done <<<"$cgroups"

rm -rf /etc/{resolv.conf,cni,containerd,docker,containers/{containers.conf,containers.conf.d,storage.conf}}
mkdir -p /etc/{cni/net.d,containerd,docker,containers/containers.conf.d}
PREFIX=/usr/local packaging/install.sh install "$build" >&2

echo ready
read -r || true
