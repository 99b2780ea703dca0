"""A staged grant behaves as a normal disk, and the host's tree stays as it was."""

import os
import shutil
import textwrap

import pytest

from harness.variants import BUILD, REPOSITORY

pytestmark = pytest.mark.variants("seccomp")

STAGE = ("--stage", ".")


def snapshot(folder):
    """All that a change would disturb."""
    found = {}
    for path in [folder, *folder.rglob("*")]:
        status = path.lstat()
        content = path.read_bytes() if path.is_file() else None
        found[path.relative_to(folder)] = (status.st_ino, status.st_mode, status.st_mtime_ns, content)
    return found


def fill(folder, names):
    first, second, third, *_ = names
    for path in (f"{first}/{first}", f"{first}/{second}", second):
        (folder / path).mkdir(parents=True)
    for path in (f"{first}/{first}/{third}", f"{first}/{third}", f"{second}/{first}", third):
        (folder / path).write_text(path)


def run_random_changes(sandbox, seed, names, options):
    shutil.copy(REPOSITORY / "tests/programs/random_changes.py", sandbox.home)
    command = ("/usr/bin/python3", sandbox.home / "random_changes.py", str(seed), "400", *names)
    inside = sandbox.run(*command, options=(*options, "--read", command[1]), check=True)
    native = sandbox.host(*command, cwd=sandbox.outside, check=True)
    assert inside.stdout.splitlines() == native.stdout.splitlines()


@pytest.mark.parametrize("seed", range(6))
def test_random_changes_give_what_a_disk_gives(sandbox, seed):
    for folder in (sandbox.work, sandbox.outside):
        fill(folder, "abc")
    before = snapshot(sandbox.work)
    run_random_changes(sandbox, seed, "abc", STAGE)
    assert snapshot(sandbox.work) == before


@pytest.mark.parametrize("seed", range(6))
def test_random_changes_are_held_as_they_would_be_made(sandbox, seed):
    names = ["a", ".idea", "b"]
    for folder in (sandbox.work, sandbox.outside):
        fill(folder, names)

    def protected():
        return {path: state for path, state in snapshot(sandbox.work).items() if ".idea" in path.parts}

    before = protected()
    run_random_changes(sandbox, seed, names, ("--write", "."))
    assert protected() == before


@pytest.mark.variants("user", "asan")
@pytest.mark.parametrize(
    "program", ["file_test", "path_test", "file_lock_test", "grant_test", "inotify_test"]
)
def test_the_file_syscalls_work_on_it(sandbox, program):
    copy = sandbox.stage.copy(BUILD / "tests/guest" / program)
    sandbox.run(copy, options=(*STAGE, "--read", copy), check=True)
    assert os.listdir(sandbox.work) == []


@pytest.mark.variants("user", "asan")
def test_a_file_stays_itself_when_it_is_copied(sandbox):
    for name in ("read", "mapped", "locked", "linked", "removed", "folder/file"):
        (sandbox.work / name).parent.mkdir(exist_ok=True)
        (sandbox.work / name).write_text("old")
    os.link(sandbox.work / "linked", sandbox.work / "twin")
    os.setxattr(sandbox.work / "read", "user.note", b"kept")
    before = snapshot(sandbox.work)
    script = """
        import fcntl, mmap, os, time
        def write(name):
            with open(name, 'r+') as file:
                file.write('newer')

        reader, was = open('read'), os.stat('read')
        write('read')
        assert reader.read() == 'newer' and os.getxattr('read', 'user.note') == b'kept'
        assert os.path.samestat(was, os.stat('read')) and os.path.samestat(was, os.fstat(reader.fileno()))

        mapping = mmap.mmap(os.open('mapped', os.O_RDONLY), 3, prot=mmap.PROT_READ)
        write('mapped')
        assert mapping[:] == b'new'
        mmap.mmap(os.open('mapped', os.O_RDWR), 3)[:] = b'NEW'
        assert mapping[:] == b'NEW' and open('mapped').read() == 'NEWer'

        holder = open('locked')
        fcntl.flock(holder, fcntl.LOCK_SH)
        writer = open('locked', 'r+')
        fcntl.lockf(writer, fcntl.LOCK_EX)
        try:
            fcntl.flock(writer, fcntl.LOCK_EX | fcntl.LOCK_NB)
            print('locked twice')
        except BlockingIOError:
            pass

        write('linked')
        os.remove('linked')
        reader = open('removed')
        write('removed')
        os.remove('removed')
        os.chdir('folder')
        was = os.stat('.')
        os.rename('../folder', '../moved')
        os.chmod('.', 0o750)
        open('added', 'x')
        time.sleep(0.1)
        assert open('../twin').read() == 'newer' and os.stat('../twin').st_nlink == 1
        assert reader.read() == 'newer' and os.fstat(reader.fileno()).st_nlink == 0
        assert os.path.samestat(was, os.stat('../moved')) and os.stat('.').st_mtime_ns > was.st_mtime_ns
        assert sorted(os.listdir()) == ['added', 'file']"""
    assert sandbox.python(textwrap.dedent(script), STAGE, check=True).stdout == ""
    assert snapshot(sandbox.work) == before


@pytest.mark.variants("seccomp", "ptrace", "asan")
def test_a_shared_mapping_of_any_size_copies_nothing_and_sees_later_writes(sandbox):
    for name in ("huge", "unchanged"):
        (sandbox.work / name).write_text("old")
    os.truncate(sandbox.work / "huge", 1 << 30)
    script = """
        import mmap, os
        def mapped(name):
            with open(name) as file:
                return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)

        huge, unchanged = mapped('huge'), mapped('unchanged')
        assert huge[:3] == b'old'
        (ready, say_ready), (written, say_written) = os.pipe(), os.pipe()
        for spins in (True, False):
            if os.fork() == 0:
                os.write(say_ready, b'.')
                while spins and huge[:3] == b'old':
                    pass
                if not spins:
                    os.read(written, 1)
                os._exit(huge[:3] != b'new')
            os.read(ready, 1)
        os.write(os.open('huge', os.O_WRONLY), b'new')
        os.write(say_written, b'.')
        print(huge[:3], unchanged[:], os.wait()[1], os.wait()[1])"""
    changes = sandbox.outside / "changes"
    done = sandbox.python(textwrap.dedent(script), (*STAGE, "--changes", changes), check=True)
    assert done.stdout == "b'new' b'old' 0 0\n"
    assert [path.stat().st_size for path in (changes / "objects").iterdir()] == [1 << 30]


@pytest.mark.variants("user", "asan")
def test_a_lost_hard_link_lowers_the_count_of_the_others(sandbox):
    (sandbox.work / "kept").write_text("old")
    for name in ("removed", "replaced", "moved", "last"):
        os.link(sandbox.work / "kept", sandbox.work / name)
    before = snapshot(sandbox.work)
    script = """count() { sleep 0.1; find . -name kept -printf %n; stat -c %h kept; }
        rm removed; count; touch new; mv new replaced; count; mv moved away; count; rm away; count
        echo new >kept; count; cat last; rm last; count"""
    assert sandbox.shell(script, STAGE, check=True).stdout.split() == [
        "44",
        "33",
        "33",
        "22",
        "22",
        "new",
        "11",
    ]
    assert snapshot(sandbox.work) == before


def test_a_large_folder_lists_each_name_once(sandbox):
    for number in range(1500):
        (sandbox.work / f"host{number}").touch()
    script = """
        import os
        for number in range(0, 1500, 2):
            os.rename(f'host{number}', f'moved{number}')
        wanted = [f'host{n}' if n % 2 else f'moved{n}' for n in range(1500)]
        assert sorted(os.listdir()) == sorted(wanted)"""
    sandbox.python(textwrap.dedent(script), STAGE, check=True)


def test_a_move_copies_nothing_and_a_copy_keeps_its_holes(sandbox):
    for name in ("moved", "written"):
        with (sandbox.work / name).open("wb") as file:
            file.seek(1 << 32)
            file.write(b"end")
    changes = sandbox.outside / "changes"
    script = "mv moved elsewhere; printf ed >>written; tail -qc 5 written"
    assert sandbox.shell(script, (*STAGE, "--changes", changes), check=True).stdout == "ended"
    assert [path.stat().st_blocks < 1000 for path in (changes / "objects").iterdir()] == [True]


def test_the_deepest_grant_decides(sandbox):
    for name in ("staged/file", "staged/written/file", "staged/read/file", "single"):
        (sandbox.work / name).parent.mkdir(parents=True, exist_ok=True)
        (sandbox.work / name).write_text("old\n")
    options = ["--write", ".", "--stage", "staged", "--write", "staged/written", "--read", "staged/read"]
    names = "single staged/file staged/written/file staged/read/file"
    result = sandbox.shell(f"echo new | tee {names} >/dev/null; cat {names}", [*options, "--stage", "single"])
    assert result.stdout == "new\nnew\nnew\nold\n"
    assert [(sandbox.work / name).read_text() for name in names.split()] == [
        "old\n",
        "old\n",
        "new\n",
        "old\n",
    ]
