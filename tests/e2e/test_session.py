"""Sessions: what lasts between commands, what does not, and who can reach them."""

import json
import os
import shlex
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness.processes import descendants, is_running, name_of, wait_until
from harness.terminal import HOST_PROMPT, Terminal

pytestmark = pytest.mark.variants("user", "asan")


class Session:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        sandbox.environment["XDG_RUNTIME_DIR"] = str(sandbox.outside)
        self.socket = sandbox.outside / "sentryrun" / "one"

    def cli(self, *words, **how):
        return self.sandbox.cli("session", *words, **how)

    def start(self, *options):
        started = self.cli("start", "one", "--platform", self.sandbox.variant.platform, *options)
        assert (started.returncode, started.stdout, started.stderr) == (0, "", "")
        self.pid = int(self.cli("list").stdout.split()[1])

    def line(self, *command):
        return [self.sandbox.sentryrun, "session", "exec", "one", "--", *command]

    def shell(self, script, **how):
        return self.sandbox.host(*self.line("sh", "-c", script), **how)

    def begin(self, script):
        """Returns once the script has printed a line."""
        process = self.sandbox.start_on_host(*self.line("sh", "-c", script), stdin=subprocess.PIPE)
        assert process.stdout.readline()
        return process

    def connect(self):
        """The socket's path may be too long for an address."""
        connection = socket.socket(socket.AF_UNIX)
        folder = os.open(self.socket.parent, os.O_PATH)
        wait_until(lambda: connection.connect_ex(f"/proc/self/fd/{folder}/one") == 0)
        os.close(folder)
        return connection

    def processes(self):
        return [self.pid, *descendants(self.pid)]


@pytest.fixture
def session(sandbox):
    session = Session(sandbox)
    yield session
    session.cli("stop", "one")


@pytest.mark.variants("user", "ptrace", "asan")
def test_files_and_servers_last_until_it_is_stopped(session):
    session.start("-e", "FROM=start")
    server = "mkfifo /tmp/in /tmp/out; (while read x < /tmp/in; do echo noise; echo $x$x > /tmp/out; done) &"
    assert session.shell(f"echo kept > ~/file; {server}").returncode == 0
    ran = session.shell("cat ~/file -; echo $FROM > /tmp/in; cat /tmp/out >&2; exit 7", input="typed\n")
    assert (ran.returncode, ran.stdout, ran.stderr) == (7, "kept\ntyped\n", "startstart\n")

    processes = session.processes()
    assert session.cli("stop", "one").returncode == 0
    assert not any(map(is_running, processes[1:]))
    assert not session.socket.exists()
    assert session.cli("list").stdout == ""
    assert session.shell("true").returncode == 125
    wait_until(lambda: not is_running(session.pid))


def test_a_command_has_its_own_folder_variables_and_errors(session):
    session.start()
    ran = session.cli(
        "exec", "one", "-C", "/tmp", "-e", "A=1", "-eB", "sh", "-c", "echo $PWD $A $B", env={"B": "2"}
    )
    assert ran.stdout == "/tmp 1 2\n"
    assert session.shell("echo $PWD $A").stdout == f"{session.sandbox.work}\n"
    for words, status, said in [
        (["exec", "one", "--", "no-such-program"], 127, "not found"),
        (["exec", "one", "--", "/etc/passwd"], 126, "Permission denied"),
        (["exec", "one", "-C", "/nowhere", "true"], 125, "/nowhere"),
        (["exec", "one", "--write", ".", "true"], 125, "session start"),
        (["exec", "other", "true"], 125, "no session named other"),
        (["start", "one"], 125, "running already"),
        (["start", "../one"], 125, "cannot name"),
        (["start", "other", "--read", "/nowhere"], 125, "/nowhere"),
        (["start", "other", "true"], 125, "takes no command"),
        (["stop", "other"], 125, "no session named other"),
    ]:
        ran = session.cli(*words)
        assert ran.returncode == status
        assert said in ran.stderr
    assert list(session.socket.parent.iterdir()) == [session.socket]


def test_commands_run_at_once_and_each_gets_its_own_signals(session):
    session.start()
    script = "trap 'echo caught; exit 9' TERM; echo up; sleep 1000 & wait"
    signaled, killed, bystander = (
        session.begin(script),
        session.begin("echo up; sleep 999"),
        session.begin(script),
    )
    assert session.cli("list").stdout.split()[3] == "3"
    signaled.send_signal(signal.SIGTERM)
    assert (signaled.communicate()[0], signaled.returncode) == ("caught\n", 9)
    killed.kill()
    wait_until(lambda: "999" not in session.shell("cat /proc/[0-9]*/cmdline").stdout)
    assert bystander.poll() is None
    session.cli("stop", "one")
    assert (bystander.communicate(), bystander.returncode) == (
        ("", "sentryrun: the session was stopped\n"),
        137,
    )


def test_the_policy_and_the_limits_are_the_whole_sessions(session):
    work = session.sandbox.work
    session.start("--disk", "1M", "--max-output", "1K", "--denials", "live", "--result", "result.json")
    refused = session.shell("echo changed > canary")
    assert "--write" in refused.stderr
    assert not (work / "canary").exists()
    assert session.shell("head -c 700000 /dev/zero > /tmp/a").returncode == 0
    assert "No space" in session.shell("head -c 700000 /dev/zero > /tmp/b").stderr
    assert session.shell("head -c 600 /dev/zero").returncode == 0
    ended = session.shell("head -c 600 /dev/zero; sleep 1000")
    assert ended.returncode == 137
    assert "output" in ended.stderr
    assert json.loads((work / "result.json").read_text())["limit"] == "output"
    assert not session.socket.exists()


def test_one_that_ends_between_commands_says_why_and_what_is_held(session):
    session.start("--write", ".", "--memory", "100M")
    filler = "while ! test -e go; do sleep 0.05; done; head -c 1G /dev/zero | tail"
    session.shell(f"echo held > .envrc; ({filler}) > /dev/null 2>&1 &", check=True)
    (session.sandbox.work / "go").touch()
    wait_until(lambda: not session.socket.exists())
    late = session.shell("true")
    assert late.returncode == 125
    assert "memory" in late.stderr and "held for review: .envrc" in late.stderr
    assert list(session.socket.parent.iterdir()) == []


def test_a_command_that_fails_at_a_terminal_is_told_its_own_denials(session):
    terminal = Terminal(session.sandbox)
    terminal.start_shell()

    def enter(*words):
        terminal.type(shlex.join(map(str, words)) + "; echo over$((6*7))\n")
        return terminal.expect(r"(?s).*over42")

    enter(session.sandbox.sentryrun, "session", "start", "one")
    assert "--write" not in enter(*session.line("sh", "-c", "touch first; true"))
    shown = enter(*session.line("touch", "second"))
    assert "/second" in shown and "--write" in shown and "/first" not in shown
    assert "--write" not in session.shell("touch third").stderr


@pytest.mark.variants("user")
@pytest.mark.parametrize("victim", ["sentryrun", "sr-sentry", "sr-gofer", "sr-janitor"])
def test_a_dead_one_is_cleaned_up(session, victim):
    session.start()
    waiting = session.begin("echo up; read line")
    processes = session.processes()
    victim = session.sandbox.variant.on_host(victim)
    os.kill(next(pid for pid in processes if name_of(pid) == victim), signal.SIGKILL)
    assert waiting.wait() == 125
    wait_until(lambda: not any(map(is_running, processes)))
    assert not session.socket.exists()
    assert session.cli("list").stdout == ""
    session.start()
    assert session.shell("echo anew").stdout == "anew\n"


@pytest.mark.variants("user")
def test_a_kill_while_it_starts_leaves_no_socket(session):
    line = [session.sandbox.sentryrun, "session", "start", "one"]
    for moment in range(40):
        starter = session.sandbox.start_on_host(*line)
        while not session.socket.exists():
            assert starter.poll() is None or session.socket.exists()
        with session.connect() as connection:
            time.sleep(moment / 20000)  # some of the kills fall while the helpers are being started
            os.kill(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED), signal.SIGKILL)
        starter.communicate()
        wait_until(lambda: not session.socket.exists())


@pytest.mark.variants("user")
def test_a_second_start_leaves_the_first_ones_reports_alone(session):
    audit = session.sandbox.work / "audit"
    session.start("--audit", audit)
    assert session.shell("true").returncode == 0
    wait_until(audit.read_text)
    before = audit.read_text()
    assert session.cli("start", "one", "--audit", audit).returncode == 125
    assert audit.read_text().startswith(before)
    assert session.shell("true").returncode == 0


@pytest.mark.variants("user")
def test_only_the_owner_can_reach_it(session):
    session.start()
    folder = session.socket.parent
    assert (folder.stat().st_mode & 0o777, session.socket.stat().st_mode & 0o777) == (0o700, 0o600)
    # Root passes the modes, and is turned away all the same.
    if session.sandbox.uid != os.geteuid():
        with session.connect() as connection:
            assert connection.recv(1) == b""
    folder.chmod(0o755)
    assert "not yours alone" in session.shell("true").stderr
    folder.chmod(0o700)
    assert session.shell("true").returncode == 0


def test_it_holds_none_of_its_starters_descriptors(session):
    reading, writing = os.pipe()
    session.cli("start", "one", pass_fds=[writing], check=True)
    os.close(writing)
    os.set_blocking(reading, False)
    assert os.read(reading, 1) == b""
    os.close(reading)


def test_each_command_can_have_a_terminal_while_it_runs(session):
    session.start()
    terminals = [Terminal(session.sandbox), Terminal(session.sandbox)]
    for rows, terminal in enumerate(terminals, 30):
        terminal.resize(rows, 200)
        terminal.start_shell()
        terminal.type(shlex.join(map(str, session.line("env", "PS1=in$ ", "bash", "--norc"))) + "\n")
        terminal.expect(r"\n.*in\$ ")
    for rows, terminal in enumerate(terminals, 30):
        terminal.type("stty size < /dev/tty; sh -c 'echo $((6*7)); exec sleep 1000'\n")
        terminal.expect(f"{rows} 200\r\n42")
        terminal.type("\x03")
        terminal.expect(r"in\$ ")
        terminal.type("exit\n")
        terminal.expect(HOST_PROMPT)

    terminal = terminals[0]
    modes = terminal.modes()
    script = "stty -echo; exec 3<&0; (cat <&3 > /tmp/heard; echo late; echo $? > /tmp/over) & sleep 0.1"
    terminal.type(shlex.join(map(str, session.line("sh", "-c", script))) + "\n")
    terminal.expect(HOST_PROMPT)
    assert terminal.modes() == modes
    wait_until(lambda: session.shell("cat /tmp/heard /tmp/over").stdout == "0\n")

    terminal.type(shlex.join(map(str, session.line("sh", "-c", "echo $((6*7)); read x; echo got $x"))) + "\n")
    terminal.expect("42")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg\nit\n")
    terminal.expect("got it")
    for terminal in terminals:
        terminal.close()


def footprint(session):
    """Processes, descriptors, and kilobytes of private memory."""
    pids = [pid for pid in session.processes() if is_running(pid)]
    statuses = [Path(f"/proc/{pid}/status").read_text() for pid in pids]
    memory = sum(int(status.partition("RssAnon:")[2].split()[0]) for status in statuses)
    sentry = next(pid for pid in pids if name_of(pid) == session.sandbox.variant.on_host("sr-sentry"))
    return len(pids), len(list(Path(f"/proc/{sentry}/fd").iterdir())), memory


@pytest.mark.variants("seccomp")
@pytest.mark.parametrize("count", [300, pytest.param(10_000, marks=pytest.mark.long)])
def test_it_does_not_grow(session, count):
    """The first commands fill caches and start worker threads, so they do not count."""
    session.start()
    command = shlex.join(map(str, session.line("true")))
    footprints = []
    for runs in (max(100, count // 5), count):
        session.sandbox.host(
            "sh", "-ec", f"for i in $(seq {runs}); do {command}; done", check=True, timeout=600
        )
        footprints.append(footprint(session))
    for before, after, slack in zip(*footprints, (2, 8, 256), strict=True):
        assert after <= before + slack
