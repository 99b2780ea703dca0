"""What the Sentry makes of a container's processes: the rules for process 1, and who each process is."""

import json

import pytest

from harness.bundles import NAME

pytestmark = pytest.mark.variants("seccomp")
everywhere = pytest.mark.variants("seccomp", "ptrace", "asan")


@everywhere
def test_the_command_is_process_1_and_nothing_inside_can_end_it(oci):
    script = """
        read -r pid _ _ parent group session _ < /proc/$$/stat; echo $pid $parent $group $session
        cd /proc; echo [0-9]*
        for name in TERM INT HUP QUIT ABRT SEGV TSTP STOP KILL; do (kill -$name 1); kill -$name 1; done
        trap 'echo handled' USR1; kill -USR1 1
        sleep 1000 & (trap '' TERM; kill -TERM -1); wait $!; echo $?
        # A trap that came before the fork would be the child's too, for a moment.
        sleep 1000 & trap 'echo hit' USR2; (kill -USR2 -1); wait $!; echo $?
    """
    assert oci.run(script).stdout.splitlines() == ["1 0 1 1", "1", "handled", "143", "140"]


def test_process_1_can_wait_for_a_signal_that_it_blocks_and_dies_of_its_own_fault(oci):
    script = """
import ctypes, os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
os.kill(1, signal.SIGTERM)
print(signal.sigwait({signal.SIGTERM}).name, flush=True)
ctypes.string_at(0)
"""
    result = oci.run(changes={"process.args": ["python3", "-c", script]})
    assert (result.stdout, result.returncode) == ("SIGTERM\n", 139)


def test_from_outside_only_kill_and_stop_need_no_handler(oci):
    oci.launch("echo ready; exec sleep 1000")

    def state_after(*names):
        for name in names:
            oci.call("kill", NAME, name, check=True)
        return oci.call("exec", NAME, "cut", "-d", " ", "-f3", "/proc/1/stat").stdout.strip()

    assert state_after("TERM", "QUIT", "TSTP") in ("R", "S")
    assert state_after("STOP") == "T"
    assert state_after("CONT") in ("R", "S")
    oci.call("kill", NAME, "KILL", check=True)
    oci.await_stop()


@everywhere
def test_process_1_adopts_orphans_and_all_ends_with_it(oci):
    reaper = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, signal.SIGUSR1})
print("ready", flush=True)
signal.sigwait({signal.SIGCHLD})
print("reaped", os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
signal.sigwait({signal.SIGUSR1})
"""
    oci.launch("", {"process.args": ["python3", "-c", reaper]})
    orphan = "(while [ -d /proc/$$ ]; do sleep 0.01; done; exit 7) & echo $PPID"
    assert oci.call("exec", NAME, "bash", "-c", orphan).stdout == "0\n"
    oci.expect("reaped 7\n")
    assert oci.call("exec", NAME, "bash", "-c", "kill -USR1 1; sleep 1000").returncode == 137
    oci.await_stop()


def test_each_process_is_who_its_own_description_says(oci):
    show = """
        id -u; id -G; umask; ulimit -Sn; ulimit -Hn; echo $HOME; cat /proc/self/oom_score_adj
        grep -E '^(Cap|NoNew)' /proc/self/status | cut -f2 | sed -E 's/^0+(.)/\\1/'
    """
    first = {
        "user": {"uid": 7, "gid": 8, "additionalGids": [30, 20], "umask": 0o27},
        "rlimits": [{"type": "RLIMIT_NOFILE", "soft": 100, "hard": 200}],
        "capabilities": {
            **{name: ["CAP_KILL"] for name in ("effective", "permitted", "inheritable", "ambient")},
            "bounding": ["CAP_KILL", "CAP_CHOWN"],
        },
        "noNewPrivileges": True,
        "oomScoreAdj": 500,
    }
    oci.launch(show + "echo ready; sleep 1000", {f"process.{key}": value for key, value in first.items()})
    assert " ".join(oci.output().split()) == "7 8 20 30 0027 100 200 /home/app 500 20 20 20 21 20 1 ready"

    second = {
        "args": ["bash", "-c", show],
        "cwd": "/",
        "env": ["PATH=/bin"],
        "user": {"uid": 0, "gid": 0, "umask": 0o77},
        "rlimits": [{"type": "RLIMIT_NOFILE", "soft": 300, "hard": 400}],
        "capabilities": {name: ["CAP_CHOWN"] for name in ("bounding", "effective", "permitted")},
        "oomScoreAdj": 600,
    }
    (oci.bundle / "second.json").write_text(json.dumps(second))
    shown = oci.call("exec", "--process", "second.json", NAME).stdout
    assert " ".join(shown.split()) == "0 0 0077 300 400 /root 600 0 1 1 1 0 0"
