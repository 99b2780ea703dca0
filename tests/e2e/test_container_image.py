"""An image's root user at work in a minimal Debian: packages, users, su, and set-id programs."""

import contextlib
import hashlib
import os
import shutil
import subprocess

import pytest

from harness.bundles import NAMESPACES, bind
from harness.debian import CAN_BOOTSTRAP, make_debian
from harness.servers import TcpServer

pytestmark = [
    pytest.mark.long,
    pytest.mark.variants("seccomp"),
    pytest.mark.timeout(1800),
    pytest.mark.skipif(not CAN_BOOTSTRAP, reason="needs root and debootstrap, on Debian"),
]

ENGINES_DEFAULT = "CHOWN DAC_OVERRIDE FOWNER FSETID KILL NET_BIND_SERVICE SETGID SETPCAP SETUID SYS_CHROOT"
POSTINST = """#!/bin/sh -e
useradd --system --create-home --home-dir /var/lib/NAME NAME
chown NAME:NAME /usr/bin/NAME
chmod 4755 /usr/bin/NAME
"""
SESSION = """
set -e
dpkg -i /repository/first.deb >&2
echo 'deb [trusted=yes] file:/repository ./' > /etc/apt/sources.list
apt-get update >&2
apt-get install -y second >&2
echo 'deb [trusted=yes] http://127.0.0.1:8000 ./' > /etc/apt/sources.list
apt-get update >&2
apt-get install -y third >&2
dpkg-query -W -f '${Package} ${db:Status-Status}\\n' first second third
useradd -m ada
printf 'ada:first phrase\\nroot:second phrase\\n' | chpasswd
su - ada -c 'id -un; touch own; stat -c %U own /var/lib/second; second -un; cat /etc/shadow 2>&1 || true'
su - ada -c 'chage -l ada | head -1 | cut -f1'
su ada -c 'echo second phrase | su -c "id -un" 2> /dev/null'
su ada -c 'echo wrong | su -c id 2> /dev/null || echo refused'
apt-get purge -y third >&2
test ! -e /usr/bin/third
"""


def make_repository(folder):
    index = ""
    for name in ("first", "second", "third"):
        tree = folder / name
        (tree / "DEBIAN").mkdir(parents=True)
        (tree / "usr/bin").mkdir(parents=True)
        shutil.copy("/usr/bin/id", tree / "usr/bin" / name)
        control = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: <root@example.com>\n"
        (tree / "DEBIAN/control").write_text(f"{control}Description: a test\n")
        (tree / "DEBIAN/postinst").write_text(POSTINST.replace("NAME", name))
        (tree / "DEBIAN/postinst").chmod(0o755)
        subprocess.run(["dpkg-deb", "--build", tree], check=True, capture_output=True)
        package = (folder / f"{name}.deb").read_bytes()
        index += f"{control}Filename: ./{name}.deb\nSize: {len(package)}\n"
        index += f"SHA256: {hashlib.sha256(package).hexdigest()}\n\n"
    (folder / "Packages").write_text(index)


def test_root_installs_packages_and_adds_users(netns, oci):
    shutil.rmtree(oci.rootfs)
    make_debian(oci.rootfs)
    repository = oci.sandbox.outside / "repository"
    make_repository(repository)

    def send_file(connection):
        with connection.makefile("rb") as request:
            path = repository / os.path.basename(request.readline().split()[1].decode())
            while request.readline().strip():
                pass
        body = path.read_bytes() if path.is_file() else b""
        head = f"HTTP/1.1 {'200 OK' if body else '404 Not Found'}\r\nContent-Length: {len(body)}\r\n"
        connection.sendall(f"{head}Connection: close\r\n\r\n".encode() + body)

    capabilities = [f"CAP_{name}" for name in ENGINES_DEFAULT.split()]
    changes = {
        "mounts": [{"destination": "/proc", "type": "proc"}, bind(repository, "/repository", "ro")],
        "linux.namespaces": [entry for entry in NAMESPACES if entry["type"] != "network"],
        "process.env": ["PATH=/usr/sbin:/usr/bin", "DEBIAN_FRONTEND=noninteractive"],
        "process.capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities),
    }
    with contextlib.closing(TcpServer(netns.bind("127.0.0.1", 8000), send_file)):
        result = oci.run(SESSION, changes, timeout=900, check=True)
    assert result.stdout.splitlines() == [
        *("first installed", "second installed", "third installed"),
        *("ada", "ada", "second", "second", "cat: /etc/shadow: Permission denied"),
        *("Last password change", "root", "refused"),
    ]
    # That is how apt says that its own user could not do the downloading.
    assert "unsandboxed" not in result.stderr
    for name in ("usr/bin/second", "home/ada/own", "var/lib/first"):
        status = (oci.rootfs / name).stat()
        assert (status.st_uid, status.st_gid, status.st_mode & 0o6000) == (0, 0, 0)
