"""Guard S1, and guard S2 as it shows from the host. tests/unit/lockdown_test.c tries the filters."""

import errno
import signal
import subprocess
from pathlib import Path

import pytest

from harness.processes import helpers_of


@pytest.mark.parametrize("door", ["x32", "int80"])
def test_s1_other_calling_conventions_reach_nothing(sandbox, door):
    canary = sandbox.work / "canary"
    canary.touch()
    result = sandbox.run(sandbox.program("side_door"), door, canary, options=["--write", "."])
    assert result.stdout == f"{-errno.ENOSYS}\n"
    assert canary.exists()


def test_s1_the_ordinary_convention_reaches_what_is_granted(sandbox):
    granted, canary = sandbox.work / "granted", sandbox.outside / "canary"
    for path, expected in ((granted, 0), (canary, -errno.ENOENT)):
        path.touch()
        result = sandbox.run(sandbox.program("side_door"), "syscall", path, options=["--write", "."])
        assert result.stdout == f"{expected}\n"
    assert (granted.exists(), canary.exists()) == (False, True)


def test_s1_the_host_does_not_answer_the_vsyscall_page(sandbox):
    result = sandbox.run(sandbox.program("side_door"), "vsyscall", "none", options=["--trace"])
    answered_by_the_sentry = "] time(" in result.stderr
    ended = result.returncode in (128 + signal.SIGSEGV, 128 + signal.SIGSYS, 128 + signal.SIGKILL)
    assert answered_by_the_sentry or ended or result.stdout == f"{-errno.ENOSYS}\n"


@pytest.mark.parametrize("call", ["unlink", "mmap"])
def test_s1_an_unordered_call_from_the_stub_ends_the_sandbox(sandbox, call):
    canary = sandbox.outside / "canary"
    canary.touch()
    result = sandbox.shell(f"{sandbox.program('stub_door')} {call} {canary}; echo $?")
    assert canary.exists()
    if sandbox.variant.platform == "ptrace":
        # There the stub has no call of its own, so the Sentry answered.
        assert result.stdout == f"{128 + signal.SIGTRAP}\n"
    else:
        assert (result.returncode, result.stdout) == (125, "")
        assert "ending the sandbox" in result.stderr


def test_s1_the_stub_may_yield(sandbox):
    assert sandbox.run(sandbox.program("stub_door"), "yield", "none").returncode == 128 + signal.SIGTRAP


@pytest.mark.variants("seccomp")
def test_forged_notes_touch_only_the_descriptors_that_were_lent(sandbox):
    done = sandbox.run(sandbox.program("forged_notes"))
    if done.returncode == 77:
        pytest.skip("needs FSGSBASE")
    assert (done.returncode, done.stdout, done.stderr) == (0, "2000\n", "")


def status_of(pid):
    return dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())


def test_s2_every_helper_runs_filtered_and_without_privileges(sandbox, netns):
    # The lookup is answered only once the net gofer is confined.
    script = "getent ahostsv4 db > /dev/null && echo ready; read line"
    options = ["--allow", "db:1", "--add-host", "db=127.0.0.1"]
    process = sandbox.start("sh", "-c", script, options=options, stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    statuses = [status_of(pid) for pid in helpers_of(process.pid)]
    names = ("sr-sentry", "sr-gofer", "sr-net", "sr-stub")
    assert {status["Name"] for status in statuses} == set(map(sandbox.variant.on_host, names))
    for status in statuses:
        assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1"), status["Name"]
        # Root's file gofer keeps what it needs to reach the files that root granted.
        if status["Name"] != "sr-gofer":
            assert int(status["CapPrm"], 16) == 0, status["Name"]
