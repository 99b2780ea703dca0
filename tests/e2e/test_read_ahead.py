"""A scan of a tree has files and listings fetched before it asks for them. It must not be able to tell."""

import json
import os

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
