"""What lies beyond the sandbox in a network test: a resolver, and whatever servers the test starts.

Every address here lies in the test's own network namespace.
"""

import ast
import contextlib
import json
import re
import socket
import subprocess
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from harness.netns import NetworkNamespace
from harness.sandbox import Sandbox, Word
from harness.servers import DnsServer, Server, TcpServer, echo
from harness.web import Authority, Exchange, WebServer

REMOTE = "203.0.113.10"
PORT = 7000
AnyServer = TypeVar("AnyServer", bound=Server)

# Prints, for each HOST PORT pair, the echo of a greeting or why there was none.
TRY_EACH = """
import errno, socket, sys
for host, port in zip(sys.argv[1::2], sys.argv[2::2]):
    try:
        with socket.create_connection((host, port), timeout=60) as connection:
            connection.sendall(b"reached")
            print(connection.recv(100).decode())
    except socket.gaierror:
        print("unknown")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""

# Reads a host, a port and a list of conversations, each a list of what to send. Prints all that came back in
# each, or the error that ended it.
CONVERSE = """
import ast, errno, socket, ssl, sys, time
host, port, over_tls, conversations = ast.literal_eval(sys.stdin.read())
context = over_tls and ssl.create_default_context(cafile="/etc/sentryrun/ca-added.pem")
def converse(parts):
    connection = socket.create_connection((host, port), timeout=60)
    if over_tls:
        connection = context.wrap_socket(connection, server_hostname=host)
    try:
        for part in parts:
            time.sleep(part) if isinstance(part, float) else connection.sendall(part)
        socket.socket.shutdown(connection, socket.SHUT_WR)  # beneath any TLS
        return connection.makefile("rb").read()
    except OSError as error:
        # A reset shows as one of these, by which call meets it first.
        if error.errno not in (errno.ECONNRESET, errno.EPIPE, errno.ENOTCONN):
            raise
        return b"reset"
    finally:
        connection.close()
print([converse(parts) for parts in conversations])
"""


class Outside:
    def __init__(
        self, sandbox: Sandbox, netns: NetworkNamespace, authority: Authority, cleanup: contextlib.ExitStack
    ) -> None:
        self.sandbox, self.netns, self.authority, self.cleanup = sandbox, netns, authority, cleanup
        netns.add_remote_addresses("203.0.113.0/24")
        self.dns = self.keep(
            DnsServer(netns.bind("127.0.0.1", kind=socket.SOCK_DGRAM), {"*.example.com": [REMOTE]})
        )
        #: The file of the CA that signed the web servers' certificate.
        self.ca = sandbox.outside / "ca.pem"
        self.ca.write_text(authority.certificate)

    def keep(self, server: AnyServer) -> AnyServer:
        self.cleanup.callback(server.close)
        return server

    def serve(
        self, address: str = REMOTE, port: int = PORT, talk: Callable[[socket.socket], None] = echo
    ) -> TcpServer:
        return self.keep(TcpServer(self.netns.bind(address, port), talk))

    def web(self, port: int = 443, answer: Callable[[Exchange], None] = Exchange.reply) -> WebServer:
        """It speaks TLS on port 443 alone."""
        tls = self.authority.context if port == 443 else None
        return self.keep(WebServer(self.netns.bind(REMOTE, port), tls, answer))

    def policy(self, secrets: Mapping[str, Any] | None = None, **network: Any) -> list[Word]:
        """The options for a policy with these network keys."""
        network = {"dns": [f"127.0.0.1:{self.dns.port}"], **network}
        path = self.sandbox.outside / "policy.json"
        path.write_text(json.dumps({"version": 1, "network": network, "secrets": secrets or {}}, default=str))
        return ["--policy", path]

    def run(
        self, *command: Word, env: Mapping[str, str] | None = None, input: str | None = None, **policy: Any
    ) -> subprocess.CompletedProcess[str]:
        return self.sandbox.run(*command, options=self.policy(**policy), env=env, input=input, check=True)

    def shell(self, script: str, **how: Any) -> str:
        return self.run("bash", "-ec", script, **how).stdout

    def python(self, script: str, *arguments: object, **how: Any) -> list[str]:
        return self.run("/usr/bin/python3", "-c", script, *map(str, arguments), **how).stdout.split()

    def reach(self, *hosts: str, port: int = PORT, **how: Any) -> list[str]:
        return self.python(TRY_EACH, *(word for host in hosts for word in (host, port)), **how)

    def converse(
        self, port: int, *conversations: bytes | list[bytes | float], over_tls: bool = False, **how: Any
    ) -> list[bytes]:
        """Has each on a connection of its own to api.example.com. A number in one is a pause."""
        lists = [[parts] if isinstance(parts, bytes) else parts for parts in conversations]
        task = repr(("api.example.com", port, over_tls, lists))
        replies: list[bytes] = ast.literal_eval(
            self.run("/usr/bin/python3", "-c", CONVERSE, input=task, **how).stdout
        )
        return replies


def request(line: str = "GET /", *fields: str, host: str = "api.example.com", body: bytes = b"") -> bytes:
    return "\r\n".join([f"{line} HTTP/1.1", f"Host: {host}", *fields, "", ""]).encode("latin-1") + body


def statuses(replies: bytes) -> list[int]:
    return [int(status) for status in re.findall(rb"HTTP/1\.1 (\d{3}) ", replies)]
