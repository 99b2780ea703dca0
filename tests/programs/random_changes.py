"""Makes seeded random changes below the current folder, and prints each result and the tree that is left.

Usage: random_changes.py SEED COUNT NAME...
"""

import ctypes
import errno
import os
import random
import stat
import sys
from typing import Any

AT_FDCWD = -100
RENAME_EXCHANGE = 2
LIBC = ctypes.CDLL(None, use_errno=True)


def exchange(one: str, other: str) -> None:
    if LIBC.renameat2(AT_FDCWD, one.encode(), AT_FDCWD, other.encode(), RENAME_EXCHANGE):
        raise OSError(ctypes.get_errno(), "")


def write(path: str, flags: int, text: str) -> None:
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o644)
    os.write(fd, text.encode())
    os.close(fd)


def describe(path: str, with_links: bool) -> object:
    status = os.lstat(path)
    if stat.S_ISDIR(status.st_mode):
        below = {name: describe(f"{path}/{name}", with_links) for name in sorted(os.listdir(path))}
        return oct(status.st_mode), below
    if stat.S_ISLNK(status.st_mode):
        return os.readlink(path)
    with open(path) as file:
        return oct(status.st_mode), with_links and status.st_nlink, file.read()


def main() -> None:
    chance = random.Random(sys.argv[1])
    names = sys.argv[3:]
    # Protected names lose their links to the host's files when they move, and cannot swap as folders.
    is_plain = not any(name.startswith(".") for name in names)
    for step in range(int(sys.argv[2])):
        one, other = ("/".join(chance.choices(names, k=chance.choice((1, 2, 2, 3)))) for _ in range(2))
        calls: list[tuple[Any, ...]] = [
            (os.mkdir, one),
            (os.mkdir, one),
            (os.rmdir, one),
            (os.remove, one),
            (os.rename, one, other),
            (os.rename, one, other),
            (write, one, os.O_APPEND, f"{step} "),
            (write, one, os.O_TRUNC, f"{step} "),
            (os.truncate, one, step % 5),
            (os.chmod, one, 0o700 | step % 0o100),
            (os.symlink, "missing/target", one),
        ]
        if is_plain:
            calls += [(os.link, one, other), (exchange, one, other)]
        call, *arguments = chance.choice(calls)
        try:
            call(*arguments)
            outcome = "done"
        except OSError as error:
            outcome = errno.errorcode[error.errno or 0]
        print(step, call.__name__, *arguments, outcome)
        if step % 50 == 49:
            print(describe(".", is_plain))


main()
