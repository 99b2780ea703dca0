"""An OCI bundle on the host's programs, and sentryrun-oci to run it, for one test."""

import json
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.processes import wait_until
from harness.sandbox import CRASH_REPORT, Sandbox, Word

NAME = "box"
NAMESPACES = [{"type": kind} for kind in ("pid", "mount", "ipc", "uts", "network")]
CAPABILITIES = [f"CAP_{name}" for name in ("CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID")]


def bind(source: Word, destination: str, *options: str) -> dict[str, object]:
    return {"destination": destination, "type": "bind", "source": str(source), "options": ["rbind", *options]}


def policy(**keys: object) -> dict[str, str]:
    return {"sentryrun.policy": json.dumps({"version": 1, **keys})}


class Runtime:
    """The bundle is the sandbox's current folder. `config` is written out by `configure`."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.bundle, self.root = sandbox.work, sandbox.folder / "state"
        self.rootfs = self.bundle / "rootfs"
        (self.rootfs / "etc").mkdir(parents=True)
        (self.rootfs / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\napp:x:7:8::/home/app:/bin/sh\n")
        for name in ("bin", "lib", "lib64"):
            (self.rootfs / name).symlink_to(f"usr/{name}")
        sandbox.stage.sentryrun(sandbox.variant)
        self.program = sandbox.stage.copy(sandbox.variant.build / "sentryrun-oci")
        self.config: dict[str, Any] = {
            "ociVersion": "1.0.2",
            "root": {"path": "rootfs"},
            "process": {
                "args": ["true"],
                "cwd": "/",
                "env": ["PATH=/usr/bin:/bin"],
                "user": {"uid": 0, "gid": 0},
                "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), CAPABILITIES),
            },
            "mounts": [
                {"destination": "/proc", "type": "proc"},
                {"destination": "/dev", "type": "tmpfs"},
                {"destination": "/tmp", "type": "tmpfs"},
                bind("/usr", "/usr", "ro"),
            ],
            "linux": {"namespaces": list(NAMESPACES)},
        }

    def configure(self, script: str | None = None, changes: Mapping[str, object] | None = None) -> None:
        """A key of `changes` is a path with dots. One that ends in + adds to a list."""
        if script is not None:
            self.config["process"]["args"] = ["bash", "-c", script]
        for path, value in (changes or {}).items():
            *sections, key = path.removesuffix("+").split(".")
            place = self.config
            for section in sections:
                place = place.setdefault(section, {})
            place[key] = place.get(key, []) + value if path.endswith("+") else value
        (self.bundle / "config.json").write_text(json.dumps(self.config))

    def command_line(self, *words: Word) -> list[Word]:
        return [self.program, "--root", self.root, "--platform", str(self.sandbox.variant.platform), *words]

    def call(self, *words: Word, **how: Any) -> subprocess.CompletedProcess[Any]:
        return self.sandbox.host(*self.command_line(*words), **how)

    def start(self, *words: Word, **how: Any) -> subprocess.Popen[Any]:
        return self.sandbox.start_on_host(*self.command_line(*words), **how)

    def run(
        self, script: str | None = None, changes: Mapping[str, object] | None = None, **how: Any
    ) -> subprocess.CompletedProcess[Any]:
        self.configure(script, changes)
        return self.call("run", NAME, **how)

    def detach(self, *words: Word, name: str = NAME) -> None:
        """Runs a command that leaves a process behind, whose output goes to `output(name)`."""
        with self._log(name).open("a") as log:
            status = self.call(*words, stdout=log, stderr=log).returncode
        assert status == 0, self.output(name)

    def launch(self, script: str, changes: Mapping[str, object] | None = None, name: str = NAME) -> int:
        """Starts a container, waits until it has printed `ready`, and gives its pid."""
        self.configure(script, changes)
        self.detach("run", "--detach", name, name=name)
        self.expect("ready\n", name)
        return int(self.state(name)["pid"])

    def output(self, name: str = NAME) -> str:
        text = self._log(name).read_text()
        assert not CRASH_REPORT.search(text), text
        return text

    def expect(self, text: str, name: str = NAME) -> None:
        wait_until(lambda: self.state(name)["status"] == "stopped" or text in self.output(name))
        assert text in self.output(name), self.output(name)

    def state(self, name: str = NAME) -> dict[str, Any]:
        return dict(json.loads(self.call("state", name, check=True).stdout))

    def await_stop(self, name: str = NAME) -> None:
        wait_until(lambda: self.state(name)["status"] == "stopped")

    def leftovers(self) -> list[str]:
        return sorted(path.name for path in self.root.glob("*"))

    def close(self) -> None:
        for name in self.leftovers():
            self.call("delete", "--force", name, check=True)

    def _log(self, name: str) -> Path:
        return self.sandbox.outside / f"{name}.log"
