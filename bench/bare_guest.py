"""A guest with nothing of ours in it, to hold beside --vm.

Its kernel, its kernel's arguments and QEMU's are read from a real run under --vm. Its init is
programs/bare-init.c, which runs the command on the serial console and resets the machine.

`alone` has `true`, `sh` and their libraries in its initramfs, and loads no module. `driven` is the same, but
loads the kernel's drivers for the machine's ports, as a kernel that has them built in would. `sharing` has
one more device, virtio-fs, through which it reads the host's /usr and /etc; it writes to its own memory.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import host
from machine.kernel import find_kernel
from machine.qemu import pack_initramfs
from machine.share import shared

CHECKOUT = Path(__file__).resolve().parents[1]
# QEMU then ends with the runner, however that ends.
TETHER = ["setpriv", "--pdeathsig", "KILL"]
SIGNED = b"~Module signature appended~\n"

# A shell script, since Python's start would count as the guest's. A serial line has no end of input, so the
# key for that is typed.
ALONE = r"""#!/bin/sh
for word; do words="$words \"$word\""; done
{{ cat; printf '\004'; }} | {monitor} -append {arguments}" -- run:$words"
"""
SHARING = """#!/bin/sh
PYTHONPATH={path} exec {python} -m bench.bare_guest share {files} "$@"
"""


def learn_machine(sentryrun: str, accelerator: str, folder: Path) -> tuple[list[str], str]:
    """QEMU's command without the initramfs, and the kernel's arguments. The ports lead nowhere."""
    waiting = [sentryrun, "--vm", "--vm-accel", accelerator, "--no-cwd", "sh", "-c", "echo; cat"]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        if not run.stdout or not run.stdout.readline():
            sys.exit("no guest boots under --vm")
        processes = (Path(f"/proc/{pid}") for pid in host.family(run.pid))
        monitor = next(path for path in processes if (path / "comm").read_text().startswith("qemu"))
        words = (monitor / "cmdline").read_text().split("\0")[:-1]

        def take(flag: str) -> str:
            at = words.index(flag)
            del words[at]
            return words.pop(at)

        shutil.copyfile(take("-kernel").replace("/proc/self", str(monitor)), folder / "kernel")
    take("-initrd")
    arguments = take("-append")
    words = [re.sub(r"^socket,(id=\w+),.*", r"null,\1", word) for word in words]
    return [*TETHER, *words, "-kernel", str(folder / "kernel")], arguments


def make_initramfs(archive: Path, contents: dict[str, Path]) -> None:
    with tempfile.TemporaryDirectory() as root:
        for name, source in contents.items():
            (Path(root) / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, Path(root) / name)
        pack_initramfs(Path(root), archive)


def with_libraries(*programs: str) -> dict[str, Path]:
    needed = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *programs], text=True))
    return {path.lstrip("/"): Path(path) for path in (*programs, *needed)}


def drivers(folder: Path, device: str) -> dict[str, Path]:
    """Without the mark of a signature, whose check our own init is spared too."""
    modules = find_kernel().modules(["virtio_mmio", device])
    for module in modules:
        (folder / module.name).write_bytes(module.read_bytes().removesuffix(SIGNED))
    return {f"module{i}": folder / module.name for i, module in enumerate(modules)}


def write_script(script: Path, template: str, monitor: list[str], **words: object) -> None:
    quoted = {name: shlex.quote(str(word)) for name, word in words.items()}
    script.write_text(template.format(monitor=shlex.join(monitor), **quoted))
    script.chmod(0o755)


def prepare(files: Path, sentryrun: str, accelerator: str) -> None:
    folder = files / "bare"
    if folder.exists():
        return
    folder.mkdir()
    monitor, arguments = learn_machine(sentryrun, accelerator, folder)
    (folder / "machine.json").write_text(json.dumps([monitor, arguments]))

    init = {"init": files / "bare-init"}
    programs = with_libraries("/usr/bin/true", "/usr/bin/sh")
    kinds: dict[str, dict[str, Path]] = {"alone": {}, "driven": drivers(folder, "virtio_console")}
    for name, modules in kinds.items():
        archive = folder / f"{name}.cpio"
        make_initramfs(archive, init | programs | modules)
        write_script(folder / name, ALONE, [*monitor, "-initrd", str(archive)], arguments=arguments)

    make_initramfs(folder / "sharing.cpio", init | drivers(folder, "virtiofs"))
    path = f"{CHECKOUT}:{CHECKOUT}/tests"
    write_script(folder / "sharing", SHARING, [], path=path, python=sys.executable, files=files)


def share(files: Path, command: list[str]) -> int:
    monitor, arguments = json.loads((files / "bare/machine.json").read_text())
    memory = int(monitor[monitor.index("-m") + 1].removesuffix("M"))
    folders = {"usr": Path("/usr"), "etc": Path("/etc"), "files": files}
    words = " ".join(f'"{word.replace(str(files), "/host/files")}"' for word in command)
    with tempfile.TemporaryDirectory() as scratch, shared(folders, Path(scratch), memory) as device:
        more = ["-initrd", f"{files}/bare/sharing.cpio", "-append", f"{arguments} -- share: {words}"]
        return subprocess.run([*monitor, *device, *more], check=False).returncode


if __name__ == "__main__":
    action, files, *rest = sys.argv[1:]
    if action == "prepare":
        prepare(Path(files), *rest)
    else:
        sys.exit(share(Path(files), rest))
