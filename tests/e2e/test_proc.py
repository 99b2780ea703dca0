"""The tools that read /proc see the sandbox, and nothing of the host."""

import re

import pytest

pytestmark = pytest.mark.variants("seccomp", "user", "asan")

SLEEPER = "sleep 60 7</etc/passwd & until [[ $(</proc/$!/comm) = sleep ]]; do :; done; "


def test_ps_lists_only_the_sandbox(sandbox):
    lines = sandbox.shell(SLEEPER + "exec ps -e -o pid=,ppid=,args=", check=True).stdout.splitlines()
    init, command, sleeper = (line.split(maxsplit=2) for line in lines)
    assert init[:2] == ["1", "0"]
    assert command[1:] == ["1", "ps -e -o pid=,ppid=,args="]
    assert sleeper[1:] == [command[0], "sleep 60"]


def test_top_and_free_have_their_figures(sandbox):
    result = sandbox.shell(SLEEPER + "top -b -n 1; free -k", check=True)
    assert re.search(r"Tasks: +4 total", result.stdout)
    total, used = map(int, re.search(r"^Mem: +(\d+) +(\d+)", result.stdout, re.M).groups())
    assert 0 < used < total
    assert result.stderr == ""


def test_lsof_names_open_files(sandbox):
    result = sandbox.shell(SLEEPER + "lsof -p $!", check=True)
    assert re.search(r" 7r +REG .* /etc/passwd$", result.stdout, re.M)
    assert re.search(r" txt +REG .*/sleep$", result.stdout, re.M)
    assert result.stderr == ""


def test_every_file_can_be_read(sandbox):
    result = sandbox.shell(
        "find /proc/[a-z]* /proc/$$ /sys -type f ! -name mem ! -name pagemap -exec cat {} + >/dev/null; true"
    )
    assert result.stderr == ""


def test_no_host_path_shows_in_the_mounts(sandbox):
    result = sandbox.shell("cat /proc/mounts /proc/self/mountinfo", ["--read", f"{sandbox.outside}:/data"])
    assert " /data " in result.stdout
    assert str(sandbox.outside) not in result.stdout


def test_the_configuration_tells_what_is_left_out(sandbox):
    lines = sandbox.run("zcat", "/proc/config.gz", check=True).stdout.splitlines()
    assert {"CONFIG_EPOLL=y", "# CONFIG_IO_URING is not set"} <= set(lines)
