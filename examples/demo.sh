#!/bin/bash
# Shows a real job succeeding in the sandbox, then a read, a write and a connection refused, each beside the
# flag that allows it. It uses a temporary folder and a server of its own on the loopback, and fails if any
# step turns out otherwise.
set -euo pipefail

sentryrun=$(realpath "${1:-build/sentryrun}")
export PATH=/usr/bin:/bin
top=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server"; rm -rf "$top"' EXIT

heading() {
	printf '\n%s\n' "$*"
}

# step works|refused ARGUMENT...
step() {
	local expected=$1 outcome=works
	shift
	echo "  \$ sentryrun $*"
	"$sentryrun" "$@" 2>&1 | sed 's/^/    /' || outcome=refused
	if [ "$outcome" != "$expected" ]; then
		echo "demo: expected \"$expected\", got \"$outcome\"" >&2
		exit 1
	fi
}

mkdir "$top/project" "$top/site"
echo 'the canary' >"$top/canary"
echo 'hello from the server on the host' >"$top/site/index.html"
cd "$top/project"
cat >primes.c <<'END'
#include <stdio.h>

int main(void)
{
	static char composite[1000000];
	int count = 0;
	for (long n = 2; n < 1000000; n++) {
		count += !composite[n];
		for (long multiple = n * n; !composite[n] && multiple < 1000000; multiple += n)
			composite[multiple] = 1;
	}
	printf("%d primes below a million\n", count);
}
END
printf 'run: primes\n\t./primes\n' >Makefile

coproc python3 -u -m http.server --bind 127.0.0.1 --directory "$top/site" 0 2>/dev/null
server=$!
read -r _ _ _ _ _ port _ <&"${COPROC[0]}"

heading "A real job: make and the C compiler, with every syscall answered by sentryrun's own kernel."
step works --write . -- make

heading 'Without --write, the current folder is read-only.'
step refused rm primes.c
test -e primes.c

heading 'A file that was not granted does not exist, until it is.'
step refused cat "$top/canary"
step works --read "$top/canary" cat "$top/canary"

heading "There is no network, not even the host's loopback, until a host is allowed."
step refused curl -sS "http://127.0.0.1:$port/"
step works --add-host site=127.0.0.1 --allow "site:$port" curl -sS "http://site:$port/"

heading "Everything went as it should. Next, try: ${1:-build/sentryrun} bash"
