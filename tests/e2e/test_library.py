"""libsentryrun, as a host program sees it."""

import json
import re
import subprocess

import pytest

from harness.processes import descendants, is_running, wait_until
from harness.variants import BUILD, REPOSITORY

pytestmark = pytest.mark.variants("user")
PYTHON = "/usr/bin/python3"
HEADER = BUILD / "include/sentryrun.h"
# What each host program below starts with.
PRELUDE = """
import ctypes, errno, json, os, select, signal, sys, threading
import embed
library = embed.load(sys.argv[1])

def spawn(script, *flags, document=None, stdio=(-1, -1, -1)):
    policy, run = ctypes.c_void_p(library.sentryrun_policy_new()), ctypes.c_void_p()
    assert not document or library.sentryrun_policy_add_json(policy, document.encode()) == 0
    for flag, value in flags:
        assert library.sentryrun_policy_add_flag(policy, flag.encode(), value.encode()) == 0
    words = (ctypes.c_char_p * 4)(b"sh", b"-c", script.encode(), None)
    error = library.sentryrun_spawn(policy, words, (ctypes.c_int * 3)(*stdio), ctypes.byref(run))
    library.sentryrun_policy_free(policy)
    return error or run

def spawn_and_await_line(script):
    reading, writing = os.pipe()
    run = spawn(script, stdio=(0, writing, -1))
    os.close(writing)
    assert os.read(reading, 100)
    return run

def result(run):
    library.sentryrun_wait(run, -1)
    return json.loads(library.sentryrun_result(run))
"""


@pytest.fixture
def library(sandbox):
    (sandbox.work / "embed.py").write_text((REPOSITORY / "examples/embed.py").read_text())
    assert sandbox.sentryrun.exists()
    return sandbox.stage.copy(BUILD / "libsentryrun.so.1")


def host(sandbox, library, script):
    ran = sandbox.host(PYTHON, "-B", "-c", PRELUDE + script, library, check=True)
    assert ran.stderr == ""
    return ran.stdout


def symbols(option):
    listed = subprocess.check_output(["nm", "-D", option, BUILD / "libsentryrun.so"], text=True)
    return {line.split()[-1] for line in listed.splitlines()}


def test_it_exports_the_header_and_can_neither_exit_nor_handle_signals():
    declared = set(re.findall(r"^\w.*\b(sentryrun_\w+)\(", HEADER.read_text(), re.M))
    assert symbols("--defined-only") == {"SENTRYRUN_1", *(f"{name}@@SENTRYRUN_1" for name in declared)}
    used = {symbol.partition("@")[0] for symbol in symbols("--undefined-only")}
    assert not used & {"exit", "_exit", "abort", "signal", "sigaction", "fork", "prctl", "write", "setrlimit"}


def test_the_c_example(sandbox, library):
    source, flags = REPOSITORY / "examples/embed.c", ["-std=c99", "-Wall", "-Werror", "-pedantic"]
    paths = [f"-I{HEADER.parent}", f"-L{BUILD}", f"-Wl,-rpath,{library.parent}"]
    subprocess.run(["cc", *flags, source, *paths, "-lsentryrun", "-o", sandbox.work / "embed"], check=True)
    ran = sandbox.host("./embed", "sh", "-c", "echo $GREETING; exit 4")
    count, result = ran.stdout.splitlines()
    assert (ran.returncode, count, json.loads(result)["exit_code"]) == (4, "6 bytes of output", 4)


def test_the_python_example(sandbox, library):
    ran = sandbox.host(
        PYTHON, "embed.py", library, "print(6 * 7)", "import time; time.sleep(100)", check=True
    )
    assert ran.stdout.splitlines() == ["exited 0 '42\\n'", "limit 124 ''"]


def test_policies_and_refusals(sandbox, library):
    script = """
assert result(spawn("cat $FOLDER/embed.py", ("--env", "FOLDER=" + os.getcwd())))["exit_code"] == 1
assert result(spawn("cat embed.py", ("--read", ".")))["exit_code"] == 0
assert result(spawn("echo > made", document='{"version": 1, "files": {"write": ["."]}}'))["exit_code"] == 0
for run, said in [
    (spawn("true", document='{"version": 1, "fils": {}}', stdio=(0, 1, 2)), "fils"),
    (spawn("true", ("--raed", "."), stdio=(0, 1, 2)), "--read"),
]:
    assert library.sentryrun_wait(run, -1) == 125 and said in result(run)["error"]["message"]
assert spawn("true", stdio=(-1, 999, -1)) == -errno.EBADF
assert library.sentryrun_wait(None, 0) == library.sentryrun_policy_add_json(None, None) == -errno.EINVAL
"""
    assert host(sandbox, library, script) == ""
    assert (sandbox.work / "made").exists()


def test_polling_signals_and_freeing(sandbox, library):
    script = """
for number, status in [(signal.SIGTERM, 5), (signal.SIGKILL, 137)]:
    run = spawn_and_await_line("trap 'exit 5' TERM; echo up; sleep 1000 & wait")
    assert library.sentryrun_wait(run, 10) == -errno.ETIMEDOUT and library.sentryrun_result(run) is None
    handle = library.sentryrun_descriptor(run)
    assert select.select([handle], [], [], 0)[0] == []
    assert library.sentryrun_kill(run, number) == 0
    select.select([handle], [], [])
    assert library.sentryrun_wait(run, 0) == library.sentryrun_wait(run, 0) == status
    assert library.sentryrun_kill(run, number) == 0
    library.sentryrun_free(run)

before = os.listdir("/proc/self/fd")
library.sentryrun_free(spawn("sleep 1000"))
assert os.listdir("/proc/self/fd") == before
print(repr(open(f"/proc/self/task/{os.getpid()}/children").read()))
"""
    assert host(sandbox, library, script) == "''\n"


def test_the_host_is_left_as_it_was(sandbox, library):
    script = """
def state():
    kept = [line for line in open("/proc/self/status") if line.startswith(("Sig", "Umask", "NoNew"))][1:]
    return [line for line in kept if "SigQ" not in line], open("/proc/self/limits").read(), os.getcwd()

def work(index):
    statuses[index] = [result(spawn(f"exit {index}"))["exit_code"] for _ in range(3)]

child = os.posix_spawn("/bin/sh", ["sh", "-c", "exit 42"], {})
statuses, threads = {}, [threading.Thread(target=work, args=[index]) for index in range(8)]
threading.Thread(target=int).start()
before = state()
[thread.start() for thread in threads]
[thread.join() for thread in threads]
assert statuses == {index: [index] * 3 for index in range(8)}
assert state() == before
assert os.waitpid(child, 0) == (child, 42 << 8)

signal.signal(signal.SIGCHLD, signal.SIG_IGN)
print(result(spawn("exit 3"))["exit_code"])
"""
    assert host(sandbox, library, script) == "3\n"


def test_a_sandbox_outlives_the_thread_that_started_it_but_not_the_process(sandbox, library):
    script = """
runs = []
thread = threading.Thread(target=lambda: runs.append(spawn_and_await_line("echo up; exec sleep 1000")))
thread.start()
thread.join()
assert library.sentryrun_wait(runs[0], 200) == -errno.ETIMEDOUT
if not (fork := os.fork()):
    sys.stdin.read()
    os._exit(0)
print(fork, flush=True)
signal.pause()
"""
    process = sandbox.start_on_host(PYTHON, "-B", "-c", PRELUDE + script, library, stdin=subprocess.PIPE)
    fork = int(process.stdout.readline())
    ours = set(descendants(process.pid)) - {fork}
    assert len(ours) >= 4
    process.kill()
    wait_until(lambda: not any(map(is_running, ours)))
    assert is_running(fork)


def test_a_killed_supervisor_ends_the_sandbox_and_still_gives_a_result(sandbox, library):
    script = """
whole = result(spawn("true"))
reading, writing = os.pipe()
run = spawn("echo up; exec sleep 1000", stdio=(-1, writing, -1))
os.close(writing)
os.read(reading, 100)
signal.pidfd_send_signal(library.sentryrun_descriptor(run), signal.SIGKILL)
assert os.read(reading, 100) == b""
print(result(run)["status"], result(run).keys() == whole.keys())
"""
    assert host(sandbox, library, script) == "error True\n"
