"""Guards N5 and N7: TLS and HTTP are held to the allowed name, and HTTP rules to their letter."""

import queue
import random
import ssl
import threading

import pytest

from harness.outside import PORT, REMOTE, request, statuses

pytestmark = pytest.mark.variants("user", "asan")

HOST = "api.example.com"
RULES = [{"host": HOST, "methods": ["GET", "post"], "paths": ["/v1/**"]}]
CHUNKED = "Transfer-Encoding: chunked"
ACCESS_DENIED = bytes([21, 3, 3, 0, 2, 2, 49])


def client_hello(name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    written = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), written, server_hostname=name).do_handshake()
    return written.read()


def in_records(message, size):
    parts = [message[at : at + size] for at in range(0, len(message), size)]
    return b"".join(b"\x16\x03\x01" + len(part).to_bytes(2, "big") + part for part in parts)


class Recorder:
    """Keeps all that each connection brings, and says nothing."""

    def __init__(self, outside, port):
        self._received = queue.Queue()
        outside.serve(port=port, talk=self._record)

    def _record(self, connection):
        data = b""
        try:
            while more := connection.recv(1 << 16):
                data += more
        finally:
            self._received.put(data)

    def take(self, connections):
        return sorted(self._received.get(timeout=60) for _ in range(connections))


@pytest.mark.parametrize("port", [443, PORT])
def test_n5_only_a_hello_for_the_name_passes_and_untouched(outside, port):
    server = Recorder(outside, port)
    good, other = client_hello(HOST.upper()), client_hello("other.example.com")
    passing = [good, in_records(good[5:], 1), [good[:1], 0.05, good[1:]]]
    refused = [
        other,
        in_records(other[5:], 7),
        [other[:1], 0.05, other[1:]],
        client_hello(None),
        client_hello(HOST).replace(HOST.encode(), b"api.example.co\0"),
        in_records(good[5:] + other[5:], 4096),
        good[:-1],
        in_records(b"\x01\x00\xff\xff" + bytes(65_535), 4096),
    ]
    replies = outside.converse(port, *refused, *passing, allow=[f"{HOST}:{port}"])
    assert replies == [ACCESS_DENIED] * len(refused) + [b""] * len(passing)
    assert server.take(len(replies)) == sorted([b""] * len(refused) + [good, good, passing[1]])


@pytest.mark.parametrize("port", [80, PORT])
def test_n5_every_plain_request_must_be_for_the_name(outside, port):
    server = outside.web(port)
    other = request("GET /other", host="other.example.com")
    refused = [
        other,
        b"\r\n" + other,
        [other[:2], 0.05, other[2:]],
        request("GET http://other.example.com/"),
        request("GET /", "Host: other.example.com"),
        request(host=f"{HOST}@other.example.com"),
        request("CONNECT other.example.com:443"),
        b"GET / HTTP/1.0\r\n\r\n",
    ]
    kept_alive = request("GET /1", host=f"API.example.com.:{port}") + request(f"GET http://{HOST}/2") + other
    *replies, last = outside.converse(port, *refused, kept_alive, allow=[f"{HOST}:{port}"])
    assert [statuses(reply) for reply in replies] == [[403]] * len(refused)
    assert statuses(last) == [200, 200, 403]
    assert server.seen == ["GET /1", f"GET http://{HOST}/2"]


def test_n5_a_request_cannot_pose_as_another_protocol(outside):
    server = outside.web(PORT)
    other = request("FETCH /", host="other.example.com")
    disguises = [[other[:3], 0.05, other[3:]], other.lower(), b" " + other, other.replace(b" ", b"\t")]
    outside.converse(PORT, *disguises, allow=[f"{HOST}:{PORT}"])
    assert server.seen == []


def test_n5_a_hello_cannot_hide_behind_an_alert(outside):
    server = Recorder(outside, PORT)
    warning = bytes([21, 3, 1, 0, 2, 1, 90])
    other = warning + client_hello("other.example.com")
    replies = outside.converse(PORT, other, [other[:1], 0.05, other[1:]], allow=[f"{HOST}:{PORT}"])
    assert replies == [ACCESS_DENIED] * 2
    assert server.take(2) == [b""] * 2


def test_n5_other_protocols_pass_only_on_other_ports(outside):
    greetings = [b"SSH-2.0-test\r\n", b"\0\0\0\x08\x04\xd2\x16\x2f", b"GET key\r\n", b"word"]
    for port, allow in [
        (80, [HOST]),
        (443, [HOST]),
        (PORT + 1, [{**RULES[0], "host": f"{HOST}:{PORT + 1}"}]),
    ]:
        server = Recorder(outside, port)
        assert [statuses(reply) for reply in outside.converse(port, *greetings, allow=allow)] == [[400]] * 4
        assert server.take(4) == [b""] * 4
    outside.serve()
    assert outside.converse(PORT, *greetings, allow=[f"{HOST}:{PORT}"]) == greetings


def test_n5_an_upgrade_opens_a_tunnel_only_if_the_server_agrees(outside):
    def answer(exchange):
        if exchange.path != "/v1/socket" or not exchange.headers["Upgrade"]:
            exchange.reply()
            return
        exchange.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n")
        exchange.wfile.write(exchange.rfile.read(4).upper())

    server = outside.web(answer=answer)
    smuggled = request("DELETE /admin")
    conversations = [
        request("GET /v1/socket", "Upgrade: websocket", "Connection: Upgrade") + b"\x81abc",
        request("GET /v1/page", "Upgrade: websocket", "Connection: Upgrade") + smuggled,
        request("GET /v1/socket", "Upgrade: h2c", "Connection: Upgrade") + smuggled,
    ]
    tunnel, *others = outside.converse(443, *conversations, over_tls=True, allow=RULES, trust=[outside.ca])
    assert tunnel.endswith(b"\r\n\r\n\x81ABC")
    assert [statuses(reply) for reply in others] == [[200, 403]] * 2
    assert "DELETE /admin" not in server.seen


def test_n7_ambiguous_framing_is_refused_before_the_server_sees_any(outside):
    server = Recorder(outside, 80)
    post = "POST /v1/a"
    refused = [
        request(post, "Content-Length: 5", CHUNKED, body=b"0\r\n\r\n"),
        request(post, "Content-Length: 1", "Content-Length: 2", body=b"ab"),
        request(post, "Content-Length: +1", body=b"a"),
        request(post, "Content-Length: 1, 1", body=b"a"),
        request(post, "Content-Length : 1", body=b"a"),
        request(post, "Content-Length: 18446744073709551617", body=b"a"),
        request(post, "Content-Length: 1", "Connection: content-length", body=b"a"),
        request(post, "Transfer-Encoding: gzip, chunked", body=b"0\r\n\r\n"),
        request(post, "Transfer-Encoding:", " chunked", body=b"0\r\n\r\n"),
        request(post, "A: b\nTransfer-Encoding: chunked"),
        request(post, "A: b\rc"),
        request(post, "A: \0"),
        request(post, CHUNKED, body=b"0\r\n\r\n").replace(b"1.1", b"1.0"),
        request(post, CHUNKED, body=b"0x1\r\na\r\n0\r\n\r\n"),
        request(post, CHUNKED, body=b"1;\nb\r\na\r\n0\r\n\r\n"),
        request(post, CHUNKED, body=b"1\r\nabc\r\n0\r\n\r\n"),
        request(post, CHUNKED, body=b"0\r\nHost: other.example.com\r\n\r\n"),
        request("GET  /v1/a"),
        request("GET /v1/a", "A: " + "b" * 70_000),
        request("GET /v1/a", *["A: b"] * 300),
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    ]
    passing = request(post, "a:\tb ", CHUNKED, body=b"1;x=y\r\na\r\n0\r\nSum: 1\r\n\r\n")
    *replies, _ = outside.converse(80, *refused, passing, allow=RULES)
    assert [statuses(reply) for reply in replies] == [[400]] * len(refused)
    assert server.take(len(refused) + 1) == [b""] * len(refused) + [passing]


def test_n7_rules_match_the_normal_path_and_the_server_gets_it_as_sent(outside):
    server = outside.web()
    passing = ["GET /v1/a?next=/admin", "POST /%761/a/../b", "GET /v1/@scope%2fname"]
    refused = [
        "PUT /v1/a",
        "GET /admin?/v1/",
        "GET /v1/../admin",
        "GET /v1/%2e%2e/admin",
        "GET /v1/..%2fadmin",
    ]
    overrides = [
        "X-HTTP-Method-Override: DELETE",
        "X_HTTP_Method-Override: DELETE",
        "X-Original-URL: /admin",
        "X-Rewrite-URL: /admin?/v1/",
    ]
    conversations = [*map(request, passing + refused), *(request("POST /v1/a", field) for field in overrides)]
    replies = outside.converse(443, *conversations, over_tls=True, allow=RULES, trust=[outside.ca])
    assert [statuses(reply) for reply in replies] == [[200]] * 3 + [[403]] * 9
    assert b"network.allow, which has api.example.com methods [GET, POST] paths [/v1/**]" in replies[3]
    assert server.seen == passing


def test_n7_a_body_that_a_server_may_ignore_is_not_taken_for_a_request(outside):
    server = outside.web(80)
    hidden = request("DELETE /admin")
    outside.converse(80, request("GET /v1/a", f"Content-Length: {len(hidden)}", body=hidden), allow=RULES)
    assert [(seen.body, seen.headers["Connection"]) for seen in server.requests] == [(hidden, "close")]


def test_the_most_specific_rules_decide_and_only_their_hosts_are_inspected(outside):
    server = outside.web()
    allow = ["*.example.com", {"host": HOST, "methods": ["GET"]}, {"host": HOST, "paths": ["/upload"]}]
    allow.append({"host": REMOTE, "methods": ["GET"]})
    script = f"""
try() {{
    curl -sv -o /dev/null -w '%{{http_code}}\\n' "$@" 2>&1 | grep -o -e 'issuer: CN=[a-z]*' -e '^[0-9]*$'
}}
try https://{HOST}/a
try -d x https://{HOST}/upload
try -d x https://{HOST}/a
try -d x https://other.example.com/a
try https://{REMOTE}/b
try -d x https://{REMOTE}/b
"""
    words = outside.shell(script, allow=allow, trust=[outside.ca]).replace("issuer: CN=", "").split()
    assert words[::2] == ["sentryrun"] * 3 + ["ca"] + ["sentryrun"] * 2
    assert words[1::2] == ["200", "200", "403", "200", "200", "403"]
    assert server.seen == ["GET /a", "POST /upload", "POST /a", "GET /b"]


def test_an_inspected_server_must_prove_its_name(outside):
    server = outside.web()
    outside.dns.zone["*"] = [REMOTE]
    untrusted = outside.shell(f"curl -s https://{HOST}/v1/a", allow=RULES)
    assert "unable to get local issuer certificate; network.trust" in untrusted
    rules = [{"host": "api.example.net", "methods": ["GET"]}]
    assert "mismatch" in outside.shell("curl -s https://api.example.net/", allow=rules, trust=[outside.ca])
    assert server.seen == []


def test_a_client_that_needs_http2_is_told_so(outside):
    outside.web()
    script = f"""
import socket, ssl
context = ssl.create_default_context(cafile="/etc/sentryrun/ca-added.pem")
for offer in (["h2", "http/1.1"], ["h2"]):
    context.set_alpn_protocols(offer)
    try:
        connection = socket.create_connection(("{HOST}", 443))
        print(context.wrap_socket(connection, server_hostname="{HOST}").selected_alpn_protocol())
    except ssl.SSLError as error:
        print(error)
"""
    done = outside.run("/usr/bin/python3", "-c", script, allow=RULES)
    assert done.stdout.startswith("http/1.1\n")
    assert "no application protocol" in done.stdout
    assert "takes HTTP/1.1 only" in done.stderr


@pytest.mark.parametrize("has_secret", [False, True])
def test_streams_and_large_bodies_share_one_connection(outside, has_secret):
    first_event_arrived = threading.Event()

    def answer(exchange):
        if exchange.path == "/v1/events":
            exchange.start_chunks()
            exchange.send_chunk(b"data: first\n\n")
            exchange.send_chunk(b"data: %r\n\n" % first_event_arrived.wait(60))
            exchange.send_chunk(b"")
            return
        if exchange.path == "/v1/arrived":
            first_event_arrived.set()
        exchange.reply(exchange.current.body)

    server = outside.web(answer=answer)
    script = f"""
import http.client, random, ssl
context = ssl.create_default_context(cafile="/etc/sentryrun/ca-added.pem")
main, side = (http.client.HTTPSConnection("{HOST}", context=context) for _ in range(2))
data = random.Random(1).randbytes(6 << 20)
for body, headers in ((data, {{"Expect": "100-continue"}}), (iter([data[:5], data[5:]]), {{}})):
    main.request("POST", "/v1/echo", body, headers)
    print(main.getresponse().read() == data)
main.request("GET", "/v1/events")
events = main.getresponse()
print(events.readline().decode())
side.request("GET", "/v1/arrived")
print(events.read().decode())
main.request("PUT", "/v1/echo", data)
print(main.getresponse().status)
"""
    secrets = {"KEY": {"env": "KEY", "hosts": [HOST]}} if has_secret else {}
    words = outside.python(script, allow=RULES, trust=[outside.ca], secrets=secrets, env={"KEY": "k" * 30})
    assert words == ["True", "True", "data:", "first", "data:", "True", "403"]
    assert server.requests[1].body == random.Random(1).randbytes(6 << 20)
    assert server.connections == 2


@pytest.mark.long
@pytest.mark.variants("user")
def test_a_message_that_never_ends_is_cut_off_while_others_go_on(outside):
    server = Recorder(outside, 443)
    outside.web(80)
    script = f"""
import contextlib, socket, urllib.request
slow = [socket.create_connection(("{HOST}", 443), timeout=60) for _ in range(2)]
slow[0].sendall({client_hello(HOST)[:50]!r})
slow[1].sendall({request()[:-2]!r})
print(urllib.request.urlopen("http://{HOST}/").status)
for connection in slow:
    with contextlib.suppress(ConnectionResetError):
        connection.makefile("rb").read()
"""
    assert outside.python(script, allow=[HOST]) == ["200"]
    assert server.take(2) == [b"", b""]
