"""What only podman has: pods of its own, and containers without root."""

import os

import pytest

from engines.commands import NAME, OURS, RUNC, Podman
from engines.test_engines import MIB, SHELL, WAITS, as_under_runc, execute, fetch, launch, run
from harness.bundles import policy
from harness.processes import wait_until
from harness.trees import build
from harness.variants import ORDINARY_USER, USER

pytestmark = pytest.mark.parametrize("engine", ["podman"], indirect=True)


@pytest.mark.parametrize(
    "annotations", [{}, policy(network={"publish": ["0.0.0.0:8000:8000"]})], ids=["open", "ruled"]
)
def test_containers_of_a_pod_reach_each_other_on_localhost(engine, annotations):
    engine.call("--runtime", OURS, "pod", "create", "--publish=8000:8000", "the-pod")
    in_pod = {"more": ["--pod=the-pod"], "annotations": annotations}
    launch(engine, "python3", "-um", "http.server", "--directory=/srv", ready="Serving HTTP", **in_pod)
    assert engine.node.sandboxes().count("sr-sentry") == 2
    script = "hostname; wget -qO- localhost:8000"
    assert run(engine, "sh", "-c", script, name="client", **in_pod) == (
        0,
        "the-pod\nserved from the image\n",
        "",
    )
    assert fetch(engine.node, "/") == (200, b"served from the image\n")


@pytest.mark.parametrize(
    "options",
    [
        "-u app --group-add=20 -w /srv --umask=077 --ulimit=nofile=100:200,nproc=500 --hostname=named",
        "--read-only --tmpfs=/srv:size=1m --cap-drop=all --security-opt=no-new-privileges --network=none",
        "--init --volume=named:/srv --cpus=1 --pids-limit=50 --sysctl=net.core.somaxconn=99",
        "--uidmap=0:200000:1000 --gidmap=0:200000:1000",
    ],
    ids=["user", "locked", "init", "mapped"],
)
def test_common_options_do_what_they_do_under_runc(engine, options):
    script = """
        id; pwd; umask; ulimit -Sn; ulimit -Hn; hostname | grep -x named; cat /proc/1/comm /srv/index.html
        touch /new /srv/new /tmp/new; stat -c %u /home/app
        grep -E '^(CapEff|CapBnd|NoNew|Seccomp:)' /proc/self/status
    """
    assert "served from the image" in as_under_runc(engine, "sh", "-c", script, more=options.split())[1]


def test_the_sandbox_is_in_the_cgroup_that_podman_reads_and_it_goes_with_the_container(engine):
    launch(engine, "sh", "-c", WAITS, memory=64 * MIB, more=["--cpuset-cpus=0"])
    assert execute(engine, "nproc")[1] == "1\n"
    assert engine.call("stats", "--no-stream", "--format={{.MemUsage}}").stdout.endswith(" / 67.11MB\n")
    cgroup = engine.call("inspect", "--format={{.State.CgroupPath}}", NAME).stdout.strip()
    for row in engine.node.call("ps", "-eo", "pid=,comm=").stdout.splitlines():
        if " sr-" in row:
            assert f":{cgroup}\n" in engine.node.call("cat", f"/proc/{row.split()[0]}/cgroup").stdout
    assert engine.node.call("find", "/sys/fs/cgroup", "-path", f"*{cgroup}").stdout
    engine.clear()
    assert not engine.node.call("find", "/sys/fs/cgroup", "-path", f"*{cgroup}").stdout


def test_cp_reaches_the_containers_files_and_not_the_hosts(engine, tmp_path):
    build(tmp_path, {"sent": "copied in\n", "twin/file": "the host's\n", "volume/file": ""})
    twin = tmp_path / "twin"
    script = f"mkdir -p {twin}; echo inside > {twin}/file; {WAITS}"
    launch(engine, "sh", "-c", script, volumes=[(tmp_path / "volume", "/work", "rw")])
    engine.call("cp", f"{NAME}:{twin}/file", tmp_path / "fetched")
    for place in (twin, "/work"):
        engine.call("cp", tmp_path / "sent", f"{NAME}:{place}")
    assert ((tmp_path / "fetched").read_text(), os.listdir(twin)) == ("inside\n", ["file"])
    assert execute(engine, f"cat {twin}/sent /work/sent")[1] == "copied in\n" * 2


def test_files_outlast_a_restart_and_can_be_committed(engine):
    launch(engine, "sh", "-c", f"echo start >> /starts; stat -c %u /starts; chown app /starts; {WAITS}")
    engine.call("restart", "--time=0", NAME)
    # An owner that was set inside is the Sentry's to keep, and ends with it.
    wait_until(lambda: engine.logs().split() == ["0", "ready"] * 2)
    engine.call("commit", NAME, "committed")
    assert run(engine, "cat", "/starts", name="next", image="committed", runtime=RUNC)[1] == "start\n" * 2


def test_an_ordinary_user_runs_containers_without_root(engine, archive, tmp_path):
    node = engine.node
    for name in ("subuid", "subgid"):
        node.write(f"/etc/{name}", f"{ORDINARY_USER.pw_name}:300000:65536\n")
    node.call("chown", ORDINARY_USER.pw_name, tmp_path)
    places = [f"{name}={tmp_path}" for name in ("HOME", "TMPDIR", "XDG_RUNTIME_DIR")]
    rootless = Podman(node, [*USER.user_prefix(), "env", *places])
    rootless.load(archive)
    alone = {"more": ["--network=none"]}
    assert as_under_runc(rootless, "sh", "-c", SHELL, input="typed\n", **alone)[0] == 3
    launch(rootless, "sh", "-c", f"trap 'exit 5' TERM; {WAITS}", **alone)
    assert execute(rootless, "stat -c %U /home/app") == (0, "app\n", "")
    assert rootless.stop(60) == 5
    rootless.clear()
    assert not list(tmp_path.glob("sentryrun-oci/*"))
