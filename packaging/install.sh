#!/bin/bash
# Installs under $DESTDIR$PREFIX, or removes what was installed there:
#
#   packaging/install.sh install BUILD
#   packaging/install.sh uninstall
#
# A list of the installed files is kept with them, so that an upgrade or a removal takes those and no others.
set -euo pipefail
umask 022

fail() {
	echo "$*" >&2
	exit 1
}

# Not every shell expands the tilde in PREFIX=~/.local.
prefix=${PREFIX:-}
prefix=${prefix/#\~\//"${HOME:-}"/}
[[ $prefix == /* ]] || fail "PREFIX must be an absolute path, not \"$prefix\""
root=${DESTDIR:-}${prefix%/}
list=lib/sentryrun/installed-files

require_access() {
	local existing=$root/lib
	while [ ! -e "$existing" ]; do existing=$(dirname "$existing"); done
	[ -w "$existing" ] || fail "cannot write to $existing: use sudo, or another PREFIX such as ~/.local"
}

# Takes names from stdin. Of the folders that this empties, only our own go.
remove_files() {
	local name
	while IFS= read -r name; do
		rm -f -- "$root/$name"
		while [[ $name == */sentryrun/* ]] && rmdir -- "$root/${name%/*}" 2>/dev/null; do name=${name%/*}; done
	done
}

refresh_library_cache() {
	[ -z "${DESTDIR:-}" ] && [ "$(id -u)" = 0 ] || return 0
	local PATH=$PATH:/sbin
	if [[ $'\n'$(ldconfig -NXv 2>/dev/null) == *$'\n'"$root/lib:"* ]]; then ldconfig; fi
}

# A running program keeps its old file, and a new one is never seen half written.
place() {
	local from=$tree/$1 to=$root/$1
	mkdir -p -- "${to%/*}"
	if [ -L "$from" ]; then
		# Made anew, because bin or lib may itself be a link to somewhere else.
		ln -sfrT -- "$root/$(realpath --relative-to="$tree" "$from")" "$to"
	else
		cp -T -- "$from" "$to.new"
		mv -fT -- "$to.new" "$to"
	fi
}

install_all() {
	local name names old=
	require_access
	tree=$(mktemp -d)
	trap 'rm -rf "$tree"' EXIT
	packaging/tree.sh "$1" "$tree"
	names=$(find "$tree" -type f -printf '%P\n' | sort && find "$tree" -type l -printf '%P\n' | sort)
	[ ! -f "$root/$list" ] || old=$(grep -vxFf <(echo "$names") "$root/$list" || true)
	[ -z "$old" ] || remove_files <<<"$old"
	echo "$names" >"$tree/$list"
	while IFS= read -r name; do place "$name"; done <<<"$list"$'\n'"$names"
	refresh_library_cache
	echo "Installed sentryrun under ${root:-/}."
	[ -n "${DESTDIR:-}" ] || [ "$(id -u)" = 0 ] || [[ :$PATH: == *:$root/bin:* ]] || echo "Add $root/bin to your PATH."
}

uninstall_all() {
	[ -f "$root/$list" ] || fail "make install has put nothing under ${root:-/}; give the PREFIX that you gave it"
	require_access
	remove_files <"$root/$list"
	remove_files <<<"$list"
	refresh_library_cache
}

case ${1:-} in
install) install_all "$2" ;;
uninstall) uninstall_all ;;
*) fail "usage: packaging/install.sh install BUILD | uninstall" ;;
esac
