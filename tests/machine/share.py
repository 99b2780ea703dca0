"""Shows some of this machine's folders to a guest, read-only, over virtio-fs."""

import contextlib
import os
import socket
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from machine.qemu import find_program

# The mounts exist only in the server's own namespace.
SERVE = """
set -e
server=$1 listener=$2
shift 2
while [ $# -gt 0 ]; do
    mount --rbind -o ro "$2" "$1"
    shift 2
done
exec "$server" --fd="$listener" -o source="$PWD",sandbox=chroot,cache=always,log_level=err
"""


@contextlib.contextmanager
def shared(folders: Mapping[str, Path], scratch: Path, memory: int) -> Iterator[list[str]]:
    """Gives QEMU's arguments. The guest mounts the tag `host`, and finds each folder under its key."""
    server = find_program("virtiofsd", "/usr/lib/qemu", "/usr/libexec")
    root, address = scratch / "share", scratch / "share.socket"
    for name in folders:
        (root / name).mkdir(parents=True)
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    pairs = [str(word) for pair in folders.items() for word in pair]
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        listener.listen()
        process = subprocess.Popen(
            [*unshare, "sh", "-c", SERVE, "sh", str(server), str(listener.fileno()), *pairs],
            cwd=root,
            stdin=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
        )
    try:
        yield [
            *("-object", f"memory-backend-memfd,id=ram,size={memory}M,share=on"),
            *("-machine", "memory-backend=ram", "-global", "virtio-mmio.force-legacy=false"),
            *("-chardev", f"socket,id=share,path={address}"),
            *("-device", "vhost-user-fs-device,chardev=share,tag=host"),
        ]
    finally:
        process.terminate()
        process.wait()
