"""The quick check that everything works under --vm. Each boot is costly, so each test covers much.

`make test-vm` runs all the other tests there too.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from harness import vm
from harness.processes import descendants, helpers_of, is_running, name_of
from harness.reports import read_audit, run_for_result
from harness.terminal import Terminal
from harness.variants import BUILD, REPOSITORY

pytestmark = pytest.mark.variants("vm")


def holds(pid, text):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(bound, 16) for bound in line.split()[0].split("-"))
            with contextlib.suppress(OSError):  # it has just been unmapped
                if line.split()[1] == "rw-p" and text in os.pread(memory.fileno(), end - start, start):
                    return True
    return False


def test_files_stdio_result_and_audit(sandbox):
    (sandbox.work / "staged").mkdir()
    (sandbox.work / ".env").write_text("key")
    (sandbox.outside / "input").write_text("first\nsecond\n")
    audit, changes = sandbox.outside / "audit", sandbox.outside / "changes"
    options = ["--write", ".", "--stage", "staged", "--deny-path", ".env", "--changes", changes]
    script = f"""read -r line; echo $line > plain; echo held > .envrc; echo kept > staged/new
        cat .env {sandbox.outside}/input; id -u; head -c 300000 /dev/zero; exit 7"""
    with open(sandbox.outside / "input") as stdin:
        done, result = run_for_result(
            sandbox, "bash", "-c", script, options=[*options, "--audit", audit], stdin=stdin
        )
        assert os.lseek(stdin.fileno(), 0, os.SEEK_CUR) == len("first\n")
    assert (done.returncode, done.stdout) == (7, f"{sandbox.uid}\n" + "\0" * 300000)
    assert "Permission denied" in done.stderr and "No such file" in done.stderr
    assert (sandbox.work / "plain").read_text() == "first\n"
    assert not (sandbox.work / ".envrc").exists() and not (sandbox.work / "staged/new").exists()
    diff = sandbox.cli("changes", "diff", changes, check=True).stdout
    assert "+held" in diff and "+kept" in diff

    assert (result["vm"], result["platform"], result["status"]) == (vm.accelerator(), "seccomp", "exited")
    assert result["disk_bytes"] > 0
    assert {str(sandbox.work / ".env"), str(sandbox.outside / "input")} <= {
        denial["target"] for denial in result["denials"]
    }
    events = [record["event"] for record in read_audit(audit)]
    assert events[:2] == ["start", "exec"] and events[-2:] == ["exit", "end"]
    assert {"write", "hold", "deny"} <= set(events)


def test_egress_secrets_and_published_ports(sandbox, outside):
    server = outside.web(port=80, answer=lambda exchange: exchange.reply(b"~" * 1_000_000))
    secret = {"env": "REAL", "hosts": ["api.example.com:80"], "plaintext": True, "placeholder": "stand-in"}
    script = r"""
        exec 3<>/dev/tcp/api.example.com/80
        printf 'GET / HTTP/1.1\r\nHost: api.example.com\r\nKey: %s\r\nConnection: close\r\n\r\n' $KEY >&3
        echo $KEY $(tr -cd '~' <&3 | wc -c)
        : 3<>/dev/tcp/other.example.com/80 || echo refused
        perl -MSocket -e '$| = 1; socket(S, AF_INET, SOCK_STREAM, 0); bind(S, sockaddr_in(7000, INADDR_ANY));
            listen(S, 1); print "listening\n"; accept(C, S); syswrite(C, uc <C>)'"""
    options = [*outside.policy(secrets={"KEY": secret}), "--publish", "8080:7000", "--memory", "64M"]
    run = sandbox.start("bash", "-c", script, options=options, env={"REAL": "the-real-value"})
    assert [run.stdout.readline() for _ in range(3)] == ["stand-in 1000000\n", "refused\n", "listening\n"]
    assert [seen.headers["Key"] for seen in server.requests] == ["the-real-value"]
    # Only root may read the memory of all, and the gofer's is the twin which shows that the search works.
    for pid in helpers_of(run.pid):
        if os.geteuid() == 0 or name_of(pid) == "qemu-system-x86":
            assert holds(pid, b"the-real-value") == (name_of(pid) == "sr-net"), name_of(pid)
            assert name_of(pid) != "qemu-system-x86" or holds(pid, b"KEY=stand-in")
    client = "exec 3<>/dev/tcp/127.0.0.1/8080; echo hello >&3; cat <&3"
    assert sandbox.host("bash", "-c", client).stdout == "HELLO\n"
    assert run.wait() == 0


@pytest.mark.long
def test_a_process_that_is_left_over_ends_while_an_upload_drains(sandbox, outside):
    is_over = threading.Event()
    server = outside.serve(talk=lambda connection: is_over.wait(120))
    # The child makes no syscall, so only a kill stops it. It gives its parent a start in work as well as in
    # time, since a loaded host slows both alike.
    script = f"""
import mmap, os, socket, time
room, ending = mmap.mmap(-1, 256 << 20, mmap.MAP_PRIVATE), mmap.mmap(-1, 1)
if not os.fork():
    while not ending[0]: pass
    for _ in range(100_000): pass
    deadline = time.monotonic() + 0.3
    while time.monotonic() < deadline: pass
    for at in range(0, len(room), 4096): room[at] = 1
    os._exit(0)
upload = socket.create_connection(("pkg.example.com", {server.port}))
upload.settimeout(0.5)
try:
    for _ in range(512): upload.sendall(bytes(1 << 16))
except TimeoutError: pass
ending[0] = 1
os._exit(0)
"""
    options = [*outside.policy(allow=[f"pkg.example.com:{server.port}"]), "--memory", "32M"]
    done, result = run_for_result(sandbox, "/usr/bin/python3", "-c", script, options=options)
    is_over.set()
    assert (done.returncode, result["limits_met"]) == (0, [])


def test_f8_a_guest_cannot_change_what_the_next_one_boots(sandbox):
    cache = vm.cache_beside(sandbox.sentryrun, sandbox.uid)
    planted = cache / "sentryrun/vm/planted"
    done = sandbox.shell(f": > {planted}; : > {cache}/free", ["--write", cache], check=True)
    assert (cache / "free").exists() and not planted.exists()
    assert "held" in done.stderr


def test_a_terminal_with_its_keys_size_and_modes(sandbox):
    terminal = Terminal(sandbox)
    before = terminal.modes()
    terminal.start(*sandbox.command_line("sh", "-c", "PS1=inside'> ' exec bash --norc"))
    terminal.expect("inside> ")
    terminal.resize(30, 100)
    terminal.type("sh -c 'stty size; exec sleep 600'\n")
    terminal.expect("30 100\r\n")
    terminal.type("\x03")
    terminal.expect("inside> ")
    terminal.type("stty raw -echo; kill -KILL $$\n")
    assert terminal.process.wait() == 128 + signal.SIGKILL
    assert terminal.modes() == before
    terminal.close()


def test_limits_size_the_machine_and_memory_ends_the_run(sandbox):
    script = "nproc; head -n 1 /proc/meminfo; dd if=/dev/zero of=/tmp/full bs=1M count=200; echo survived"
    done, result = run_for_result(sandbox, "sh", "-c", script, options=["--memory", "48M", "--cpus", "1"])
    assert done.stdout.split() == ["1", "MemTotal:", str(48 * 1024), "kB"]
    assert (done.returncode, result["limit"]) == (137, "memory")
    assert "limit memory of 48M" in done.stderr


def test_a_batch_job_brings_and_collects_files_and_another_times_out(sandbox):
    jobs = [
        {
            "id": "files",
            "command": ["sh", "-c", "cat - ~/given > ~/made; echo said >&2"],
            "stdin": "typed",
            "files": {"given": "x" * 200_000},
            "collect": ["made"],
        },
        {"id": "slow", "command": ["sleep", "600"], "policy": {"version": 1, "limits": {"timeout": 1}}},
    ]
    ran = sandbox.cli("batch", "-", input="".join(json.dumps(job) + "\n" for job in jobs), check=True)
    results = {result["id"]: result for result in map(json.loads, ran.stdout.splitlines())}
    assert results["files"]["collected"] == {"made": "typed" + "x" * 200_000}
    assert (results["files"]["stderr"], results["files"]["vm"]) == ("said\n", vm.accelerator())
    assert (results["slow"]["exit_code"], results["slow"]["limit"]) == (124, "timeout")


def test_the_library_and_a_mapping_of_stdin(sandbox):
    library = sandbox.stage.copy(BUILD / "libsentryrun.so.1")
    (sandbox.work / "embed.py").write_text((REPOSITORY / "examples/embed.py").read_text())
    (sandbox.outside / "input").write_text("mapped")
    script = """
import ctypes, sys, embed
library = embed.load(sys.argv[1])
policy, run = ctypes.c_void_p(library.sentryrun_policy_new()), ctypes.c_void_p()
assert library.sentryrun_policy_add_json(policy, b'{"version": 1, "isolation": {"vm": true}}') == 0
assert library.sentryrun_policy_add_flag(policy, b"--vm-accel", sys.argv[2].encode()) == 0
job = b'print unpack("P6", pack("Q", syscall(9, 0, 6, 1, 2, 0, 0))), "\\n"'
words = (ctypes.c_char_p * 4)(b"perl", b"-e", job, None)
assert library.sentryrun_spawn(policy, words, (ctypes.c_int * 3)(0, 1, 2), ctypes.byref(run)) == 0
assert library.sentryrun_wait(run, -1) == 0
print(library.sentryrun_result(run).decode())
"""
    cache = {"XDG_CACHE_HOME": str(vm.cache_beside(sandbox.sentryrun, sandbox.uid))}
    with open(sandbox.outside / "input") as stdin:
        command = [sys.executable, "-B", "-c", script, library, vm.accelerator()]
        said, result = sandbox.host(*command, stdin=stdin, env=cache, check=True).stdout.splitlines()
    assert (said, json.loads(result)["vm"]) == ("mapped", vm.accelerator())


def test_a_session_with_signals_pipes_and_statuses(sandbox):
    sandbox.environment["XDG_RUNTIME_DIR"] = str(sandbox.outside)
    execute = [sandbox.sentryrun, "session", "exec", "one", "--"]
    sandbox.cli("session", "start", "one", check=True)
    try:
        processes = list(descendants(int(sandbox.cli("session", "list").stdout.split()[1])))
        assert "sr-vm" in map(name_of, processes) and "sr-sentry" not in map(name_of, processes)
        sandbox.host(*execute, "sh", "-c", "cat > /tmp/kept", input="lasts\n", check=True)
        assert sandbox.host(*execute, "cat", "/tmp/kept").stdout == "lasts\n"
        assert sandbox.host(*execute, "no-such-command").returncode == 127

        script = "echo ready; read line"
        waiting = sandbox.start_on_host(*execute, "bash", "-c", script, stdin=subprocess.PIPE)
        assert waiting.stdout.readline() == "ready\n"
        waiting.send_signal(signal.SIGTERM)
        assert waiting.wait() == 128 + signal.SIGTERM

        talker = sandbox.start_on_host(*execute, "yes")
        assert talker.stdout.readline() == "y\n"
        talker.stdout.close()
        assert talker.wait() == 128 + signal.SIGPIPE

        before = float(sandbox.host("date", "+%s.%N").stdout)
        assert before <= float(sandbox.host(*execute, "date", "+%s.%N").stdout) < before + 60
    finally:
        sandbox.cli("session", "stop", "one")
    assert not any(map(is_running, processes))
