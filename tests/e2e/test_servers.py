"""Real programs that live on local sockets, with no network granted."""

import re
from pathlib import Path

import pytest

# Shell that waits until a command succeeds.
AWAIT = 'await() { for _ in $(seq 600); do "$@" >/dev/null 2>&1 && return; sleep 0.1; done; return 1; }\n'


def run_script(sandbox, script, options=()):
    return sandbox.shell(f"set -eu; cd /tmp\n{AWAIT}{script}", options, check=True, timeout=300).stdout


def test_a_thread_wakes_an_asyncio_loop(sandbox):
    script = """
import asyncio, threading
async def main():
    loop = asyncio.get_running_loop()
    woken = loop.create_future()
    threading.Timer(0.05, loop.call_soon_threadsafe, (woken.set_result, "woken")).start()
    print(await woken)
asyncio.run(main())
"""
    assert sandbox.python(script, check=True).stdout == "woken\n"


def test_a_forkserver_pool_runs(sandbox):
    script = """
import multiprocessing
with multiprocessing.get_context("forkserver").Pool(2) as pool:
    print(sum(pool.map(abs, range(-100, 0))))
"""
    assert sandbox.python(script, check=True).stdout == "5050\n"


@pytest.mark.parametrize(("listen", "host"), [("127.0.0.1", "127.0.0.1"), ("::", "localhost")])
def test_a_server_is_reached_from_the_same_sandbox(sandbox, listen, host):
    script = f"""
head -c 5000000 /dev/urandom > page
/usr/bin/python3 -m http.server --bind {listen} 8000 >/dev/null 2>&1 &
await curl -sI http://{host}:8000/
curl -sS http://{host}:8000/page | cmp - page && echo same
"""
    assert run_script(sandbox, script) == "same\n"


@pytest.mark.variants("seccomp", "asan")
def test_node_serves_itself(sandbox):
    script = """
const server = require("http").createServer((request, response) => request.pipe(response));
server.listen(0, async () => {
  const body = "x".repeat(3e6);
  const reply = await fetch(`http://localhost:${server.address().port}/`, {method: "POST", body});
  console.log(await reply.text() === body);
  process.exit();
});
"""
    assert sandbox.run("node", "-e", script, check=True).stdout == "true\n"


@pytest.mark.long
def test_redis_counts_every_request_and_saves(sandbox):
    script = """
redis-server --unixsocket /tmp/redis.sock --logfile redis.log &
await redis-cli ping
redis-benchmark -q -n 2000 -c 20 -t incr >/dev/null
redis-benchmark -q -n 2000 -c 20 -t incr -s /tmp/redis.sock >/dev/null
redis-cli bgsave >/dev/null
await test -f dump.rdb
redis-cli shutdown nosave
wait
redis-server --logfile redis.log &
await sh -c 'redis-cli ping | grep PONG'
redis-cli get counter:__rand_int__
"""
    assert run_script(sandbox, script) == "4000\n"


@pytest.mark.long
def test_nginx_serves_wrk(sandbox):
    script = """
head -c 100000 /dev/urandom > page
cat > nginx.conf <<END
worker_processes 2;
user root;
pid /tmp/nginx.pid;
events {}
http {
    access_log off;
    sendfile on;
    tcp_nopush on;
    client_body_temp_path /tmp/body;
    proxy_temp_path /tmp/proxy;
    fastcgi_temp_path /tmp/fastcgi;
    uwsgi_temp_path /tmp/uwsgi;
    scgi_temp_path /tmp/scgi;
    server { listen 127.0.0.1:8080 reuseport; root /tmp; }
}
END
/usr/sbin/nginx -e /tmp/errors -c /tmp/nginx.conf
curl -sS http://127.0.0.1:8080/page | cmp - page
wrk --threads 2 --connections 50 --duration 2s --timeout 60s http://127.0.0.1:8080/page
/usr/sbin/nginx -e /tmp/errors -c /tmp/nginx.conf -s quit
await test ! -e nginx.pid
cat errors
"""
    report = run_script(sandbox, script)
    assert int(re.search(r"(\d+) requests in", report)[1]) > 0
    assert not re.search(r"Socket errors|Non-2xx|\[(error|crit|alert|emerg)\]", report), report


@pytest.mark.long
def test_postgresql_balances_after_pgbench(sandbox):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    script = f"""
export PATH={programs}:$PATH PGHOST=127.0.0.1 PGDATABASE=postgres
initdb --no-sync -D data >/dev/null
pg_ctl -D data -o '-k /tmp' -l log -w start >/dev/null || cat log
pgbench -i -q 2>/dev/null
pgbench -c 4 -j 2 -t 50 >/dev/null
psql -h /tmp -Atc 'select count(*), sum(delta) = (select sum(abalance) from pgbench_accounts)
    from pgbench_history'
pg_ctl -D data -w stop >/dev/null
"""
    assert run_script(sandbox, script, options=["--user", "1000"]) == "200|t\n"
