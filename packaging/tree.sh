#!/bin/bash
# Lays out all that is installed, in a folder that stands for the prefix: packaging/tree.sh BUILD FOLDER
#
# The programs keep the build's layout in lib/sentryrun, where each finds libexec beside its real file, and
# relative links lead there. No file names the prefix, so the whole can be moved. run/resolve/file_rules.c
# protects the same links.
set -euo pipefail
shopt -s nullglob
umask 022

build=$1 tree=$2
version=$("$build/sentryrun" version)

# put FILE PLACE
put() {
	install -D -m "$(if [ -x "$1" ] && [[ $1 != *.so* ]]; then echo 755; else echo 644; fi)" "$1" "$tree/$2"
}

# put_folder FOLDER PLACE
put_folder() {
	local file
	while IFS= read -r file; do
		put "$1/$file" "$2/$file"
	done < <(find -L "$1" -name __pycache__ -prune -o -type f -printf '%P\n')
}

mkdir -p "$tree"/{bin,lib/pkgconfig,share/sentryrun}
for program in "$build/sentryrun" "$build"/sentryrun-*; do
	put "$program" "lib/sentryrun/${program##*/}"
	ln -s "../lib/sentryrun/${program##*/}" "$tree/bin"
done
put_folder "$build/libexec" lib/sentryrun/libexec

library=$(readlink "$build/libsentryrun.so")
put "$build/$library" "lib/sentryrun/$library"
ln -s "sentryrun/$library" "$tree/lib"
ln -s "$library" "$tree/lib/libsentryrun.so"
put_folder "$build/include" include
sed "s/@VERSION@/${version#* }/" packaging/sentryrun.pc.in >"$tree/lib/pkgconfig/sentryrun.pc"

"$build/sentryrun" policy schema >"$tree/share/sentryrun/policy.schema.json"
put packaging/completions/sentryrun.bash share/bash-completion/completions/sentryrun
put packaging/completions/sentryrun.zsh share/zsh/site-functions/_sentryrun
put packaging/completions/sentryrun.fish share/fish/vendor_completions.d/sentryrun.fish
packaging/manual.sh "$build" "$tree/share/man"
put_folder examples share/doc/sentryrun/examples
put LICENSE share/doc/sentryrun/LICENSE
put SECURITY.md share/doc/sentryrun/SECURITY.md
