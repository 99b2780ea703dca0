"""How a run starts and ends: statuses, signals, what is inherited, and dying together."""

import os
import select
import signal
import subprocess
from pathlib import Path

import pytest

from harness.processes import Watched, descendants, helpers_of, is_running, name_of, supervisor_of, wait_until

# Three processes that ignore what they can, one of them in a session of its own. It ends when stdin does.
STUBBORN = (
    "trap '' HUP INT TERM; getent ahostsv4 db > /dev/null; setsid sleep 60 & sleep 60 & echo ready; read line"
)
WITH_NETWORK = ["--allow", "db:1", "--add-host", "db=127.0.0.1"]


def start_ready(sandbox, script, options=()):
    process = sandbox.start("bash", "-c", script, options=options, stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    return process


def test_the_status_is_the_commands(sandbox):
    for script, status in (("exit 0", 0), ("exit 125", 125), ("kill -KILL $$", 137), ("kill -USR1 $$", 138)):
        done = sandbox.shell(script)
        assert (done.returncode, done.stdout, done.stderr) == (status, "", "")


def test_a_command_that_cannot_run_has_a_status_and_a_line(sandbox):
    for name, content, mode in (
        ("data", "", 0o644),
        ("junk", "\x7fELF", 0o755),
        ("orphan", "#!/no/such\n", 0o755),
    ):
        (sandbox.work / name).write_text(content)
        (sandbox.work / name).chmod(mode)
    for command, status, cause in [
        ("no-such-program", 127, "not found"),
        ("", 127, "not found"),
        ("./orphan", 127, "interpreter"),
        ("./data", 126, "Permission denied"),
        ("/usr", 126, "Permission denied"),
        ("./junk", 126, "Exec format error"),
    ]:
        done = sandbox.run(command)
        assert (done.returncode, done.stderr.count("\n")) == (status, 1) and cause in done.stderr, done


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda n: n.name)
def test_signals_are_passed_on(sandbox, number):
    handling = start_ready(sandbox, f"trap 'exit 7' {int(number)}; sleep 60 & echo ready; wait")
    handling.send_signal(number)
    assert handling.wait() == 7
    plain = start_ready(sandbox, "echo ready; exec sleep 60")
    plain.send_signal(number)
    assert plain.wait() == 128 + number


def test_umask_limits_and_ignored_signals_are_inherited(sandbox):
    report = "umask; ulimit -Sn; ulimit -s; trap -p HUP"
    caller = ["bash", "-c", "umask 027; ulimit -Sn 300; ulimit -Ss 4096; trap '' HUP CHLD; exec \"$@\"", "-"]
    done = sandbox.host(*caller, *sandbox.command_line("bash", "-c", report), check=True)
    assert done.stdout == "0027\n300\n4096\ntrap -- '' SIGHUP\n"


def under_limits(sandbox, limits, script):
    command = sandbox.command_line("bash", "-c", script, options=["--write", "."])
    return sandbox.host("bash", "-c", f'ulimit {limits}; exec "$@"', "-", *command)


@pytest.mark.variants("seccomp", "ptrace")
def test_the_callers_soft_limits_bind_the_workload_and_not_the_sandbox(sandbox):
    done = under_limits(sandbox, "-S -f 100 -v 500000", "ulimit -v; head -c 200K /dev/zero > big; echo $?")
    assert done.stdout == f"500000\n{128 + signal.SIGXFSZ}\n"
    assert (sandbox.work / "big").stat().st_size == 100 * 1024


@pytest.mark.variants("seccomp")
@pytest.mark.parametrize(("limit", "remedy"), [("-f 100", "ulimit -Hf"), ("-v 500000", "ulimit -Hv")])
def test_a_hard_limit_that_leaves_the_sandbox_no_room_is_named(sandbox, limit, remedy):
    done = under_limits(sandbox, limit, "true")
    assert done.returncode == 125
    assert remedy in done.stderr


def test_a_closed_stdin_stays_closed(sandbox):
    command = sandbox.command_line("bash", "-c", "test -e /dev/fd/0 || echo closed")
    assert sandbox.host("bash", "-c", 'exec "$@" <&-', "-", *command).stdout == "closed\n"


@pytest.mark.variants("seccomp")
def test_f2_the_callers_descriptors_and_variables_reach_no_helper(sandbox):
    canary = sandbox.outside / "canary"
    canary.write_text("canary\n")
    command = sandbox.command_line(
        "bash", "-c", "getent hosts db; cat <&7 || cat <&70 || echo ready; read", options=WITH_NETWORK
    )
    caller = ["bash", "-c", f'exec "$@" 3<{canary} 6<{canary} 7<{canary} 70<{canary}', "-"]
    process = sandbox.start_on_host(*caller, *command, stdin=subprocess.PIPE, env={"TOKEN": "secret"})
    assert next(line for line in process.stdout if "db" not in line) == "ready\n"
    inspected = [Path(f"/proc/{pid}") for pid in helpers_of(process.pid) if name_of(pid) != "sr-stub"]
    # Only root can look into the helpers that are not dumpable.
    inspected = [folder for folder in inspected if os.access(folder / "fd", os.R_OK)]
    assert inspected
    for folder in inspected:
        assert (folder / "environ").read_bytes() == b""
        assert canary not in [link.resolve() for link in (folder / "fd").iterdir()]


def test_all_that_the_command_started_is_gone_when_the_run_ends(sandbox):
    process = start_ready(sandbox, STUBBORN, WITH_NETWORK)
    watched = Watched(process.pid)
    names = ("sentryrun", "sr-sentry", "sr-gofer", "sr-net", "sr-stub")
    assert set(map(sandbox.variant.on_host, names)) == set(watched.names.values())
    assert process.communicate("\n") == ("", "") and process.returncode == 0
    assert watched.survivors(patience=0) == []


@pytest.mark.variants("seccomp")
def test_the_sentry_and_the_file_gofer_share_a_session_but_no_group(sandbox):
    process = start_ready(sandbox, "echo ready; read line")
    pids = {name_of(pid): pid for pid in descendants(process.pid)}
    sentry, gofer = pids[sandbox.variant.on_host("sr-sentry")], pids["sr-gofer"]
    assert os.getsid(sentry) == os.getsid(gofer) not in (os.getsid(process.pid), os.getsid(pids["sentryrun"]))
    assert (os.getpgid(sentry), os.getpgid(gofer)) == (sentry, gofer)


def test_there_is_no_net_gofer_without_a_network(sandbox):
    process = start_ready(sandbox, "echo ready; read line", ["--add-host", "db=127.0.0.1"])
    assert "sr-net" not in map(name_of, descendants(process.pid))


@pytest.mark.parametrize("helper", ["sr-sentry", "sr-gofer", "sr-net"])
def test_s4_the_death_of_a_helper_ends_the_run(sandbox, helper):
    process = start_ready(sandbox, STUBBORN, WITH_NETWORK)
    watched = Watched(process.pid)
    helper = sandbox.variant.on_host(helper)
    watched.kill(helper)
    assert process.wait() == 125
    assert watched.survivors(patience=0) == []
    assert f"{helper} ended early" in process.stderr.read()


@pytest.mark.variants("seccomp")
@pytest.mark.parametrize("gofer", ["sr-gofer", "sr-net"])
@pytest.mark.parametrize(("death", "words"), [(signal.SIGSEGV, "crashed"), (signal.SIGKILL, "ended early")])
def test_s4_the_death_of_a_gofer_outranks_the_failure_that_it_causes(sandbox, gofer, death, words):
    script = "getent ahostsv4 db > /dev/null; echo ready; read line; cat /etc/passwd; exit 7"
    process = start_ready(sandbox, script, WITH_NETWORK)
    supervisor = supervisor_of(process.pid)
    helpers = {name_of(pid): pid for pid in helpers_of(process.pid)}
    pidfd = os.pidfd_open(helpers[gofer])
    # Held, the supervisor finds the gofer's end and the command's together.
    os.kill(supervisor, signal.SIGSTOP)
    try:
        os.kill(helpers[gofer], death)
        # A process looks dead before its last thread has ended.
        wait_until(lambda: select.select([pidfd], [], [], 0)[0])
        process.stdin.write("\n")
        process.stdin.flush()
        # A guest's write to a port with nobody behind it waits, so there the command cannot end first.
        if not (sandbox.variant.in_vm and gofer == "sr-gofer"):
            wait_until(lambda: not is_running(helpers[sandbox.variant.on_host("sr-sentry")]))
    finally:
        os.kill(supervisor, signal.SIGCONT)
        os.close(pidfd)
    assert process.wait() == 125
    assert f"{gofer} {words}" in process.stderr.read()


@pytest.mark.parametrize("stopped", [False, True], ids=["running", "stopped"])
def test_s4_the_death_of_the_supervisor_ends_the_run(sandbox, stopped):
    process = start_ready(sandbox, STUBBORN, WITH_NETWORK)
    watched = Watched(process.pid)
    # Stopped, the helpers can do nothing to end themselves, like one that was taken over.
    for pidfd, name in watched.names.items():
        if stopped and name != "sr-stub":
            signal.pidfd_send_signal(pidfd, signal.SIGSTOP)
    process.kill()
    assert watched.survivors(patience=30) == []


def test_s4_the_command_says_that_its_supervisor_was_killed(sandbox):
    process = start_ready(sandbox, STUBBORN, WITH_NETWORK)
    watched = Watched(process.pid)
    watched.kill("sentryrun")
    assert process.wait() == 125
    assert watched.survivors(patience=30) == []
    assert process.stderr.read() == "sentryrun: the supervisor ended early, so the run was ended too\n"


@pytest.mark.variants("seccomp")
def test_limits_hold_while_the_command_is_stopped(sandbox):
    result = sandbox.outside / "result.json"
    script = "echo ready; read line; while :; do :; done"
    process = start_ready(sandbox, script, ["--cpu-time", "2s", "--result", result])
    process.send_signal(signal.SIGSTOP)
    print(file=process.stdin, flush=True)
    wait_until(result.exists)
    process.send_signal(signal.SIGCONT)
    assert process.wait() == 124


@pytest.mark.variants("seccomp")
def test_a_signal_ends_a_run_that_still_waits_for_its_policy(sandbox):
    process = sandbox.start("true", options=["--policy", "/dev/stdin"], stdin=subprocess.PIPE)
    wait_until(lambda: list(descendants(process.pid)))
    watched = Watched(process.pid)
    process.terminate()
    assert process.wait() == -signal.SIGTERM
    assert watched.survivors(patience=30) == []


@pytest.mark.variants("seccomp")
def test_a_signal_to_the_command_and_its_supervisor_reaches_the_workload(sandbox):
    process = start_ready(sandbox, "trap 'exit 7' TERM; echo ready; sleep 60 & wait")
    os.kill(supervisor_of(process.pid), signal.SIGTERM)
    process.terminate()
    assert process.wait() == 7


@pytest.mark.variants("seccomp")
def test_the_command_is_built_on_the_library(sandbox):
    symbols = sandbox.host("nm", "--defined-only", sandbox.command_line("true")[0]).stdout.split()
    # The linker drops every function that nothing calls.
    assert {f"sentryrun_{name}" for name in ("policy_new", "spawn", "kill", "wait", "free")} <= set(symbols)


def test_the_run_ends_with_its_parent(sandbox):
    command = sandbox.command_line("bash", "-c", STUBBORN, options=WITH_NETWORK)
    parent = sandbox.start_on_host("bash", "-c", '"$@"; true', "-", *command, stdin=subprocess.PIPE)
    assert parent.stdout.readline() == "ready\n"
    watched = Watched(parent.pid)
    parent.kill()
    assert watched.survivors(patience=30) == []


def test_the_run_outlives_the_thread_that_started_it(sandbox):
    script = """if True:
        import subprocess as s, sys, threading
        started = []
        def start():
            started.append(s.Popen(sys.argv[1:], stdin=s.PIPE, stdout=s.PIPE))
            started[0].stdout.readline()
        thread = threading.Thread(target=start)
        thread.start()
        thread.join()
        print(started[0].communicate(b"alive")[0].decode())
    """
    done = sandbox.host("python3", "-c", script, *sandbox.command_line("sh", "-c", "echo ready; cat"))
    assert done.stdout == "alive\n"


def test_a_stop_from_inside_does_not_freeze_the_sandbox(sandbox):
    script = "(until grep -q stopped /proc/$$/status; do :; done; kill -CONT $$) & kill -STOP $$; echo on"
    assert sandbox.shell(script).stdout == "on\n"
