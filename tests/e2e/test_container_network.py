"""A container in its engine's network: a namespace that the test made, joined by a cable to one more."""

import contextlib
import os
import socket
import textwrap
from pathlib import Path

import pytest

from harness.bundles import NAME, NAMESPACES, bind, policy
from harness.netns import NetworkNamespace
from harness.processes import descendants, name_of
from harness.servers import DnsServer, TcpServer
from harness.variants import BUILD

pytestmark = pytest.mark.variants("seccomp")
also_sanitized = pytest.mark.variants("seccomp", "asan")

POD, FAR, POD6, FAR6 = "192.0.2.2", "192.0.2.1", "2001:db8::2", "2001:db8::1"
PATIENCE = 30
PRELUDE = f"""
import errno, signal, socket, sys
POD, FAR, POD6, FAR6 = {POD!r}, {FAR!r}, {POD6!r}, {FAR6!r}
socket.setdefaulttimeout({PATIENCE})
def attempt(action, *arguments):
    try:
        action(*arguments)
        return "ok"
    except OSError as error:
        return errno.errorcode.get(error.errno, type(error).__name__)
def reach(host, port):
    return attempt(socket.create_connection, (host, port))
def udp(family=socket.AF_INET):
    return socket.socket(family, socket.SOCK_DGRAM)
def ask(host, port):
    asker = udp()
    asker.connect((host, port))
    asker.send(b"?")
    return asker.recv(100)
"""
SERVE = """
listener = socket.create_server(("::", 80), family=socket.AF_INET6, dualstack_ipv6=True, backlog=1)
answerer = udp()
answerer.bind(("", 80))
print("ready")
_, peer = answerer.recvfrom(100)
answerer.sendto(peer[0].encode(), peer)
while True:
    connection, peer = listener.accept()
    with connection:
        connection.sendall(f"{peer[0]} {peer[1]} {connection.getsockname()[0]}".encode())
"""


@pytest.fixture
def pod(oci, netns):
    """The container stays in the namespace that its runtime was started in."""
    oci.config["linux"]["namespaces"] = [entry for entry in NAMESPACES if entry["type"] != "network"]
    yield netns
    oci.close()


@pytest.fixture
def far(pod):
    if os.geteuid() != 0:
        pytest.skip("only root can join two namespaces")
    with contextlib.closing(NetworkNamespace()) as other:
        pod.ip(
            "link",
            "add",
            "eth0",
            "mtu",
            "1400",
            "type",
            "veth",
            "peer",
            "eth0",
            "mtu",
            "1400",
            "netns",
            str(other.pid),
        )
        for side, ipv4, ipv6 in ((pod, POD, POD6), (other, FAR, FAR6)):
            side.ip("address", "add", f"{ipv4}/24", "dev", "eth0")
            side.ip("address", "add", f"{ipv6}/64", "dev", "eth0", "nodad")
            side.ip("link", "set", "eth0", "up")
        pod.ip("route", "add", "default", "via", FAR)
        yield other


@pytest.fixture
def keep():
    with contextlib.ExitStack() as stack:
        yield lambda closable: stack.enter_context(contextlib.closing(closable))


def python(script, **annotations):
    arguments = ["python3", "-uc", PRELUDE + textwrap.dedent(script)]
    return {"process.args": arguments, "annotations": annotations}


def words(oci, script, **annotations):
    result = oci.run(changes=python(script, **annotations))
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def dial(namespace, host, port, kind=socket.SOCK_STREAM):
    client = namespace.new_socket(socket.AF_INET6 if ":" in host else socket.AF_INET, kind)
    client.settimeout(PATIENCE)
    try:
        client.connect((host, port))
    except OSError:
        client.close()
        raise
    return client


def ask(namespace, host, port):
    with dial(namespace, host, port, socket.SOCK_DGRAM) as asker:
        asker.send(b"?")
        return asker.recv(100).decode()


def tell_peer(connection):
    connection.sendall(" ".join(map(str, connection.getpeername()[:2])).encode())


def name_server(oci, keep, namespace, address, zone):
    settings = oci.sandbox.outside / "resolv.conf"
    settings.write_text(f"search example.com\nnameserver {address}\noptions ndots:5\n")
    oci.config["mounts"].append(bind(settings, "/etc/resolv.conf"))
    return keep(DnsServer(namespace.bind(address, 53, socket.SOCK_DGRAM), zone))


@also_sanitized
def test_without_a_policy_it_reaches_what_its_namespace_does(oci, far, keep):
    names = name_server(oci, keep, far, FAR, {"db.example.com": [FAR]})
    for address in (FAR, FAR6):
        keep(TcpServer(far.bind(address, 5432), tell_peer))
    keep(TcpServer(far.bind(FAR, 7)))
    script = """
        import os, threading
        print(socket.gethostbyname("db"))
        for host, source in ((FAR, None), (FAR6, None), (FAR, (POD, 4000)), (FAR, ("", 0))):
            client = socket.create_connection((host, 5432), source_address=source)
            own = client.getsockname()
            assert (own[1] == 4000) == (source == (POD, 4000))
            print(own[0], client.recv(100).decode() == f"{own[0]} {own[1]}")
        print(reach(FAR, 1), reach("2001:db8:1::1", 1), attempt(ask, FAR, 1))
        print(attempt(udp().bind, (FAR, 0)))
        print(attempt(udp(socket.AF_INET6).connect, ("2001:db8:1::1", 1)))
        bulk, client = os.urandom(3 << 20), socket.create_connection((FAR, 7))
        threading.Thread(target=lambda: (client.sendall(bulk), client.shutdown(socket.SHUT_WR))).start()
        print(client.makefile("rb").read() == bulk)
    """
    assert words(oci, script) == [
        *(FAR, POD, "True", POD6, "True", POD, "True", POD, "True"),
        *("ECONNREFUSED", "ENETUNREACH", "ECONNREFUSED", "EADDRNOTAVAIL", "ENETUNREACH", "True"),
    ]
    assert "db.example.com" in names.asked


@also_sanitized
def test_it_listens_in_its_namespace_and_sees_real_peers(oci, pod, far, keep):
    oci.launch("", python(SERVE))
    # They wait, far more than its backlog takes, until it has answered the datagram.
    waiting = [keep(dial(far, POD, 80)) for _ in range(60)]
    assert ask(far, POD, 80) == FAR
    for client in waiting:
        assert client.recv(100).decode() == f"::ffff:{FAR} {client.getsockname()[1]} ::ffff:{POD}"
    assert keep(dial(far, POD6, 80)).recv(100).decode().split()[::2] == [FAR6, POD6]
    assert keep(dial(pod, "127.0.0.1", 80)).recv(100).startswith(b"::ffff:127.0.0.1 ")
    oci.call("delete", "--force", NAME, check=True)
    with pytest.raises(ConnectionRefusedError):
        dial(far, POD, 80)


def test_it_sees_the_interfaces_that_its_engine_adds_at_any_time(oci, pod, far):
    oci.launch("ip -br -4 address; echo ready; sleep 1000")
    assert oci.output().split() == ["lo", "UNKNOWN", "127.0.0.1/8", "eth0", "UP", f"{POD}/24", "ready"]
    pod.ip("address", "add", "198.51.100.9/32", "dev", "eth0")
    script = """
        hostname -I; ip route; ip -o link show eth0 | cut -d' ' -f4,5
        grep -c '^20010db8.* eth0' /proc/net/if_inet6
    """
    assert [line.strip() for line in oci.call("exec", NAME, "sh", "-c", script).stdout.splitlines()] == [
        f"{POD} 198.51.100.9 {POD6}",
        f"default via {FAR} dev eth0",
        "mtu 1400",
        "1",
    ]


@also_sanitized
@pytest.mark.parametrize("annotations", [{}, policy()], ids=["open", "ruled"])
def test_ports_on_the_loopback_are_the_pods(oci, pod, keep, annotations):
    keep(TcpServer(pod.bind("127.0.0.1", 6000)))
    sink = keep(pod.bind("127.0.0.1", 6000, socket.SOCK_DGRAM))
    oci.launch("", python(SERVE, **annotations), name="first")
    script = """
        print(ask("127.0.0.1", 80).decode(), socket.create_connection(("::1", 80)).recv(3).decode())
        print(reach("127.0.0.1", 6000), *(attempt(socket.create_server, ("", port)) for port in (80, 6000)))
        print(attempt(udp().bind, ("", 6000)))
        for _ in range(50):
            socket.create_server(("", 6001)).close()
            assert (outcome := reach("127.0.0.1", 6001)) == "ECONNREFUSED", outcome
        udp().sendto(b"x" * 65507, ("127.0.0.1", 6000))
    """
    assert words(oci, script, **annotations) == ["127.0.0.1", "::1", "ok", *["EADDRINUSE"] * 3]
    sink.settimeout(PATIENCE)
    assert len(sink.recv(70000)) == 65507


def test_a_low_port_takes_the_capability_or_the_namespaces_leave(oci):
    script = python('print(attempt(socket.create_server, ("", 80)))')
    capabilities = {name: ["CAP_NET_BIND_SERVICE"] for name in ("bounding", "effective", "permitted")}
    assert oci.run(changes=script).stdout == "EACCES\n"
    assert oci.run(changes={"process.capabilities": capabilities}).stdout == "ok\n"
    leave = {"process.capabilities": {}, "linux.sysctl": {"net.ipv4.ip_unprivileged_port_start": "80"}}
    assert oci.run(changes=leave).stdout == "ok\n"


@also_sanitized
def test_n1_n3_n4_with_a_policy_only_the_loopback_is_shared(oci, pod, far, keep):
    zone = {"db.example.com": [FAR], "other.example.com": [FAR], "inward.example.com": ["127.0.0.1"]}
    names = name_server(oci, keep, pod, "127.0.0.11", zone)
    servers = [keep(TcpServer(far.bind(FAR, port))) for port in (5432, 5433)]
    own = keep(TcpServer(pod.bind(POD, 5432)))
    sinks = [
        keep(side.bind(host, port, socket.SOCK_DGRAM))
        for side, host, port in ((far, FAR, 9), (pod, "127.0.0.11", 9), (pod, "127.0.0.1", 53))
    ]
    rules = policy(network={"private": ["db.example.com:5432", "inward.example.com:5432"]})
    script = """
        print(reach("db.example.com", 5432), reach("db", 5432), reach("db.example.com", 5433))
        print(reach(FAR, 5432), reach("inward.example.com", 5432), reach(POD, 5432))
        print(reach("other.example.com", 5432) != "ok")
        for place in ((FAR, 9), ("127.0.0.11", 53), ("127.0.0.11", 9), ("127.0.0.1", 53)):
            print(attempt(ask, *place))
    """
    assert words(oci, script, **rules) == [
        *("ok", "ok", "EACCES", "EACCES", "EACCES", "ECONNREFUSED", "True", "EPERM", *["ECONNREFUSED"] * 3)
    ]
    assert set(names.asked) == {"db.example.com", "inward.example.com"}
    assert (servers[1].connections, own.connections) == (0, 0)
    for sink in sinks:
        with pytest.raises(BlockingIOError):
            sink.recv(100, socket.MSG_DONTWAIT)

    oci.launch("", python(SERVE, **rules))
    for action, host in ((dial, POD), (dial, POD6), (ask, POD)):
        with pytest.raises(ConnectionRefusedError):
            action(far, host, 80)
    assert ask(pod, "127.0.0.1", 80) == "127.0.0.1"


@also_sanitized
def test_n4_neither_the_image_nor_the_workload_chooses_where_an_allowed_name_leads(oci, pod, far, keep):
    proxy, server = (keep(TcpServer(far.bind(FAR, port))) for port in (3128, 5432))
    zone = {"db.example.com": [FAR]}
    images = keep(DnsServer(far.bind(FAR, 53, socket.SOCK_DGRAM), zone))
    (oci.rootfs / "etc/resolv.conf").write_text(f"nameserver {FAR}\n")
    oci.config["process"]["env"].append(f"HTTPS_PROXY=http://{FAR}:3128")
    oci.config["process"]["capabilities"] = {
        name: ["CAP_NET_BIND_SERVICE"] for name in ("bounding", "effective", "permitted")
    }
    rules = policy(network={"private": ["db.example.com:5432"]})
    script = """
        print(reach("db.example.com", 5432) == "ok")
        print(*(attempt(udp().bind, ("127.0.0.1", port)) for port in (53, 54)))
        print(attempt(socket.create_server, ("", 53)))
    """
    assert words(oci, script, **rules) == ["False", "EACCES", "ok", "EACCES"]
    assert (images.asked, server.connections) == ([], 0)
    name_server(oci, keep, pod, "127.0.0.11", zone)
    assert words(oci, script, **rules)[0] == "True"
    assert (images.asked, proxy.connections) == ([], 0)


@also_sanitized
def test_under_a_policy_a_published_port_takes_tcp_from_outside(oci, pod, far, keep):
    oci.launch("", python(SERVE, **policy(network={"publish": ["0.0.0.0:80:80"]})))
    with pytest.raises(ConnectionRefusedError):
        ask(far, POD, 80)
    assert ask(pod, "127.0.0.1", 80) == "127.0.0.1"
    assert keep(dial(far, POD, 80)).recv(100).decode().startswith(f"::ffff:{FAR} ")


@also_sanitized
def test_n6_a_secret_comes_from_the_containers_variables_and_stays_out_of_it(oci, pod, far, keep):
    heard = []

    def answer(connection):
        heard.append(connection.recv(4096))
        connection.sendall(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")

    keep(TcpServer(far.bind(FAR, 80), answer))
    secrets = {
        name: {"env": name, "hosts": ["api.example.com:80"], "plaintext": True} for name in ("KEY", "ABSENT")
    }
    rules = policy(network={"hosts": {"api.example.com": FAR}}, secrets=secrets)
    script = 'env; curl -sSH "Authorization: $KEY" http://api.example.com'
    oci.launch(
        f"{script}; echo ready; sleep 1000", {"process.env+": ["KEY=the-real-value"], "annotations": rules}
    )
    for shown in (oci.output(), oci.call("exec", NAME, "sh", "-c", script, check=True).stdout):
        assert ("KEY=" in shown, "the-real-value" in shown, "ABSENT" in shown) == (True, False, False)
    assert [b"Authorization: the-real-value" in request for request in heard] == [True, True]


def test_s2_the_sentry_is_never_handed_a_network_socket(oci, pod, keep):
    keep(TcpServer(pod.bind("127.0.0.1", 6000)))
    script = """
        held = [socket.create_server(("", 80)), socket.create_connection(("127.0.0.1", 6000)), udp()]
        held[2].sendto(b"?", ("127.0.0.1", 9))
        print("ready")
        held.append(held[0].accept())
        print("accepted")
        signal.pause()
    """
    pid = oci.launch("", python(script))
    keep(dial(pod, "127.0.0.1", 80))
    oci.expect("accepted\n")
    helpers = {name_of(helper): Path(f"/proc/{helper}") for helper in descendants(pid)}
    tables = "".join((helpers["sr-net"] / "net" / name).read_text() for name in ("tcp", "udp"))
    network_sockets = {f"socket:[{line.split()[9]}]" for line in tables.splitlines()}
    held = {os.readlink(link) for link in (helpers["sr-sentry"] / "fd").iterdir()}
    assert len(network_sockets) > 5
    assert not held & network_sockets


def test_a_mounted_socket_cannot_be_swapped_for_another(oci, keep):
    volume = oci.sandbox.outside / "volume"
    volume.mkdir()
    servers = []
    for path in (volume / "granted", oci.sandbox.outside / "canary"):
        bound = socket.socket(socket.AF_UNIX)
        bound.bind(str(path))
        bound.listen()
        servers.append(keep(TcpServer(bound)))
    script = f"""
        import os
        os.remove("/volume/granted")
        os.symlink("{oci.sandbox.outside}/canary", "/volume/granted")
        client = socket.socket(socket.AF_UNIX)
        client.connect("/socket")
        client.send(b"echo")
        print(client.recv(10).decode())
    """
    oci.config["mounts"] += [bind(volume, "/volume"), bind(volume / "granted", "/socket")]
    assert words(oci, script) == ["echo"]
    assert [server.connections for server in servers] == [1, 0]


@pytest.mark.parametrize("program", ["tcp_test", "udp_test"])
def test_sockets_behave_as_on_linux_though_the_gofer_holds_their_ports(oci, program):
    changes = {"mounts+": [bind(BUILD / "tests/guest" / program, "/test", "ro")], "process.args": ["/test"]}
    result = oci.run(
        changes={**changes, "process.cwd": "/tmp", "process.user": {"uid": 7, "gid": 8}}, timeout=60
    )
    assert result.returncode == 0, result.stdout + result.stderr
