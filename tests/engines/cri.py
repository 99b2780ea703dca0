"""Drives containerd's CRI as a kubelet does. Debian has no crictl, so the few messages are described here."""

import itertools
from collections.abc import Mapping
from typing import Any

import grpc  # type: ignore
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory  # type: ignore

from engines.node import ADDRESS, Node
from harness.processes import wait_until
from harness.sandbox import CRASH_REPORT, DEFAULT_TIMEOUT

# Each field is NUMBER:name:type, and * repeats it. On the wire a map is pairs, and an enum a number.
MESSAGES = {
    "Id": "1:id:string",
    "Pair": "1:key:string 2:value:string",
    "Number": "1:value:int32",
    "Names": "1:name:string 2:uid:string 3:namespace:string",
    "Namespaces": "2:pid:int32",
    "Dns": "1:servers:*string 2:searches:*string 3:options:*string",
    "PodSecurity": "1:namespaces:Namespaces 6:privileged:bool 9:seccomp:Number",
    "PodLinux": "1:cgroup_parent:string 2:security:PodSecurity",
    "Pod": "1:names:Names 2:hostname:string 3:logs:string 4:dns:Dns 7:annotations:*Pair 8:linux:PodLinux",
    "RunPod": "1:pod:Pod 2:handler:string",
    "PodStatus": "5:address:Id",
    "PodStatusReply": "1:status:PodStatus",
    "Mount": "1:place:string 2:source:string 3:read_only:bool",
    "Resources": "1:cpu_period:int64 2:cpu_quota:int64 3:cpu_shares:int64 4:memory:int64 5:oom_score:int64",
    "Security": "2:privileged:bool 3:namespaces:Namespaces 5:user:Number 7:read_only:bool "
    "11:no_new_privileges:bool 13:masked:*string 14:read_only_paths:*string 15:seccomp:Number",
    "Linux": "1:resources:Resources 2:security:Security",
    "Container": "1:names:Names 2:image:Id 3:command:*string 7:mounts:*Mount 11:log:string 15:linux:Linux",
    "Create": "1:pod_id:string 2:container:Container 3:pod:Pod",
    "Status": "6:finished_at:int64 7:exit_code:int32 10:reason:string",
    "StatusReply": "1:status:Status",
    "Stop": "1:id:string 2:seconds:int64",
    "Exec": "1:id:string 2:command:*string 3:seconds:int64",
    "ExecReply": "1:stdout:string 2:stderr:string 3:exit_code:int32",
    "Memory": "2:working_set:Number",
    "Stats": "3:memory:Memory",
    "StatsReply": "1:stats:Stats",
}
METHODS = {
    "RunPodSandbox": ("RunPod", "Id"),
    "PodSandboxStatus": ("Id", "PodStatusReply"),
    "CreateContainer": ("Create", "Id"),
    "ContainerStatus": ("Id", "StatusReply"),
    "ContainerStats": ("Id", "StatsReply"),
    "StopContainer": ("Stop", "Id"),
    "ExecSync": ("Exec", "ExecReply"),
}
# What a kubelet asks for unless the pod says otherwise. An empty profile is the runtime's default one.
OWN_PIDS = {"pid": 1}
SECURITY = {
    "namespaces": OWN_PIDS,
    "seccomp": {},
    "masked": ["/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/timer_list", "/proc/scsi", "/sys/firmware"],
    "read_only_paths": ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"],
}
Refusal = grpc.RpcError


def make_classes() -> dict[str, Any]:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="cri.proto", syntax="proto3")
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, key, kind in (field.split(":") for field in fields.split()):
            label = kinds.LABEL_REPEATED if kind[0] == "*" else kinds.LABEL_OPTIONAL
            field, kind = message.field.add(name=key, number=int(number), label=label), kind.lstrip("*")
            field.type = getattr(kinds, "TYPE_MESSAGE" if kind in MESSAGES else f"TYPE_{kind.upper()}")
            if kind in MESSAGES:
                field.type_name = f".{kind}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return dict(message_factory.MessageFactory(pool).GetMessages([file.name]))


class Kubelet:
    numbers = itertools.count()

    def __init__(self, node: Node) -> None:
        self.node, self.classes = node, make_classes()
        self.channel = grpc.insecure_channel(f"unix:{node.path('/run/containerd/containerd.sock')}")
        self.pods: dict[str, dict[str, Any]] = {}
        self.logs: dict[str, str] = {}

    def call(self, method: str, **fields: object) -> Any:
        asked, answered = (self.classes[name] for name in METHODS.get(method, ("Id", "Id")))
        request = json_format.ParseDict(fields, asked()).SerializeToString()
        send = self.channel.unary_unary(f"/runtime.v1.RuntimeService/{method}")
        return answered.FromString(send(request, timeout=DEFAULT_TIMEOUT))

    def run_pod(self, handler: str, annotations: Mapping[str, str] | None = None, **security: object) -> str:
        name = f"pod-{next(self.numbers)}"
        pod = {
            "names": {"name": name, "uid": name, "namespace": "default"},
            "hostname": "the-pod",
            "logs": str(self.node.folder / name),
            "dns": {"servers": [ADDRESS], "searches": ["svc.example.com"], "options": ["ndots:5"]},
            "annotations": [{"key": key, "value": value} for key, value in (annotations or {}).items()],
            "linux": {
                "cgroup_parent": f"/kubepods/{name}",
                "security": {"namespaces": OWN_PIDS, "seccomp": {}, **security},
            },
        }
        identity: str = self.call("RunPodSandbox", pod=pod, handler=handler).id
        self.pods[identity] = pod
        return identity

    def start(
        self,
        pod: str,
        image: str,
        command: list[str],
        resources: Mapping[str, int] | None = None,
        mounts: list[dict[str, object]] | None = None,
        **security: object,
    ) -> str:
        name = f"container-{next(self.numbers)}"
        last_words = self.node.folder / f"{name}.termination"
        last_words.touch()
        last_words.chmod(0o666)
        container = {
            "names": {"name": name},
            "image": {"id": image},
            "command": command,
            "mounts": [*(mounts or []), {"place": "/dev/termination-log", "source": str(last_words)}],
            "log": f"{name}.log",
            "linux": {
                "resources": {"cpu_shares": 2, "oom_score": 1000, **(resources or {})},
                "security": {**SECURITY, **security},
            },
        }
        identity: str = self.call("CreateContainer", pod_id=pod, container=container, pod=self.pods[pod]).id
        self.logs[identity] = f"{self.pods[pod]['logs']}/{name}.log"
        self.call("StartContainer", id=identity)
        return identity

    def wait(self, container: str) -> tuple[int, str]:
        """Gives its exit status and the reason that Kubernetes would show."""
        wait_until(lambda: self.call("ContainerStatus", id=container).status.finished_at)
        status = self.call("ContainerStatus", id=container).status
        return status.exit_code, status.reason

    def log(self, container: str, stream: str = "stdout") -> list[str]:
        with open(self.logs[container]) as file:
            rows = [line.rstrip("\n").split(" ", 3) for line in file if line.endswith("\n")]
        assert not any(CRASH_REPORT.search(text) for *_, text in rows), rows
        return [text for _, kind, _, text in rows if kind == stream]

    def close(self) -> None:
        for pod in self.pods:
            self.call("StopPodSandbox", id=pod)
            self.call("RemovePodSandbox", id=pod)
        self.channel.close()
