"""Killing our processes, failing their allocations, and keeping them busy for long."""

import contextlib
import json
import os
import random
import re
import select
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from harness.processes import descendants, name_of
from harness.sandbox import DEFAULT_TIMEOUT

pytestmark = pytest.mark.variants("user")
long = pytest.mark.long
SWEEP_SECONDS = 1800
WITH_NETWORK = ["--allow", "db:1", "--add-host", "db=127.0.0.1"]
BUSY_JOB = "for i in 1 2 3 4; do echo $i | cat > /tmp/x; echo > out; done; sleep 5 &"


def processes_of(stage):
    """Every live process that runs a program from the tests' own copy."""
    found = []
    for link in Path("/proc").glob("[0-9]*/exe"):
        with contextlib.suppress(OSError):
            if link.readlink().is_relative_to(stage.folder):
                found.append(int(link.parent.name))
    return found


def kill_one(process, chance):
    """Gives the victim's name, or None if it had gone."""
    try:
        by_name = {name_of(pid).replace("sentryrun", "supervisor"): pid for pid in descendants(process.pid)}
        by_name["sentryrun"] = process.pid
        name = chance.choice(sorted(by_name))
        pidfd = os.pidfd_open(by_name[name])
    except OSError:
        return None
    try:
        # Only now can the id no longer pass to a stranger.
        if (
            by_name[name] not in (process.pid, *descendants(process.pid))
            or select.select([pidfd], [], [], 0)[0]
        ):
            return None
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
        return name
    except OSError:
        return None
    finally:
        os.close(pidfd)


@pytest.mark.parametrize("kills", [40, pytest.param(1000, marks=long)])
def test_killing_any_process_at_any_moment_leaves_nothing(sandbox, stage, kills):
    chance = random.Random(kills)
    result, temporary = sandbox.outside / "result.json", sandbox.folder / "tmp"
    temporary.mkdir()
    options = ["--write", ".", "--result", result, *WITH_NETWORK]
    environment = {"TMPDIR": str(temporary), "XDG_RUNTIME_DIR": str(temporary)}
    started = time.monotonic()
    sandbox.run("sh", "-c", BUSY_JOB, options=options, env=environment, check=True)
    lifetime = min(time.monotonic() - started, 0.05 if kills < 100 else 0.5)

    victims = []
    while len(victims) < kills:
        process = sandbox.start("sh", "-c", BUSY_JOB, options=options, env=environment)
        time.sleep(chance.uniform(0, lifetime))
        victim = kill_one(process, chance)
        # The pipes close when the last process of the sandbox has gone.
        process.communicate(timeout=DEFAULT_TIMEOUT)
        victims += [victim] if victim else []
        cut_short = {"sentryrun": -signal.SIGKILL, "supervisor": 125}.get(victim)
        if result.exists() or process.returncode != cut_short:
            assert process.returncode in (json.loads(result.read_text())["exit_code"], cut_short)
        result.unlink(missing_ok=True)
        assert list(sandbox.outside.iterdir()) == list(temporary.iterdir()) == []
        assert list(sandbox.home.iterdir()) == []
    print(Counter(victims))
    names = {"sentryrun", "supervisor", "sr-janitor", "sr-sentry", "sr-gofer", "sr-net", "sr-stub"}
    assert names <= set(victims) or kills < 100
    assert processes_of(stage) == []
    assert [path.name for path in sandbox.work.iterdir()] == ["out"]


def kill_after(sandbox, script, options, env=None):
    """Kills the supervisor's process group once the script has run, and waits for all that it started."""
    process = sandbox.start("sh", "-ec", f"{script}; echo done; sleep 100", options=options, env=env)
    assert process.stdout.readline() == "done\n"
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate(timeout=30)


def test_a_killed_run_drops_what_it_staged(sandbox):
    kill_after(sandbox, "mkdir folder; echo new > folder/file", ["--stage", "."])
    assert list(sandbox.home.iterdir()) == list(sandbox.work.iterdir()) == []


def test_a_killed_run_keeps_what_it_held(sandbox):
    kill_after(sandbox, "echo held > .envrc", ["--write", "."])
    [folder] = sandbox.home.glob(".local/state/sentryrun/*/*")
    assert folder.parent.name == "changes"
    assert "+held" in sandbox.cli("changes", "diff", folder, check=True).stdout


@pytest.mark.parametrize("grant", ["--write", "--stage"])
@pytest.mark.parametrize("home", ["missing", "read-only"])
def test_the_home_need_not_be_usable(sandbox, home, grant):
    (sandbox.home / "read-only").mkdir(0o555)
    env = {"HOME": str(sandbox.home / home), "TMPDIR": str(sandbox.outside)}
    assert sandbox.shell("echo x > a; cat a", options=[grant, "."], env=env, check=True).stdout == "x\n"
    kill_after(sandbox, "echo x > b", [grant, "."], env)
    assert [path.name for path in sandbox.home.rglob("*")] == ["read-only"]
    assert list(sandbox.outside.iterdir()) == []


SMALL_JOB = (
    "cd /tmp; mkdir -p d; echo hello | cat > d/f; ln -sf f d/l; mv d/f d/g; ls d /proc/self/fd > /dev/null;"
    'read line < /proc/self/status; cd "$0"; echo x > host; rm -rf host /tmp/d'
)


def sweep(sandbox, step, job, **env):
    command = [sandbox.program("failing_allocations"), str(step), *job]
    options = ["--write", ".", "--result", sandbox.outside / "result.json"]
    env["SENTRYRUN_FAIL_ALLOCATION"] = str(1 << 60)
    done = sandbox.run(*command, options=options, env=env, timeout=SWEEP_SECONDS)
    assert done.returncode == 0, done.stderr[-3000:]
    assert re.fullmatch(r"\d+ -?\d+\n", done.stdout), done.stdout
    runs, growth = map(int, done.stdout.split())
    print(f"{runs} runs met a failure")
    assert growth <= 0
    return runs * step


@pytest.mark.variants("asan")
@pytest.mark.timeout(SWEEP_SECONDS)
@pytest.mark.parametrize("step", [61, pytest.param(1, marks=long)])
def test_each_allocation_of_a_job_may_fail(sandbox, step):
    assert sweep(sandbox, step, ["/bin/sh", "-c", SMALL_JOB, sandbox.work]) > 300


@long
@pytest.mark.variants("asan")
@pytest.mark.parametrize("env", [{}, {"SENTRYRUN_FILES_BY_STREAM": "1"}], ids=["descriptors", "stream"])
def test_each_allocation_of_the_other_parts_may_fail(sandbox, env):
    for number in range(12):
        (folder := sandbox.work / "tree" / str(number % 2)).mkdir(parents=True, exist_ok=True)
        (folder / str(number)).write_text("content")
    assert sweep(sandbox, 1, [sandbox.program("sampler")], **env) > 150


@pytest.mark.variants("asan")
@pytest.mark.parametrize("step", [23, pytest.param(1, marks=long)])
def test_each_allocation_of_the_start_may_fail(sandbox, step):
    statuses = []
    while len(statuses) < 20 // step + 3 or any(statuses[-(20 // step + 3) :]):
        nth = 1 + len(statuses) * step
        done = sandbox.run("/bin/true", env={"SENTRYRUN_FAIL_ALLOCATION": str(nth)}, timeout=30)
        assert done.returncode in (0, 125, 126, 127, 128 + signal.SIGSEGV), (nth, done.stderr)
        assert "Sanitizer" not in done.stderr and "ended early" not in done.stderr, (nth, done.stderr)
        statuses.append(done.returncode)
    assert 125 in statuses


def test_the_shipped_build_injects_no_faults(sandbox):
    assert sandbox.run("true", env={"SENTRYRUN_FAIL_ALLOCATION": "1"}).returncode == 0


# Each round opens, misses and removes names that it has not met before.
CHURN = r"""
$| = 1;
while (<STDIN>) {
    chomp; my $round = $_;
    for my $i (1 .. $ARGV[0]) {
        open(my $file, '<', "tree/$round/$i") or die "$i: $!"; <$file>; stat "tree/$round/absent$i";
        open($file, '>', "/tmp/$round-$i") and unlink "/tmp/$round-$i";
    }
    opendir(my $folder, "tree/$round"); my @names = readdir $folder;
    print "done\n";
}
"""


def holdings(process):
    """The private KiB and the descriptors of the Sentry and of the file gofer."""
    held = {}
    for pid in descendants(process.pid):
        status = Path(f"/proc/{pid}/status").read_text()
        if name_of(pid) in ("sr-sentry", "sr-gofer"):
            descriptors = len(os.listdir(f"/proc/{pid}/fd")) if os.access(f"/proc/{pid}/fd", os.R_OK) else 0
            held[name_of(pid)] = (int(re.findall(r"RssAnon:\s*(\d+)", status)[0]), descriptors)
    return held


@long
def test_a_long_job_holds_a_bounded_amount(sandbox):
    rounds, files = 10, 20000
    for number in range(rounds):
        folder = sandbox.work / "tree" / str(number)
        folder.mkdir(parents=True)
        for name in range(1, files + 1):
            os.mknod(folder / str(name), 0o644)
    options = ["--result", sandbox.outside / "result.json"]
    process = sandbox.start("perl", "-e", CHURN, str(files), options=options, stdin=subprocess.PIPE)
    history = []
    for number in range(rounds):
        process.stdin.write(f"{number}\n")
        process.stdin.flush()
        assert process.stdout.readline() == "done\n"
        history.append(holdings(process))
    print(history)
    for name, (kib, descriptors) in history[-1].items():
        assert kib <= history[rounds // 2][name][0] * 1.1 + 1024, history
        assert descriptors < 1024, history
