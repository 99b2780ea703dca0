"""Folders as values that tests can build and compare."""

import os
import stat
from collections.abc import Mapping
from pathlib import Path


def build(root: Path, files: Mapping[str, str | bytes]) -> None:
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def snapshot(root: Path) -> dict[str, tuple[str, bytes, str]]:
    """For each path: its type and mode, its content or target, and the first name of the same file."""
    paths = sorted(Path(top, name) for top, folders, files in os.walk(root) for name in folders + files)
    first_names: dict[int, str] = {}
    found = {}
    for path in paths:
        status, name = path.lstat(), str(path.relative_to(root))
        content = b""
        if stat.S_ISLNK(status.st_mode):
            content = os.fsencode(os.readlink(path))
        elif stat.S_ISREG(status.st_mode):
            content = path.read_bytes()
        found[name] = (stat.filemode(status.st_mode), content, first_names.setdefault(status.st_ino, name))
    return found
