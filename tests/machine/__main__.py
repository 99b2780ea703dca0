"""Runs pytest on another kernel, emulated, as an ordinary user with user namespaces switched off."""

import argparse
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from harness.variants import BUILD, ORDINARY_USER, REPOSITORY
from machine.kernel import Kernel, Unavailable, find_kernel
from machine.qemu import find_busybox, find_program, pack_initramfs, qemu_command
from machine.share import shared

MODULES = ("virtio_mmio", "virtio_blk", "virtio_console", "virtiofs", "ext4", "crc32c_generic")
DISK_BYTES = 16 << 30
PYTEST = ["/usr/bin/python3", "-m", "pytest", "-m", "not long"]
NO_NESTED_GUESTS = ["--ignore=tests/machine", "--ignore-glob=*/test_vm*"]
NOTHING_COLLECTED = 5


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="machine", description=__doc__, allow_abbrev=False)
    parser.epilog = "Other arguments go to pytest."
    parser.add_argument("--variants", default="seccomp", help="as for pytest (default: %(default)s)")
    parser.add_argument("--results", type=Path, help="where each result is saved as it comes, in JSON lines")
    parser.add_argument(
        "--resume", action="store_true", help="leave out what has passed in the saved results"
    )
    parser.add_argument("--cpus", type=int, default=1)
    parser.add_argument("--memory", type=int, default=3072, metavar="MIB")
    parser.add_argument(
        "--real-time", action="store_true", help="do not slow the guest's clock with its work"
    )
    parser.add_argument("--shell", metavar="SCRIPT", help="run this in place of pytest")
    options, others = parser.parse_known_args()
    options.pytest = others
    return options


def read_records(results: Path) -> list[dict[str, Any]]:
    """A run that was cut short can have left half a line."""
    lines = results.read_text().splitlines() if results.exists() else []
    return [json.loads(line) for line in lines if line.endswith("}")]


def outcomes(results: Path) -> dict[str, str]:
    return {record["test"]: record["outcome"] for record in read_records(results) if "test" in record}


def guest_command(options: argparse.Namespace) -> list[str]:
    if options.shell:
        return ["/bin/bash", "-c", options.shell]
    selection = [*PYTEST, f"--variants={options.variants}", *NO_NESTED_GUESTS, *options.pytest]
    # This finds a mistake in the arguments at once, and compiles the tests far faster than the guest could.
    trial = subprocess.run([*selection, "--collect-only"], cwd=REPOSITORY, capture_output=True, text=True)
    if trial.returncode not in (0, NOTHING_COLLECTED):
        sys.exit(trial.stdout + trial.stderr)
    return [*selection, "-p", "machine.progress", "-p", "no:cacheprovider", "-p", "no:xdist", "--color=no"]


def make_initramfs(kernel: Kernel, command: list[str], done: list[str], scratch: Path) -> Path:
    root = scratch / "root"
    (root / "modules").mkdir(parents=True)
    modules = kernel.modules(MODULES)
    for module in modules:
        shutil.copy(module, root / "modules")
    shutil.copy(find_busybox(), root / "busybox")
    shutil.copy(Path(__file__).with_name("boot.sh"), root / "init")
    (root / "done").write_text(json.dumps(done))
    (root / "settings").write_text(
        f"checkout={shlex.quote(str(REPOSITORY))}\n"
        f"user={ORDINARY_USER.pw_uid}:{ORDINARY_USER.pw_gid}\n"
        f"modules={shlex.quote(' '.join(module.name for module in modules))}\n"
        f"set -- env PYTHONPATH=tests {shlex.join(command)}\n"
    )
    pack_initramfs(root, scratch / "initramfs")
    return scratch / "initramfs"


def make_disk(scratch: Path) -> Path:
    disk = scratch / "disk"
    disk.touch()
    os.truncate(disk, DISK_BYTES)
    mkfs = find_program("mkfs.ext4", "/usr/sbin")
    subprocess.run(
        [mkfs, "-q", "-O", "^has_journal,^metadata_csum", "-E", "lazy_itable_init", disk], check=True
    )
    return disk


def boot(kernel: Kernel, options: argparse.Namespace, results: Path, scratch: Path) -> None:
    done = [test for test, outcome in outcomes(results).items() if outcome == "passed"]
    initramfs = make_initramfs(kernel, guest_command(options), done, scratch)
    devices = [
        *("-smp", str(options.cpus)),
        *("-drive", f"id=disk,if=none,format=raw,cache=unsafe,file={make_disk(scratch)}"),
        *("-device", "virtio-blk-device,drive=disk"),
        *("-chardev", f"file,id=results,append=on,path={results}"),
        *("-device", "virtio-serial-device,max_ports=2", "-device", "virtserialport,chardev=results"),
    ]
    folders = {"usr": Path("/usr"), "etc": Path("/etc"), "checkout": REPOSITORY}
    with shared(folders, scratch, options.memory) as share:
        command = qemu_command(
            kernel, initramfs, "", *devices, *share, memory=options.memory, real_time=options.real_time
        )
        subprocess.run(command, stdin=subprocess.DEVNULL, check=True)


def main() -> int:
    options = parse_arguments()
    # So that QEMU and the scratch folder go too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    kernel = find_kernel()
    results = (options.results or BUILD / "machine" / f"{kernel.release}.jsonl").resolve()
    results.parent.mkdir(parents=True, exist_ok=True)
    with results.open("a" if options.resume else "w") as file:
        print("\n" + json.dumps({"kernel": kernel.release}), file=file)
    with tempfile.TemporaryDirectory(prefix="sentryrun-machine-") as scratch:
        boot(kernel, options, results, Path(scratch))

    status: int | None = read_records(results)[-1].get("status")
    if counts := Counter(outcomes(results).values()):
        totals = ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items()))
        print(f"Linux {kernel.release}: {totals}; saved in {results}")
    if status is None:
        sys.exit("the guest stopped before its command ended")
    return 0 if options.resume and status == NOTHING_COLLECTED else status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Unavailable as reason:
        sys.exit(f"{reason}; `tools/packages.sh install vm` installs what a guest needs")
