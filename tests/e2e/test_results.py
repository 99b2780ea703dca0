"""The result, the audit log, denials and doctor."""

import json
import os
import pty
import shlex
import subprocess
from datetime import datetime

import pytest

from harness.reports import read_audit, run_for_result

pytestmark = pytest.mark.variants("user", "asan")
FIELDS = """version status exit_code signal limit error wall_seconds cpu_seconds peak_memory_bytes disk_bytes
    sent_bytes received_bytes changes platform vm confinement denials unsupported limits_met dropped"""


def refusals(result):
    return [denial for denial in result["denials"] if not denial["miss"]]


@pytest.mark.variants("user", "ptrace", "asan")
def test_each_way_to_end(sandbox):
    for command, status, code, signal, error in [
        (["sh", "-c", "exit 3"], "exited", 3, None, None),
        (["sh", "-c", "kill $$"], "signaled", 143, 15, None),
        (["no-such-program"], "error", 127, None, "not_found"),
    ]:
        _, result = run_for_result(sandbox, *command)
        assert list(result) == FIELDS.split()
        assert (result["status"], result["exit_code"], result["signal"]) == (status, code, signal)
        assert (result["error"] or {}).get("code") == error
        assert result["platform"] == sandbox.variant.platform


@pytest.mark.parametrize("options", [["--memry", "1G"], ["--policy", "absent.json"], ["--read", "absent"]])
def test_a_refused_launch_has_a_result(sandbox, options):
    done = sandbox.cli(*options, "--result", "result.json", "--", "true")
    result = json.loads((sandbox.work / "result.json").read_text())
    assert (done.returncode, result["status"], result["exit_code"]) == (125, "error", 125)
    assert done.stderr == f"sentryrun: {result['error']['message']}\n"


def test_a_file_that_cannot_be_written_stops_the_launch(sandbox):
    for flag in ("--result", "--audit"):
        done = sandbox.run("touch", "ran", options=["--write", ".", flag, "absent/file"])
        assert (done.returncode, list(sandbox.work.iterdir())) == (125, [])


def test_the_workload_cannot_forge_or_redirect_the_files(sandbox):
    canary = sandbox.outside / "canary"
    canary.write_text("safe")
    script = f"echo forged >> audit; rm -f audit; ln -s {canary} result.json; echo allowed > other"
    sandbox.shell(script, ["--write", ".", "--result", "result.json", "--audit", "audit"])
    assert json.loads((sandbox.work / "result.json").read_text())["status"] == "exited"
    assert read_audit(sandbox.work / "audit")[-1]["event"] == "end"
    assert (canary.read_text(), (sandbox.work / "other").read_text()) == ("safe", "allowed\n")


def test_each_fix_mends_its_denial(sandbox):
    data = sandbox.outside / "it's data"
    data.write_text("x")
    (sandbox.work / ".env").write_text("x")
    for script, options, op, target, rule in [
        ("echo > new", [], "write", sandbox.work / "new", "files.write"),
        (f"cat {shlex.quote(str(data))}", [], "read", data, "files.read"),
        (f"echo > {sandbox.outside}/new", [], "write", sandbox.outside / "new", "files.write"),
    ]:
        done, result = run_for_result(sandbox, "sh", "-c", script, options=options)
        [denial] = [denial for denial in result["denials"] if denial["target"] == str(target)]
        assert (done.returncode != 0, denial["op"], denial["rule"]) == (True, op, rule)
        assert sandbox.run("sh", "-c", script, options=shlex.split(denial["fix"])).returncode == 0


def test_refusals_are_counted_and_come_before_misses(sandbox):
    script = f"ls {sandbox.outside} /no/such/path; getent hosts pkg.example.com; touch a; touch a"
    _, result = run_for_result(sandbox, "sh", "-c", script)
    name, write = refusals(result)
    assert (name["op"], name["process"], name["fix"]) == ("resolve", "getent", "--allow pkg.example.com")
    assert (write["process"], write["count"]) == ("touch", 2)
    misses = [denial["target"] for denial in result["denials"][2:]]
    assert str(sandbox.outside) in misses and "/no/such/path" not in misses


def test_unsupported_calls_are_listed(sandbox):
    _, result = run_for_result(sandbox, "perl", "-e", "syscall(425, 0, 0) for 1..3")
    assert result["unsupported"] == [{"syscall": "io_uring_setup", "count": 3}]


@pytest.mark.parametrize("attempt", ["echo > /usr/x", "cat .env", "getent hosts pkg.example.com"])
def test_on_deny_kill_ends_the_run_before_its_next_step(sandbox, attempt):
    (sandbox.work / ".env").write_text("x")
    options = ["--on-deny", "kill", "--write", ".", "--deny-path", ".env"]
    script = f"ls {sandbox.outside}; echo > before; {attempt}; echo > after"
    done, result = run_for_result(sandbox, "sh", "-c", script, options=options)
    assert (done.returncode, result["status"], len(refusals(result))) == (137, "denied", 1)
    assert sorted(path.name for path in sandbox.work.iterdir()) == [".env", "before"]


def test_the_audit_log_tells_who_did_what(sandbox):
    log = sandbox.outside / "audit"
    script = "touch a; touch a; touch .envrc; touch /usr/x; head -c 2M /dev/zero > /tmp/x; exit 4"
    sandbox.run("sh", "-c", script, options=["--write", ".", "--audit", log, "--disk", "1M"])
    events = [event for event in read_audit(log) if not event.get("miss")]
    assert all(datetime.fromisoformat(event["time"]).tzinfo for event in events)
    assert " ".join(event["event"] for event in events) == (
        "start exec exec write exit exec exit exec hold exit exec deny exit exec limit exit exit end"
    )
    assert events[2]["arguments"] == ["touch", "a"]
    assert (events[3]["target"], events[3]["process"]) == (str(sandbox.work / "a"), "touch")
    assert events[3]["pid"] == events[2]["pid"]
    assert events[-1]["exit_code"] == 4


def test_names_are_escaped_everywhere(sandbox):
    name = b"a\x1b[31m\n\xe2\x80\xae\xff\"'b"
    (sandbox.work / os.fsdecode(name)).write_text("")
    options = ["--audit", "audit", "--result", "result.json", "--denials", "end"]
    done = sandbox.run(
        "bash", "-c", 'printf %s "$0" > /proc/self/comm; exec 2>&-; : > "$0"', name, options=options
    )
    result = (sandbox.work / "result.json").read_text()
    for text in (done.stderr, result, (sandbox.work / "audit").read_text()):
        assert text.isascii() and all(line.isprintable() for line in text.split("\n"))
    [denial] = refusals(json.loads(result))
    assert denial["target"] == f"{sandbox.work}/" + r"a\x1b[31m\n\u202e\xff" + "\"'b"
    echoed = subprocess.run(
        ["bash", "-c", f"printf %s {denial['fix']}"], capture_output=True, env={"LANG": "C.UTF-8"}
    )
    assert echoed.stdout == b"--write" + bytes(sandbox.work) + b"/" + name


FLOOD = "open(F, '>', '/usr/' . ('x' x 200) . $_) for 1..6000; $| = 1; print qq(flooded\\n); <STDIN>"


@pytest.mark.variants("user")
def test_a_stalled_reader_stalls_nothing_and_drops_are_counted(sandbox):
    fifo = sandbox.outside / "fifo"
    os.mkfifo(fifo)
    options = ["--audit", fifo, "--result", "result.json"]
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        process = sandbox.start("perl", "-e", FLOOD, options=options, stdin=subprocess.PIPE)
        assert process.stdout.readline() == "flooded\n"
        process.stdin.close()
        os.set_blocking(reader.fileno(), True)
        events = [json.loads(line) for line in reader]
    assert process.wait() == 0
    dropped = sum(event["count"] for event in events if event["event"] == "dropped")
    assert dropped > 0 and events[-1]["event"] == "end"
    assert dropped + sum(event["event"] == "deny" for event in events) >= 6000
    result = json.loads((sandbox.work / "result.json").read_text())
    assert result["dropped"]["audit"] == dropped
    assert len(refusals(result)) + result["dropped"]["denials"] == 6000


@pytest.mark.variants("user")
def test_a_reader_that_never_reads_does_not_hold_up_the_deadline(sandbox):
    fifo = sandbox.outside / "fifo"
    os.mkfifo(fifo)
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)):
        options = ["--audit", fifo, "--timeout", "1"]
        assert sandbox.run("perl", "-e", FLOOD + "; sleep 60", options=options).returncode == 124


def shown_at_terminal(sandbox, script, options):
    ours, theirs = pty.openpty()
    sandbox.shell(script, options, stderr=theirs)
    os.write(theirs, b"end")
    os.close(theirs)
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(ours, 4096)
    os.close(ours)
    return b"add --write" in shown


@pytest.mark.variants("user")
def test_when_denials_are_shown(sandbox):
    assert shown_at_terminal(sandbox, "touch a", [])
    assert not shown_at_terminal(sandbox, "touch a; true", [])
    assert not shown_at_terminal(sandbox, "touch a", ["--denials", "off"])
    assert "add --write" not in sandbox.shell("touch a").stderr
    assert "add --write" in sandbox.shell("touch a; true", ["--denials", "end"]).stderr
    live = sandbox.start(
        "sh", "-c", "touch a 2>&-; cat", options=["--denials", "live"], stdin=subprocess.PIPE
    )
    assert any(line.endswith(f"add --write {sandbox.work}\n") for line in live.stderr)


@pytest.mark.variants("user")
def test_doctor(sandbox):
    report = json.loads(sandbox.cli("doctor", "--json", check=True).stdout)
    checks = {check["name"]: check for check in report["checks"]}
    assert report["ok"] and checks["seccomp"]["status"] == "ok"
    assert all(bool(check["cost"]) == (check["status"] != "ok") for check in checks.values())
    text = sandbox.cli("doctor", check=True).stdout
    assert all(name in text for name in checks)
    broken = sandbox.cli("doctor", env={"SENTRYRUN_CGROUP": str(sandbox.outside)})
    assert broken.returncode == 1 and "cannot run" in broken.stdout
    assert sandbox.cli("doctor", "--jsn").returncode == 125
