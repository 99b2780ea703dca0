"""Limits under a delegated cgroup v2. TEST_CGROUP names one, as it does in `make test-old-kernel`."""

import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.processes import Watched, descendants, name_of, supervisor_of, wait_until
from harness.reports import run_for_result

MIB = 1 << 20
pytestmark = [
    pytest.mark.variants("seccomp"),
    pytest.mark.skipif("TEST_CGROUP" not in os.environ, reason="TEST_CGROUP names no delegated cgroup"),
]


def children_of(cgroup):
    return [path for path in cgroup.iterdir() if path.is_dir()]


def is_empty(cgroup):
    return "populated 0" in (cgroup / "cgroup.events").read_text()


@pytest.fixture
def parent(sandbox):
    """A cgroup of the test's own, which SENTRYRUN_CGROUP names."""
    if sandbox.variant.in_vm:
        pytest.skip("the cgroup would hold the machine, under limits of its own")
    folder = Path(tempfile.mkdtemp(dir=os.environ["TEST_CGROUP"]))
    (folder / "cgroup.subtree_control").write_text("+cpu +memory +pids")
    sandbox.environment["SENTRYRUN_CGROUP"] = str(folder)
    yield folder
    sandbox.close()
    wait_until(lambda: is_empty(folder))
    for cgroup in (*children_of(folder), folder):
        cgroup.rmdir()


def start_idle(sandbox, *options):
    process = sandbox.start("sh", "-c", "echo ready; cat", options=options, stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    return process


def test_all_that_serves_the_workload_is_inside_under_its_limits(sandbox, parent):
    result = sandbox.outside / "result.json"
    limits = ["--memory", "64M", "--cpus", "0.5", "--processes", "10"]
    process = start_idle(
        sandbox, *limits, "--allow", "db:1", "--add-host", "db=127.0.0.1", "--result", result
    )
    [cgroup] = children_of(parent)
    files = ("memory.max", "memory.oom.group", "cpu.max", "pids.max")
    assert [(cgroup / name).read_text() for name in files] == [
        f"{64 * MIB}\n",
        "1\n",
        "50000 100000\n",
        "1034\n",
    ]
    inside = set(map(int, (cgroup / "cgroup.procs").read_text().split()))
    assert {name_of(pid) for pid in inside} == {"sr-sentry", "sr-gofer", "sr-net", "sr-stub"}
    assert {name_of(pid) for pid in set(descendants(process.pid)) - inside} == {"sentryrun", "sr-janitor"}
    assert process.communicate() == ("", "")
    assert json.loads(result.read_text())["confinement"]["cgroup"] == str(cgroup)
    assert children_of(parent) == []


@pytest.mark.parametrize("hog", ["memory-in-children 16", "hidden-memory 128"])
def test_the_host_ends_a_hog_though_the_supervisor_cannot_look(sandbox, parent, hog):
    result = sandbox.outside / "result.json"
    script = f"echo ready; read go; exec {sandbox.program('glutton')} {hog} sleep 20"
    options = ["--memory", "32M", "--result", result]
    process = sandbox.start("sh", "-c", script, options=options, stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    [cgroup] = children_of(parent)
    supervisor = supervisor_of(process.pid)
    os.kill(supervisor, signal.SIGSTOP)
    process.stdin.write("go\n")
    process.stdin.flush()
    wait_until(lambda: is_empty(cgroup))
    if (cgroup / "memory.peak").exists():
        # A process that is being killed may take a few pages more.
        assert 31 * MIB < int((cgroup / "memory.peak").read_text()) < 33 * MIB
    os.kill(supervisor, signal.SIGCONT)
    errors = process.communicate()[1]
    assert errors == "sentryrun: the run was ended at its limit memory of 32M; raise it with --memory\n"
    ending = json.loads(result.read_text())
    assert (process.returncode, ending["status"], ending["limit"]) == (137, "limit", "memory")
    assert children_of(parent) == []


def test_the_cache_of_granted_files_ends_no_run(sandbox, parent):
    script = "head -c 48M /dev/zero > large && cat large | wc -c"
    done = sandbox.shell(script, ["--write", ".", "--memory", "24M"])
    assert (done.returncode, done.stdout) == (0, f"{48 * MIB}\n")


def test_the_host_holds_a_share_of_a_core(sandbox, parent):
    command = [sandbox.program("glutton"), "spin", "0.3"]
    done, result = run_for_result(sandbox, *command, options=["--cpus", "0.25"])
    assert (done.returncode, result["wall_seconds"] >= 0.8) == (0, True)


@pytest.mark.parametrize("victim", ["sentryrun", "sr-sentry"])
def test_a_killed_run_leaves_no_cgroup(sandbox, parent, victim):
    process = start_idle(sandbox)
    watched = Watched(process.pid)
    watched.kill(victim)
    process.communicate()
    assert (process.returncode, watched.survivors(10), children_of(parent)) == (125, [], [])


def test_the_next_run_removes_what_a_killed_janitor_left(sandbox, parent):
    process = start_idle(sandbox)
    watched = Watched(process.pid)
    watched.kill("sr-janitor")
    watched.kill("sentryrun")
    process.communicate()
    assert (watched.survivors(10), len(children_of(parent))) == ([], 1)
    sandbox.run("true", check=True)
    assert children_of(parent) == []


def test_each_job_of_a_batch_and_each_session_has_its_own(sandbox, parent):
    jobs = "".join(json.dumps({"id": number, "command": ["true"]}) + "\n" for number in range(2))
    lines = sandbox.cli("batch", "-", input=jobs, check=True).stdout.splitlines()
    cgroups = {Path(json.loads(line)["confinement"]["cgroup"]) for line in lines}
    assert [cgroup.parent for cgroup in cgroups] == [parent, parent]
    sandbox.environment["XDG_RUNTIME_DIR"] = str(sandbox.outside)
    sandbox.cli("session", "start", "one", "--memory", "32M", check=True)
    try:
        assert len(children_of(parent)) == 1
        hog = sandbox.cli(
            "session", "exec", "one", "--", sandbox.program("glutton"), "memory", "8", "sleep", "20"
        )
    finally:
        sandbox.cli("session", "stop", "one")
    assert hog.returncode == 137
    wait_until(lambda: children_of(parent) == [])


def test_one_without_the_memory_controller_is_refused(sandbox, parent):
    (parent / "cgroup.subtree_control").write_text("-memory")
    done = sandbox.run("true")
    assert (done.returncode, children_of(parent)) == (125, [])
    assert "lacks the memory controller" in done.stderr


def test_one_that_is_marked_as_delegated_is_found(sandbox, parent):
    del sandbox.environment["SENTRYRUN_CGROUP"]
    (parent / "main").mkdir()

    def cgroup_used(**env):
        line = sandbox.command_line("true", options=["--result", "/dev/stdout"])
        script = f'echo $$ > {parent}/main/cgroup.procs && exec "$@"'
        done = sandbox.host("sh", "-c", script, "sh", *line, env=env, check=True)
        return json.loads(done.stdout)["confinement"]["cgroup"]

    assert cgroup_used() is None
    os.setxattr(parent, "user.delegate", b"1")
    assert Path(cgroup_used()).parent == parent
    assert cgroup_used(SENTRYRUN_CGROUP="none") is None
