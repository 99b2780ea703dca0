"""A packaged kernel, installed or merely unpacked, and its modules."""

import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


class Unavailable(Exception):
    """This machine lacks something that a guest needs."""


@dataclass(frozen=True)
class Kernel:
    image: Path  # ROOT/boot/vmlinuz-RELEASE

    @property
    def release(self) -> str:
        return self.image.name.removeprefix("vmlinuz-")

    def modules(self, names: Iterable[str]) -> list[Path]:
        """The files of those that are not built in, each after those that it depends on."""
        folder = self.image.parents[1] / "lib/modules" / self.release
        files = {path.name.split(".")[0].replace("-", "_"): path for path in folder.rglob("*.ko*")}
        ordered: list[Path] = []

        def add(name: str) -> None:
            path = files.get(name.replace("-", "_"))
            if path is None or path in ordered:
                return
            needs = subprocess.check_output(["/sbin/modinfo", "--field=depends", path], text=True)
            for need in needs.strip().split(","):
                add(need)
            ordered.append(path)

        for name in names:
            add(name)
        return ordered


def find_kernel() -> Kernel:
    """The one that TEST_KERNEL names, or else Debian 12's, or else any that is installed."""
    if named := os.environ.get("TEST_KERNEL"):
        images = [Path(named).resolve()]
    else:
        patterns = ("vmlinuz-6.1.*-cloud-*", "vmlinuz-*")
        images = [image for pattern in patterns for image in sorted(Path("/boot").glob(pattern))]
    for image in images:
        if os.access(image, os.R_OK):
            return Kernel(image)
    raise Unavailable(f"cannot read {named or 'a kernel in /boot'}")
