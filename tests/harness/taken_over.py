"""Plays a guest that has been taken over, and QEMU with it. This file runs in the monitor's place, under its
confinement and with its descriptors, and speaks the host's protocols itself.

A test adds `NAMES`, the values of our C enums, and a scenario at the end.
"""

import os
import select
import struct
from collections import defaultdict, deque

MUX_FD, FILES_FD = 5, 6
MUX_HEADER = struct.Struct("IIHHI")
WIRE_HEADER = struct.Struct("Ii")
STREAM_HEADER = struct.Struct("IiQ")
ATTRIBUTES_SIZE = 128
NAMES: dict[str, int] = {}


def u32(value: int) -> bytes:
    return struct.pack("I", value)


def u64(value: int) -> bytes:
    return struct.pack("Q", value)


def blob(data: bytes) -> bytes:
    return u32(len(data)) + data


def string(text: str) -> bytes:
    return blob(text.encode() + b"\0")


def name(grant: int, path: str) -> bytes:
    return u32(grant) + string(path)


def named_object(grant: int, path: str) -> bytes:
    return u64(0) + name(grant, path) + u64(0)


class Guest:
    def __init__(self) -> None:
        #: Every byte that the host has sent.
        self.heard = bytearray()
        #: By the number of the descriptor that the Sentry would get.
        self.given: dict[int, int] = {}
        # For each stream: its data and the stream that came along, and None at its end.
        self._arrived: dict[int, deque[tuple[bytes, int] | None]] = defaultdict(deque)
        self._has_started = False
        self.say("MESSAGE_TIME")
        while not self._has_started:
            self._take_frame()

    def write(self, fd: int, data: bytes) -> None:
        while data:
            select.select([], [fd], [])
            data = data[os.write(fd, data) :]

    def _read(self, fd: int, size: int) -> bytes:
        data = b""
        while len(data) < size:
            select.select([fd], [], [])
            if not (more := os.read(fd, size - len(data))):
                raise EOFError
            data += more
        self.heard += data
        return data

    def put(self, kind: str, stream: int = 0, body: bytes = b"", value: int = 0) -> None:
        self.write(MUX_FD, MUX_HEADER.pack(len(body), stream, NAMES[kind], 0, value) + body)

    def say(self, kind: str, body: bytes = b"") -> None:
        self.put("MUX_MESSAGE", body=u32(NAMES[kind]) + body)

    def _take_frame(self) -> None:
        length, stream, kind, _, value = MUX_HEADER.unpack(self._read(MUX_FD, MUX_HEADER.size))
        body = self._read(MUX_FD, length)
        if kind == NAMES["MUX_DATA"]:
            self._arrived[stream].append((body, value))
            self.put("MUX_CREDIT", stream, value=length)
        elif kind in (NAMES["MUX_END"], NAMES["MUX_CLOSE"]):
            self._arrived[stream].append(None)
        elif body[:4] == u32(NAMES["MESSAGE_DESCRIPTOR"]):
            self.given[int.from_bytes(body[4:8], "little")] = value
        elif body[:4] == u32(NAMES["MESSAGE_START"]):
            self._has_started = True

    def _next(self, stream: int) -> tuple[bytes, int] | None:
        while not self._arrived[stream]:
            self._take_frame()
        return self._arrived[stream].popleft()

    def call_files(self, operation: str, body: bytes) -> tuple[int, bytes]:
        self.write(FILES_FD, STREAM_HEADER.pack(4 + len(body), NAMES[operation], 0) + u32(0) + body)
        length, code, _ = STREAM_HEADER.unpack(self._read(FILES_FD, STREAM_HEADER.size))
        return code, self._read(FILES_FD, length)

    def grants_of(self, *inodes: int) -> list[int]:
        """The numbers of the grants of these files and folders."""
        replies = {grant: self.call_files("FS_STAT", named_object(grant, "")) for grant in range(100)}
        return [
            grant
            for grant, (code, attributes) in replies.items()
            if code >= 0 and int.from_bytes(attributes[8:16], "little") in inodes
        ]

    def open(self, grant: int, path: str, *flags: str) -> int:
        """Gives the handle, or 0."""
        bits = sum(NAMES[f"FS_OPEN_{flag}"] for flag in flags)
        code, reply = self.call_files("FS_OPEN", name(grant, path) + u64(0) + u32(bits) + u32(0o4777))
        return int.from_bytes(reply[ATTRIBUTES_SIZE:][:8], "little") if code >= 0 else 0

    def io(self, handle: int, kind: str, length: int, data: bytes = b"") -> int:
        return self.call_files("FS_IO", u64(handle) + struct.pack("Iiqq", NAMES[kind], 0, 0, length) + data)[
            0
        ]

    def call_net(self, operation: str, body: bytes) -> tuple[int, bytes, int]:
        """Gives the code, the reply and the stream that came with it."""
        channel = self.given[NAMES["HELPER_NET_FD"]]
        self.put("MUX_DATA", channel, WIRE_HEADER.pack(len(body), NAMES[operation]) + body)
        reply, stream = self._next(channel) or (b"", 0)
        length, code = WIRE_HEADER.unpack_from(reply)
        while len(reply) < WIRE_HEADER.size + length and (more := self._next(channel)):
            reply += more[0]
        return code, reply[WIRE_HEADER.size :], stream

    def converse(self, address: bytes, port: int, said: bytes) -> bytes:
        """All that comes back on a connection to this address, or nothing if there is none."""
        _, _, stream = self.call_net("NET_CONNECT", address + struct.pack("H", port))
        if not stream:
            return b""
        self.put("MUX_DATA", stream, said)
        self.put("MUX_END", stream)
        return b"".join(data for data, _ in iter(lambda: self._next(stream), None))

    def finish(self, findings: object) -> None:
        """Ends the run with status 0, having shown the findings and all that was heard on stderr."""
        text = repr((findings, bytes(self.heard))).encode()
        for start in range(0, len(text), 1 << 16):
            self.say("MESSAGE_OUTPUT", u32(2) + text[start : start + (1 << 16)])
        self.say("MESSAGE_NOTE", u32(NAMES["NOTE_ENDED"]) + u32(0))
        for stream in {*self.given.values(), *self._arrived}:
            self.put("MUX_CLOSE", stream)
        self.say("MESSAGE_GONE", u32(0) + b"\0")
        self.await_end()

    def await_end(self) -> None:
        while True:
            self._take_frame()
