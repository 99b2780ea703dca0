"""Runs a command on a node that has podman, containerd and the image: python3 -m engines BUILD COMMAND..."""

import contextlib
import os
import sys
from pathlib import Path

from engines.commands import Containerd, Podman
from engines.image import make_image
from engines.node import Node
from harness.folders import temporary_folder


def main(build: Path, command: list[str]) -> int:
    with contextlib.ExitStack() as cleanup:
        node = Node(cleanup.enter_context(temporary_folder()), build.resolve(), cleanup)
        archive = make_image(node.folder)
        for engine in (Podman(node), Containerd(node)):
            engine.load(archive)
        process = node.start("env", "--chdir", Path.cwd(), *command, stdin=None, stdout=None, stderr=None)
        process.wait()
    return process.returncode


if __name__ == "__main__":
    if os.geteuid() != 0 or len(sys.argv) < 3:
        sys.exit(f"{__doc__}\nIt needs root.")
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
