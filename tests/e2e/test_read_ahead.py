"""A scan of a tree has files and listings fetched before it asks for them. It must not be able to tell."""

import fcntl
import json
import os
import signal
import time
from subprocess import PIPE

FOLDERS, FILES = 40, 6
SCAN = """
import os, sys
def scan(folder, visit):
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            scan(entry.path, visit)
        else:
            visit(entry.path)
"""


def make_tree(root):
    for folder in range(FOLDERS):
        (root / f"d{folder}").mkdir(parents=True)
        for file in range(FILES):
            (root / f"d{folder}/f{file}").write_text(f"d{folder}/f{file}")


def test_a_scan_takes_fewer_calls_than_it_has_files(sandbox):
    make_tree(sandbox.outside / "tree")
    options = ["--stats", "--read", sandbox.outside]
    done = sandbox.run("grep", "-rc", "d", sandbox.outside / "tree", options=options, check=True)
    assert [line[-2:] for line in done.stdout.splitlines()] == [":1"] * (FOLDERS * FILES)
    (calls,) = (int(line.split()[-1]) for line in done.stderr.splitlines() if line.startswith("openat "))
    assert calls < FOLDERS * FILES * 3 // 4


def test_f5_what_a_scan_passes_over_is_not_a_denial(sandbox):
    tree = sandbox.outside / "tree"
    make_tree(tree)
    for folder in tree.iterdir():
        os.mkfifo(folder / "pipe")
    script = f"""{SCAN}
def visit(path):
    if not path.endswith(("f3", "pipe")):
        assert path.endswith(open(path).read())
        print(path)
scan("{tree}", visit)
"""
    options = ["--read", tree, "--deny-path", "f3", "--on-deny", "kill", "--result", sandbox.outside / "r"]
    done = sandbox.python(script, options=options, check=True)
    assert len(done.stdout.splitlines()) == FOLDERS * (FILES - 1)
    assert not [d for d in json.loads((sandbox.outside / "r").read_text())["denials"] if "f3" in d["target"]]


def test_f5_a_denied_file_is_refused_in_the_middle_of_a_scan(sandbox):
    make_tree(sandbox.outside / "tree")
    options = ["--read", sandbox.outside, "--deny-path", "f3", "--deny-path", "d7"]
    done = sandbox.run("grep", "-rh", "d", sandbox.outside / "tree", options=options)
    allowed = [f"d{d}/f{f}" for d in range(FOLDERS) for f in range(FILES) if d != 7 and f != 3]
    assert sorted(done.stdout.split()) == sorted(allowed)


def test_a_scan_sees_its_own_changes_to_what_lies_ahead(sandbox):
    tree = sandbox.outside / "tree"
    make_tree(tree)
    script = f"""
import os
os.chdir("{tree}")
folders = os.listdir()
for at, folder in enumerate(folders):
    names = os.listdir(folder)
    texts = {{name: open(f"{{folder}}/{{name}}").read() for name in names}}
    if at:
        assert len(names) == {FILES} and texts["f1"] == "changed" and texts["f2"] == f"{{folder}}/f0", texts
        assert "f0" not in names and texts["new"] == "made", texts
    for following in folders[at + 1 : at + 2]:
        with open(f"{{following}}/f1", "w") as file: file.write("changed")
        with open(f"{{following}}/new", "w") as file: file.write("made")
        os.rename(f"{{following}}/f0", f"{{following}}/f2")
print(at)
"""
    assert sandbox.python(script, options=["--write", tree], check=True).stdout == f"{FOLDERS - 1}\n"


def make_files(folder):
    """Gives their names in the order of a listing."""
    folder.mkdir()
    for number in range(60):
        (folder / f"f{number}").write_text("old")
    return os.listdir(folder)


def test_the_host_replaces_files_in_the_middle_of_a_scan(sandbox):
    tree = sandbox.outside / "tree"
    names = make_files(tree)
    script = f"""
import os
os.chdir("{tree}")
names = os.listdir()
for name in names[:8]: open(name).read()
print(flush=True)
input()
print([open(name).read() for name in names[8:]].count("new"))
"""
    run = sandbox.start("/usr/bin/python3", "-c", script, options=["--read", tree], stdin=PIPE)
    run.stdout.readline()
    for name in names[28:]:
        (tree / "next").write_text("new")
        (tree / "next").rename(tree / name)
    time.sleep(0.1)
    assert run.communicate("\n")[0] == "32\n" and run.returncode == 0


def test_a_scan_does_not_wait_for_a_lease_on_a_file_that_it_passes_over(sandbox):
    tree = sandbox.outside / "tree"
    leased = make_files(tree)[30]
    script = f"""
import os
os.chdir("{tree}")
print(sum(open(name).read() == "old" for name in os.listdir() if name != "{leased}"))
"""
    with open(tree / leased, "r+") as file:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        assert sandbox.python(script, options=["--read", tree], check=True).stdout == "59\n"
        assert fcntl.fcntl(file, fcntl.F_GETLEASE) in (fcntl.F_WRLCK, fcntl.F_RDLCK)


def test_files_that_were_listed_by_name_alone_have_their_true_attributes(sandbox):
    tree = sandbox.outside / "tree"
    make_tree(tree)
    script = f"""
grep -rl --include=f1 d {tree} | sort
find {tree} -type f | sort | xargs stat -c '%n %i %s %a %h %Y %W'
"""
    inside = sandbox.shell(script, options=["--read", tree], check=True).stdout
    assert inside == sandbox.host("bash", "-c", script, check=True).stdout
    assert len(inside.splitlines()) == FOLDERS * (1 + FILES)


def test_files_of_a_kind_that_a_scan_passed_over_are_still_there(sandbox):
    tree = sandbox.outside / "tree"
    make_tree(tree)
    for path in list(tree.glob("*/*")):
        path.rename(path.with_suffix(".h" if path.name < "f3" else ".other"))
    script = f"""
grep -r --include='*.h' d {tree} | sort
find {tree} -name '*.other' -printf '%p %i %s\\n' | sort
grep -r --include='*.other' d {tree} | sort
"""
    inside = sandbox.shell(script, options=["--read", tree], check=True).stdout
    assert inside == sandbox.host("bash", "-c", script, check=True).stdout
    assert len(inside.splitlines()) == FOLDERS * FILES * 3 // 2
