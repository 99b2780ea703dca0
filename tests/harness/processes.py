"""The host's processes below one that a test started."""

import contextlib
import os
import select
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path


def descendants(pid: int) -> Iterator[int]:
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it has just been reaped
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, children.read_text().split()):
                yield child
                yield from descendants(child)


def name_of(pid: int) -> str:
    return Path(f"/proc/{pid}/comm").read_text().strip()


def supervisor_of(pid: int) -> int:
    """The fork of a plain command that supervises its run."""
    return next(descendants(pid))


def helpers_of(pid: int) -> Iterator[int]:
    """The Sentry, the gofers and so on of a plain command."""
    return descendants(supervisor_of(pid))


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition: Callable[[], object], patience: float = 60.0) -> None:
    deadline = time.monotonic() + patience
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


class Watched:
    """The processes below one, held by pidfd so that no id can go stale."""

    def __init__(self, pid: int) -> None:
        self.names: dict[int, str] = {}
        for child in descendants(pid):
            try:
                self.names[os.pidfd_open(child)] = name_of(child)
            except (ProcessLookupError, FileNotFoundError):
                continue

    def kill(self, name: str, number: int = signal.SIGKILL) -> None:
        [pidfd] = [pidfd for pidfd, found in self.names.items() if found == name]
        signal.pidfd_send_signal(pidfd, number)

    def survivors(self, patience: float) -> list[str]:
        left = [name for pidfd, name in self.names.items() if not select.select([pidfd], [], [], patience)[0]]
        for pidfd in self.names:
            os.close(pidfd)
        return left
