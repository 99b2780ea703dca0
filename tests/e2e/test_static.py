"""The static build, on this machine. tests/machine runs it where there is nothing else."""

import os
import pwd
import re
import signal
import subprocess

import pytest

from harness.processes import descendants, name_of
from harness.variants import BUILD

pytestmark = pytest.mark.variants("seccomp")
SENTRYRUN = BUILD / "static/sentryrun"


def test_its_programs_need_no_library_and_load_at_any_address():
    for program in (SENTRYRUN, *(BUILD / "static/libexec").glob("sr-*")):
        headers = subprocess.check_output(["readelf", "--program-headers", "--dynamic", program], text=True)
        assert "type is DYN" in headers, program
        assert "INTERP" not in headers and "NEEDED" not in headers, program


@pytest.mark.parametrize("platform", ["seccomp", "ptrace"])
def test_it_runs_a_job_as_its_caller(sandbox, platform):
    options = ["--platform", platform, "--write", ".", "--allow", "example.com"]
    sandbox.host(SENTRYRUN, *options, "--", "sh", "-c", "id -un > name", check=True)
    assert (sandbox.work / "name").read_text() == pwd.getpwuid(sandbox.uid).pw_name + "\n"


def test_it_says_what_it_leaves_out(sandbox):
    result = sandbox.host(SENTRYRUN, "changes", "list", "folder")
    assert result.returncode == 125
    assert "the static build has no `changes`" in result.stderr

    (sandbox.work / "policy.json").write_text('{"version": 1}', encoding="utf-16")
    result = sandbox.host(SENTRYRUN, "--policy", "policy.json", "true")
    assert result.returncode == 125
    assert "save the file as UTF-8" in result.stderr


@pytest.mark.parametrize("helper", ["sr-sentry", "sr-gofer"])
def test_a_crash_has_a_backtrace_with_names(sandbox, helper):
    process = sandbox.start_on_host(SENTRYRUN, "sh", "-c", "echo ready; sleep 60")
    assert process.stdout.readline() == "ready\n"
    (victim,) = (pid for pid in descendants(process.pid) if name_of(pid) == helper)
    os.kill(victim, signal.SIGSEGV)
    errors = process.communicate()[1]
    assert process.returncode == 125
    assert re.search(rf"#1 +[\w.]+ \({helper}\+0x", errors), errors
    assert "frames_walk" not in errors
