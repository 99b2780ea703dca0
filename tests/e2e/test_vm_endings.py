"""Guard S4 under --vm: whichever of its processes is killed, the run ends and leaves nothing behind."""

import signal
import subprocess

import pytest

from harness.processes import Watched, wait_until

pytestmark = pytest.mark.variants("vm")
QEMU = "qemu-system-x86"


def files_of(sandbox):
    return {path for path in sandbox.folder.rglob("*") if not path.is_dir() or path.parent.name == "running"}


@pytest.mark.parametrize(
    "victim",
    [
        QEMU,
        "sentryrun",
        *(pytest.param(name, marks=pytest.mark.long) for name in ("sr-vm", "sr-gofer", "sr-net")),
    ],
)
def test_s4_a_killed_process_takes_all_with_it(sandbox, victim):
    sandbox.environment["TMPDIR"] = str(sandbox.outside)
    before = files_of(sandbox)
    options = ["--stage", ".", "--allow", "db:1", "--add-host", "db=127.0.0.1", "--cpus", "1"]
    process = sandbox.start("sh", "-c", "echo ready; read line", options=options, stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    assert files_of(sandbox) != before, "there is a change folder to clear up"
    watched = Watched(process.pid)
    assert {QEMU, "sr-vm", "sr-gofer", "sr-net"} <= set(watched.names.values())
    # Stopped, it can do nothing to end itself, like one that was taken over.
    watched.kill(QEMU, signal.SIGSTOP)
    watched.kill(victim)
    assert process.wait() == 125
    assert watched.survivors(patience=30) == []
    assert "ended early" in process.stderr.read()
    wait_until(lambda: files_of(sandbox) == before)
