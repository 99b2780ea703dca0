"""Paths that the host has and no grant covers: what is recorded of each use, and that its fix mends it."""

import shlex

import pytest

from harness.reports import run_for_result
from harness.trees import build

pytestmark = pytest.mark.variants("user", "asan")

# A call, then the miss's op and target and what its fix grants, from the ungranted folder.
USES = [
    ("open(D + '/file').read()", "read", "file", "file"),
    ("os.mkdir(D + '/out')", "write", "out", ""),
    ("try: os.mkdir(D + '/sub/')\nexcept FileExistsError: pass", "read", "sub", "sub"),
    ("os.symlink('a', D + '/link')", "write", "link", ""),
    ("os.mkfifo(D + '/fifo')", "write", "fifo", ""),
    ("socket.socket(socket.AF_UNIX).bind(os.path.relpath(D + '/socket'))", "write", "socket", ""),
    ("os.open(D + '/lock', os.O_CREAT)", "write", "lock", ""),
    ("os.unlink(D + '/file')", "write", "file", ""),
    ("os.rmdir(D + '/sub')", "write", "sub", ""),
    ("os.rename(D + '/file', D + '/new')", "write", "file", ""),
    ("os.link(D + '/file', D + '/new')", "write", "file", ""),
    ("open(D + '/file', 'w')", "write", "file", "file"),
    ("os.open(D + '/file', os.O_TRUNC)", "write", "file", "file"),
    ("os.truncate(D + '/file', 0)", "write", "file", "file"),
    ("os.chmod(D + '/file', 0o600)", "write", "file", "file"),
    ("os.chmod(D + '/file', 0o600, dir_fd=os.open('/', 0))", "write", "file", "file"),
    ("os.chown(D + '/file', -1, -1)", "write", "file", "file"),
    ("os.utime(D + '/file')", "write", "file", "file"),
]


def attempt(sandbox, folder, call, options):
    """How the call ended, and the denials in the folder."""
    script = f"import os, socket; D = {str(folder)!r}\n{call}"
    done, result = run_for_result(sandbox, "/usr/bin/python3", "-Sc", script, options=options)
    return done, [denial for denial in result["denials"] if denial["target"].startswith(f"{folder}/")]


@pytest.mark.parametrize("in_home", [False, True], ids=["outside", "home"])
@pytest.mark.parametrize(("call", "op", "target", "granted"), USES)
def test_a_miss_is_recorded_with_the_fix_that_mends_it(sandbox, in_home, call, op, target, granted):
    folder = (sandbox.home if in_home else sandbox.outside) / "data"
    options = ["--home", sandbox.outside / "kept"] if in_home else []
    build(folder, {"file": "x"})
    (folder / "sub").mkdir()
    done, [miss] = attempt(sandbox, folder, call, options)
    assert "FileNotFoundError" in done.stderr and miss["miss"]
    assert (miss["op"], miss["rule"], miss["target"]) == (op, f"files.{op}", str(folder / target))
    assert shlex.split(miss["fix"]) == [f"--{op}", str(folder / granted)]
    done, denials = attempt(sandbox, folder, call, [*options, *shlex.split(miss["fix"])])
    assert (done.stderr, denials) == ("", [])


@pytest.mark.parametrize(
    ("call", "target"),
    [
        ("os.setxattr(D + '/file', 'user.a', b'')", "file"),
        ("os.removexattr(D + '/file', 'user.a')", "file"),
        ("open('/tmp/a', 'w'); os.rename('/tmp/a', D + '/file')", ""),
        ("open('/tmp/a', 'w'); os.link('/tmp/a', D + '/new')", ""),
    ],
)
def test_attributes_and_the_second_path_of_a_call_are_writes(sandbox, call, target):
    build(sandbox.outside, {"data/file": ""})
    _, [miss] = attempt(sandbox, sandbox.outside / "data", call, [])
    assert (miss["op"], miss["fix"]) == ("write", f"--write {sandbox.outside / 'data' / target}")


@pytest.mark.parametrize("call", ["os.unlink(D + '/file')", "os.rename(D + '/file', D + '/new')"])
def test_a_name_is_missed_in_a_folder_that_only_leads_to_a_grant(sandbox, call):
    folder = sandbox.home / "data"
    build(folder, {"file": "", "granted": ""})
    _, [miss] = attempt(sandbox, folder, call, ["--read", folder / "granted"])
    assert (miss["op"], miss["fix"]) == ("write", f"--write {folder}")


def test_no_fix_gives_away_the_whole_home(sandbox):
    build(sandbox.home, {"file": ""})
    for options in ([], ["--home", sandbox.outside / "kept"]):
        _, denials = attempt(sandbox, sandbox.home, "os.unlink(D + '/file')", options)
        assert [(miss["op"], miss["fix"]) for miss in denials if miss["target"].endswith("/file")] == [
            ("write", None)
        ]


@pytest.mark.parametrize(
    "call",
    [
        "os.unlink(D + '/absent')",
        "os.chmod(D + '/absent', 0)",
        "os.open(D + '/absent', os.O_WRONLY)",
        "os.mkdir(D + '/absent/new')",
        "open(D + '/file/new', 'w')",
    ],
)
def test_what_would_fail_on_the_host_too_is_no_miss(sandbox, call):
    build(sandbox.outside, {"data/file": ""})
    done, denials = attempt(sandbox, sandbox.outside / "data", call, [])
    assert "FileNotFoundError" in done.stderr and denials == []
