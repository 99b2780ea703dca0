"""Small servers that keep a log, so that a test can see what reached the outside."""

import contextlib
import socket
import struct
import threading
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase

TYPE_A, TYPE_AAAA = 1, 28
NAME_ERROR = 3


class Server:
    """Serves a bound socket on a thread until it is closed."""

    def __init__(self, bound: socket.socket) -> None:
        self.socket = bound
        self.port: int = bound.getsockname()[1]
        self._thread = threading.Thread(target=self._serve_until_closed, daemon=True)
        self._thread.start()

    def serve(self) -> None:
        raise NotImplementedError

    def _serve_until_closed(self) -> None:
        with contextlib.suppress(OSError):
            self.serve()

    def close(self) -> None:
        # This wakes the thread even where it fails, as it does on a datagram socket.
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self.socket.close()


def echo(connection: socket.socket) -> None:
    while data := connection.recv(1 << 16):
        connection.sendall(data)


class TcpServer(Server):
    """Runs `talk` on each connection, and counts them."""

    def __init__(self, bound: socket.socket, talk: Callable[[socket.socket], None] = echo) -> None:
        self.talk = talk
        self.connections = 0
        super().__init__(bound)

    def serve(self) -> None:
        while True:
            connection, _ = self.socket.accept()
            self.connections += 1
            threading.Thread(target=self._talk_and_close, args=(connection,), daemon=True).start()

    def _talk_and_close(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(ConnectionError):
            self.talk(connection)


class DnsServer(Server):
    """Answers from `zone`, which maps globs over names to addresses, and logs each name asked for."""

    def __init__(self, bound: socket.socket, zone: Mapping[str, Sequence[str]]) -> None:
        self.zone = dict(zone)
        self.asked: list[str] = []
        super().__init__(bound)

    def serve(self) -> None:
        while True:
            query, client = self.socket.recvfrom(4096)
            if not client:
                return
            self.socket.sendto(self._answer(query), client)

    def _answer(self, query: bytes) -> bytes:
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode("latin-1"))
            at += 1 + length
        name = ".".join(labels).lower()
        (kind,) = struct.unpack_from("!H", query, at + 1)
        self.asked.append(name)

        addresses = next((found for glob, found in self.zone.items() if fnmatchcase(name, glob)), None)
        family = {TYPE_A: socket.AF_INET, TYPE_AAAA: socket.AF_INET6}.get(kind)
        records = [
            # The name is a pointer to the question's, and the time to live is 0.
            struct.pack("!HHHIH", 0xC00C, kind, 1, 0, len(packed)) + packed
            for address in addresses or ()
            if family == (socket.AF_INET6 if ":" in address else socket.AF_INET)
            for packed in [socket.inet_pton(family, address)]
        ]
        flags = 0x8180 | (NAME_ERROR if addresses is None else 0)
        return (
            query[:2]
            + struct.pack("!5H", flags, 1, len(records), 0, 0)
            + query[12 : at + 5]
            + b"".join(records)
        )
