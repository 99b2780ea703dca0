"""The sandbox's own network: it works with nothing granted, and it is not the host's (guard N1)."""

import json
import os
import select
import socket
import subprocess

import pytest

# Connects to each argument, a Python address, and prints what came of it.
CONNECT_TO_EACH = """
import ast, errno, socket, sys
for address in map(ast.literal_eval, sys.argv[1:]):
    family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
    with socket.socket(socket.AF_UNIX if isinstance(address, str) else family) as client:
        print(errno.errorcode.get(client.connect_ex(address), "connected"))
"""
PINNED = ["--add-host", "service.example.com=127.0.0.1", "--allow", "service.example.com:7000"]


def connect_to_each(sandbox, *addresses, options=()):
    command = ["/usr/bin/python3", "-c", CONNECT_TO_EACH, *map(repr, addresses)]
    return sandbox.run(*command, options=options, check=True).stdout.split()


def was_reached(*servers):
    return bool(select.select(servers, [], [], 0)[0])


def test_n1_the_loopback_is_not_the_hosts(sandbox, netns):
    with netns.bind("127.0.0.1", 7000) as ipv4, netns.bind("::1", 7000) as ipv6:
        addresses = [("127.0.0.1", 7000), ("0.0.0.0", 7000), ("::1", 7000), ("::ffff:127.0.0.1", 7000)]
        for options in ([], PINNED):
            assert connect_to_each(sandbox, *addresses, options=options) == ["ECONNREFUSED"] * 4
        assert not was_reached(ipv4, ipv6)

        assert connect_to_each(sandbox, ("service.example.com", 7000), options=PINNED) == ["connected"]
        assert was_reached(ipv4)


def test_n1_a_port_inside_is_not_open_on_the_host(sandbox, netns):
    script = "import socket; server = socket.create_server(('0.0.0.0', 7000)); print(flush=True); input()"
    server = sandbox.start("/usr/bin/python3", "-c", script, stdin=subprocess.PIPE)
    assert server.stdout.readline() == "\n"
    netns.bind("0.0.0.0", 7000).close()


def test_n1_without_a_network_names_and_addresses_fail_at_once(sandbox, netns):
    netns.add_remote_addresses("203.0.113.0/24")
    with netns.bind("203.0.113.10", 7000) as remote:
        assert connect_to_each(sandbox, ("203.0.113.10", 7000)) == ["ENETUNREACH"]
        assert not was_reached(remote)
    lookup = sandbox.python("import socket; socket.getaddrinfo('service.example.com', 80)")
    assert f"[Errno {socket.EAI_NONAME}]" in lookup.stderr


def test_n1_a_file_grant_gives_no_way_to_a_hosts_unix_socket(sandbox):
    abstract = f"\0sentryrun-test-{os.getpid()}"
    folder = os.open(sandbox.work, os.O_PATH)  # the whole path may be too long for a socket's name
    with (
        socket.create_server(f"/proc/self/fd/{folder}/host.sock", family=socket.AF_UNIX) as by_path,
        socket.create_server(abstract, family=socket.AF_UNIX) as by_name,
    ):
        os.close(folder)
        outcomes = connect_to_each(sandbox, "host.sock", abstract, options=["--write", "."])
        assert outcomes[0] in ("ECONNREFUSED", "ENOENT")
        assert outcomes[1] == "ECONNREFUSED"
        assert not was_reached(by_path, by_name)

    own = """
import socket
server = socket.create_server("own.sock", family=socket.AF_UNIX)
socket.socket(socket.AF_UNIX).connect("own.sock")
"""
    sandbox.python(own, options=["--write", "."], check=True)
    assert not (sandbox.work / "own.sock").exists()


def test_the_resolver_answers_over_tcp(sandbox, netns):
    script = "import socket; print(socket.gethostbyname('service.example.com'))"
    over_udp = sandbox.python(script, options=PINNED, check=True).stdout
    over_tcp = sandbox.python(script, options=[*PINNED, "-e", "RES_OPTIONS=use-vc"], check=True).stdout
    assert over_udp == over_tcp
    assert over_tcp.startswith("198.18.")


@pytest.mark.variants("seccomp", "asan")
@pytest.mark.parametrize(
    ("options", "expected"),
    [([], {"lo": ["127.0.0.1", "::1"]}), (PINNED, {"lo": ["127.0.0.1", "::1"], "eth0": ["192.0.0.2"]})],
)
def test_ip_lists_the_interfaces(sandbox, options, expected):
    listing = json.loads(sandbox.run("ip", "-json", "addr", options=options, check=True).stdout)
    assert {link["ifname"]: [entry["local"] for entry in link["addr_info"]] for link in listing} == expected


@pytest.mark.variants("seccomp", "asan")
def test_lsof_finds_a_listener(sandbox):
    script = """
import socket, subprocess
server = socket.create_server(("127.0.0.1", 7000))
subprocess.run(["lsof", "-nP", "-iTCP:7000"], check=True)
"""
    assert "127.0.0.1:7000 (LISTEN)" in sandbox.python(script, check=True).stdout


@pytest.mark.variants("seccomp", "asan")
def test_sockets_hold_a_bounded_amount_and_still_make_progress(sandbox):
    script = """
import socket
server = socket.create_server(("127.0.0.1", 0))
pairs = [(socket.create_connection(server.getsockname()), server.accept()[0]) for _ in range(100)]
queued = [client.send(bytes(4 << 20), socket.MSG_DONTWAIT) for client, _ in pairs]
print(sum(queued) >> 20, min(queued))
"""
    total_mebibytes, least = map(int, sandbox.python(script, check=True).stdout.split())
    assert total_mebibytes < 140
    assert least > 0


@pytest.mark.variants("seccomp", "asan")
def test_a_buffer_counts_in_full_until_its_last_byte_is_read(sandbox):
    script = """
import errno, socket
server = socket.create_server(("127.0.0.1", 0))
pairs = [(socket.create_connection(server.getsockname()), server.accept()[0]) for _ in range(100)]
for sender, receiver in pairs:
    receiver.recv(sender.send(bytes(2 << 20), socket.MSG_DONTWAIT) - 1)
ends = socket.socketpair(type=socket.SOCK_DGRAM)
try:
    ends[0].send(bytes(100000))
except OSError as error:
    print(errno.errorcode[error.errno])
pairs.clear()
print(ends[0].send(bytes(100000)))
"""
    assert sandbox.python(script, check=True).stdout.split() == ["ENOBUFS", "100000"]
