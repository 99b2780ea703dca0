"""Makes seeded random changes under the current folder, and prints how each went.

The choices depend only on the seed and on what the folder lists, so two equal trees get the same changes.
"""

import mmap
import os
import random
import stat
import sys
from collections.abc import Callable

NAMES = ["a", "b", "c", "d", "with space", "caf\u00e9", "new\nline", "-dash", os.fsdecode(b"bad\xff")]
MODES = [0o644, 0o755, 0o600, 0o444, 0o700, 0o555]
chance = random.Random(int(sys.argv[1]))


def listing(wanted: Callable[[int], bool]) -> list[str]:
    paths = [os.path.join(top, name) for top, folders, files in os.walk(".") for name in folders + files]
    return sorted(path for path in paths if wanted(os.lstat(path).st_mode))


def old(wanted: Callable[[int], bool] = bool) -> str:
    return chance.choice(listing(wanted) or ["missing"])


def new() -> str:
    return os.path.join(chance.choice([".", *listing(stat.S_ISDIR)]), chance.choice(NAMES))


def content() -> bytes:
    lines = b"".join(b"line %d\n" % chance.randrange(9) for _ in range(chance.randrange(12)))
    return chance.choice([lines, lines, lines[:-1], chance.randbytes(5000)])


def write(path: str, flags: int) -> None:
    file = os.open(path, os.O_WRONLY | os.O_NOFOLLOW | flags, 0o644)
    os.write(file, content())
    os.close(file)


def write_mapped() -> None:
    with open(old(stat.S_ISREG), "r+b") as file:
        if os.fstat(file.fileno()).st_size:
            with mmap.mmap(file.fileno(), 1) as mapped:
                mapped[0] = chance.randrange(256)


def remove_tree() -> None:
    for top, folders, files in os.walk(old(stat.S_ISDIR), topdown=False):
        for path in sorted(os.path.join(top, name) for name in folders + files):
            if os.path.lexists(path):
                os.unlink(path)
        os.rmdir(top)


EDITS: list[tuple[int, str, Callable[[], object]]] = [
    (6, "create", lambda: write(new(), os.O_CREAT | os.O_TRUNC)),
    (5, "mkdir", lambda: os.mkdir(new())),
    (2, "append", lambda: write(old(stat.S_ISREG), os.O_APPEND)),
    (1, "overwrite", lambda: write(old(stat.S_ISREG), 0)),
    (1, "map", write_mapped),
    (1, "truncate", lambda: os.truncate(old(stat.S_ISREG), chance.randrange(9000))),
    (2, "unlink", lambda: os.unlink(old())),
    (1, "rmdir", lambda: os.rmdir(old(stat.S_ISDIR))),
    (1, "remove tree", remove_tree),
    (3, "rename", lambda: os.rename(old(), new())),
    (1, "replace", lambda: os.rename(old(stat.S_ISREG), old(stat.S_ISREG))),
    (3, "rename folder", lambda: os.rename(old(stat.S_ISDIR), new())),
    (2, "link", lambda: os.link(old(stat.S_ISREG), new())),
    (2, "symlink", lambda: os.symlink(chance.choice(["a", "../b", "nowhere"]), new())),
    (2, "chmod", lambda: os.chmod(old(stat.S_ISREG), chance.choice(MODES))),
    (1, "chmod folder", lambda: os.chmod(old(stat.S_ISDIR), chance.choice([0o755, 0o700, 0o750]))),
]

os.umask(0o022)
for _ in range(int(sys.argv[2])):
    [(_, name, edit)] = chance.choices(EDITS, [weight for weight, _, _ in EDITS])
    try:
        edit()
        print(name, "done")
    except OSError:
        print(name, "failed")
