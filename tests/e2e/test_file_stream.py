"""Files over a plain byte stream, as a virtual machine gets them. The debug build can do so without one."""

import contextlib
import fcntl
import os
import sqlite3
import subprocess
import textwrap
import time

import pytest

from harness.variants import BUILD

pytestmark = pytest.mark.variants("asan")
WRITE = ["--write", "."]

# Runs each line that it is sent, and answers with its value.
OBEDIENT = """
import fcntl, mmap, os, sys
for line in sys.stdin:
    print(repr(eval(line)), flush=True)
"""


@pytest.fixture(autouse=True)
def by_stream(sandbox):
    sandbox.environment["SENTRYRUN_FILES_BY_STREAM"] = "1"


def start_obedient(sandbox, options=WRITE):
    process = sandbox.start("/usr/bin/python3", "-Sc", OBEDIENT, options=options, stdin=subprocess.PIPE)

    def ask(line):
        print(line, file=process.stdin, flush=True)
        answer = process.stdout.readline()
        assert answer, process.stderr.read()
        return answer.strip()

    return ask


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def write_in_place(path, offset, data):
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), data, offset)


@pytest.mark.parametrize("name", ["grant_test", "inotify_test", "mapped_file_test"])
def test_guest_tests_of_files_pass(sandbox, name):
    program = sandbox.stage.copy(BUILD / "tests/guest" / name)
    sandbox.run(program, options=[*WRITE, "--read", program], check=True)


def test_host_edits_show_in_reads_and_mappings_and_stores_reach_the_host(sandbox):
    path = sandbox.work / "file"
    path.write_bytes(b"aaaa")
    ask = start_obedient(sandbox)
    ask("(fd := os.open('file', os.O_RDWR))")
    for text in (b"bbbb", b"cccc"):
        ask("os.pread(fd, 9, 0)")
        write_in_place(path, 0, text)
        eventually(lambda text=text: ask("os.pread(fd, 9, 0)") == repr(text))

    ask("(view := mmap.mmap(fd, 0)).write(b'1'), view.flush()")
    assert path.read_bytes() == b"1ccc"
    # No call is made that would bring either change across.
    ask("view.write(b'2')")
    write_in_place(path, 3, b"4")
    eventually(lambda: path.read_bytes() == b"12c4" and ask("view[:]") == repr(b"12c4"))

    ask("view.write(b'3'), view.close()")
    assert path.read_bytes() == b"1234"


def test_whoever_takes_a_lock_reads_what_its_last_holder_wrote(sandbox):
    path = sandbox.work / "file"
    path.write_bytes(b"\0")
    ask = start_obedient(sandbox)
    ask("(fd := os.open('file', os.O_RDWR))")
    step = "os.pwrite(fd, bytes([os.pread(fd, 1, 0)[0] + 1]), 0), os.pread(fd, 1, 0)"
    with path.open("r+b", buffering=0) as file:
        for _ in range(20):
            ask(f"fcntl.lockf(fd, fcntl.LOCK_EX), {step}, fcntl.lockf(fd, fcntl.LOCK_UN)")
            fcntl.lockf(file, fcntl.LOCK_EX)
            write_in_place(path, 0, bytes([os.pread(file.fileno(), 1, 0)[0] + 1]))
            fcntl.lockf(file, fcntl.LOCK_UN)
    assert path.read_bytes() == bytes([40])


def test_stores_of_a_process_that_outlives_the_command_are_kept(sandbox):
    (sandbox.work / "file").write_text("before")
    script = """
        import mmap, os, signal
        done, tell = os.pipe()
        if os.fork() == 0:
            view = mmap.mmap(os.open("file", os.O_RDWR), 0)
            view.write(b"stored")
            os.close(tell)
            signal.pause()
        os.close(tell)
        os.read(done, 1)
        os._exit(0)
    """
    sandbox.python(textwrap.dedent(script), options=WRITE, check=True)
    assert (sandbox.work / "file").read_text() == "stored"


def test_stores_to_a_staged_file_stay_off_the_host_until_applied(sandbox):
    path, changes = sandbox.work / "file", sandbox.outside / "changes"
    path.write_text("before")
    script = "import mmap, os; mmap.mmap(os.open('file', os.O_RDWR), 0).write(b'stored')"
    sandbox.python(script, options=["--stage", ".", "--changes", changes], check=True)
    assert path.read_text() == "before"
    sandbox.cli("changes", "apply", changes, check=True)
    assert path.read_text() == "stored"


def test_processes_share_a_database_in_wal_mode(sandbox):
    script = """
        import os, sqlite3
        sqlite3.connect("db").executescript("pragma journal_mode=wal; create table t(n)").connection.close()
        for _ in range(3):
            if os.fork() == 0:
                db = sqlite3.connect("db", timeout=100, isolation_level=None)
                db.execute("pragma synchronous=off")
                for _ in range(40):
                    db.execute("insert into t select count(*) from t")
                os._exit(0)
        assert [os.wait()[1] for _ in range(3)] == [0, 0, 0]
    """
    sandbox.python(textwrap.dedent(script), options=WRITE, check=True)
    with contextlib.closing(sqlite3.connect(sandbox.work / "db")) as db:
        assert [n for (n,) in db.execute("select n from t order by n")] == list(range(120))


def test_the_host_can_run_a_program_once_it_is_closed_inside(sandbox):
    ask = start_obedient(sandbox)
    ask("(fd := os.open('program', os.O_CREAT | os.O_WRONLY, 0o755))")
    ask("os.write(fd, open('/bin/true', 'rb').read()), os.close(fd)")

    def runs():
        with contextlib.suppress(OSError):
            return sandbox.host(sandbox.work / "program").returncode == 0

    eventually(runs)
