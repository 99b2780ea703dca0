"""A minimal Debian in a folder.

DEBIAN names a folder that debootstrap made earlier, which is copied; DEBIAN_MIRROR, where to make one from.
"""

import os
import platform
import shutil
import subprocess
from pathlib import Path

RELEASE = platform.freedesktop_os_release()
CAN_BOOTSTRAP = os.geteuid() == 0 and RELEASE["ID"] == "debian" and shutil.which("debootstrap")


def make_debian(root: Path) -> None:
    if made := os.environ.get("DEBIAN"):
        subprocess.run(["cp", "-aT", made, root], check=True)
    else:
        mirror = os.environ.get("DEBIAN_MIRROR", "").split()
        bootstrap = ["debootstrap", "--variant=minbase", RELEASE["VERSION_CODENAME"], str(root), *mirror]
        subprocess.run(["unshare", "--mount", *bootstrap], check=True)
    (root / "etc/dpkg/dpkg.cfg.d/quick").write_text("force-unsafe-io\n")
