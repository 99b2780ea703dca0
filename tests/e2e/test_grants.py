"""A grant as the workload and host processes share it: edits, locks, events, owners and special files."""

import fcntl
import os
import stat
import struct
import textwrap
import time
from pathlib import Path

import pytest

from harness.processes import helpers_of, name_of

pytestmark = pytest.mark.variants("seccomp", "user", "asan")

WRITE = ("--write", ".")
# How soon a host edit must show. A test waits this long, and then allows no second look.
VISIBLE_WITHIN = 0.1


class Workload:
    """A Python in the sandbox that evaluates one line at a time."""

    LOOP = textwrap.dedent("""
        import fcntl, os, struct, sys, time
        from pathlib import Path
        for line in sys.stdin:
            try:
                print(repr(eval(line)), flush=True)
            except OSError as error:
                print(type(error).__name__, flush=True)
    """)

    def __init__(self, sandbox, options=WRITE):
        self.process = sandbox.start("/usr/bin/python3", "-c", self.LOOP, options=options, stdin=-1)

    def send(self, line):
        print(line, file=self.process.stdin, flush=True)

    def receive(self):
        return self.process.stdout.readline().strip()

    def __call__(self, line):
        self.send(line)
        return self.receive()


def replace(path, text):
    fresh = path.with_name("fresh")
    fresh.write_text(text)
    fresh.rename(path)


def test_host_edits_show_inside(sandbox):
    work = sandbox.work
    for name in ("edited", "replaced", "removed"):
        (work / name).write_text("old")
    (work / "link").symlink_to("edited")
    inside = Workload(sandbox)
    look = "{name: Path(name).read_text() for name in sorted(os.listdir())}, os.path.getsize('edited')"
    assert inside(look) == repr((dict.fromkeys(["edited", "link", "removed", "replaced"], "old"), 3))
    assert inside("os.stat('made')") == "FileNotFoundError"

    (work / "edited").write_text("longer")
    replace(work / "replaced", "new")
    (work / "removed").unlink()
    (work / "made").write_text("made")
    (work / "link").unlink()
    (work / "link").symlink_to("made")
    time.sleep(VISIBLE_WITHIN)
    assert inside("os.path.exists('made'), os.path.exists('removed')") == "(True, False)"
    assert inside(look) == repr(({"edited": "longer", "link": "made", "made": "made", "replaced": "new"}, 6))


def test_a_stale_cache_never_fails_a_write(sandbox):
    (sandbox.work / "replaced").write_text("old")
    inside = Workload(sandbox)
    assert inside("os.path.exists('replaced'), os.path.exists('made')") == "(True, False)"
    replace(sandbox.work / "replaced", "the host's")
    (sandbox.work / "made").write_text("the host's")
    for name in ("replaced", "made"):
        (sandbox.work / name).chmod(0o666)
    assert inside("Path('replaced').write_text('a'), Path('made').write_text('b')") == "(1, 1)"
    assert [(sandbox.work / name).read_text() for name in ("replaced", "made")] == ["a", "b"]


def test_a_file_granted_for_reading_shows_its_successor_however_often_it_is_opened(sandbox):
    granted = sandbox.outside / "settings"
    granted.write_text("old")
    inside = Workload(sandbox, ("--read", f"{granted}:/tmp/settings"))
    assert inside("(held := open('/tmp/settings')).read()") == "'old'"
    replace(granted, "the host's")
    read = "Path('/tmp/settings').read_text()"
    reads = f"[(time.sleep({VISIBLE_WITHIN} / 20), {read}) for _ in range(20)]"
    assert inside(f"{reads}[-1][1]") == repr("the host's")


def test_a_granted_file_is_whichever_has_its_name(sandbox):
    granted = sandbox.outside / "settings"
    granted.write_text("old")
    inside = Workload(sandbox, ("--write", f"{granted}:/tmp/settings"))
    assert inside("Path('/tmp/settings').read_text()") == "'old'"
    replace(granted, "the host's")
    granted.chmod(0o666)
    time.sleep(VISIBLE_WITHIN)
    assert inside("Path('/tmp/settings').read_text()") == repr("the host's")

    assert (
        inside("Path('/tmp/draft').write_text('saved'), os.rename('/tmp/draft', '/tmp/settings')")
        == "(5, None)"
    )
    assert granted.read_text() == "saved"
    assert os.listdir(sandbox.outside) == ["settings"]


def test_a_read_grant_holds_inside_a_write_grant(sandbox):
    (sandbox.work / "above/kept").mkdir(parents=True)
    (sandbox.work / "above/kept/file").write_text("original")
    script = """
        echo x >above/kept/file; ln above/kept/file link; mv above moved; rm -r above/kept
        echo x >above/new"""
    assert sandbox.shell(script, (*WRITE, "--read", "above/kept")).returncode == 0
    assert (sandbox.work / "above/kept/file").read_text() == "original"
    assert os.listdir(sandbox.work) == ["above"]
    assert (sandbox.work / "above/new").read_text() == "x\n"


def test_a_grant_of_everything_leaves_out_the_hosts_processes(sandbox):
    (sandbox.work / "file").write_text("granted\n")
    script = (
        f"cat file /host/proc/{os.getpid()}/cmdline /proc/self/comm; ls /host/usr >/dev/null && echo seen"
    )
    assert sandbox.shell(script, ("--read", "/:/host")).stdout == "granted\ncat\nseen\n"
    assert sandbox.run("cat", "/proc/self/comm", options=("--read", "/")).stdout == "cat\n"


def test_symlinks_resolve_in_the_workloads_view(sandbox):
    canary = sandbox.outside / "canary"
    canary.write_text("secret")
    (sandbox.work / "out").symlink_to(canary)
    (sandbox.work / "in").symlink_to("/tmp/private")
    result = sandbox.shell("cat out; echo x >out; echo inside >/tmp/private; cat in", WRITE)
    assert result.stdout == "inside\n"
    assert canary.read_text() == "secret"


def test_special_files_owners_and_set_id_bits_stay_inside(sandbox):
    os.mkfifo(sandbox.work / "hosts")
    script = """set -e
        mkfifo made
        for fifo in made hosts; do echo $fifo >$fifo & cat $fifo; wait; done
        touch program; chown 12:34 program; chmod 6755 program
        sleep 0.1; stat -c '%u:%g %a' program"""
    result = sandbox.shell(script, (*WRITE, "--user", "0"), check=True)
    assert result.stdout == "made\nhosts\n12:34 6755\n"
    assert sorted(os.listdir(sandbox.work)) == ["hosts", "program"]
    on_host = (sandbox.work / "program").stat()
    assert (on_host.st_uid, on_host.st_gid, stat.S_IMODE(on_host.st_mode)) == (
        sandbox.uid,
        sandbox.gid,
        0o755,
    )


def test_the_callers_files_are_the_users(sandbox):
    (sandbox.work / "private").write_text("")
    (sandbox.work / "private").chmod(0o600)
    script = "echo x >private && touch new && stat -c %u:%g private new"
    assert sandbox.shell(script, (*WRITE, "--user", "1234:5678")).stdout == "1234:5678\n" * 2
    assert (sandbox.work / "new").stat().st_uid == sandbox.uid


def host_can(lock, *arguments):
    try:
        lock(*arguments)
    except BlockingIOError:
        return False
    return True


def test_range_locks_hold_between_the_sandbox_and_the_host(sandbox):
    with (sandbox.work / "data").open("w+") as host:
        inside = Workload(sandbox)
        inside("(reader := open('data')), (writer := open('data', 'a'))")
        assert inside("fcntl.lockf(reader, fcntl.LOCK_SH, 10, 0)") == "None"
        assert inside("fcntl.lockf(writer, fcntl.LOCK_EX, 5, 5)") == "None"
        assert host_can(fcntl.lockf, host, fcntl.LOCK_SH | fcntl.LOCK_NB, 5, 0)
        assert not host_can(fcntl.lockf, host, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, 0)
        assert not host_can(fcntl.lockf, host, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, 5)

        fcntl.lockf(host, fcntl.LOCK_EX, 4, 20)
        assert inside("fcntl.lockf(writer, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, 21)") == "BlockingIOError"
        question = struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 10, 0, 0)
        answer = inside(f"struct.unpack('hhqq8x', fcntl.fcntl(writer, fcntl.F_GETLK, {question}))")
        assert answer == repr((fcntl.F_WRLCK, 0, 20, 4))
        inside.send("fcntl.lockf(writer, fcntl.LOCK_EX, 1, 21)")
        fcntl.lockf(host, fcntl.LOCK_UN)
        assert inside.receive() == "None"

        inside("writer.close()")
        assert host_can(fcntl.lockf, host, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_flock_holds_between_the_sandbox_and_the_host(sandbox):
    with (sandbox.work / "data").open("w") as host:
        inside = Workload(sandbox)
        assert inside("fcntl.flock(held := open('data'), fcntl.LOCK_EX)") == "None"
        assert not host_can(fcntl.flock, host, fcntl.LOCK_SH | fcntl.LOCK_NB)
        inside("held.close()")
        assert host_can(fcntl.flock, host, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert inside("fcntl.flock(open('data'), fcntl.LOCK_SH | fcntl.LOCK_NB)") == "BlockingIOError"


def test_flock_holds_on_a_folder(sandbox):
    host = os.open(sandbox.work, os.O_RDONLY)
    inside = Workload(sandbox)
    assert inside("fcntl.flock(held := os.open('.', os.O_RDONLY), fcntl.LOCK_EX)") == "None"
    assert not host_can(fcntl.flock, host, fcntl.LOCK_SH | fcntl.LOCK_NB)
    inside("os.close(held)")
    assert host_can(fcntl.flock, host, fcntl.LOCK_EX | fcntl.LOCK_NB)
    os.close(host)


def test_node_sees_a_file_that_the_host_makes(sandbox):
    script = """
        const fs = require('fs');
        const watcher = fs.watch('.', (kind, name) => {
            console.log(kind, name, fs.existsSync(name));
            watcher.close();
        });
        console.log(fs.existsSync('made'));"""
    node = sandbox.start("node", "-e", script)
    assert node.stdout.readline() == "false\n"
    (sandbox.work / "made").touch()
    assert node.stdout.read() == "rename made true\n"


def helper_descriptors(process, name):
    """What the descriptors of one of a run's helpers lead to."""
    for child in helpers_of(process.pid):
        if name_of(child) == name:
            return [os.readlink(link) for link in Path(f"/proc/{child}/fd").iterdir()]
    raise AssertionError(f"no {name}")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can look into the helpers")
def test_reading_a_large_tree_holds_few_host_descriptors(sandbox):
    for number in range(1500):
        (sandbox.work / str(number % 300)).mkdir(exist_ok=True)
        (sandbox.work / str(number % 300) / str(number)).write_text("x")
    inside = Workload(sandbox)
    assert inside("sum(len(path.read_text()) for path in Path().glob('*/*'))") == "1500"
    in_sentry = [
        path for path in helper_descriptors(inside.process, "sr-sentry") if str(sandbox.work) in path
    ]
    assert len(in_sentry) <= 256
    assert not any(os.path.isdir(path) for path in in_sentry)
    in_gofer = helper_descriptors(inside.process, "sr-gofer")
    assert [path for path in in_gofer if str(sandbox.work) in path] == [str(sandbox.work)]
    assert "anon_inode:inotify" not in in_gofer
