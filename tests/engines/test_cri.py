"""Pods through containerd's CRI, with the handler, the RuntimeClass and the Job that we ship."""

import contextlib

import pytest
import yaml

from engines.cri import Kubelet, Refusal
from engines.image import IMAGE
from engines.node import SETTINGS
from engines.test_engines import MIB, fetch
from harness.bundles import policy
from harness.processes import wait_until

RUNTIME_CLASS, JOB = (
    yaml.safe_load((SETTINGS / name).read_text()) for name in ("runtime-class.yaml", "job.yaml")
)
HANDLER = RUNTIME_CLASS["handler"]
SERVE = ["sh", "-c", "trap 'exit 5' TERM; python3 -um http.server --directory /srv & wait"]


@pytest.fixture(scope="module")
def imported(ctr, archive):
    ctr.call("--namespace=k8s.io", "images", "import", archive)


@pytest.fixture
def kubelet(node, imported):
    with contextlib.closing(Kubelet(node)) as made:
        yield made
    node.await_no_container()


def start_server(kubelet, pod, **security):
    server = kubelet.start(pod, IMAGE, SERVE, **security)
    wait_until(lambda: kubelet.log(server))
    return server, kubelet.call("PodSandboxStatus", id=pod).status.address.id


@pytest.mark.parametrize("handler", ["runc", HANDLER])
def test_containers_of_a_pod_share_its_name_its_volume_and_localhost(node, kubelet, handler, tmp_path):
    pod = kubelet.run_pod(handler)
    server, address = start_server(kubelet, pod, user={"value": 7}, read_only=True, no_new_privileges=True)
    assert node.sandboxes().count("sr-sentry") == (2 if handler == HANDLER else 0)
    assert fetch(node, "/", address) == (200, b"served from the image\n")

    script = """
        hostname; wget -qO /work/page localhost:8000
        echo note > /dev/shm/note; echo bye > /dev/termination-log; exit 3
    """
    client = kubelet.start(
        pod, IMAGE, ["sh", "-c", script], mounts=[{"place": "/work", "source": str(tmp_path)}]
    )
    assert (kubelet.wait(client), kubelet.log(client), kubelet.log(client, "stderr")) == (
        (3, "Error"),
        ["the-pod"],
        [],
    )
    assert (tmp_path / "page").read_text() == "served from the image\n"

    probe = kubelet.call(
        "ExecSync", id=server, command=["sh", "-c", "id -un; cat /dev/shm/note; touch /tmp/new"]
    )
    assert (probe.exit_code, probe.stdout, "Read-only file system" in probe.stderr) == (
        1,
        "app\nnote\n",
        True,
    )
    with pytest.raises(Refusal, match="DEADLINE_EXCEEDED"):
        kubelet.call("ExecSync", id=server, command=["tail", "-f", "/dev/null"], seconds=1)
    wait_until(lambda: "tail" not in kubelet.call("ExecSync", id=server, command=["ps"]).stdout)
    assert kubelet.call("ContainerStats", id=server).stats.memory.working_set.value > 4 * MIB

    kubelet.call("StopContainer", id=server, seconds=60)
    assert kubelet.wait(server) == (5, "Error")


def test_a_container_past_its_memory_limit_is_shown_as_oom_killed(kubelet):
    command = ["python3", "-c", f"import time; held = b'x' * {256 * MIB}; time.sleep(60)"]
    container = kubelet.start(kubelet.run_pod(HANDLER), IMAGE, command, {"memory": 64 * MIB})
    assert kubelet.wait(container)[0] == 137
    wait_until(lambda: kubelet.wait(container)[1] == "OOMKilled")


def test_the_example_job_reaches_only_its_host(kubelet, internet):
    template = JOB["spec"]["template"]
    assert template["spec"]["runtimeClassName"] == RUNTIME_CLASS["metadata"]["name"]
    [container] = template["spec"]["containers"]
    limits = container["resources"]["limits"]
    resources = {"memory": int(limits["memory"].removesuffix("Mi")) * MIB}
    resources |= {"cpu_period": 100_000, "cpu_quota": int(limits["cpu"]) * 100_000}
    pod = kubelet.run_pod(HANDLER, template["metadata"]["annotations"])
    job = kubelet.start(pod, container["image"], container["command"], resources)
    assert kubelet.wait(job) == (0, "Completed")
    assert kubelet.log(job) == ["pkg.example.com is reached", "other.example.com is not"]
    assert "other.example.com" in kubelet.log(job, "stderr")[0]
    assert set(internet["names"].asked) == {"pkg.example.com"}


@pytest.mark.parametrize("published", [[], ["0.0.0.0:8000:8000"]], ids=["closed", "published"])
def test_under_a_policy_a_pod_keeps_localhost_and_opens_only_published_ports(node, kubelet, published):
    pod = kubelet.run_pod(HANDLER, policy(network={"publish": published}))
    _, address = start_server(kubelet, pod)
    client = kubelet.start(pod, IMAGE, ["wget", "-qO-", "localhost:8000"])
    assert (kubelet.wait(client)[0], kubelet.log(client)) == (0, ["served from the image"])
    with contextlib.nullcontext() if published else pytest.raises(ConnectionRefusedError):
        assert fetch(node, "/", address)[0] == 200


@pytest.mark.parametrize(
    ("security", "named"), [({"privileged": True}, "privileged mode"), ({"namespaces": {}}, "pid namespace")]
)
def test_a_privileged_pod_and_shared_processes_are_refused_by_name(kubelet, security, named):
    with pytest.raises(Refusal, match=named):
        kubelet.start(kubelet.run_pod(HANDLER, **security), IMAGE, ["true"], **security)
