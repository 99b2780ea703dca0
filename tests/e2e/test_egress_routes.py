"""The caps on what leaves, published ports, the host's Unix sockets, and the caller's proxy."""

import base64
import contextlib
import queue
import select
import socket
import tempfile
import time
from pathlib import Path

import pytest

from harness.outside import PORT, REMOTE
from harness.servers import TcpServer

pytestmark = pytest.mark.variants("user", "asan")

ALLOW = [f"*.example.com:{PORT}"]
# Sends the first argument's bytes on each of three connections at once, and prints how each ended.
UPLOAD = f"""
import socket, sys
from concurrent.futures import ThreadPoolExecutor
def upload(connection):
    try:
        connection.sendall(bytes(int(sys.argv[1])))
        connection.shutdown(socket.SHUT_WR)
        return connection.recv(10).decode()
    except OSError:
        return "broken"
connections = [socket.create_connection(("pkg.example.com", {PORT})) for _ in range(3)]
print(*ThreadPoolExecutor().map(upload, connections))
"""


def count_uploads(outside):
    counts = queue.Queue()

    def talk(connection):
        count = 0
        with contextlib.suppress(ConnectionError):
            while data := connection.recv(1 << 16):
                count += len(data)
            connection.sendall(b"whole")
        counts.put(count)

    outside.serve(talk=talk)
    return lambda: sum(counts.get(timeout=60) for _ in range(3))


def test_the_upload_cap_covers_all_connections_together(outside):
    total = count_uploads(outside)
    assert outside.python(UPLOAD, 30_000, allow=ALLOW, upload="100K") == ["whole"] * 3
    assert total() == 90_000
    assert "broken" in outside.python(UPLOAD, 50_000, allow=ALLOW, upload="100K")
    assert total() <= 100 * 1024


def test_the_upload_cap_covers_names(outside):
    script = """
import contextlib, socket
for number in range(10):
    with contextlib.suppress(socket.gaierror):
        socket.gethostbyname(f"{number:038}.example.com")
"""
    outside.python(script, allow=ALLOW, upload=170)
    assert len(set(outside.dns.asked)) == 3


def test_the_rate_cap_covers_all_connections_together(outside):
    total = count_uploads(outside)
    start = time.monotonic()
    assert outside.python(UPLOAD, 1 << 20, allow=ALLOW, rate="4M") == ["whole"] * 3
    # A busy machine can only make it slower. The benchmark measures how close it comes.
    assert time.monotonic() - start > 0.75 * 0.9
    assert total() == 3 << 20


def test_a_published_port_leads_to_a_server_inside_and_no_other_does(sandbox, outside):
    server = """
import socket
servers = [socket.create_server(("127.0.0.1", port), backlog=1) for port in (7000, 7001)]
print(flush=True)
for _ in range(20):
    connection = servers[0].accept()[0]
    connection.sendall(connection.makefile("rb").read().upper())
    connection.close()
"""
    client = """
import errno, socket
print(*(errno.errorcode[socket.socket().connect_ex(at)] for at in [("127.0.0.1", 7001), ("127.0.0.2", 8080)]))
try:
    socket.create_connection(("127.0.0.2", 8082)).recv(1)
finally:
    connections = [socket.create_connection(("127.0.0.1", 8080)) for _ in range(20)]
    for connection in connections:
        connection.sendall(b"hello" * 10_000)
        connection.shutdown(socket.SHUT_WR)
    print(all(connection.makefile("rb").read() == b"HELLO" * 10_000 for connection in connections))
"""
    options = ["--publish", "8080:7000", "--publish", "127.0.0.2:8082:7002"]
    run = sandbox.start("/usr/bin/python3", "-c", server, options=options)
    assert run.stdout.readline() == "\n"
    assert sandbox.host("/usr/bin/python3", "-c", client).stdout.split() == [*["ECONNREFUSED"] * 2, "True"]
    assert run.wait() == 0


def test_a_port_that_is_taken_stops_the_launch(sandbox, netns):
    with netns.bind("127.0.0.1", 8080):
        done = sandbox.run("echo", "ran", options=["--publish", "8080:80"])
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (125, "", 1)
    assert "cannot listen on 127.0.0.1:8080" in done.stderr


def test_only_the_named_host_socket_is_reached_and_with_bytes_alone(sandbox):
    script = """
import errno, socket, sys
named, other = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
named.connect(sys.argv[1])
try:
    socket.send_fds(named, [b"x"], [0])
except OSError as error:
    print(errno.errorcode[error.errno])
named.sendall(b"echo" * 10_000)
named.shutdown(socket.SHUT_WR)
print(named.makefile("rb").read() == b"echo" * 10_000, other.connect_ex(sys.argv[2]) != 0)
"""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, contextlib.ExitStack() as cleanup:
        paths, servers = [Path(folder, name) for name in ("named", "other")], []
        for path in paths:
            servers.append(TcpServer(socket.create_server(str(path), family=socket.AF_UNIX)))
            cleanup.callback(servers[-1].close)
            path.chmod(0o666)
        Path(folder).chmod(0o755)
        for grant in ([], ["--read", folder]):
            options = ["--socket", paths[0], *grant]
            done = sandbox.run("/usr/bin/python3", "-c", script, *paths, options=options, check=True)
            assert done.stdout.split() == ["ENOTSUP", "True", "True"]
        assert [server.connections for server in servers] == [2, 0]
        assert "not a socket" in sandbox.run("true", options=["--socket", folder]).stderr


class Proxy:
    """Leads every tunnel but those to blocked.example.com to one server, and logs each request."""

    def __init__(self, outside, port):
        self.outside, self.port, self.heads = outside, port, []
        outside.serve("127.0.0.1", 3128, self._tunnel)

    def _tunnel(self, client):
        self.heads.append(client.recv(4096).decode().split("\r\n"))
        if "blocked" in self.heads[-1][0]:
            client.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")
            return
        with self.outside.netns.new_socket() as server:
            server.connect((REMOTE, self.port))
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while True:
                for source in select.select([client, server], [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    (server if source is client else client).sendall(data)


def test_the_callers_proxy_carries_what_is_allowed_and_not_excepted(outside):
    outside.serve()
    proxy = Proxy(outside, PORT)
    environment = {"HTTPS_PROXY": "http://me:p%40ss@localhost:3128/", "NO_PROXY": "x y, .direct.example.com"}
    names = [
        "pkg.example.com",
        "a.direct.example.com",
        "db.example.com",
        "blocked.example.com",
        "example.net",
    ]
    results = outside.reach(*names, allow=ALLOW, hosts={"db.example.com": REMOTE}, env=environment)
    assert results == ["reached"] * 3 + ["ECONNREFUSED", "unknown"]
    assert [head[0] for head in proxy.heads] == [f"CONNECT {names[at]}:{PORT} HTTP/1.1" for at in (0, 3)]
    assert f"Proxy-Authorization: Basic {base64.b64encode(b'me:p@ss').decode()}" in proxy.heads[0]
    assert set(outside.dns.asked) == {"a.direct.example.com"}


def test_an_inspected_host_is_reached_through_the_proxy(outside):
    server, proxy = outside.web(), Proxy(outside, 443)
    outside.dns.zone = {"proxy.example.com": ["127.0.0.1"]}
    output = outside.shell(
        'env | grep -ci proxy || true; curl -sS -H "X-Key: $KEY" https://api.example.com/',
        secrets={"KEY": {"env": "KEY", "hosts": ["api.example.com"]}},
        trust=[outside.ca],
        env={"KEY": "the-real-value", "https_proxy": "proxy.example.com:3128"},
    )
    assert output == "0\nhello"
    assert (server.requests[0].headers["X-Key"], len(proxy.heads)) == ("the-real-value", 1)


def test_a_proxy_that_cannot_be_used_stops_the_launch(sandbox):
    done = sandbox.run(
        "true", options=["--allow", "a.example.com"], env={"HTTPS_PROXY": "socks5://me:word@b"}
    )
    assert done.returncode == 125
    assert "HTTPS_PROXY" in done.stderr
    assert "word" not in done.stderr
