"""Guards N1 to N4, and the net gofer's relay. Every address here lies in the test's own network namespace."""

import errno
import hashlib
import json
import queue
import socket
import struct

import pytest

from harness.outside import PORT, REMOTE, TRY_EACH

OTHER_REMOTE, REMOTE_IPV6 = "203.0.113.11", "2001:db8::10"

# Sends each argument, in which "|" parts the labels, as a raw DNS question, and prints the count of answers.
ASK_EACH = r"""
import codecs, socket, struct, sys
resolver = next(line.split()[1] for line in open("/etc/resolv.conf") if line.startswith("nameserver"))
for name in sys.argv[2:]:
    labels = [codecs.escape_decode(label)[0] for label in name.split("|")]
    question = b"".join(bytes([len(label)]) + label for label in labels)
    question += struct.pack("!xHH", int(sys.argv[1]), 1)
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.sendto(struct.pack("!6H", 1, 0x100, 1, 0, 0, 0) + question, (resolver, 53))
        print(struct.unpack_from("!H", client.recv(512), 6)[0])
"""


# The platform plays no part in what the gofer decides.
pytestmark = pytest.mark.variants("user", "asan")


def test_n1_an_empty_list_means_no_network(outside):
    server = outside.serve()
    by_name, by_address = outside.reach("pkg.example.com", REMOTE, allow=[])
    assert by_name == "unknown"
    assert by_address in ("ENETUNREACH", "EACCES")
    assert (server.connections, outside.dns.asked) == (0, [])


@pytest.mark.variants("seccomp", "user", "ptrace", "asan")
def test_n1_an_allowed_name_is_reached_and_nothing_else(outside):
    server = outside.serve()
    results = outside.reach("pkg.example.com", "other.example.com", REMOTE, allow=[f"pkg.example.com:{PORT}"])
    assert results == ["reached", "unknown", "EACCES"]
    assert server.connections == 1


def test_n1_only_the_allowed_ports_are_open(outside):
    servers = [outside.serve(port=port) for port in (80, 443, PORT)]
    pairs = [word for server in servers for word in ("pkg.example.com", server.port)]
    connect_only = TRY_EACH.replace('connection.sendall(b"reached")', 'print("connected"); continue')
    assert outside.python(connect_only, *pairs, allow=["pkg.example.com"]) == [
        "connected",
        "connected",
        "EACCES",
    ]
    assert servers[2].connections == 0


def test_n1_an_allowed_range_is_reached_by_address(outside):
    inside, beyond = outside.serve(REMOTE), outside.serve("203.0.113.200")
    assert outside.reach(REMOTE, "203.0.113.200", allow=[f"203.0.113.0/25:{PORT}"]) == ["reached", "EACCES"]
    assert (inside.connections, beyond.connections) == (1, 0)


def test_n1_the_hosts_loopback_is_reached_only_through_a_pin(outside):
    server = outside.serve("127.0.0.1")
    allow = [f"db:{PORT}", f"0.0.0.0/0:{PORT}"]
    results = outside.reach("127.0.0.1", "0.0.0.0", "localhost", "db", allow=allow, hosts={"db": "127.0.0.1"})
    assert results == ["ECONNREFUSED"] * 3 + ["reached"]
    assert (server.connections, outside.dns.asked) == (1, [])


def test_n1_a_pin_allows_nothing_by_itself(outside):
    server = outside.serve("127.0.0.1")
    assert outside.reach("db", allow=["pkg.example.com"], hosts={"db": "127.0.0.1"}) == ["unknown"]
    assert server.connections == 0


def test_n2_wildcards_match_whole_labels(outside):
    outside.serve()
    outside.dns.zone["*"] = [REMOTE]
    allowed = ["a.example.com", "B.a.Example.COM."]
    refused = ["example.com", "badexample.com", "a.example.com.example.net"]
    results = outside.reach(*allowed, *refused, allow=[f"*.example.com:{PORT}"])
    assert results == ["reached"] * 2 + ["unknown"] * 3
    assert set(outside.dns.asked) == {"a.example.com", "b.a.example.com"}


def test_n2_the_bytes_checked_are_the_bytes_resolved(outside):
    crooked = [
        r"example|net\x00|example|com",
        r"a|example|com\x00|example|net",
        r"a|example.com",
        r"a\\|example|com",
        r"a b|example|com",
        r"a\n|example|com",
        r"\xff|example|com",
    ]
    results = outside.python(ASK_EACH, 1, *crooked, "a|example|com", allow=["*.example.com"])
    assert results == ["0"] * len(crooked) + ["1"]
    assert set(outside.dns.asked) == {"a.example.com"}


def test_n3_no_question_of_the_workloads_is_forwarded(outside):
    text_record = 16
    assert outside.python(ASK_EACH, text_record, "pkg|example|com", allow=["pkg.example.com"]) == ["0"]
    assert outside.python(ASK_EACH, 1, "denied|example|com", allow=["pkg.example.com"]) == ["0"]
    assert set(outside.dns.asked) <= {"pkg.example.com"}


def test_n3_distinct_names_under_a_wildcard_are_capped(outside):
    names = [f"n{number}|example|com" for number in range(600)]
    allow = ["*.example.com", "exact.example.com"]
    results = outside.python(ASK_EACH, 1, *names, names[0], "exact|example|com", allow=allow)
    assert results == ["1"] * 512 + ["0"] * 88 + ["1", "1"]
    assert len(set(outside.dns.asked)) == 513


def test_n3_no_datagram_leaves(outside):
    script = f"""
import socket
for host in ("pkg.example.com", "{REMOTE}"):
    try:
        socket.socket(type=socket.SOCK_DGRAM).sendto(b"leak", (host, {PORT}))
    except OSError:
        print("refused")
"""
    with outside.netns.bind(REMOTE, PORT, socket.SOCK_DGRAM) as listener:
        assert (
            outside.python(script, allow=[f"pkg.example.com:{PORT}", f"{REMOTE}:{PORT}"]) == ["refused"] * 2
        )
        with pytest.raises(BlockingIOError):
            listener.recv(100, socket.MSG_DONTWAIT)


@pytest.mark.parametrize(
    ("answer", "listening"),
    [
        ("127.0.0.1", "127.0.0.1"),
        ("0.0.0.0", "127.0.0.1"),
        ("::ffff:127.0.0.1", "127.0.0.1"),
        ("10.1.2.3", "10.1.2.3"),
        ("198.51.100.7", "198.51.100.7"),
    ],
    ids=["loopback", "unspecified", "mapped", "private", "own"],
)
def test_n4_a_name_that_resolves_inward_is_refused_unless_pinned(outside, answer, listening):
    outside.netns.add_remote_addresses("10.1.2.0/24")
    outside.netns.ip("address", "add", "198.51.100.7/32", "dev", "lo")
    server = outside.serve(listening)
    outside.dns.zone = {"pkg.example.com": [answer]}
    names = ["pkg.example.com", "pinned.example.com"]
    results = outside.reach(*names, allow=[f"*.example.com:{PORT}"], hosts={"pinned.example.com": listening})
    assert results == ["EACCES", "reached"]
    assert server.connections == 1


def test_n4_only_the_public_addresses_of_an_answer_are_dialled(outside):
    inward, public = outside.serve("127.0.0.1"), outside.serve()
    outside.dns.zone = {"pkg.example.com": ["127.0.0.1", REMOTE]}
    assert outside.reach("pkg.example.com", allow=[f"pkg.example.com:{PORT}"]) == ["reached"]
    assert (inward.connections, public.connections) == (0, 1)


def test_n4_a_changed_answer_cannot_rebind_a_checked_name(outside):
    def rebind(connection):
        outside.dns.zone = {"pkg.example.com": ["127.0.0.1"]}
        connection.sendall(b"public")

    inward = outside.serve("127.0.0.1")
    outside.serve(talk=rebind)
    script = f"""
import socket, time
address = socket.gethostbyname("pkg.example.com")
for _ in range(2):
    print(socket.create_connection((address, {PORT})).recv(100).decode())
    time.sleep(0.6)  # together, past the shortest time that an answer is kept
print(socket.socket().connect_ex(("pkg.example.com", {PORT})))
"""
    assert outside.python(script, allow=[f"pkg.example.com:{PORT}"]) == ["public", "public", "13"]
    assert inward.connections == 0


def test_failures_upstream_reach_the_workload(outside):
    outside.dns.zone = {"closed.example.com": [REMOTE], "far.example.com": ["192.0.2.1"]}
    names = ["closed.example.com", "far.example.com", "missing.example.com"]
    assert outside.reach(*names, allow=[f"*.example.com:{PORT}"]) == [
        "ECONNREFUSED",
        "ENETUNREACH",
        "unknown",
    ]


def test_a_resolver_that_is_down_fails_the_lookup_and_spares_pinned_names(outside):
    outside.serve()
    outside.dns.close()
    names = ["pkg.example.com", "db.example.com"]
    results = outside.reach(*names, allow=[f"*.example.com:{PORT}"], hosts={"db.example.com": REMOTE})
    assert results == ["unknown", "reached"]


def test_the_next_address_is_tried(outside):
    outside.serve(OTHER_REMOTE)
    outside.dns.zone = {"pkg.example.com": [REMOTE, OTHER_REMOTE]}
    assert outside.reach("pkg.example.com", allow=[f"pkg.example.com:{PORT}"]) == ["reached"]


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="this host has no IPv6")
def test_a_name_with_only_an_ipv6_address_is_reached(outside):
    outside.netns.add_remote_addresses("2001:db8::/64")
    outside.serve(REMOTE_IPV6)
    outside.dns.zone = {"pkg.example.com": [REMOTE_IPV6]}
    assert outside.reach("pkg.example.com", allow=[f"pkg.example.com:{PORT}"]) == ["reached"]


def test_bulk_data_crosses_both_ways_at_once_and_its_end_follows(outside):
    outside.serve()
    script = f"""
import random, socket, threading
data = random.Random(1).randbytes(16 << 20)
connection = socket.create_connection(("pkg.example.com", {PORT}))
def send():
    connection.sendall(data)
    connection.shutdown(socket.SHUT_WR)
threading.Thread(target=send).start()
print(connection.makefile("rb").read() == data)
"""
    assert outside.python(script, allow=[f"pkg.example.com:{PORT}"]) == ["True"]


def test_many_connections_at_once(outside):
    server = outside.serve()
    script = f"""
import socket
connections = [socket.create_connection(("pkg.example.com", {PORT})) for _ in range(200)]
for number, connection in enumerate(connections):
    connection.sendall(b"%d" % number)
print(all(connection.recv(10) == b"%d" % number for number, connection in enumerate(connections)))
"""
    assert outside.python(script, allow=[f"pkg.example.com:{PORT}"]) == ["True"]
    assert server.connections == 200


def test_what_is_written_just_before_exit_arrives(outside):
    digests = queue.Queue()
    outside.serve(
        talk=lambda connection: digests.put(hashlib.sha256(connection.makefile("rb").read()).digest())
    )
    script = f"""
import os, socket
socket.create_connection(("pkg.example.com", {PORT})).sendall(bytes(1 << 20))
os._exit(0)
"""
    outside.python(script, allow=[f"pkg.example.com:{PORT}"])
    assert digests.get(timeout=60) == hashlib.sha256(bytes(1 << 20)).digest()


def test_curl_fetches_a_page_with_no_proxy_setting(sandbox, outside):
    def answer(connection):
        connection.recv(4096)
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\nhello")

    outside.serve("127.0.0.1", 80, talk=answer)
    options = ["--add-host", "pkg.example.com=127.0.0.1", "--allow", "pkg.example.com"]
    assert (
        sandbox.run("curl", "-sS", "http://pkg.example.com/", options=options, check=True).stdout == "hello"
    )


def test_a_reset_is_not_the_end_of_the_data(outside):
    def talk(connection):
        resets = connection.recv(10) == b"reset\n"
        connection.sendall(b"partial")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))

    outside.serve(talk=talk)
    script = f"""
import socket
for word in (b"reset\\n", b"close\\n"):
    connection = socket.create_connection(("pkg.example.com", {PORT}))
    connection.sendall(word)
    try:
        print(connection.recv(7, socket.MSG_WAITALL), connection.recv(1))
    except OSError as error:
        print(error.errno)
"""
    assert outside.python(script, allow=[f"pkg.example.com:{PORT}"]) == [
        str(errno.ECONNRESET),
        "b'partial'",
        "b''",
    ]


def test_a_denial_beats_an_allowance_and_causes_no_query(outside):
    server, denied_server = outside.serve(), outside.serve(OTHER_REMOTE)
    outside.dns.zone = {"moved.example.com": [OTHER_REMOTE], **outside.dns.zone}
    feed = outside.sandbox.outside / "feed.txt"
    feed.write_text("# new\r\nlisted.example.com\r\n0.0.0.0 Hosts.example.com # old\n*.zone.example.com\n")
    deny = ["@feed.txt", f"port.example.com:{PORT}", "fine.example.com:1", OTHER_REMOTE]
    names = [f"{label}.example.com" for label in ("listed", "hosts", "a.zone", "port", "moved", "fine")]
    results = outside.reach(
        *names, OTHER_REMOTE, allow=[f"*.example.com:{PORT}", f"0.0.0.0/0:{PORT}"], deny=deny
    )
    assert results == ["unknown"] * 4 + ["EACCES", "reached", "EACCES"]
    assert set(outside.dns.asked) == {"moved.example.com", "fine.example.com"}
    assert (server.connections, denied_server.connections) == (1, 0)


@pytest.mark.variants("user")
def test_a_deny_list_of_a_million_names(outside):
    outside.serve()
    feed = outside.sandbox.outside / "feed.txt"
    feed.write_text("".join(f"n{number}.example.com\n" for number in range(1_000_000)))
    names = ["n0.example.com", "n999999.example.com", "n1000000.example.com"]
    results = outside.reach(*names, allow=[f"*.example.com:{PORT}"], deny=[f"@{feed}"])
    assert results == ["unknown", "unknown", "reached"]


def test_a_fault_in_a_deny_list_is_named_by_its_line(sandbox):
    (sandbox.work / "feed.txt").write_text("a.example.com\nhttps://b.example.com\n")
    done = sandbox.run("true", options=["--deny-host", "@feed.txt"])
    assert done.returncode == 125
    assert "feed.txt:2: " in done.stderr


def test_n4_a_private_name_reaches_a_private_address_but_not_the_loopback(outside):
    outside.netns.add_remote_addresses("10.1.2.0/24")
    mirror, loopback = outside.serve("10.1.2.3"), outside.serve("127.0.0.1")
    outside.dns.zone = {"loop.corp.example.com": ["127.0.0.1"], "*": ["10.1.2.3"]}
    names = ["mirror.corp.example.com", "loop.corp.example.com", "pkg.example.com"]
    results = outside.reach(*names, allow=[f"pkg.example.com:{PORT}"], private=[f"*.corp.example.com:{PORT}"])
    assert results == ["reached", "EACCES", "EACCES"]
    assert (mirror.connections, loopback.connections) == (1, 0)


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="this host has no IPv6")
def test_an_ipv6_range_is_reached_by_address(outside):
    outside.netns.add_remote_addresses("2001:db8::/32")
    outside.serve(REMOTE_IPV6)
    results = outside.reach(REMOTE_IPV6, "2001:db8:1::10", allow=[f"[2001:db8::/64]:{PORT}"])
    assert results == ["reached", "EACCES"]


def test_each_denial_is_recorded_with_its_rule_and_fix(sandbox, outside):
    outside.dns.zone = {"corp.example.com": ["10.1.2.3"]}
    result = sandbox.outside / "result.json"
    options = [*outside.policy(allow=["corp.example.com"], deny=["bad.example.com"]), "--result", result]
    pairs = [
        "new.example.com",
        "80",
        "bad.example.com",
        "80",
        "corp.example.com",
        "22",
        "corp.example.com",
        "80",
    ]
    sandbox.run("/usr/bin/python3", "-c", TRY_EACH, *pairs, options=options, check=True)
    denials = [
        entry for entry in json.loads(result.read_text())["denials"] if entry["rule"].startswith("network")
    ]
    assert {(entry["op"], entry["target"], entry["rule"], entry["fix"] or "") for entry in denials} == {
        ("resolve", "new.example.com", "network.allow", "--allow new.example.com"),
        ("resolve", "bad.example.com", "network.deny", ""),
        ("connect", "corp.example.com:22", "network.allow", "--allow corp.example.com:22"),
        ("connect", "corp.example.com:80", "network.private", "--allow-private corp.example.com:80"),
    }
