"""What the host can tell about a run, and the surroundings that some workloads ask for."""

import contextlib
import ctypes
import mmap
import os
import platform
import socket
import socketserver
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path

MIB = 1 << 20
LIBC = ctypes.CDLL(None)
SYS_KCMP = 312
KCMP_VM = 1
SETTLING_SECONDS = 3


def describe() -> dict[str, object]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), "unknown")
    return {"cpu": model, "cpus": len(os.sched_getaffinity(0)), "kernel": platform.release()}


def idle_seconds() -> float:
    """Summed over all CPUs. The kernel times idling exactly, while it only samples the rest."""
    with Path("/proc/stat").open() as stat:
        fields = stat.readline().split()
    return (int(fields[4]) + int(fields[5])) / os.sysconf("SC_CLK_TCK")


def families(roots: list[int]) -> list[list[int]]:
    """Each process with all its descendants."""
    children: dict[int, list[int]] = {}
    for entry in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parent = int(entry.read_text().rpartition(")")[2].split()[1])
            children.setdefault(parent, []).append(int(entry.parent.name))
    found = [[root] for root in roots]
    for members in found:
        for pid in members:
            members.extend(children.get(pid, []))
    return found


def family(root: int) -> list[int]:
    return families([root])[0]


def _same_memory(a: int, b: int) -> bool:
    return bool(LIBC.syscall(SYS_KCMP, a, b, KCMP_VM, 0, 0) == 0)


def _memory_of(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/smaps_rollup").read_text().partition("\nPss:")[2].split()[0]) * 1024
    except PermissionError:
        # Only root may look into a process that is not dumpable; its resident size errs on the high side.
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def proportional_bytes(pids: list[int]) -> int:
    """Each thread in a sandbox may be a host process, so an address space is counted only once."""
    total = 0
    spaces: list[int] = []
    for pid in pids:
        if not any(_same_memory(pid, other) for other in spaces):
            spaces.append(pid)
            with contextlib.suppress(OSError, IndexError):
                total += _memory_of(pid)
    return total


def cpu_seconds(pids: list[int]) -> float:
    total = 0
    for pid in pids:
        for entry in Path(f"/proc/{pid}/task").glob("*/schedstat"):
            with contextlib.suppress(OSError):
                total += int(entry.read_text().split()[0])
    return total / 1e9


def settle_memory(warm_bytes: int) -> None:
    """Makes a run's cost of fresh memory independent of the run before it.

    Linux in a virtual machine may hand free pages back to the hypervisor, two seconds after they were freed,
    and touching one again is then dear. So this waits that out, then uses and frees `warm_bytes`.
    """
    time.sleep(SETTLING_SECONDS)
    if not warm_bytes:
        return
    with mmap.mmap(-1, warm_bytes, mmap.MAP_PRIVATE) as memory:
        with contextlib.suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)  # as QEMU does
        for offset in range(0, warm_bytes, mmap.PAGESIZE):
            memory[offset] = 1


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def on_cpus(count: int) -> Iterator[None]:
    """Processes started inside inherit the limit. 0 means all."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(before)[: count or None])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextlib.contextmanager
def busy_neighbours(count: int) -> Iterator[None]:
    """Each has a session of its own, as another tenant's job would, and ends when the harness does."""
    spin = ["setpriv", "--pdeathsig", "KILL", "sh", "-c", "while :; do :; done"]
    neighbours = [subprocess.Popen(spin, start_new_session=True) for _ in range(count)]
    try:
        yield
    finally:
        for neighbour in neighbours:
            neighbour.kill()
            neighbour.wait()


class _Source(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        block = bytes(MIB)
        count = int(self.rfile.readline(16))
        for _ in range(min(count, 4096)):
            self.request.sendall(block)
        while count == 0 and self.request.recv(MIB):
            pass


class _SourceServer(socketserver.ThreadingTCPServer):
    request_queue_size = 1024


@contextlib.contextmanager
def source_server() -> Iterator[int]:
    """Sends N MiB to a client that asks with a line, or for 0 reads all. Yields its loopback port."""
    with _SourceServer(("127.0.0.1", 0), _Source) as server:
        threading.Thread(target=server.serve_forever, args=(None,), daemon=True).start()
        yield server.server_address[1]
