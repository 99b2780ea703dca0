#!/bin/sh
# The packages that this project needs, by their names on Debian and Ubuntu.
#
#   tools/packages.sh check            says which of those for the build are missing
#   tools/packages.sh install GROUP... installs what is missing of the groups below
set -eu

packages_of() {
	case $1 in
	build) echo gcc make libc6-dev libseccomp-dev libjansson-dev libelf-dev libunwind-dev libc-ares-dev libssl-dev libgit2-dev ;;
	deb) echo dpkg-dev ;;
	fresh) echo debootstrap lintian ;;
	demo) echo python3 curl ;;
	test)
		echo dpkg-dev pkgconf man-db bash-completion zsh fish python3-jsonschema
		echo openssl wget python3-requests python3-pip
		echo libcmocka-dev python3 python3-pytest python3-pytest-xdist python3-pytest-timeout python3-venv \
			util-linux iproute2 procps lsof curl git sqlite3 nodejs npm less vim-tiny tmux strace gdb
		;;
	long) echo redis-server nginx-light wrk postgresql cargo golang-go default-jdk-headless openssh-server chromium ;;
	vm)
		echo qemu-system-x86 lz4 xz-utils zstd busybox-static cpio kmod e2fsprogs libcap2-bin
		if grep -qsx ID=ubuntu /etc/os-release; then echo linux-image-virtual; else echo linux-image-cloud-amd64; fi
		;;
	engines)
		echo podman catatonit uidmap containerd runc containernetworking-plugins iptables busybox-static
		echo python3-grpcio python3-protobuf python3-yaml
		;;
	bench) echo python3 python3-matplotlib git sqlite3 nodejs npm util-linux ;;
	lint) echo clang-format clang-tidy shellcheck mypy ;;
	fuzz) echo clang libclang-rt-dev ;;
	*)
		echo "packages.sh: no group named $1" >&2
		return 1
		;;
	esac
}

# Asks the compiler rather than the package manager, so that it works on any distribution.
check() {
	compiler=${CC:-cc}
	missing=
	for pair in stdio.h:libc6-dev seccomp.h:libseccomp-dev jansson.h:libjansson-dev libelf.h:libelf-dev \
		libunwind.h:libunwind-dev ares.h:libc-ares-dev openssl/ssl.h:libssl-dev git2.h:libgit2-dev; do
		# shellcheck disable=SC2086 # each holds several words
		echo "#include <${pair%:*}>" | $compiler ${CPPFLAGS:-} -E - >/dev/null 2>&1 || missing="$missing ${pair#*:}"
	done
	command -v "${compiler%% *}" >/dev/null || missing=" gcc$missing"
	[ -n "$missing" ] || return 0
	echo "The build needs packages that are missing. On Debian or Ubuntu:" >&2
	echo "    sudo apt-get install$missing" >&2
	return 1
}

is_installed() {
	# Node.js often comes from elsewhere, in a package that conflicts with the distribution's npm.
	case $1 in
	nodejs) command -v node >/dev/null ;;
	npm) command -v npm >/dev/null ;;
	*) [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | head -n 1)" = installed ] ;;
	esac
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install() {
	wanted=$(for group; do packages_of "$group"; done)
	if ! command -v apt-get >/dev/null; then
		echo "No apt-get here. If something is missing, install the equals of: $wanted" >&2
		return 0
	fi
	missing=
	for package in $wanted; do
		is_installed "$package" || missing="$missing $package"
	done
	[ -n "$missing" ] || return 0
	echo "Installing:$missing" >&2
	# shellcheck disable=SC2086 # a list of words
	if ! as_root apt-get update -qq ||
		! as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing; then
		echo "That failed. As root, run: apt-get install$missing" >&2
		return 1
	fi
}

case ${1:-} in
check) check ;;
install) shift && install "$@" ;;
*)
	echo "usage: tools/packages.sh check | install GROUP..." >&2
	exit 2
	;;
esac
