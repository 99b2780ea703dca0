#!/bin/bash
# Packs what has been built as FOLDER/sentryrun_VERSION_amd64.deb, without root:
#
#   packaging/deb/build.sh BUILD FOLDER
#
# The maintainer is whoever $DEBFULLNAME and $DEBEMAIL name, or else the last commit's author.
set -euo pipefail
umask 022

build=$1 folder=$(realpath "$2") here=$PWD/packaging/deb
version=$("$build/sentryrun" version)
SOURCE_DATE_EPOCH=$(packaging/date.sh)
export SOURCE_DATE_EPOCH
maintainer=$(git log -1 --format='%an <%ae>' 2>/dev/null || echo "$(id -un) <$(id -un)@$(uname -n)>")
[ -z "${DEBEMAIL:-}" ] || maintainer="${DEBFULLNAME:-$(id -un)} <$DEBEMAIL>"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=debian/sentryrun
packaging/tree.sh "$build" "$work/$root/usr"
cd "$work"

control=$(<"$here/control")
echo "${control/@MAINTAINER@/"$maintainer"}" >debian/control
printf 'sentryrun (%s) unstable; urgency=medium\n\n  * Built from the source tree.\n\n -- %s  %s\n' \
	"${version#* }" "$maintainer" "$(date -uR -d "@$SOURCE_DATE_EPOCH")" >debian/changelog

# Debian's own places and forms.
share=$root/usr/share
mv "$share/zsh/site-functions" "$share/zsh/vendor-completions"
mkdir -p "$root/usr/lib/x86_64-linux-gnu"
mv "$root/usr/lib/pkgconfig" "$root/usr/lib/x86_64-linux-gnu"
sed -i 's,^prefix=.*,prefix=/usr,' "$root/usr/lib/x86_64-linux-gnu/pkgconfig/sentryrun.pc"
rm "$share/doc/sentryrun/LICENSE"
install -m 644 "$here/copyright" debian/changelog "$share/doc/sentryrun"
install -D -m 644 "$here/lintian-overrides" "$share/lintian/overrides/sentryrun"
gzip -9n "$share/doc/sentryrun/changelog" "$share"/man/*/*

# Those for the guest are static, and stripped already.
binaries=()
while IFS= read -r file; do
	if [[ $(readelf -d "$file" 2>/dev/null) == *NEEDED* ]]; then binaries+=("$file"); fi
done < <(find "$root/usr/lib" -type f | sort)
strip --strip-debug --remove-section=.comment "${binaries[@]}"

mkdir "$root/DEBIAN"
echo 'activate-noawait ldconfig' >"$root/DEBIAN/triggers"
echo "libsentryrun 1 sentryrun (>= ${version#* })" >"$root/DEBIAN/shlibs"
(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
dpkg-shlibdeps --warnings=1 "${binaries[@]}"
dpkg-gencontrol -P"$root"
dpkg-deb --root-owner-group --build "$root" "$folder"
