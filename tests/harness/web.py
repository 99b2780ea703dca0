"""A web server that keeps a log, and the certificate with which it speaks TLS."""

import contextlib
import socket
import ssl
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from harness.servers import TcpServer


class Authority:
    """A test's own CA, and one certificate from it for *.example.com and 203.0.113.10."""

    def __init__(self, folder: Path) -> None:
        def make(name: str, *more: str) -> None:
            key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
            command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *more]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)

        make("ca", "-addext", "keyUsage=critical,keyCertSign")
        names = "subjectAltName=DNS:*.example.com,IP:203.0.113.10"
        make(
            "server",
            "-CA",
            "ca.pem",
            "-CAkey",
            "ca.key",
            "-addext",
            names,
            "-addext",
            "basicConstraints=CA:FALSE",
        )
        self.certificate = (folder / "ca.pem").read_text()
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(folder / "server.pem", folder / "server.key")


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes


class Exchange(BaseHTTPRequestHandler):
    """One connection. `current` is the request that is being answered."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Any

    def __getattr__(self, name: str) -> Callable[[], None]:
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self._serve

    def _serve(self) -> None:
        self.current = Request(self.command, self.path, self.headers, self._read_body())
        self.server.requests.append(self.current)
        self.server.answer(self)

    def _read_body(self) -> bytes:
        if not self.headers["Transfer-Encoding"]:
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline().split(b";")[0], 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        while self.rfile.readline().strip():
            pass
        return b"".join(chunks)

    def reply(self, body: bytes = b"hello", status: int = 200, headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def start_chunks(self) -> None:
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")

    def send_chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def log_message(self, *arguments: Any) -> None:
        pass


class WebServer(TcpServer):
    def __init__(
        self,
        bound: socket.socket,
        tls: ssl.SSLContext | None = None,
        answer: Callable[[Exchange], None] = Exchange.reply,
    ) -> None:
        self.tls, self.answer = tls, answer
        self.requests: list[Request] = []
        super().__init__(bound, self._converse)

    @property
    def seen(self) -> list[str]:
        return [f"{request.method} {request.target}" for request in self.requests]

    def _converse(self, connection: socket.socket) -> None:
        # A request that is cut short fails to parse, and is not logged.
        with (
            contextlib.suppress(OSError, ValueError),
            self.tls.wrap_socket(connection, server_side=True) if self.tls else connection as stream,
        ):
            Exchange(stream, ("", 0), self)  # type: ignore[arg-type]
