"""Change folders that a release wrote stay readable. Never make a stored sample again: add another.

change-folder-1.tar.gz holds format 1 as `changes`, and the trees `staged` and `written` as they were. It was
made in /tmp/sample with --stage staged --write written --protect '*.deploy' --unprotect .zshrc.
"""

import json
import os
import struct
import subprocess

import pytest

from harness.trees import snapshot
from harness.variants import REPOSITORY

pytestmark = pytest.mark.variants("seccomp", "asan")

HEADER = b"sentryrun changes\n\1\0\0\0"
GRANT, SEEN, SET, DROP, SWAP = range(1, 6)
STAMP = struct.Struct("<IIQQqqQ")


def blob(data):
    return struct.pack("<I", len(data)) + data


def split_blob(data):
    end = 4 + int.from_bytes(data[:4], "little")
    return data[4:end], data[end:]


def relocate_records(records, root, grants):
    moved = b""
    while records:
        head, (path, records) = records[:5], split_blob(records[5:])
        kind, grant = struct.unpack("<BI", head)
        size = {GRANT: 2, SEEN: STAMP.size, SET: 9, DROP: 0, SWAP: 0}[kind]
        if kind in (SET, SWAP):
            size = len(records) - len(split_blob(records[size:])[1])
        body, records = records[:size], records[size:]
        if kind == GRANT:
            path = path.replace(b"/tmp/sample", os.fsencode(root))
            grants[grant] = path[:-1]
        elif kind == SEEN and STAMP.unpack(body)[0]:
            mode, links, _, size, modified, _, copy = STAMP.unpack(body)
            now = os.lstat(os.path.join(grants[grant], path[:-1]))
            body = STAMP.pack(mode, links, now.st_ino, size, modified, now.st_ctime_ns, copy)
        moved += head + blob(path) + body
    return moved


def unpack_sample(root):
    """Only what no archive can keep is rewritten: where the grants lie, inode numbers and change times."""
    sample = REPOSITORY / "tests/e2e/samples/change-folder-1.tar.gz"
    subprocess.run(["tar", "-xpf", sample, "--no-same-owner"], cwd=root, check=True)
    rest = (root / "changes/journal").read_bytes().removeprefix(HEADER)
    journal, grants = HEADER, {}
    while rest:
        records, rest = split_blob(rest)
        journal += blob(relocate_records(records, root, grants))
    (root / "changes/journal").write_bytes(journal)


def test_a_folder_of_format_1_is_shown_and_lands_whole(sandbox):
    unpack_sample(sandbox.work)
    listed = json.loads(sandbox.cli("changes", "diff", "changes", "--json", check=True).stdout)["changes"]
    assert not [change for change in listed if change["conflict"]]
    protected = [f"{change['grant']}/{change['path']}" for change in listed if change["protected"]]
    assert [os.path.relpath(path, sandbox.work) for path in protected] == [
        "staged/.envrc",
        "staged/a.deploy",
        "written/.bashrc",
        "written/.envrc",
    ]
    sandbox.cli("changes", "apply", "changes", check=True)
    sandbox.cli("changes", "apply", "changes", *protected, check=True)
    assert snapshot(sandbox.work / "written") == {".envrc": ("-rw-r--r--", b"new\n", ".envrc")}
    assert snapshot(sandbox.work / "staged") == {
        **{name: ("-rw-r--r--", b"new\n", name) for name in (".envrc", ".zshrc", "a.deploy")},
        **{name: ("-rw-r--r--", b"old\n", name) for name in ("folder/file", "moved/file", "two")},
        **dict.fromkeys(("edited", "linked"), ("-rw-r--r--", b"old\nnew\n", "edited")),
        **{name: ("drwxr-xr-x", b"", name) for name in ("made", "moved")},
        "folder": ("drwxr-x---", b"", "folder"),
        "made/binary": ("-rwxr-xr-x", b"\0\1", "made/binary"),
        "symlink": ("lrwxrwxrwx", b"edited", "symlink"),
    }
    assert not os.listdir(sandbox.work / "changes")
