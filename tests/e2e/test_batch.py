"""`sentryrun batch`: its format, its bounds, and what an interruption leaves."""

import base64
import json
import signal
import subprocess
from pathlib import Path

import pytest

from harness.processes import descendants, is_running, name_of, wait_until
from harness.terminal import Terminal

pytestmark = pytest.mark.variants("user", "asan")


def job(name, script, **more):
    return {"id": name, "command": ["sh", "-c", script], **more}


def lines(*jobs):
    return "".join((item if isinstance(item, str) else json.dumps(item)) + "\n" for item in jobs)


def parse(text):
    return [json.loads(line) for line in text.splitlines()]


def batch(sandbox, *jobs, options=(), status=0):
    """The results by id."""
    ran = sandbox.cli("batch", "-", "--platform", sandbox.variant.platform, *options, input=lines(*jobs))
    assert (ran.returncode, ran.stderr) == (status, "")
    results = parse(ran.stdout)
    assert len(results) == len(jobs)
    return {result["id"]: result for result in results}


def encoded(data):
    return {"base64": base64.b64encode(data).decode()}


def peak_memory(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


@pytest.mark.variants("user", "ptrace", "asan")
def test_each_job_has_its_own_sandbox_and_result(sandbox):
    results = batch(
        sandbox,
        job("first", "echo out; echo err >&2; touch /tmp/mark; exit 3"),
        job(2, "ls /tmp/mark"),
        job("killed", "kill -TERM $$"),
        {"id": "missing", "command": ["no-such-program"]},
        options=["-j1"],
    )
    expected = {"status": "exited", "exit_code": 3, "stdout": "out\n", "stderr": "err\n", "collected": {}}
    assert expected.items() <= results["first"].items()
    assert results["first"]["truncated"] is False
    assert results[2]["exit_code"] == 2
    assert (results["killed"]["status"], results["killed"]["signal"]) == ("signaled", signal.SIGTERM)
    assert results["missing"]["exit_code"] == 127


def test_bytes_survive_the_round_trip(sandbox):
    samples = [b"\xff", b"\xff\x00", b"\xff\x00\x01", bytes(range(256)) * 1000]
    text = "a\0\u202e\x1b\U0001f600"
    results = batch(
        sandbox,
        *(job(index, "cat", stdin=encoded(data)) for index, data in enumerate(samples)),
        job("text", "cat", stdin=text),
        job("unread", "true", stdin="x" * 1_000_000),
    )
    assert [results[index]["stdout"] for index in range(len(samples))] == list(map(encoded, samples))
    assert results["text"]["stdout"] == text


def test_files_go_into_the_home_and_regular_ones_come_out(sandbox):
    (sandbox.work / "granted.txt").write_text("not the job's")
    script = """#!/bin/sh
        mkdir -p out/deep; cp data/in.bin out/deep/copy; echo top > a.txt; echo no > a.log; echo t > /tmp/t
        ln -s /etc/passwd link.txt; ln -s /etc linked; mkfifo fifo.txt; printf x > "$(printf 'b\\377.txt')"
    """
    files = {"run.sh": script, "data/in.bin": encoded(b"\xfe\xff")}
    result = batch(
        sandbox,
        {
            "id": "a",
            "command": ["./run.sh"],
            "files": files,
            "collect": ["*.txt", "./out", "linked/*", "/tmp/t"],
        },
        options=["--read", f"{sandbox.work}:~/project"],
    )["a"]
    assert result["collected"] == {
        "a.txt": "top\n",
        "b\\xff.txt": "x",
        "out/deep/copy": encoded(b"\xfe\xff"),
        "/tmp/t": "t\n",
    }
    assert not result["truncated"]
    assert list(sandbox.home.iterdir()) == []


def test_policies_folders_changes_and_audits_are_per_job(sandbox):
    (sandbox.outside / "canary").write_text("seen")
    (sandbox.work / "policy.json").write_text('{"version": 1, "files": {"read": ["../outside"]}}')
    outside = str(sandbox.outside)
    results = batch(
        sandbox,
        job("denied", f"cat {outside}/canary"),
        job("path", f"cat {outside}/canary", policy="policy.json"),
        job("object", "cat canary", policy={"files": {"read": [outside]}}, chdir=outside),
        job(
            "staged",
            "echo new > canary",
            policy={"files": {"stage": [outside]}},
            chdir=outside,
            changes="kept",
        ),
        job("audited", "true", audit="audit.jsonl"),
        job("short", "sleep 100", policy={"limits": {"timeout": "100ms"}}),
        job("greedy", "yes | head -c 9000000", policy={"limits": {"output": "1G"}}),
        options=["--timeout", "100", "--max-output", "64K"],
    )
    assert results["denied"]["exit_code"] == 1
    assert results["path"]["stdout"] == results["object"]["stdout"] == "seen"
    assert results["staged"]["changes"] == str(sandbox.work / "kept")
    assert (sandbox.outside / "canary").read_text() == "seen"
    assert parse((sandbox.work / "audit.jsonl").read_text())[-1]["event"] == "end"
    assert (results["short"]["limit"], results["short"]["exit_code"]) == ("timeout", 124)
    assert (results["greedy"]["limit"], results["greedy"]["truncated"]) == ("output", True)
    assert len(results["greedy"]["stdout"]) <= 64 << 10


def test_bad_lines_give_errors_and_the_rest_run(sandbox):
    bad = {
        "column": "{not json",
        "one object a line": "[1]",
        '"id" is missing': {"command": ["true"]},
        '"command" is missing': {"id": "a"},
        "command: expected a list": {"id": "b", "command": "true"},
        'nearest valid one is "collect"': job("c", "true", colect=[]),
        "below the home": job("d", "true", files={"x/../../y": ""}),
        "valid base64": job("e", "true", stdin={"base64": "*"}),
        "files.raed": job("f", "true", policy={"files": {"raed": []}}),
        "cannot place": job("g", "true", files={"x": "", "x/y": ""}),
    }
    ran = sandbox.cli("batch", "-", "-j", "1", input=lines(*bad.values(), job("good", "echo ran")))
    *errors, good = parse(ran.stdout)
    assert (ran.returncode, good["stdout"]) == (125, "ran\n")
    for words, result in zip(bad, errors, strict=True):
        assert (result["status"], result["exit_code"], result.keys()) == ("error", 125, good.keys())
        assert words in result["error"]["message"]
    assert [result["id"] for result in errors] == [None, None, None, *"abcdefg"]
    assert errors[1]["error"]["message"].startswith("line 2: ")


@pytest.mark.variants("asan")
@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_files_are_read_as_editors_save_them(sandbox, encoding, end):
    text = end.join([json.dumps(job("é", "echo é"), ensure_ascii=False), "", " \t", "oops"])
    (sandbox.work / "jobs").write_bytes(text.encode(encoding))
    good, bad = parse(sandbox.cli("batch", "jobs", "-j1").stdout)
    assert (good["id"], good["stdout"]) == ("é", "é\n")
    assert bad["error"]["message"].startswith("line 4: ")


@pytest.mark.variants("asan")
def test_a_wrong_command_line_runs_nothing(sandbox):
    (sandbox.work / "jobs").write_text(lines(job("a", "true")))
    for words, said in [
        ([], "usage"),
        (["absent"], "No such file"),
        (["jobs", "-j", "0"], "-j needs"),
        (["jobs", "--timeuot", "1"], "--timeout"),
        (["jobs", "--read", "absent"], "cannot grant"),
        (["jobs", "--env-file", "/dev/stdin"], "must be a file"),
        (["jobs", "--audit", "log"], "cannot share"),
        (["jobs", "--resume", "jobs"], "not a result"),
    ]:
        ran = sandbox.cli("batch", *words)
        assert (ran.returncode, ran.stdout) == (125, "")
        assert said in ran.stderr


def test_what_is_kept_is_bounded(sandbox):
    results = batch(
        sandbox,
        job("text", "yes é | tr -d '\\n' | head -c 300000; echo done >&2"),
        job("files", "echo small > a; head -c 5000 /dev/zero > b", collect=["*"]),
        options=["--keep", "1001B"],
    )
    assert (results["text"]["stdout"], results["text"]["stderr"]) == ("é" * 500, "done\n")
    assert results["files"]["collected"] == {"a": "small\n"}
    assert results["text"]["truncated"]
    assert results["files"]["truncated"]


def test_folders_nested_without_end_are_not_collected(sandbox):
    nest = """echo x > top; perl -e 'mkdir "d" x 200 and chdir "d" x 200 for 1..30; open F, ">deep"'"""
    result = batch(sandbox, job("nest", nest, collect=["*"]))["nest"]
    assert (result["collected"], result["truncated"]) == ({"top": "x\n"}, True)


@pytest.mark.variants("seccomp")
def test_memory_does_not_grow_with_the_input(sandbox):
    (sandbox.work / "out").write_text(lines(*({"id": index, "status": "exited"} for index in range(50_000))))
    process = sandbox.start_on_host(sandbox.sentryrun, "batch", "-", "--resume", "out", stdin=subprocess.PIPE)
    process.stdin.write(lines(*(job(index, "true", stdin="x" * 400) for index in range(50_000))))
    process.stdin.write(lines(job("last", "true")))
    process.stdin.flush()
    assert json.loads(process.stdout.readline())["id"] == "last"
    assert peak_memory(process.pid) < 6 << 20


def start_two_that_wait(sandbox, **how):
    waiting = "while ! test -e go; do sleep 0.05; done"
    jobs = [job("a", "true"), job("b", "true"), job("c", waiting), job("d", waiting), job("e", "true")]
    (sandbox.work / "jobs").write_text(lines(*jobs))
    return sandbox.start_on_host(sandbox.sentryrun, "batch", "jobs", "-j2", **how)


def sandbox_processes(sandbox, process):
    """Once two sandboxes run."""
    found = []

    def has_two():
        try:
            found[:] = descendants(process.pid)
            return [name_of(pid) for pid in found].count(sandbox.variant.on_host("sr-sentry")) == 2
        except OSError:
            return False

    wait_until(has_two)
    return found


def test_nothing_is_lost_or_repeated_across_an_interruption(sandbox):
    process = start_two_that_wait(sandbox)
    earlier = process.stdout.readline() + process.stdout.readline()
    running = sandbox_processes(sandbox, process)
    process.send_signal(signal.SIGINT)
    rest, errors = process.communicate()
    assert (process.returncode, rest) == (125, "")
    assert "--resume" in errors
    assert not any(map(is_running, running))

    (sandbox.work / "out").write_text(earlier + '{"id":"c","version":1,"sta')
    (sandbox.work / "go").touch()
    sandbox.host("sh", "-c", f"{sandbox.sentryrun} batch jobs --resume out >> out", check=True)
    assert sorted(result["id"] for result in parse((sandbox.work / "out").read_text())) == list("abcde")


def test_an_interrupted_job_runs_again_with_a_new_change_folder(sandbox):
    changes, out = sandbox.outside / "changes", sandbox.outside / "out"
    script = "if test -e go; then echo 2 > second; else echo 1 > first; sleep 1000; fi"
    (sandbox.work / "jobs").write_text(lines(job("a", script, changes=str(changes))))
    command = [sandbox.sentryrun, "batch", "jobs", "--stage", "."]
    process = sandbox.start_on_host(*command)
    wait_until(lambda: any(path.stat().st_size == 2 for path in changes.glob("objects/*")))
    process.send_signal(signal.SIGINT)
    assert process.communicate()[0] == ""

    out.touch()
    (sandbox.work / "go").touch()
    assert parse(sandbox.host(*command, "--resume", out, check=True).stdout)[0]["exit_code"] == 0
    for folder, made in ((changes, ["second"]), (f"{changes}.interrupted-1", ["first"])):
        listed = json.loads(sandbox.cli("changes", "diff", "--json", folder, check=True).stdout)
        assert [change["path"] for change in listed["changes"]] == made

    other = batch(sandbox, job("b", "true", changes=str(changes)), options=["--resume", out], status=125)
    assert "is not empty" in other["b"]["error"]["message"]
    sandbox.cli("changes", "discard", changes, check=True)
    assert not changes.exists()


def test_resuming_does_not_pass_over_a_job_whose_id_another_has(sandbox):
    out, twin = sandbox.work / "out", job("a", "true")
    out.write_text(lines(*batch(sandbox, twin).values()))
    resumed = sandbox.cli("batch", "-", "--resume", out, input=lines(twin, twin))
    assert resumed.returncode == 125
    assert "line 2: an earlier line has this id" in parse(resumed.stdout)[0]["error"]["message"]

    out.write_text(out.read_text() + resumed.stdout)
    assert sandbox.cli("batch", "-", "--resume", out, input=lines(twin, twin), check=True).stdout == ""


def test_the_jobs_die_with_the_batch(sandbox):
    process = start_two_that_wait(sandbox)
    process.stdout.readline(), process.stdout.readline()
    running = sandbox_processes(sandbox, process)
    process.kill()
    wait_until(lambda: not any(map(is_running, running)))


def test_a_job_cannot_add_to_the_list_of_jobs(sandbox):
    text = lines(job("a", "echo '{}' >> jobs; echo allowed > other"))
    (sandbox.work / "jobs").write_text(text)
    assert len(parse(sandbox.cli("batch", "jobs", "--write", ".").stdout)) == 1
    assert (sandbox.work / "jobs").read_text() == text
    assert (sandbox.work / "other").read_text() == "allowed\n"


def test_a_terminal_gets_a_progress_bar(sandbox):
    (sandbox.work / "jobs").write_text(lines(job("a", "true"), job("b", "false")))
    terminal = Terminal(sandbox)
    terminal.start("sh", "-c", f"{sandbox.sentryrun} batch jobs > out")
    terminal.expect(r"\[#+\] 2/2 jobs, 1 failed\r\n")
    terminal.process.wait()
    terminal.close()
    assert len(parse((sandbox.work / "out").read_text())) == 2
