"""An image made of this machine's BusyBox, Python and dpkg, in the archive format that every engine loads."""

import hashlib
import io
import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

from harness.trees import build

IMAGE = "registry.example.com/python:3"
PROGRAMS = ("dpkg", "dpkg-deb", "dpkg-query", "dpkg-split", "tar", "id")
UNUSED_MODULES = ("test", "config-*", "distutils", "ensurepip", "lib2to3", "pydoc_data", "*.opt-?.pyc")
FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\napp:x:7:8::/home/app:/bin/sh\n",
    "etc/group": "root:x:0:\napp:x:8:\n",
    "etc/shadow": "",
    "etc/nsswitch.conf": "hosts: files dns\n",
    "var/lib/dpkg/status": "",
    "srv/index.html": "served from the image\n",
}
FOLDERS = ("bin", "home/app", "root", "tmp", "var/lib/dpkg/info", "var/lib/dpkg/updates")


def copy_in(path: Path, root: Path) -> None:
    copy = root / path.relative_to("/")
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(path, copy)


def make_root(root: Path) -> None:
    build(root, FILES)
    for name in FOLDERS:
        (root / name).mkdir(parents=True, exist_ok=True)
    (root / "tmp").chmod(0o1777)
    (root / "etc/shadow").chmod(0o600)
    shutil.chown(root / "home/app", 7, 8)

    modules = Path(sysconfig.get_path("stdlib"))
    shutil.copytree(modules, root / modules.relative_to("/"), ignore=shutil.ignore_patterns(*UNUSED_MODULES))
    programs = [Path(sys.executable), *(Path("/usr/bin", name) for name in PROGRAMS)]
    linked = subprocess.check_output(["ldd", *programs], text=True)
    for path in {*programs, *map(Path, re.findall(r"(/\S+) \(0x", linked))}:
        copy_in(path, root)
    copy_in(Path("/bin/busybox"), root)
    # BusyBox's shell prefers its own applets, whatever PATH says. dpkg only looks whether it has an ldconfig.
    for name in [*subprocess.check_output(["/bin/busybox", "--list"], text=True).split(), "ldconfig"]:
        if name not in (*PROGRAMS, "busybox"):
            (root / "bin" / name).symlink_to("busybox")


def save(root: Path, name: str, archive: Path, variables: tuple[str, ...] = ()) -> Path:
    """Its own command waits for SIGTERM, so that it can also hold a pod."""
    layer = subprocess.check_output(["tar", "--numeric-owner", "-cC", root, "."])
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {
            "Env": ["PATH=/usr/bin:/bin", *variables],
            "Cmd": ["sh", "-c", "trap exit TERM; sleep 1000 & wait"],
        },
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    parts = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    with tarfile.open(archive, "w") as output:
        for path, content in {**parts, "layer.tar": layer}.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            output.addfile(entry, io.BytesIO(content))
    return archive


def make_image(folder: Path) -> Path:
    make_root(folder / "image")
    return save(folder / "image", IMAGE, folder / "image.tar")
