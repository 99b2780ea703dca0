"""The commands of sentryrun-oci, used as engines use them. tests/engines/ has the real engines."""

import json
import os
import select
import signal
import socket
import termios
from pathlib import Path

import pytest

from harness.bundles import NAME
from harness.processes import descendants, is_running, name_of, wait_until
from harness.terminal import Terminal

pytestmark = pytest.mark.variants("seccomp")
everywhere = pytest.mark.variants("seccomp", "user", "ptrace", "asan")
also_sanitized = pytest.mark.variants("user", "asan")

WAITS = "echo ready; sleep 1000 & wait"


def family_of(pid):
    return [pid, *descendants(pid)]


def assert_gone(oci, pids):
    assert oci.leftovers() == []
    wait_until(lambda: not any(map(is_running, pids)))


@everywhere
def test_a_container_goes_through_its_life(oci):
    oci.configure("trap 'echo got TERM; exit 3' TERM; " + WAITS, {"annotations": {"team": "blue"}})
    oci.detach("create", "--bundle", oci.bundle, "--pid-file", "pid", NAME)
    state = oci.state()
    pid = int((oci.bundle / "pid").read_text())
    assert (state["id"], state["status"], state["pid"]) == (NAME, "created", pid)
    assert (state["bundle"], state["annotations"]) == (str(oci.bundle), {"team": "blue"})
    assert oci.call("exec", NAME, "echo", "early").stdout == "early\n"
    assert oci.output() == ""

    oci.call("start", NAME, check=True)
    oci.expect("ready\n")
    assert oci.state()["status"] == "running"
    assert "it is running, not created" in oci.call("start", NAME).stderr
    assert "stop it first" in oci.call("delete", NAME).stderr
    assert "already exists" in oci.call("create", NAME).stderr
    pids = family_of(pid)

    oci.call("kill", NAME, check=True)
    oci.await_stop()
    assert oci.output() == "ready\ngot TERM\n"
    assert oci.state()["pid"] == 0
    assert "container not running" in oci.call("kill", NAME, "KILL").stderr
    assert oci.call("kill", "--all", NAME, "9").returncode == 0
    assert "cannot exec in a stopped container" in oci.call("exec", NAME, "true").stderr
    oci.call("delete", NAME, check=True)
    assert_gone(oci, pids)
    assert "does not exist" in oci.call("state", NAME).stderr


@everywhere
def test_run_passes_on_stdio_and_the_status(oci):
    result = oci.run("echo $$; cat; echo problem >&2; exit 7", input="typed\n")
    assert (result.returncode, result.stdout, result.stderr) == (7, "1\ntyped\n", "problem\n")
    assert oci.leftovers() == []


def test_run_passes_on_signals_and_can_keep_the_container(oci):
    oci.configure("trap 'exit 5' USR1; " + WAITS)
    running = oci.start("run", "--keep", NAME)
    assert running.stdout.readline() == "ready\n"
    running.send_signal(signal.SIGTERM)  # which process 1 does not handle, and so ignores
    running.send_signal(signal.SIGUSR1)
    assert running.wait() == 5
    assert oci.state()["status"] == "stopped"


def test_kill_takes_names_and_numbers_and_can_reach_all(oci):
    traps = "trap 'echo hup' HUP; trap 'echo rt' RTMIN+3"
    oci.launch(f"{traps}; sleep 1000 & echo ready; while wait $!; [ $? != 143 ]; do :; done; echo child died")
    for word, line in (("sighup", "hup\n"), ("RTMIN+3", "hup\nrt\n"), ("1", "rt\nhup\n")):
        oci.call("kill", NAME, word, check=True)
        oci.expect(line)
    assert "is not a signal" in oci.call("kill", NAME, "-", check=False).stderr
    oci.call("kill", "--all", NAME, "TERM", check=True)
    oci.expect("child died\n")


def test_a_created_container_can_be_ended_before_its_program_runs(oci):
    oci.configure("echo ran")
    for name, words in (("a", ["kill", "a"]), ("b", ["kill", "b", "KILL"])):
        oci.detach("create", name)
        oci.call(*words, check=True)
        oci.await_stop(name)
    oci.detach("create", "c")
    oci.call("delete", "c", check=True)
    assert (oci.output(), oci.leftovers()) == ("", ["a", "b"])


@also_sanitized
def test_exec_takes_options_or_a_whole_process(oci):
    oci.launch("echo shared > /tmp/note; " + WAITS, {"process.env+": ["FIRST=1"]})
    script = "echo $(id -u) $(id -G) $PWD $FIRST $SECOND $(cat /tmp/note) $(cat); exit 4"
    options = ["--user", "7:8", "-g", "9", "--cwd", "/usr", "-e", "SECOND=2"]
    result = oci.call("exec", *options, NAME, "bash", "-c", script, input="typed")
    assert (result.returncode, result.stdout) == (4, "7 8 9 /usr 1 2 shared typed\n")

    process = {"args": ["/bin/bash", "-c", script], "cwd": "/etc", "env": ["PATH=/bin", "SECOND=3"]}
    (oci.bundle / "process.json").write_text(json.dumps(process))
    assert oci.call("exec", "--process", "process.json", NAME).stdout == "0 0 /etc 3 shared\n"

    missing = oci.call("exec", "--pid-file", "pid", NAME, "no-such-program")
    assert missing.returncode == 255
    assert "executable file not found" in missing.stderr
    assert not (oci.bundle / "pid").exists()


def test_a_detached_exec_has_a_process_that_stands_in_for_it(oci):
    oci.launch(WAITS)
    for sent, script in (
        (signal.SIGTERM, "trap 'echo told; exit' TERM; echo first; sleep 1000 & wait"),
        (signal.SIGKILL, "echo second; exec tail -f /dev/null"),
    ):
        oci.detach("exec", "--detach", "--pid-file", "pid", NAME, "bash", "-c", script)
        oci.expect("first\n" if sent == signal.SIGTERM else "second\n")
        os.kill(int((oci.bundle / "pid").read_text()), sent)
        oci.expect("told\n")
    wait_until(lambda: "tail" not in oci.call("exec", NAME, "bash", "-c", "cat /proc/*/comm").stdout)

    waiting = oci.start("exec", NAME, "bash", "-c", WAITS)
    assert waiting.stdout.readline() == "ready\n"
    oci.call("kill", NAME, "KILL", check=True)
    assert waiting.wait() == 137


def read_until(master, text):
    seen = b""
    while text.encode() not in seen:
        assert select.select([master], [], [], 60)[0], seen
        seen += os.read(master, 4096)
    return seen.decode()


@also_sanitized
def test_terminals_go_to_the_console_socket(oci):
    script = "stty size; trap 'echo interrupted' INT; trap 'stty size' WINCH; read line; echo got $line"
    waits = "sleep 1000 & while :; do wait; done"
    oci.configure(
        f"{script}; {waits}", {"process.terminal": True, "process.consoleSize": {"height": 11, "width": 22}}
    )
    assert "needs --console-socket" in oci.call("create", NAME).stderr
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(oci.bundle / "console"))
        listener.listen()
        # The command's own pipes reach their end, though the container runs.
        oci.call("run", "--detach", "--console-socket", "console", NAME, check=True)
        oci.call(
            "exec", "-d", "-t", "--console-socket", "console", NAME, "bash", "-c", "tty; read", check=True
        )
        first, second = (socket.recv_fds(listener.accept()[0], 100, 1)[1][0] for _ in range(2))
    read_until(first, "11 22\r\n")
    read_until(second, "/dev/pts/")
    os.write(first, b"hello\n")
    read_until(first, "got hello\r\n")
    os.write(first, b"\x03")
    read_until(first, "interrupted")
    termios.tcsetwinsize(first, (33, 44))
    read_until(first, "33 44\r\n")
    os.close(first)
    os.close(second)


def test_run_relays_a_terminal_and_restores_the_callers(oci):
    oci.configure(
        None, {"process.terminal": True, "process.args": ["bash", "--norc"], "process.env+": ["PS1=in> "]}
    )
    terminal = Terminal(oci.sandbox)
    modes = terminal.modes()
    terminal.start(*oci.command_line("run", NAME))
    terminal.expect("in> ")
    terminal.type("stty size; sh -c 'echo up$((1 + 1)); exec sleep 1000'\n")
    terminal.expect(r"(?s)24 200.*up2")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("kill -9 %1; wait; exit 6\n")
    terminal.type("exit 6\n")
    assert terminal.process.wait() == 6
    assert terminal.modes() == modes
    terminal.close()


def test_pause_freezes_a_container_until_it_resumes_or_is_killed(oci):
    pid = oci.launch("trap 'echo woken' USR1; echo ready; sleep 1000 & while :; do wait; done")
    oci.call("pause", NAME, check=True)
    stubs = [stub for stub in descendants(pid) if name_of(stub) == "sr-stub"]
    wait_until(lambda: all("\nState:\tT" in Path(f"/proc/{stub}/status").read_text() for stub in stubs))
    oci.call("kill", NAME, "USR1", check=True)
    assert oci.state()["status"] == "paused"
    assert "cannot exec in a paused container" in oci.call("exec", NAME, "true").stderr
    assert "woken" not in oci.output()
    oci.call("resume", NAME, check=True)
    oci.expect("woken\n")
    oci.call("pause", NAME, check=True)
    oci.call("kill", NAME, "KILL", check=True)
    assert oci.state()["status"] == "stopped"


def test_list_and_ps_show_what_there_is(oci):
    assert json.loads(oci.call("list", "--format", "json").stdout) == []
    pid = oci.launch("echo ready; exec sleep 1000", name="b")
    oci.detach("create", "a")
    assert oci.call("list", "-q").stdout == "a\nb\n"
    rows = [line.split() for line in oci.call("list").stdout.splitlines()]
    assert rows[0] == ["ID", "PID", "STATUS", "BUNDLE", "CREATED", "OWNER"]
    assert rows[2][:4] == ["b", str(pid), "running", str(oci.bundle)]
    assert [row["status"] for row in json.loads(oci.call("list", "-f=json").stdout)] == ["created", "running"]

    wait_until(lambda: set(json.loads(oci.call("ps", "--format", "json", "b").stdout)) == set(family_of(pid)))
    table = [line.split() for line in oci.call("ps", "b", "-eo", "comm,pid").stdout.splitlines()]
    assert table[:2] == [["COMMAND", "PID"], ["sentryrun-oci", str(pid)]]
    assert {row[0] for row in table[2:]} == {"sr-sentry", "sr-gofer", "sr-net", "sr-stub"}


DAMAGE = {
    "none": lambda folder, pid: None,
    "a broken record": lambda folder, pid: (folder / "state.json").write_text("{"),
    "missing files": lambda folder, pid: [(folder / name).unlink() for name in ("state.json", "config.json")],
    "no lock": lambda folder, pid: (folder / "alive").unlink(),
    "no socket": lambda folder, pid: (folder / "control").unlink(),
    "a stopped supervisor": lambda folder, pid: os.kill(pid, signal.SIGSTOP),
    "a killed supervisor": lambda folder, pid: os.kill(pid, signal.SIGKILL),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_delete_force_always_cleans_up(oci, damage):
    pid = oci.launch(WAITS)
    pids = family_of(pid)
    DAMAGE[damage](oci.root / NAME, pid)
    assert oci.call("list", "-q").stdout == f"{NAME}\n"
    oci.call("delete", "--force", NAME, check=True)
    assert_gone(oci, pids)
    assert oci.call("delete", "--force", NAME).returncode == 0
    assert oci.call("delete", NAME).returncode == 1


@pytest.mark.parametrize("victim", ["command", "container"])
def test_half_a_creation_leaves_nothing_running(oci, victim):
    os.mkfifo(oci.bundle / "gate")
    hook = {"path": "/bin/sh", "args": ["sh", "-c", f"read line < {oci.bundle}/gate"]}
    oci.configure("echo ran", {"hooks.createRuntime": [hook]})
    creating = oci.start("create", NAME)
    with (oci.bundle / "gate").open("w") as gate:
        state = oci.state()
        assert state["status"] == "creating"
        if victim == "command":
            creating.kill()
            oci.await_stop()
        oci.call("delete", "--force", NAME, check=True)
        gate.write("go\n")
    assert creating.communicate()[0] == ""
    assert creating.returncode != 0
    assert_gone(oci, [state["pid"]])


def noting_hook(point, folder, ending=""):
    script = f'echo "{point} $WHO $(cat)" >> {folder}/hooks; {ending}'
    return {"path": "/bin/sh", "args": ["sh", "-c", script], "env": ["WHO=hook", "PATH=/bin"]}


def hooks_noted(folder):
    lines = [line.split(" ", 2) for line in (folder / "hooks").read_text().splitlines()]
    assert all(who == "hook" for _, who, _ in lines)
    return [(point, json.loads(state)["status"]) for point, _, state in lines]


@also_sanitized
def test_hooks_run_in_order_with_the_state(oci):
    on_host = ("prestart", "createRuntime", "createContainer", "poststart", "poststop")
    note_network = f"readlink /proc/self/ns/net >> {oci.bundle}/networks"
    hooks = {point: [noting_hook(point, oci.rootfs, note_network)] for point in on_host}
    hooks["startContainer"] = [noting_hook("startContainer", "")]
    hooks["poststart"].insert(0, {"path": "/bin/false"})
    oci.launch(WAITS, {"hooks": hooks})
    oci.call("delete", "--force", NAME, check=True)
    assert hooks_noted(oci.rootfs) == [
        ("prestart", "creating"),
        ("createRuntime", "creating"),
        ("createContainer", "creating"),
        ("startContainer", "created"),
        ("poststart", "running"),
        ("poststop", "stopped"),
    ]
    ours = [
        line == os.readlink("/proc/self/ns/net") for line in (oci.bundle / "networks").read_text().split()
    ]
    assert ours == [True, True, False, True, True]


@pytest.mark.parametrize(
    ("point", "script", "reason"),
    [
        ("prestart", "echo no luck; exit 3", "exit status 3: no luck"),
        ("createRuntime", "sleep 1000", "it ran past its timeout of 1 s"),
        ("createContainer", "kill -9 $$", "signal 9"),
        ("startContainer", "echo not here; exit 4", "exit status 4: not here"),
    ],
)
def test_a_failed_hook_ends_the_container(oci, point, script, reason):
    hook = {"path": "/bin/sh", "args": ["sh", "-c", script], "timeout": 1 if "sleep" in script else 100}
    result = oci.run(
        "echo ran", {"hooks": {point: [hook], "poststop": [noting_hook("poststop", oci.bundle)]}}
    )
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == f"sentryrun: the {point} hook /bin/sh failed: {reason}\n"
    assert (hooks_noted(oci.bundle), oci.leftovers()) == ([("poststop", "stopped")], [])


def test_errors_reach_the_log_in_its_format(oci):
    oci.configure(None, {"process.args": ["/etc/passwd"]})
    for form in ("json", "text"):
        assert oci.call("--log", form, f"--log-format={form}", "create", NAME).returncode == 1
    entry = json.loads((oci.bundle / "json").read_text())
    assert (entry["level"], entry["msg"]) == ("error", 'cannot run "/etc/passwd": permission denied')
    assert entry["time"].endswith("Z")
    assert (
        ' level=error msg="cannot run \\"/etc/passwd\\": permission denied"\n'
        in (oci.bundle / "text").read_text()
    )
    assert oci.leftovers() == []


def test_a_bad_command_line_is_refused(oci):
    oci.configure()
    for words, reason in [
        ([], "no command"),
        (["frobnicate"], "unknown command"),
        (["update", "--resources", "-", NAME], "update is not supported"),
        (["events", NAME], "events is not supported"),
        (["checkpoint", "--help"], "checkpoint is not supported"),
        (["create"], "usage: sentryrun-oci create"),
        (["create", "--bund", ".", NAME], "unknown option --bund"),
        (["create", NAME, "--bundle"], "--bundle needs a value"),
        (["create", "--bundle", "nowhere", NAME], "cannot open the bundle nowhere"),
        (["create", "--preserve-fds", "1", NAME], "--preserve-fds"),
        (["create", "--console-socket", "x", NAME], "--console-socket is for"),
        (["create", "--pid-file", "nowhere/pid", NAME], "--pid-file: cannot write"),
        (["create", "../escape"], "cannot be a container's id"),
        (["delete", "--force", ".."], "cannot be a container's id"),
        (["list", "--format", "xml"], "neither table nor json"),
    ]:
        result = oci.call(*words)
        assert (result.returncode, reason in result.stderr) == (1, True), (words, result.stderr)
    assert oci.leftovers() == []
    assert "--console-socket" in oci.call("exec", "--help", check=True).stdout
    assert oci.call("--version", check=True).stdout.startswith("sentryrun-oci version ")


@also_sanitized
def test_spec_writes_a_bundle_that_runs_and_features_describes_it(oci):
    usr = oci.config["mounts"][-1]
    oci.call("spec", *(["--rootless"] if oci.sandbox.uid else []), check=True)
    assert "File exists" in oci.call("spec").stderr
    oci.config = json.loads((oci.bundle / "config.json").read_text())
    result = oci.run("echo $HOSTNAME $UID; touch /new", {"mounts+": [usr], "process.terminal": False})
    assert (result.stdout, "Read-only file system" in result.stderr) == ("sentryrun 0\n", True)

    features = json.loads(oci.call("features").stdout)
    assert features["ociVersionMax"] == oci.config["ociVersion"]
    assert {item["type"] for item in oci.config["linux"]["namespaces"]} <= set(
        features["linux"]["namespaces"]
    )
    assert "CAP_KILL" in features["linux"]["capabilities"]
