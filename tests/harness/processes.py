"""The host's processes below one that a test started."""

from collections.abc import Iterator
from pathlib import Path


def descendants(pid: int) -> Iterator[int]:
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            yield child
            yield from descendants(child)


def name_of(pid: int) -> str:
    return Path(f"/proc/{pid}/comm").read_text().strip()
