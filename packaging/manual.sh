#!/bin/bash
# Writes a manual page for each page of docs/, under FOLDER/manN: packaging/manual.sh BUILD FOLDER
set -euo pipefail

build=$1 folder=$2
source=$("$build/sentryrun" version)
date=$(date -u -d "@$(packaging/date.sh)" +%F)

# NAME.SECTION for docs/TOPIC.md.
page_of() {
	case $1 in
	usage) echo sentryrun.1 ;;
	containers) echo sentryrun-oci.1 ;;
	embedding) echo libsentryrun.3 ;;
	policy) echo sentryrun-policy.5 ;;
	*) echo "sentryrun-$1.7" ;;
	esac
}

summary_of() {
	if [ "$1" = usage ]; then
		echo 'run a command in a sandbox with a kernel of its own'
	else
		sed -n '1{s/^# //;s/`//g;p}' "docs/$1.md"
	fi
}

topics=(docs/*.md)
topics=("${topics[@]#docs/}")
topics=("${topics[@]%.md}")

# A link to another page gets that page's name after it.
links=() others=
for topic in "${topics[@]}"; do
	page=$(page_of "$topic")
	links+=(-e "s/\]($topic\.md[^)]*)/& (\`${page%.*}\`(${page##*.}))/g")
	[ "$topic" = usage ] || others+="${others:+, }\`${page%.*}\`(${page##*.})"
done

text_of() {
	if [ "$1" = usage ]; then
		printf '## Synopsis\n%s\n' '```'
		"$build/sentryrun" help | sed -n '1,/^$/s/^.\{7\}//p'
		echo '```'
	fi
	sed -e '1s/.*/## Description/' "${links[@]}" "docs/$1.md"
	printf '\n## See also\n\n'
	if [ "$1" = usage ]; then echo "$others"; else echo "\`sentryrun\`(1)"; fi
}

for topic in "${topics[@]}"; do
	page=$(page_of "$topic")
	mkdir -p "$folder/man${page##*.}"
	text_of "$topic" | "$build/tools/manual_page" "${page%.*}" "${page##*.}" "$date" "$source" \
		"$(summary_of "$topic")" >"$folder/man${page##*.}/$page"
done
