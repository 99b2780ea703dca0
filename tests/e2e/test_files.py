"""What the VFS keeps to itself, and what it shares with the host."""

import fcntl
import subprocess
import textwrap

import pytest

WRITE = ["--write", "."]


def start_python(sandbox, script):
    command = ["/usr/bin/python3", "-u", "-c", textwrap.dedent(script)]
    return sandbox.start(*command, options=WRITE, stdin=subprocess.PIPE)


def step(process):
    process.stdin.write("\n")
    process.stdin.flush()
    return process.stdout.readline().strip()


def can_lock(take, *arguments):
    try:
        take(*arguments)
    except BlockingIOError:
        return False
    return True


def test_special_files_never_reach_the_host(sandbox):
    script = """
        mkfifo fifo && echo plain > file && mkdir folder && mv fifo folder/
        python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'
        echo through > folder/fifo & cat folder/fifo
        stat -c %F folder/fifo socket
    """
    assert sandbox.shell(script, WRITE, check=True).stdout == "through\nfifo\nsocket\n"
    assert sorted(path.name for path in sandbox.work.rglob("*")) == ["file", "folder"]


def test_folders_above_a_grant_list_only_it(sandbox):
    (sandbox.outside / "shown").write_text("yes")
    (sandbox.outside / "hidden").write_text("no")
    options = ["--read", f"{sandbox.outside}/shown:/data/deep/file"]
    result = sandbox.shell("find /data; cat /data/deep/../deep/file; touch /data/new", options)
    assert result.stdout == "/data\n/data/deep\n/data/deep/file\nyes"
    assert "Read-only file system" in result.stderr


def test_mount_point_inside_a_grant_is_not_made_on_the_host(sandbox):
    options = [*WRITE, "--scratch", f"{sandbox.work}/made/up"]
    result = sandbox.shell(
        "touch made/up/file; ! touch made/lost; ! rmdir made/up; find .", options, check=True
    )
    assert result.stdout.split() == [".", "./made", "./made/up", "./made/up/file"]
    assert not any(sandbox.work.iterdir())


@pytest.mark.parametrize(("flag", "content"), [("--write", "new\n"), ("--read", "the old content\n")])
def test_rename_onto_a_granted_file_replaces_its_content(sandbox, flag, content):
    settings = sandbox.outside / "settings"
    settings.write_text("the old content\n")
    script = (
        "import os; print('new', file=open('/tmp/draft', 'w'), flush=True); os.rename('/tmp/draft', '/tmp/a')"
    )
    result = sandbox.shell(
        'python3 -c "$S"; ls /tmp/draft', [flag, f"{settings}:/tmp/a", "-e", f"S={script}"]
    )
    assert settings.read_text() == content
    assert result.stdout == ("" if flag == "--write" else "/tmp/draft\n")


@pytest.mark.parametrize(("suffix", "status"), [("", 0), (":noexec", 126)])
def test_noexec_scratch_runs_nothing(sandbox, suffix, status):
    result = sandbox.shell("cp /bin/true /extra && /extra/true", ["--scratch", f"/extra{suffix}"])
    assert result.returncode == status


def test_host_sees_the_union_of_the_locks_inside(sandbox):
    (sandbox.work / "file").touch()
    process = start_python(
        sandbox,
        """
        import fcntl, struct
        def share(file, start, length):
            fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_RDLCK, 0, start, length, 0))
            fcntl.flock(file, fcntl.LOCK_SH)
        wide, narrow = open("file"), open("file")
        input(); share(wide, 0, 3); share(narrow, 1, 1); print("both")
        input(); wide.close(); print("narrow")
        input(); narrow.close(); print("none")
        input()
        """,
    )

    def free():
        how = fcntl.LOCK_EX | fcntl.LOCK_NB
        with open(sandbox.work / "file", "w") as file:
            ranges = [can_lock(fcntl.lockf, file, how, 1, start) for start in range(3)]
            return ranges, can_lock(fcntl.flock, file, how)

    assert (step(process), free()) == ("both", ([False, False, False], False))
    assert (step(process), free()) == ("narrow", ([True, False, True], False))
    assert (step(process), free()) == ("none", ([True, True, True], True))


@pytest.mark.parametrize("kind", ["lockf", "flock"])
def test_lock_waits_for_a_host_process(sandbox, kind):
    with open(sandbox.work / "file", "w") as file:
        getattr(fcntl, kind)(file, fcntl.LOCK_EX)
        process = start_python(
            sandbox,
            f"""
            import fcntl
            file = open("file", "r+")
            try:
                fcntl.{kind}(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                print("held")
            fcntl.{kind}(file, fcntl.LOCK_EX)
            print(file.read())
            """,
        )
        assert process.stdout.readline() == "held\n"
        file.write("written under the lock")
        file.flush()
    assert process.stdout.readline() == "written under the lock\n"


@pytest.mark.variants("seccomp", "asan")
def test_small_scratch_files_need_no_host_descriptors(sandbox):
    script = """
        import mmap, os
        for number in range(3000):
            with open(f"/tmp/{number}", "w+b", buffering=0) as file:
                file.write(str(number).encode())
                if number % 2:
                    mmap.mmap(file.fileno(), 0).close()
        print(all(open(f"/tmp/{number}").read() == str(number) for number in range(0, 3000, 7)))
    """
    line = sandbox.command_line("/usr/bin/python3", "-c", textwrap.dedent(script))
    assert sandbox.host("prlimit", "--nofile=512", *line, check=True).stdout == "True\n"


def test_rename_onto_another_name_of_the_same_granted_file_keeps_it(sandbox):
    (sandbox.work / "file").write_text("kept")
    sandbox.python("import os; os.rename('file', '/tmp/a')", [*WRITE, "--write", "file:/tmp/a"], check=True)
    assert (sandbox.work / "file").read_text() == "kept"


@pytest.mark.parametrize("folder", ["shared", "/tmp/shared"])
def test_racing_changes_leave_listing_and_lookup_in_agreement(sandbox, folder):
    script = f"""
        import contextlib, os, random
        os.mkdir({folder!r}); os.chdir({folder!r})
        def name():
            return "/".join(random.choices("abc", k=random.randint(1, 2)))
        changes = [
            lambda: os.mkdir(name()), lambda: os.rmdir(name()), lambda: os.unlink(name()),
            lambda: os.rename(name(), name()), lambda: os.link(name(), name()), lambda: os.mkfifo(name()),
            lambda: os.close(os.open(name(), os.O_CREAT | os.O_RDWR, 0o644)), lambda: os.listdir(name()),
        ]
        for seed in range(4):
            if os.fork() == 0:
                random.seed(seed)
                for _ in range(1500):
                    with contextlib.suppress(OSError):
                        random.choice(changes)()
                os._exit(0)
        assert [os.wait()[1] for _ in range(4)] == [0] * 4
        for parent in filter(os.path.isdir, ".abc"):
            found = [child for child in "abc" if os.path.lexists(f"{{parent}}/{{child}}")]
            assert found == sorted(os.listdir(parent)), parent
    """
    sandbox.python(textwrap.dedent(script), WRITE, check=True)
