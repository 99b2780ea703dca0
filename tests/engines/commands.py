"""Each engine's words for the same things, and its set-up on a node with the settings that we ship."""

import base64
import json
import re
import resource
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engines.image import IMAGE
from engines.node import SETTINGS, Done, Node
from harness.sandbox import Word

OURS, RUNC = "sentryrun-oci", "runc"
NAME = "box"
# Under sudo, or in a container, the engines may not be able to raise this.
OPEN_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)[1]


@dataclass(frozen=True)
class Wish:
    """What a container is to be like."""

    runtime: str = OURS
    name: str = NAME
    image: str = IMAGE
    volumes: Sequence[tuple[Path, str, str]] = ()  # from, to, and ro or rw
    port: int | None = None  # to be reachable at the node's address
    memory: int | None = None
    annotations: Mapping[str, str] = field(default_factory=dict)
    stdin: bool = False
    terminal: bool = False
    more: Sequence[Word] = ()  # in the engine's own words


class Engine:
    """As podman and Docker have it."""

    program: str

    def __init__(self, node: Node, prefix: Sequence[str] = ()) -> None:
        self.node, self.prefix = node, prefix

    def line(self, *words: Word) -> list[Word]:
        return [*self.prefix, self.program, *words]

    def call(self, *words: Word, check: bool = True) -> Done:
        return self.node.call(*self.line(*words), check=check)

    def load(self, archive: Path) -> None:
        self.call("load", "--input", archive)

    def choose(self, runtime: str) -> list[Word]:
        return ["--runtime", runtime, "run"]

    def run_line(self, command: Sequence[str], wish: Wish, detached: bool = False) -> list[Word]:
        words = [*self.choose(wish.runtime), "--name", wish.name, "--detach" if detached else "--rm"]
        words += ["--interactive"] * wish.stdin + ["--tty"] * wish.terminal
        words += [f"--volume={source}:{place}:{access}" for source, place, access in wish.volumes]
        for name, value in wish.annotations.items():
            words += [f"--annotation={name}={base64.b64encode(value.encode()).decode()}"]
        words += [f"--publish={wish.port}:{wish.port}"] if wish.port else []
        words += [f"--memory={wish.memory}", f"--memory-swap={wish.memory}"] if wish.memory else []
        return self.line(*words, *wish.more, wish.image, *command)

    def exec_line(self, command: Sequence[str], terminal: bool = False, name: str = NAME) -> list[Word]:
        return self.line("exec", "--interactive", *["--tty"] * terminal, name, *command)

    def logs(self, name: str = NAME) -> str:
        logged = self.call("logs", name)
        return logged.stdout + logged.stderr

    def stop(self, patience: int, name: str = NAME) -> int:
        """SIGTERM, and SIGKILL after so many seconds. Gives the exit status."""
        self.call("stop", f"--time={patience}", name)
        return int(self.call("wait", name).stdout)

    def set_paused(self, paused: bool) -> None:
        self.call("pause" if paused else "unpause", NAME)

    def clear(self) -> None:
        if names := self.call("ps", "--all", "--quiet").stdout.split():
            self.call("rm", "--force", *names)


class Podman(Engine):
    program = "podman"

    def __init__(self, node: Node, prefix: Sequence[str] = ()) -> None:
        super().__init__(node, prefix)
        processes = resource.getrlimit(resource.RLIMIT_NPROC)[1]
        ulimits = [f"nofile={OPEN_FILES}:{OPEN_FILES}", f"nproc={processes}:{processes}"]
        # The node has no systemd.
        own = f"""
            [containers]
            default_ulimits = {json.dumps(ulimits)}
            log_driver = "k8s-file"
            [engine]
            cgroup_manager = "cgroupfs"
            events_logger = "file"
        """
        node.write("/etc/containers/containers.conf", own)
        node.write("/etc/containers/containers.conf.d/sentryrun.conf", (SETTINGS / "podman.conf").read_text())

    def clear(self) -> None:
        self.call("rm", "--all", "--force", "--time=0")
        self.call("pod", "rm", "--all", "--force")


class Containerd(Engine):
    program = "ctr"

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        own = f"""
            [plugins."io.containerd.internal.v1.opt"]
            path = "/var/lib/containerd/opt"
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{IMAGE}"
            restrict_oom_score_adj = true
            cni.bin_dir = "/usr/lib/cni"
            cni.conf_dir = "/etc/containerd"
        """
        node.write("/etc/containerd/config.toml", (SETTINGS / "containerd.toml").read_text() + own)
        addresses = {"type": "host-local", "subnet": "10.89.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
        bridge = {"type": "bridge", "bridge": "pods", "isGateway": True, "ipam": addresses}
        network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}
        node.write("/etc/containerd/pods.conflist", json.dumps(network))
        node.serve("containerd", probe=["test", "-S", "/run/containerd/containerd.sock"])

    def load(self, archive: Path) -> None:
        self.call("images", "import", archive)

    def _log(self, name: str) -> Path:
        return self.node.folder / f"{name}.log"

    def run_line(self, command: Sequence[str], wish: Wish, detached: bool = False) -> list[Word]:
        self._log(wish.name).write_text("")
        words = ["run", "--runc-binary", wish.runtime, "--net-host", *["--tty"] * wish.terminal]
        words += ["--detach", f"--log-uri=file://{self._log(wish.name)}"] if detached else ["--rm"]
        for source, place, access in wish.volumes:
            words += [f"--mount=type=bind,src={source},dst={place},options=rbind:{access}"]
        words += [f"--annotation={name}={value}" for name, value in wish.annotations.items()]
        words += [f"--memory-limit={wish.memory}"] if wish.memory else []
        return self.line(*words, *wish.more, wish.image, wish.name, *command)

    def exec_line(self, command: Sequence[str], terminal: bool = False, name: str = NAME) -> list[Word]:
        return self.line("tasks", "exec", "--exec-id=more", *["--tty"] * terminal, name, *command)

    def logs(self, name: str = NAME) -> str:
        return self._log(name).read_text()

    def stop(self, patience: int, name: str = NAME) -> int:
        self.call("tasks", "kill", name)
        ended = f"until ctr tasks list | grep -q '^{name} .*STOPPED'; do sleep 0.05; done"
        if self.node.call("timeout", str(patience), "sh", "-c", ended, check=False).returncode != 0:
            self.call("tasks", "kill", "--signal=KILL", name)
            self.node.call("sh", "-c", ended)
        remark = re.search(r"exit code (\d+)", self.call("tasks", "delete", name).stderr)
        return int(remark[1]) if remark else 0

    def set_paused(self, paused: bool) -> None:
        self.call("tasks", "pause" if paused else "resume", NAME)

    def clear(self) -> None:
        for kind, *force in (["tasks", "--force"], ["containers"]):
            for name in self.call(kind, "list", "--quiet").stdout.split():
                self.call(kind, "delete", *force, name, check=False)


class Docker(Engine):
    """It needs the node's containerd to be running."""

    program = "docker"

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        node.write("/etc/docker/daemon.json", (SETTINGS / "docker.json").read_text())
        node.serve("dockerd", "--containerd=/run/containerd/containerd.sock", probe=["docker", "version"])

    def choose(self, runtime: str) -> list[Word]:
        return ["run", "--runtime", "sentryrun" if runtime == OURS else runtime]
