"""Processes as real programs meet them: init, tracing, core files, and the edge of the sandbox."""

import signal

import pytest

CRASHER = "int crash_here(int *p) { return *p; } int main(void) { return crash_here(0); }"


def test_init_is_the_parent_and_cannot_be_killed(sandbox):
    assert sandbox.shell("kill -KILL 1; kill -STOP 1; echo $$ $PPID").stdout == "2 1\n"


def test_init_reaps_orphans(sandbox):
    script = "orphan=$(sleep 0.01 & echo $!); while kill -0 $orphan 2>/dev/null; do :; done; echo reaped"
    assert sandbox.shell(script).stdout == "reaped\n"


def test_host_process_is_out_of_reach(sandbox):
    canary = sandbox.start_on_host("sleep", "60")
    script = f"kill -KILL {canary.pid} 2>/dev/null; echo $?; sleep 60 & kill -KILL $!; wait $!; echo $?"
    assert sandbox.shell(script).stdout == f"1\n{128 + signal.SIGKILL}\n"
    assert canary.poll() is None


def test_root_inside_names_only_its_own_machine(sandbox):
    outside = sandbox.host("uname", "-n").stdout
    script = "import os, socket; socket.sethostname('renamed'); print(os.uname().nodename)"
    assert sandbox.python(script, options=["--user", "0"]).stdout == "renamed\n"
    assert sandbox.host("uname", "-n").stdout == outside


def test_strace_follows_children(sandbox):
    result = sandbox.run("strace", "-f", "-e", "trace=write", "sh", "-c", "/bin/echo traced; exit 0")
    assert result.stdout == "traced\n"
    assert 'write(1, "traced\\n", 7' in result.stderr
    assert result.stderr.count("+++ exited with 0 +++") == 2


@pytest.mark.variants("seccomp", "asan")
def test_core_file_is_written_on_request_and_a_debugger_reads_it(sandbox):
    (sandbox.work / "crash.c").write_text(CRASHER)
    sandbox.host("gcc", "-g", "crash.c", "-o", "crash")
    sandbox.shell("ulimit -c 0; ./crash; true", options=["--write", "."])
    assert not (sandbox.work / "core").exists()

    result = sandbox.shell("ulimit -c unlimited; ./crash; true", options=["--write", "."])
    assert "core dumped" in result.stderr
    assert "in crash_here" in sandbox.host("gdb", "-batch", "-ex", "bt", "crash", "core").stdout


def test_pidfd_tells_ids_and_then_the_exit_status(sandbox):
    script = """
import fcntl, os, struct
def info(fd):
    return struct.unpack("QQ11Ii", fcntl.ioctl(fd, 0xC040FF0B, struct.pack("Q56x", 8)))
child = os.fork() or os._exit(7)
fd = os.pidfd_open(child)
print(info(fd)[3:6] == (child, os.getpid(), os.getuid()))
os.wait()
print(os.WEXITSTATUS(info(fd)[-1]))
"""
    assert sandbox.python(script).stdout == "True\n7\n"


@pytest.mark.variants("seccomp", "ptrace")
def test_debugger_stops_at_a_breakpoint(sandbox):
    (sandbox.work / "crash.c").write_text(CRASHER)
    sandbox.host("gcc", "-g", "crash.c", "-o", "crash")
    result = sandbox.run("gdb", "-batch", "-ex", "break crash_here", "-ex", "run", "-ex", "continue", "crash")
    assert "Breakpoint 1, crash_here (p=0x0)" in result.stdout
    assert "received signal SIGSEGV" in result.stdout
