"""A machine within this one, on which engines run as root with their usual paths and settings.

It has its own processes, mounts, cgroups and network, with no route out, and sentryrun installed. So no
engine of the real machine's is seen or disturbed, and closing the node ends all that ran on it.
"""

import contextlib
import os
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from harness.netns import NetworkNamespace
from harness.processes import descendants, wait_until
from harness.sandbox import CRASH_REPORT, DEFAULT_TIMEOUT, Word
from harness.variants import REPOSITORY

# The node's address on its only link, and the range that stands for other machines'.
ADDRESS, REMOTE = "198.51.100.1", "203.0.113.0/24"
SETTINGS = REPOSITORY / "examples/containers"
Done = subprocess.CompletedProcess[str]


def own_cgroups() -> Iterator[Path]:
    """One for each hierarchy. Where version 2 has the controllers, only its root may also have processes."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    members = {names: path for _, names, path in (line.split(":", 2) for line in lines)}
    for line in Path("/proc/mounts").read_text().splitlines():
        _, place, kind, options, *_ = line.split()
        if kind == "cgroup2" and place == "/sys/fs/cgroup":
            yield Path(place)
        elif kind.startswith("cgroup") and place.startswith("/sys/fs/cgroup/"):
            names = next((names for names in members if set(names.split(",")) <= set(options.split(","))), "")
            yield Path(place + members[names])


def make_cgroup(folder: Path) -> Path:
    folder.mkdir()
    for name in ("cpuset.cpus", "cpuset.mems"):
        if (folder / name).exists() and (folder.parent / name).exists():
            (folder / name).write_text((folder.parent / name).read_text())
    return folder


def entering(cgroups: list[Path]) -> list[str]:
    script = 'while [ "$1" != -- ]; do echo $$ > "$1/cgroup.procs" || exit; shift; done; shift; exec "$@"'
    return ["sh", "-c", script, "sh", *map(str, cgroups), "--"]


class Node:
    """`folder` has the same path on the node, and holds all its files."""

    def __init__(self, folder: Path, build: Path, cleanup: contextlib.ExitStack) -> None:
        self.folder = folder
        self.environment = {"PATH": f"/usr/local/bin:{os.environ['PATH']}:/usr/sbin", "HOME": str(folder)}
        self.environment |= {"TMPDIR": str(folder), "LANG": "C.UTF-8"}
        self.network = cleanup.enter_context(contextlib.closing(NetworkNamespace()))
        self.network.ip("link", "add", "name", "uplink", "up", "type", "bridge")
        self.network.ip("address", "add", f"{ADDRESS}/24", "dev", "uplink")
        self.network.add_remote_addresses(REMOTE)
        self.cgroups: list[Path] = []
        cleanup.callback(self._remove_cgroups)
        self.cgroups.extend(make_cgroup(own / folder.name) for own in own_cgroups())
        self._started: list[subprocess.Popen[str]] = []
        cleanup.callback(self._end_processes)
        self._boot(build)
        self.write("/etc/resolv.conf", f"nameserver {ADDRESS}\n")

    def _boot(self, build: Path) -> None:
        unshare = ["unshare", "--mount", "--pid", "--ipc", "--uts", "--cgroup", "--fork", "--mount-proc"]
        self.prefix = [*entering(self.cgroups), *self.network.prefix, *unshare]
        script = Path(__file__).with_suffix(".sh")
        holder = self.start(script, self.folder, build, stdin=subprocess.PIPE, cwd=REPOSITORY)
        assert holder.stdout and holder.stdout.readline() == "ready\n", holder.communicate()[1]
        init = next(descendants(holder.pid))
        leaves = [make_cgroup(cgroup / "node") for cgroup in self.cgroups]
        for leaf in leaves:
            for pid in (holder.pid, init):
                (leaf / "cgroup.procs").write_text(str(pid))
        self._root = Path(f"/proc/{init}/root")
        #: What to put before a command to run it on the node.
        self.prefix = [*entering(leaves), "nsenter", f"--target={init}", "--all", f"--wdns={self.folder}"]

    def path(self, on_node: str) -> Path:
        return self._root / on_node.lstrip("/")

    def write(self, on_node: str, text: str) -> None:
        self.path(on_node).write_text(text)

    def start(
        self, *command: Word, env: Mapping[str, str] | None = None, **how: Any
    ) -> subprocess.Popen[str]:
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        how = {**streams, "env": {**self.environment, **(env or {})}, "start_new_session": True, **how}
        self._started.append(subprocess.Popen([*self.prefix, *command], text=True, **how))
        return self._started[-1]

    def call(self, *command: Word, input: str | None = None, check: bool = True) -> Done:
        process = self.start(*command, stdin=subprocess.DEVNULL if input is None else subprocess.PIPE)
        stdout, stderr = process.communicate(input, DEFAULT_TIMEOUT)
        self._started.remove(process)
        failed = CRASH_REPORT.search(stderr) or (check and process.returncode != 0)
        assert not failed, f"exit status {process.returncode}:\n{stdout}\n{stderr}"
        return Done(command, process.returncode, stdout, stderr)

    def serve(self, *command: Word, probe: list[Word]) -> None:
        """Starts a daemon, and waits until `probe` succeeds."""
        log = self.folder / f"{command[0]}.log"
        with log.open("w") as output:
            daemon = self.start(*command, stdout=output, stderr=output)
        wait_until(lambda: daemon.poll() is not None or self.call(*probe, check=False).returncode == 0)
        assert daemon.poll() is None, log.read_text()

    def sandboxes(self) -> list[str]:
        """The names of our processes that are running on the node."""
        rows = map(str.split, self.call("ps", "-eo", "stat=,comm=").stdout.splitlines())
        return [name for state, name, *_ in rows if state[0] != "Z" and name.startswith(("sr-", "sentryrun"))]

    def await_no_container(self) -> None:
        """Until no process of ours is left, and no runtime's state."""
        wait_until(lambda: not self.sandboxes())
        wait_until(lambda: not self.call("find", "/run", "-xdev", "-name", "state.json", check=False).stdout)

    def _end_processes(self) -> None:
        """The first is process 1, which ends with its stdin and takes all others with it."""
        for process in self._started:
            with process:
                if process.stdin:
                    process.stdin.close()

    def _remove_cgroups(self) -> None:
        for cgroup in self.cgroups:
            for folder, _, _ in os.walk(cgroup, topdown=False):
                os.rmdir(folder)
