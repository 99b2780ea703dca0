"""A network namespace with a loopback and no route out.

A holder process, which is this file run as a script, keeps it alive and makes sockets in it. So a test serves
from its own process, and needs no root where user namespaces are allowed.
"""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

MESSAGE_SIZE = 4096


class NamespaceUnavailable(Exception):
    pass


def commands_to_make_and_enter() -> tuple[list[str], list[str]]:
    unshare = ["unshare", "--net"]
    if os.geteuid() == 0:
        return unshare, ["nsenter"]
    # The guest of tests/machine has no user namespaces, and lends these two with file capabilities.
    if tools := os.environ.get("TEST_NAMESPACE_TOOLS"):
        rights = "+sys_admin,+net_admin"
        setpriv = [f"{tools}/setpriv", f"--inh-caps={rights}", f"--ambient-caps={rights}"]
        return [*setpriv, *unshare], [f"{tools}/nsenter"]
    return [*unshare, "--map-current-user", "--keep-caps"], ["nsenter", "--user", "--preserve-credentials"]


class NetworkNamespace:
    def __init__(self) -> None:
        unshare, nsenter = commands_to_make_and_enter()
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._holder = subprocess.Popen(
                [*unshare, sys.executable, "-I", __file__], stdin=theirs.fileno(), stderr=subprocess.PIPE
            )
        if not self._channel.recv(MESSAGE_SIZE):
            self._channel.close()
            raise NamespaceUnavailable(self._holder.communicate()[1].decode().strip())
        self.pid = self._holder.pid
        #: What to put before a command to run it in the namespace.
        self.prefix = [*nsenter, f"--target={self._holder.pid}", "--net"]

    def ip(self, *arguments: str) -> None:
        """Runs ip(8) in the namespace."""
        self._channel.send(json.dumps({"ip": arguments}).encode())
        status = self._channel.recv(MESSAGE_SIZE)
        assert status == b"0", f"ip {' '.join(arguments)} failed"

    def add_remote_addresses(self, network: str) -> None:
        """Lets servers listen on a range that no interface has, so that it looks like other machines'."""
        self.ip("route", "add", "local", network, "dev", "lo")

    def new_socket(self, family: int = socket.AF_INET, kind: int = socket.SOCK_STREAM) -> socket.socket:
        self._channel.send(json.dumps({"socket": [family, kind]}).encode())
        made = socket.socket(fileno=socket.recv_fds(self._channel, MESSAGE_SIZE, 1)[1][0])
        made.set_inheritable(False)
        return made

    def bind(self, address: str, port: int = 0, kind: int = socket.SOCK_STREAM) -> socket.socket:
        """A socket bound in the namespace, and listening if it is a stream."""
        bound = self.new_socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
        bound.setsockopt(socket.IPPROTO_IP, 15, 1)  # IP_FREEBIND, for the remote addresses
        bound.bind((address, port))
        if kind == socket.SOCK_STREAM:
            bound.listen(1024)
        return bound

    def close(self) -> None:
        self._channel.close()
        self._holder.communicate()


def run_ip(arguments: list[str]) -> int:
    return subprocess.call(["ip", *arguments], env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})


def hold(channel: socket.socket) -> None:
    if run_ip(["link", "set", "lo", "up"]) != 0:
        sys.exit("cannot bring up the loopback")
    Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")
    channel.send(b"ready")
    while message := channel.recv(MESSAGE_SIZE):
        request = json.loads(message)
        if "ip" in request:
            channel.send(str(run_ip(request["ip"])).encode())
        else:
            with socket.socket(*request["socket"]) as made:
                socket.send_fds(channel, [b"0"], [made.fileno()])


if __name__ == "__main__":
    hold(socket.socket(fileno=sys.stdin.fileno()))
