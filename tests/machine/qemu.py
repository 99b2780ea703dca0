"""An emulated machine with no network device, and the initramfs that it boots."""

import re
import shutil
import subprocess
from pathlib import Path

from machine.kernel import Kernel, Unavailable

# Five levels of page tables, and copying by `rep movsb`, are slow to emulate.
PROCESSOR = "max,la57=off,erms=off"
# This machine can be reset only by a triple fault. The rest saves time.
KERNEL_PARAMETERS = (
    "console=ttyS0 quiet panic=-1 reboot=t mitigations=off init_on_alloc=0 cryptomgr.notests no_timer_check"
)


def find_program(name: str, *folders: str) -> Path:
    found = shutil.which(name) or shutil.which(name, path=":".join(folders))
    if not found:
        raise Unavailable(f"{name} is not installed")
    return Path(found)


def find_busybox() -> Path:
    busybox = find_program("busybox")
    if subprocess.run(["ldd", busybox], capture_output=True, check=False).returncode == 0:
        raise Unavailable("busybox is not the static one")
    return busybox


def pack_initramfs(root: Path, archive: Path) -> None:
    names = b"".join(bytes(path.relative_to(root)) + b"\0" for path in sorted(root.rglob("*")))
    cpio = [str(find_program("cpio")), "--create", "--format=newc", "--owner=+0:+0", "--null", "--quiet"]
    with archive.open("wb") as output:
        subprocess.run(cpio, input=names, stdout=output, cwd=root, check=True)


def host_counter_khz() -> int:
    """Near enough, for a guest whose time-stamp counter is the host's."""
    rates = re.findall(r"^cpu MHz\s*: (\d+)", Path("/proc/cpuinfo").read_text(), re.M)
    return 1000 * max(map(int, rates))


def qemu_command(
    kernel: Kernel, initramfs: Path, parameters: str, *more: str, memory: int, real_time: bool = False
) -> list[str]:
    """The console is its stdio. `memory` is in MiB. It ends when the guest powers off, restarts or panics.

    Unless `real_time`, a busy guest's clock counts one nanosecond for each instruction. To itself it is
    then a 1 GHz machine, however slow or busy the host is.
    """
    # Measuring the counter takes long under emulation, and on a busy host can fail and stall the boot.
    clock = f"tsc=reliable tsc_early_khz={host_counter_khz() if real_time else 1_000_000}"
    return [
        str(find_program("qemu-system-x86_64")),
        *("-machine", "microvm,acpi=on,rtc=on", "-accel", "tcg", "-cpu", PROCESSOR, "-m", f"{memory}M"),
        *("-nodefaults", "-no-user-config", "-no-reboot", "-nic", "none", "-display", "none"),
        *("-serial", "stdio", "-kernel", str(kernel.image), "-initrd", str(initramfs)),
        *("-append", f"{KERNEL_PARAMETERS} {clock} {parameters}"),
        *(() if real_time else ("-icount", "shift=0")),
        *more,
    ]
