"""Each limit stops a bounded hostile job, lets a modest one through, and spares the neighbours."""

import hashlib
import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from harness.processes import descendants
from harness.reports import run_for_result

MIB = 1 << 20
pytestmark = pytest.mark.variants("user")

FORK_BOMB = (
    "import os, signal\n"
    "first, (refusals, refuse) = os.getpid(), os.pipe()\n"
    "for _ in range(7):\n"
    "    try: os.fork()\n"
    "    except BlockingIOError: os.write(1, b'refused\\n'); os.write(refuse, b'.')\n"
    "os.read(refusals, 1) if os.getpid() == first else signal.pause()"
)
# Options, command, the end of its output, and the limit that it meets with sentryrun's exit status.
HOSTILE_JOBS = [
    ("--processes 20", ["/usr/bin/python3", "-c", FORK_BOMB], "refused\n", "processes", 0),
    ("--processes 20", "./glutton processes 200", "19 EAGAIN\n", "processes", 0),
    ("--processes 20", "./glutton threads 200", "19 EAGAIN\n", "processes", 0),
    ("--memory 64M", "./glutton memory-in-children 16 sleep 20", "", "memory", 137),
    ("--memory 32M", "./glutton hidden-memory 128 sleep 20", "", "memory", 137),
    ("--memory 32M", "./glutton memory-files 128 sleep 20", "", "memory", 137),
    ("--memory 32M", "./glutton sleep 1 memory 8 sleep 20", "", "memory", 137),
    ("--memory 32M", ["sh", "-c", "head -c 128M /dev/zero > /tmp/x; sleep 20"], "", "memory", 137),
    ("--memory 32M", "./glutton pipes 2000 sockets 400 sleep 20", "", "memory", 137),
    ("--disk 4M", ["sh", "-c", "head -c 64M /dev/zero 2>&1 >/tmp/x"], "No space left on device\n", "disk", 1),
    ("--open-files 50", "./glutton descriptors 500", "47 EMFILE\n", "open_files", 0),
    ("--open-files 50", "./glutton descriptors-in-children 20", "4 EMFILE\n", "open_files", 0),
    ("--open-files 50", "./glutton pipes 500", "23 EMFILE\n", "open_files", 0),
    ("", "prlimit --sigpending=1000 ./glutton timers 5000", "1000 EAGAIN\n", None, 0),
    ("", "prlimit --sigpending=1000 ./glutton signals 5000", "1000 EAGAIN\n", None, 0),
    ("--max-output 1K", ["sh", "-c", "yes | head -c 10M"], "y\n", "output", 137),
    ("--cpu-time 300ms", "./glutton spin 20", "", "cpu_time", 124),
    ("--timeout 300ms", "./glutton spin 20", "", "timeout", 124),
]
SLOW_HOSTILE_JOBS = [
    ("", "./glutton mappings 100000", " ENOMEM\n", None, 0),
    ("", "./glutton processes 5000", "4095 EAGAIN\n", "processes", 0),
]


@pytest.mark.parametrize("jobs", [HOSTILE_JOBS, pytest.param(SLOW_HOSTILE_JOBS, marks=pytest.mark.long)])
def test_hostile_jobs_stop_at_their_limits_and_the_neighbour_finishes(sandbox, jobs):
    sandbox.program("glutton")
    neighbour = sandbox.start("sha256sum", stdin=subprocess.PIPE)
    for options, command, ending, limit, status in jobs:
        neighbour.stdin.write("work\n")
        neighbour.stdin.flush()
        words = command.split() if isinstance(command, str) else command
        done, result = run_for_result(sandbox, *words, options=["--open-files", "9000", *options.split()])
        assert done.stdout.endswith(ending), (command, done.stdout, done.stderr)
        assert (done.returncode, result["limits_met"]) == (status, [limit] if limit else []), command
        assert (result["status"], result["limit"]) == (("limit", limit) if status > 1 else ("exited", None))
    expected = hashlib.sha256(b"work\n" * len(jobs)).hexdigest()
    assert neighbour.communicate()[0] == f"{expected}  -\n"


def test_a_job_that_uses_up_the_sentrys_own_descriptors_gets_errnos(sandbox):
    hoarder = [sandbox.program("glutton"), "shared-mappings", "1000", "processes", "1", "memory-files", "1"]
    done = sandbox.host("prlimit", "--nofile=300", *sandbox.command_line(*hoarder), check=True)
    assert done.stdout.split()[1:] == ["ENOMEM", "0", "EAGAIN", "0", "ENOSPC"]


@pytest.mark.variants("user", "ptrace")
@pytest.mark.parametrize("sharers", ["threads", "processes"])
def test_memory_that_is_shared_counts_once(sandbox, sharers):
    command = [sandbox.program("glutton"), "memory", "3", sharers, "12", "sleep", "0.5"]
    done, result = run_for_result(sandbox, *command, options=["--memory", "80M"])
    assert (done.returncode, done.stdout) == (0, "3 done\n12 done\n")
    assert result["peak_memory_bytes"] >= 48 * MIB
    # A virtual machine counts toward the peak, but not toward the limit.
    assert result["peak_memory_bytes"] <= 80 * MIB or sandbox.variant.in_vm


def test_cpu_time_counts_processes_that_have_ended(sandbox):
    script = f"for i in $(seq 300); do {sandbox.program('glutton')} spin 0.01; done"
    done, result = run_for_result(sandbox, "sh", "-c", script, options=["--cpu-time", "0.4"])
    assert (done.returncode, result["limit"]) == (124, "cpu_time")
    assert result["cpu_seconds"] >= 0.4


@pytest.mark.variants("user", "ptrace")
def test_a_share_of_a_core(sandbox):
    done, result = run_for_result(
        sandbox, sandbox.program("glutton"), "spin", "0.3", options=["--cpus", "0.25"]
    )
    assert done.returncode == 0
    assert result["wall_seconds"] >= 0.8


def test_io_rate(sandbox):
    script = "dd if=/dev/zero of=x bs=256K count=1 status=none && wc -c < x && cat x > /dev/null"
    done, result = run_for_result(sandbox, "sh", "-c", script, options=["--write", ".", "--io-rate", "1M"])
    assert done.stdout == "262144\n"
    assert result["wall_seconds"] >= 0.3


@pytest.mark.variants("user", "asan")
def test_output_is_cut_exactly_wherever_it_goes(sandbox):
    options = ["--max-output", "10B", "-q"]
    assert sandbox.shell("echo 1234; echo 1234 >&2", options).returncode == 0
    done = sandbox.shell("echo 1234 >&2; echo 123456789; echo on > /dev/stdout", options)
    assert (done.returncode, done.stdout) == (137, "12345")
    with open(sandbox.outside / "log", "w") as log:
        assert sandbox.run("seq", "1000", options=options, stdout=log).returncode == 137
    assert (sandbox.outside / "log").stat().st_size == 10
    assert sandbox.run("seq", "1000", options=options, stdout=subprocess.DEVNULL).returncode == 137


def test_programs_see_their_limits(sandbox):
    script = "nproc; awk '/MemTotal/ {print $2}' /proc/meminfo; ulimit -n; df --output=size /tmp . | tail -2"
    options = ["--cpus", "0.5", "--memory", "256M", "--open-files", "300", "--disk", "64M", "--write", "."]
    assert sandbox.shell(script, options).stdout.split() == ["1", "262144", "300", "65536", "65536"]


def limits_of(sandbox, limits):
    (sandbox.work / "p.json").write_text(json.dumps({"version": 1, "limits": limits}))
    return json.loads(sandbox.cli("policy", "check", "p.json", check=True).stdout)["limits"]


def test_defaults_are_published_and_every_spelling_is_one(sandbox):
    defaults = limits_of(sandbox, {})
    assert (defaults["processes"], defaults["open_files"], defaults["disk"]) == (4096, 65536, 16 << 30)
    assert 0 < defaults["memory"] < os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert limits_of(sandbox, defaults) == defaults
    assert set(limits_of(sandbox, dict.fromkeys(defaults, "unlimited")).values()) == {"unlimited"}
    spelled = limits_of(sandbox, {"memory": "1.5 GiB", "disk": "2gb", "timeout": "5m", "cpu_time": "100ms"})
    assert spelled == {**defaults, "memory": 3 << 29, "disk": 2 << 30, "timeout": 300, "cpu_time": 0.1}
    assert limits_of(sandbox, spelled) == spelled
    unlimited = [
        word for key in ("memory", "processes", "open-files", "disk") for word in (f"--{key}", "unlimited")
    ]
    assert sandbox.shell("echo ok > /tmp/x; cat /tmp/x", unlimited).stdout == "ok\n"


@pytest.mark.parametrize(
    ("flag", "value", "words"),
    [
        ("--memory", "512", "needs a unit"),
        ("--memory", "1X", "is not a size"),
        ("--disk", "99999999999T", "too large"),
        ("--timeout", "0", "say unlimited"),
        ("--timeout", "-1", "is not a duration"),
        ("--processes", "1.5", "is not a whole number"),
        ("--on-deny", "stop", "neither continue nor kill"),
    ],
)
def test_bad_values_are_refused(sandbox, flag, value, words):
    done = sandbox.run("true", options=[flag, value])
    assert done.returncode == 125
    assert flag in done.stderr and words in done.stderr


def test_a_cgroup_that_cannot_be_had_stops_the_launch(sandbox):
    done = sandbox.run("true", env={"SENTRYRUN_CGROUP": str(sandbox.outside)})
    assert (done.returncode, list(sandbox.outside.iterdir())) == (125, [])
    assert "not a cgroup v2" in done.stderr


def test_an_idle_sandbox_is_left_alone(sandbox):
    process = sandbox.start("cat", options=["--memory", "64M", "--cpus", "0.5"], stdin=subprocess.PIPE)

    def cpu_times():
        pids = [process.pid, *descendants(process.pid)]
        return [Path(f"/proc/{pid}/schedstat").read_text().split()[0] for pid in pids]

    for _ in range(20):
        before = cpu_times()
        time.sleep(1.2)
        if cpu_times() == before:
            return
    pytest.fail("it never came to rest")
