#!/busybox sh
# shellcheck shell=dash
# Init of the guest that tests/machine/__main__.py boots. As root it makes a machine out of the host's /usr and
# /etc, then runs the command of /settings as an ordinary user.
set -eu
trap '/busybox poweroff -f' EXIT

checkout='' user='' modules=''
# shellcheck disable=SC1091 # written for each run: it sets the three above, and the arguments
. /settings

mount_folders() {
	/busybox mkdir -p /proc /sys /host /usr /etc /tmp /run /var/tmp /home
	/busybox mount -t proc proc /proc
	/busybox mount -t sysfs sysfs /sys
	/busybox mount -t devtmpfs devtmpfs /dev
	for module in $modules; do /busybox insmod "/modules/$module"; done
	/busybox mount -t virtiofs -o ro host /host
	/busybox mount --bind /host/usr /usr
	/busybox mount --bind /host/etc /etc
	for name in bin sbin lib lib64; do /busybox ln -s "usr/$name" "/$name"; done

	/busybox mkdir /dev/pts /dev/shm
	/busybox mount -t devpts -o gid=5,mode=620,ptmxmode=666 devpts /dev/pts
	/busybox mount -t tmpfs tmpfs /dev/shm
	/busybox ln -s /proc/self/fd /dev/fd
	for pair in 0:stdin 1:stdout 2:stderr; do /busybox ln -s "/proc/self/fd/${pair%:*}" "/dev/${pair#*:}"; done
	# A real file system, since an old tmpfs has no extended attributes for users.
	/busybox mount -t ext4 /dev/vda /tmp
	/busybox chmod 1777 /tmp /var/tmp
	/busybox mkdir -p "$checkout"
	/busybox mount --bind /host/checkout "$checkout"
}

# As systemd does for a user's service: `tests` holds the processes, and `delegated` is empty and the user's.
delegate_cgroup() {
	top=/sys/fs/cgroup
	mount -t cgroup2 -o nsdelegate cgroup2 $top
	mkdir -p $top/user/tests $top/user/delegated
	for group in $top $top/user $top/user/delegated; do echo +cpu +memory +pids >"$group/cgroup.subtree_control"; done
	(cd $top/user && chown "$user" . cgroup.procs cgroup.subtree_control cgroup.threads)
	chown -R "$user" $top/user/tests $top/user/delegated
	echo $$ >$top/user/tests/cgroup.procs
	export TEST_CGROUP=$top/user/delegated
}

# With user namespaces off, the tests get their network namespaces from these. No sandbox gains by them.
lend_namespace_tools() {
	export TEST_NAMESPACE_TOOLS=/run/namespace-tools
	mkdir $TEST_NAMESPACE_TOOLS
	cp /usr/bin/setpriv /usr/bin/nsenter $TEST_NAMESPACE_TOOLS
	setcap cap_sys_admin,cap_net_admin=ep $TEST_NAMESPACE_TOOLS/setpriv \
		cap_sys_admin,cap_sys_ptrace=ep $TEST_NAMESPACE_TOOLS/nsenter
}

# The host's server holds a descriptor for each of its files that this kernel remembers. A search meets
# thousands of them in a second.
forget_files() {
	while /busybox sleep 0.5; do
		# The shell's `read` would get only the first digit.
		count=$(/busybox cut -f1 /proc/sys/fs/inode-nr)
		[ "$count" -lt 10000 ] || echo 2 >/proc/sys/vm/drop_caches
	done
}

mount_folders
forget_files &
export PATH=/usr/local/bin:/usr/bin:/usr/sbin LANG=C.UTF-8 HOME=/home PYTHONDONTWRITEBYTECODE=1
delegate_cgroup
lend_namespace_tools
ip link set lo up
hostname localhost
echo 0 >/proc/sys/user/max_user_namespaces
TEST_RESULTS=$(echo /dev/vport*)
export TEST_RESULTS
chown "$user" /home "$TEST_RESULTS"

cd "$checkout"
status=0
/usr/bin/prlimit --nofile=1024:524288 /usr/bin/setpriv --reuid="${user%:*}" --regid="${user#*:}" --clear-groups "$@" || status=$?
echo "{\"status\": $status}" >"$TEST_RESULTS"
