"""What one process learns of the system's paths may be told to the next. It must be true for that one too."""

import time
from subprocess import PIPE

import pytest

ASK = """
import errno, os
def ask(path):
    try:
        return os.stat(path).st_size
    except OSError as error:
        return errno.errorcode[error.errno]
def in_child(prepare, path):
    if os.fork() == 0:
        prepare()
        print(ask(path), flush=True)
        os._exit(0)
    os.wait()
"""


def test_many_statuses_stay_with_their_own_paths(sandbox):
    script = """
import glob, os
paths = sorted(glob.glob("/usr/bin/*") + glob.glob("/usr/include/linux/*"))
assert len(paths) > 600
for _ in range(3):
    for path in paths + paths[::-1]:
        for status in [os.lstat(path)] + [os.stat(path) for _ in range(path.startswith("/usr/include") * 2)]:
            print(path, status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns)
print(os.lstat("/usr/bin/python3").st_ino != os.stat("/usr/bin/python3").st_ino)
"""
    on_host = sandbox.host("/usr/bin/python3", "-c", script, check=True).stdout
    assert sandbox.python(script, check=True).stdout.splitlines() == on_host.splitlines()


def test_access_is_answered_for_its_own_mode_and_user(sandbox):
    script = """
import os
os.chmod("/tmp", 0o700)
for mode in (os.R_OK, os.X_OK, os.W_OK) * 2:
    print(int(os.access("/usr/include/stdio.h", mode)), end=" ")
print(int(os.access("/tmp/../usr/bin/env", os.X_OK)), flush=True)
os.setuid(1000)
os.execv("/bin/sh", ["sh", "-c", "test -x /tmp/../usr/bin/env || echo closed"])
"""
    assert sandbox.python(script, options=["--user", "0"], check=True).stdout == "1 0 0 1 0 0 1\nclosed\n"


def test_a_known_status_still_needs_a_good_address(sandbox):
    script = """
import ctypes, errno
libc, room = ctypes.CDLL(None, use_errno=True), ctypes.create_string_buffer(256)
for to in room, room, None, ctypes.c_void_p(8), room:
    print(libc.syscall(4, b"/usr/bin/env", to) and errno.errorcode[ctypes.get_errno()])
"""
    assert sandbox.python(script, check=True).stdout.split() == ["0", "0", "EFAULT", "EFAULT", "0"]


def test_an_answer_is_not_for_another_user_or_root(sandbox):
    script = f"""{ASK}
os.makedirs("/tmp/jail/usr")
open("/tmp/jail/usr/only-here", "w").close()
os.chmod("/tmp", 0o700)
for path, prepare in [
    ("/tmp/../usr/absent", lambda: os.setuid(1000)),
    ("/usr/only-here", lambda: os.chroot("/tmp/jail")),
]:
    print(ask(path), ask(path), flush=True)
    in_child(prepare, path)
"""
    done = sandbox.python(script, options=["--user", "0"], check=True)
    assert done.stdout.split() == ["ENOENT", "ENOENT", "EACCES", "ENOENT", "ENOENT", "0"]


def test_an_answer_ends_when_a_folder_on_its_way_is_closed(sandbox):
    script = f"""{ASK}
os.chown("/tmp", 1000, 1000)
os.setuid(1000)
os.execv("/usr/bin/python3", ["python3", "-c", '''{ASK}
path = "/tmp/../usr/absent"
print(ask(path), flush=True)
in_child(lambda: os.chmod("/tmp", 0), path)
'''])
"""
    assert sandbox.python(script, options=["--user", "0"], check=True).stdout.split() == ["ENOENT", "EACCES"]


@pytest.mark.variants("seccomp")
def test_a_change_to_the_systems_files_shows_within_a_second(sandbox):
    local = sandbox.outside / "local"
    local.mkdir()
    (local / "changed").write_text("1")
    in_own_mounts = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /usr/local && exec "$@"', local]
    if sandbox.host(*in_own_mounts, "true").returncode != 0:
        pytest.skip("needs a mount namespace")
    script = f"""{ASK}
for _ in range(2):
    print(*[ask(f"/usr/local/{{name}}") for name in ["changed", "added"] * 2], flush=True)
    input()
"""
    command = sandbox.command_line("/usr/bin/python3", "-c", script)
    run = sandbox.start_on_host(*in_own_mounts, *command, stdin=PIPE)
    assert run.stdout.readline() == "1 ENOENT 1 ENOENT\n"
    (local / "changed").write_text("123")
    (local / "added").write_text("12")
    time.sleep(1)
    assert run.communicate("\n\n")[0] == "3 2 3 2\n"


def test_a_granted_file_that_was_gone_is_found_again(sandbox):
    granted = sandbox.outside / "granted"
    granted.write_text("old")
    script = f"""
for _ in range(3):
    try:
        print(open("{granted}").read(), flush=True)
    except FileNotFoundError:
        print("gone", flush=True)
    input()
"""
    command = sandbox.command_line("/usr/bin/python3", "-c", script, options=["--read", granted])
    run = sandbox.start_on_host(*command, stdin=PIPE)
    for seen, change in ("old", granted.unlink), ("gone", lambda: granted.write_text("new")):
        assert run.stdout.readline() == f"{seen}\n"
        change()
        time.sleep(0.1)
        print(file=run.stdin, flush=True)
    assert run.communicate("\n")[0] == "new\n"
