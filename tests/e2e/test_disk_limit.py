"""Every way to add to the disk is held to limits.disk."""

import subprocess

import pytest

from harness.reports import run_for_result

KIB, MIB = 1 << 10, 1 << 20
pytestmark = pytest.mark.variants("user", "asan")

# `until_full(step)` repeats a step until it gets ENOSPC, and prints how often it worked.
PRELUDE = """
import errno, mmap, os
KIB = 1024
def is_refused(step, *arguments):
    try:
        step(*arguments)
    except OSError as error:
        if error.errno == errno.ENOSPC:
            return True
        raise
    return False
def until_full(step, most=40):
    print(next((i for i in range(most) if is_refused(step, i)), "never"))
def create(name):
    return os.open(name, os.O_RDWR | os.O_CREAT)
"""


def run_script(sandbox, script, *options):
    command = ["/usr/bin/python3", "-I", "-S", "-c", PRELUDE + script]
    done, result = run_for_result(sandbox, *command, options=["--disk", "1M", *options])
    assert done.returncode == 0, done.stderr
    return done.stdout.split(), result


def room_taken(folder):
    return sum(path.lstat().st_blocks * 512 for path in folder.rglob("*") if not path.is_dir())


def make_files(sandbox, count, size):
    for number in range(count):
        (sandbox.work / str(number)).write_bytes(b"x" * size)


def staging(sandbox):
    return ["--stage", ".", "--changes", sandbox.outside / "changes"]


@pytest.mark.parametrize("grant", ["--write", "--stage"])
def test_it_counts_what_is_added_everywhere_and_gives_back(sandbox, grant):
    (sandbox.work / "old").write_bytes(bytes(4 * MIB))
    script = """
        for i in 1 2 3; do head -c 800K /dev/zero > a && head -c 800K /dev/zero > a && rm a || exit; done
        head -c 512K /dev/zero > /tmp/half; head -c 2M /dev/zero > b; wc -c < b
        truncate -s 2M b || fallocate -l 2M b || mkdir folder || ln b c || echo more >> b || echo full"""
    done, result = run_for_result(sandbox, "sh", "-c", script, options=[grant, ".", "--disk", "1M"])
    assert done.stdout == "524288\nfull\n"
    assert result["disk_bytes"] == MIB
    on_host = sum(path.stat().st_size for path in sandbox.work.iterdir())
    assert on_host == 4 * MIB + (MIB // 2 if grant == "--write" else 0)


@pytest.mark.variants("user")
@pytest.mark.parametrize("change", ["true >>", "chmod 600", "touch", "truncate -s 500K", "ln -t folder"])
def test_a_staged_copy_that_would_not_fit_is_refused(sandbox, change):
    (sandbox.work / "folder").mkdir()
    for name in "abc":
        (sandbox.work / name).write_bytes(bytes(600 * KIB))
    script = f"{change} a && echo fits; {change} b || echo full; mv b d; echo new > c; cat c"
    done, result = run_for_result(sandbox, "bash", "-c", script, options=["--stage", ".", "--disk", "1M"])
    assert done.stdout == "fits\nfull\nnew\n"
    assert "No space" in done.stderr
    assert result["disk_bytes"] <= MIB


def test_copies_that_are_under_way_together_share_the_room(sandbox):
    make_files(sandbox, 12, 600 * KIB)
    script = """
go, release = os.pipe()
for number in range(12):
    os.stat(str(number))
    if os.fork() == 0:
        os.close(release); os.read(go, 1)
        os._exit(is_refused(create, str(number)))
os.close(release)
print(sum(os.wait()[1] == 0 for _ in range(12)))"""
    words, result = run_script(sandbox, script, *staging(sandbox))
    assert (words, result["disk_bytes"]) == (["1"], 600 * KIB)
    assert room_taken(sandbox.outside / "changes") < MIB


def test_a_copy_counts_though_its_call_fails(sandbox):
    make_files(sandbox, 8, 300 * KIB)
    script = """
def step(i):
    try: os.removexattr(str(i), "user.absent")
    except OSError as error:
        if error.errno == errno.ENOSPC: raise
until_full(step, 8)"""
    assert run_script(sandbox, script, *staging(sandbox))[0] == ["3"]


@pytest.mark.parametrize("drop", ["os.unlink(name)", "open(name, 'w').close()", "os.truncate(name, 0)"])
def test_dropping_the_hosts_file_from_a_stage_frees_nothing(sandbox, drop):
    make_files(sandbox, 8, 200 * KIB)
    script = f"""
def step(i):
    name = str(i); {drop}
    os.ftruncate(create(name + ".new"), 300 * KIB)
until_full(step, 8)"""
    assert run_script(sandbox, script, *staging(sandbox))[0] == ["3"]


def test_room_set_aside_past_the_end_stays_counted(sandbox):
    script = """
import ctypes
libc = ctypes.CDLL(None, use_errno=True)
def step(i):
    fd = create(str(i))
    if libc.fallocate(fd, 1, ctypes.c_long(0), ctypes.c_long(300 * KIB)):  # FALLOC_FL_KEEP_SIZE
        raise OSError(ctypes.get_errno(), "fallocate")
    os.ftruncate(fd, 1)
until_full(step)"""
    assert run_script(sandbox, script, "--write", ".")[0] == ["3"]
    assert room_taken(sandbox.work) < MIB


@pytest.mark.parametrize("grant", ["--write", "--stage"])
def test_each_further_name_costs_a_block_until_it_is_removed(sandbox, grant):
    script = """
os.ftruncate(create("a"), 1000 * KIB)
for _ in range(2):
    until_full(lambda i: os.link("a", str(i)))
    for i in range(6): os.unlink(str(i))"""
    assert run_script(sandbox, script, grant, ".")[0] == ["6", "6"]


def test_extended_attributes_count(sandbox):
    script = """
os.ftruncate(create("a"), 1020 * KIB)
until_full(lambda i: os.setxattr("a", "user.a", bytes(1000)))"""
    if sandbox.host("/usr/bin/python3", "-c", "import os; os.setxattr('.', 'user.a', b'')").returncode:
        pytest.skip("the file system has no extended attributes")
    assert run_script(sandbox, script, "--write", ".")[0] == ["4"]


@pytest.mark.parametrize("file", ["", "/file"])
def test_originals_that_are_kept_open_across_a_held_move_count(sandbox, file):
    script = f"""
names = ["plain", ".vscode"]
if {file!r}: os.mkdir("plain")
with open("plain{file}", "wb") as made: made.write(b"x" * 300 * KIB)
def step(i):
    kept.append(os.open(names[0] + {file!r}, os.O_RDONLY))
    os.rename(*names); names.reverse()
kept = []
until_full(step)
for fd in kept: os.close(fd)
print(is_refused(step, 0))"""
    assert run_script(sandbox, script, "--write", ".")[0] == ["3", "False"]


def test_a_mapped_scratch_file_counts_with_its_holes(sandbox):
    script = """
def step(i):
    files.append(create(f"/tmp/{i}")); os.ftruncate(files[i], 300 * KIB)
    maps.append(mmap.mmap(files[i], 0))
files, maps = [], []
until_full(step)
maps[0][:] = b"x" * 300 * KIB
print(os.pwrite(files[1], bytes(500 * KIB), 0) // KIB, os.pwrite(files[2], b"within", 200 * KIB))
print(is_refused(os.ftruncate, files[2], 301 * KIB), is_refused(os.pwrite, files[2], b"x", 300 * KIB))
maps[2].close(); os.close(files[2])
print(is_refused(os.ftruncate, files[0], 590 * KIB))"""
    words, result = run_script(sandbox, script)
    assert words == ["3", "424", "6", "True", "True", "False"]
    assert (result["disk_bytes"], result["limits_met"]) == (MIB, ["disk"])


@pytest.mark.variants("user")
def test_by_default_a_scratch_file_of_any_length_can_be_mapped(sandbox):
    script = "fd = create('/tmp/a'); os.ftruncate(fd, 1 << 40); mmap.mmap(fd, 0)[1 << 39] = 1"
    assert sandbox.python(PRELUDE + script).returncode == 0


@pytest.mark.parametrize("leap", ["os.ftruncate(1, {})", "os.pwrite(1, b'x', {})", "os.lseek(1, {}, 0)"])
def test_holes_in_a_file_that_takes_the_output_count_as_output(sandbox, leap):
    log = sandbox.outside / "log"
    for distance, status in ((500, 0), (1 << 30, 137)):
        script = f"import os; {leap.format(distance)}; os.write(1, b'x')"
        with log.open("w") as file:
            done = sandbox.python(script, ["--max-output", "1K"], stdout=file, stderr=subprocess.DEVNULL)
        assert done.returncode == status
        assert log.stat().st_size in ((500, 501) if status == 0 else (0,))
