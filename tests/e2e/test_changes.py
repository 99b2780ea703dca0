"""`sentryrun changes`: what a run staged or held is shown, lands or is dropped, and nothing is ever lost."""

import itertools
import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from harness.terminal import Terminal
from harness.trees import build, snapshot
from harness.variants import REPOSITORY

pytestmark = pytest.mark.variants("user", "asan")
once = pytest.mark.variants("user")
GIT = "git -c user.name=A -c user.email=a@example.com"
EDITS = (REPOSITORY / "tests/programs/random_edits.py").read_text()


def stage(sandbox, script, *options):
    folder = sandbox.folder / "changes"
    sandbox.shell(f"set -e; {script}", options=["--stage", ".", "--changes", folder, *options], check=True)
    return folder


def changes(sandbox, *words, **how):
    return sandbox.cli("changes", *words, **how)


def on_host(sandbox, script, **how):
    return sandbox.host("bash", "-ec", script, check=True, **how).stdout


def twin_of(sandbox):
    subprocess.run(["cp", "-a", sandbox.work, sandbox.folder / "twin"], check=True)
    return sandbox.folder / "twin"


def as_git_sees(tree):
    return {name: (mode[0], mode[3], data) for name, (mode, data, _) in tree.items() if mode[0] != "d"}


def check_random_edits(sandbox, seed):
    def edit(number):
        return ["/usr/bin/python3", "-c", EDITS, str(number), "80"]

    sandbox.host(*edit(-seed - 1000), check=True)
    before, direct = snapshot(sandbox.work), twin_of(sandbox)
    patched = shutil.copytree(sandbox.work, sandbox.folder / "patched", symlinks=True)
    folder = sandbox.folder / "changes"
    staged = sandbox.run(*edit(seed), options=["--stage", ".", "--changes", folder], check=True)
    assert staged.stdout == sandbox.host(*edit(seed), cwd=direct, check=True).stdout
    assert snapshot(sandbox.work) == before

    patch = changes(sandbox, "diff", folder, text=False, check=True).stdout
    # Git knows no empty folders, and stumbles over them.
    on_host(sandbox, "find . -mindepth 1 -type d -empty -delete", cwd=patched)
    sandbox.host("git", "apply", "--allow-empty", input=patch, cwd=patched, text=False, check=True)
    assert as_git_sees(snapshot(patched)) == as_git_sees(snapshot(direct))
    changes(sandbox, "apply", folder, check=True)
    assert snapshot(sandbox.work) == snapshot(direct)


@pytest.mark.parametrize("seed", range(4))
def test_staging_and_applying_equals_writing(sandbox, seed):
    check_random_edits(sandbox, seed)


@once
@pytest.mark.long
@pytest.mark.parametrize("seed", range(4, 40))
def test_staging_and_applying_equals_writing_for_many_seeds(sandbox, seed):
    check_random_edits(sandbox, seed)


START = "mkdir -p d/e gone sealed; for f in edit d/x d/e/y gone/z swap sealed/old; do echo $f > $f; done"
START += "; ln edit also; chmod 555 sealed"
EVERY_KIND = """echo more >> edit; mv d moved; mv swap d; rm -r gone; ln -s edit gone; mkdir swap
echo new > swap/new; ln swap/new linked; chmod u+w sealed; echo in > sealed/in; chmod 555 sealed swap"""
# A file is made just before one of these, so they cover every state that the disk passes through.
CHANGING_CALLS = (
    "fsync,write,copy_file_range,ftruncate,chmod,utimensat,mkdirat,symlinkat,linkat,renameat,unlinkat"
)
FAULTS = ["signal=KILL", "error=ENOSPC"]


def apply_with_fault(sandbox, folder, call, fault, step):
    """Whether the apply came as far as that step."""
    log, helper = sandbox.folder / "log", sandbox.sentryrun.parent / "libexec/sr-changes"
    inject = [f"--trace={call}", f"--inject={call}:{fault}:when={step}"]
    sandbox.host("strace", "-o", log, *inject, helper, "apply", folder)
    return re.search("INJECTED|killed by SIGKILL", log.read_text())


def prepare_every_kind(sandbox):
    on_host(sandbox, START)
    direct = twin_of(sandbox)
    on_host(sandbox, EVERY_KIND, cwd=direct)
    return snapshot(direct)


@once
@pytest.mark.parametrize("fault", FAULTS)
def test_an_apply_that_is_cut_short_again_and_again_ends_right(sandbox, fault):
    expected = prepare_every_kind(sandbox)
    folder = stage(sandbox, EVERY_KIND)
    faults = [apply_with_fault(sandbox, folder, CHANGING_CALLS, fault, step) for step in range(1, 12)]
    assert all(faults[:3])
    changes(sandbox, "apply", folder, check=True)
    assert snapshot(sandbox.work) == expected


@once
@pytest.mark.long
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("call", CHANGING_CALLS.split(","))
def test_an_apply_cut_short_at_any_step_is_finished_by_the_next(sandbox, call, fault):
    expected = prepare_every_kind(sandbox)
    for step in itertools.count(1):
        folder = stage(sandbox, EVERY_KIND)
        if not apply_with_fault(sandbox, folder, call, fault, step):
            break
        changes(sandbox, "apply", folder, check=True)
        assert snapshot(sandbox.work) == expected, step
        assert not list(folder.iterdir())
        on_host(sandbox, f"chmod -R u+w .; rm -r ./*; {START}")
    assert step > 1


@once
@pytest.mark.parametrize("files", [3, 200])
def test_an_apply_flushes_in_an_order_that_outlasts_a_power_cut(sandbox, files):
    build(sandbox.work, {"sub/0": "old", "gone": "old"})
    folder = stage(sandbox, f"rm gone; for n in {{0..{files}}}; do echo new > sub/$n; done")
    log, helper = sandbox.folder / "log", sandbox.sentryrun.parent / "libexec/sr-changes"
    calls = "--trace=fsync,syncfs,renameat,unlinkat,copy_file_range"
    sandbox.host("strace", "-yo", log, calls, helper, "apply", folder, check=True)
    unflushed, renamed = {str(path) for path in (folder, folder / "journal", folder / "objects/1")}, 0
    for call, words in re.findall(r"^(\w+)\((.*)\) += \d+$", log.read_text(), re.M):
        paths = [f"{top}/{name}".rstrip("/") for top, name in re.findall(r'<(.*?)>(?:, "(.*?)")?', words)]
        if call in ("fsync", "syncfs"):
            unflushed = unflushed - {paths[0]} if call == "fsync" else set()
        elif call == "copy_file_range":
            unflushed.add(paths[1])
        elif paths[0].startswith(str(sandbox.work)):
            assert not [path for path in unflushed if path == paths[0] or path.startswith(str(folder))]
            unflushed.add(os.path.dirname(paths[0]))
            renamed += call == "renameat"
        else:
            assert not unflushed, "the folder forgets only what is on the disk, and its journal first"
            unflushed = {str(folder)} if paths[0].endswith("journal") else set()
    assert renamed == files + 1 and not list(folder.iterdir())


def test_files_land_in_batches_and_keep_their_links_across_them(sandbox):
    folder = stage(sandbox, "echo 1 > a; truncate -s 65M b; ln a c; ln a d")
    changes(sandbox, "apply", folder, check=True)
    assert [(path.name, path.stat().st_nlink) for path in sorted(sandbox.work.iterdir())] == [
        ("a", 3),
        ("b", 1),
        ("c", 3),
        ("d", 3),
    ]


@pytest.mark.variants("seccomp", "asan")
def test_a_denied_file_that_the_host_puts_in_a_moved_folder_is_neither_shown_nor_moved(sandbox):
    build(sandbox.work, {"config/plain": "plain"})
    folder = sandbox.folder / "changes"
    script = """mv config moved; echo ready; read; sleep 0.2; cd moved
        cat live other link; readlink link; cp live copy; mv live away; ln live twin; echo more >>live; ls"""
    denials = ["--deny-path", "config/live", "--deny-path", "config/link"]
    options = ["--stage", ".", "--changes", folder, *denials]
    process = sandbox.start("bash", "-c", script + "; touch ../last", options=options, stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    build(sandbox.work, {"config/live": "secret", "config/other": "other\n"})
    (sandbox.work / "config/link").symlink_to("plain")
    assert process.communicate("\n")[0].split() == ["other", "link", "live", "other", "plain"]
    assert "+secret" not in changes(sandbox, "diff", folder, check=True).stdout
    done = changes(sandbox, "apply", folder)
    assert done.returncode == 1 and "config/live" in done.stderr and "config/other" not in done.stderr
    changes(sandbox, "apply", folder, "moved/other", check=True)
    assert os.listdir(sandbox.work / "moved") == ["other"]
    assert (sandbox.work / "config/live").read_text() == "secret"


def test_a_conflict_is_named_and_nothing_is_touched(sandbox):
    build(sandbox.work, dict.fromkeys(["a", "edited", "removed", "old/file", "free"], "1"))
    folder = stage(sandbox, "for f in a edited made; do echo 2 > $f; done; rm -r removed old")
    then = (sandbox.work / "edited").stat().st_mtime_ns
    build(sandbox.work, dict.fromkeys(["edited", "removed", "made", "old/news", "free"], "h"))
    os.utime(sandbox.work / "edited", ns=(then, then))
    before = snapshot(sandbox.work)
    done = changes(sandbox, "apply", folder)
    assert done.returncode == 1 and snapshot(sandbox.work) == before
    assert re.findall(r"/work/(\S+)", done.stderr) == ["edited", "made", "old/news", "removed"]

    changes(sandbox, "apply", folder, "a", check=True)
    assert (sandbox.work / "a").read_text() == "2\n"
    assert changes(sandbox, "apply", folder, "edited").returncode == 1


def test_parts_of_a_move_land_in_any_order(sandbox):
    build(sandbox.work, {"old/a": "a", "old/b": "b"})
    folder = stage(sandbox, "mv old new")
    assert "rename from old/a\nrename to new/a\n" in changes(sandbox, "diff", folder).stdout
    changes(sandbox, "apply", folder, "old", check=True)
    changes(sandbox, "apply", folder, "new/a", cwd=sandbox.outside, check=True)
    assert list(snapshot(sandbox.work)) == ["new", "new/a"]
    (sandbox.work / "new/a").write_text("the host's")
    assert changes(sandbox, "apply", folder, "nothing").returncode == 125
    changes(sandbox, "apply", folder, check=True)
    assert [(sandbox.work / "new" / name).read_text() for name in "ab"] == ["the host's", "b"]


def test_a_protected_path_comes_first_and_lands_only_when_named(sandbox):
    build(sandbox.work, {"shared/env": "old"})
    (sandbox.work / ".envrc").symlink_to("shared/env")
    script = """mkdir -p z/.VSCode evil/workflows; ln -s evil .github
    for f in z/.VSCode/tasks.json zz.deploy shared/env plain; do echo new > $f; done"""
    folder = stage(sandbox, script, "--protect", "*.deploy")
    listed = json.loads(changes(sandbox, "diff", folder, "--json").stdout)["changes"]
    waiting = [".github", "shared/env", "z/.VSCode/tasks.json", "zz.deploy"]
    assert [(change["path"], change["protected"]) for change in listed] == [
        *((path, True) for path in waiting),
        ("evil/workflows", False),
        ("plain", False),
    ]
    for named in ([], ["."], ["z"]):
        assert "still waiting" in changes(sandbox, "apply", folder, *named, check=True).stderr
        landed = [
            name for name, (_, data, _) in snapshot(sandbox.work).items() if data in (b"new\n", b"evil")
        ]
        assert landed == ["plain"]
    changes(sandbox, "apply", folder, "z/.VSCode", "zz.deploy", ".github", "shared/env", check=True)
    assert all(snapshot(sandbox.work)[path][1] in (b"new\n", b"evil") for path in waiting)


def test_a_symlink_in_a_change_folder_inside_the_grant_protects_nothing(sandbox):
    options = ["--stage", ".", "--changes", "out"]
    sandbox.shell("echo new > code; ln -s $PWD/code link", options=options, check=True)
    changes(sandbox, "apply", "out", check=True)
    assert (sandbox.work / "link").read_text() == "new\n"


def test_a_lifted_protection_is_announced_and_lands(sandbox):
    folder = stage(sandbox, "echo 1 > .envrc", "--unprotect", ".envrc")
    assert changes(sandbox, "diff", folder).stdout.startswith("# the run lifted the protection of .envrc\n")
    changes(sandbox, "apply", folder, check=True)
    assert (sandbox.work / ".envrc").read_text() == "1\n"


def test_the_last_line_says_what_is_held_and_where(sandbox):
    state = sandbox.home / ".local/state/sentryrun"
    done = sandbox.shell("echo 1 > plain; echo 1 > .envrc; rm .envrc", options=["--write", "."], check=True)
    assert done.stderr == "" and not list(sandbox.home.iterdir())
    done = sandbox.shell("echo 1 > .envrc; echo last >&2", options=["--write", "."], check=True)
    [folder] = (state / "changes").iterdir()
    assert re.search(rf"\.envrc.*{folder}", done.stderr.splitlines()[-1])
    changes(sandbox, "apply", folder, check=True)
    assert not (sandbox.work / ".envrc").exists()
    changes(sandbox, "apply", folder, ".envrc", check=True)
    assert (sandbox.work / ".envrc").read_text() == "1\n" and not folder.exists()


def test_staged_changes_are_dropped_unless_a_folder_is_named(sandbox):
    sandbox.shell("echo 1 > file", options=["--write", ".", "--stage", "."], check=True)
    assert not list(sandbox.work.iterdir()) and not list(sandbox.home.iterdir())
    folder = stage(sandbox, "echo 1 > file")
    again = sandbox.run("true", options=["--stage", ".", "--changes", folder])
    assert again.returncode == 125 and "not empty" in again.stderr
    changes(sandbox, "discard", folder, check=True)
    assert not folder.exists() and not list(sandbox.work.iterdir())
    build(sandbox.outside, {"precious": "1"})
    for action in ("diff", "apply", "discard"):
        assert changes(sandbox, action, sandbox.outside).returncode == 125
    assert (sandbox.outside / "precious").exists()


def test_commits_land_and_what_git_would_run_does_not(sandbox):
    on_host(sandbox, f"git init -qb main; echo 1 > a; git add a; {GIT} commit -qm one")
    script = f"""echo 2 > a; {GIT} commit -qam two; git remote add up https://example.com/x
    git config core.fsmonitor ./evil; echo evil > .git/hooks/pre-commit; git init -q inner"""
    folder = stage(sandbox, script)
    patch = changes(sandbox, "diff", folder).stdout
    assert re.search(r"^#   refs/heads/main: \w{40} -> \w{40}$", patch, re.M) and "objects" not in patch
    assert "fsmonitor" in patch
    sandbox.host("git", "apply", "--check", input=patch, check=True)
    # This rewrites the index, with nothing new in it.
    on_host(sandbox, "touch .git/index; git status")

    changes(sandbox, "apply", folder, check=True)
    assert on_host(sandbox, "git log --format=%s; git remote; git status -suno; git fsck") == "two\none\nup\n"
    assert on_host(sandbox, "git -C inner rev-parse --git-dir") == ".git\n"
    config, hook = sandbox.work / ".git/config", sandbox.work / ".git/hooks/pre-commit"
    assert "fsmonitor" not in config.read_text() and not hook.exists()
    changes(sandbox, "apply", folder, ".git/config", ".git/hooks", check=True)
    assert "fsmonitor" in config.read_text() and hook.exists()


def test_what_the_host_added_to_its_index_is_a_conflict(sandbox):
    on_host(sandbox, f"git init -q; echo 1 > a; git add a; {GIT} commit -qm one")
    folder = stage(sandbox, "echo 2 > a; git add a")
    on_host(sandbox, "echo 1 > b; git add b")
    assert ".git/index" in changes(sandbox, "apply", folder).stderr
    assert on_host(sandbox, "git status -s") == "A  b\n"


def test_nothing_in_a_diff_can_steer_a_terminal(sandbox):
    folder = stage(sandbox, r"printf 'a\033[2J\rb\n' > $'name\033[2J\u202e'; printf '\0' > binary")
    for form in ("--stat", "--json"):
        shown = changes(sandbox, "diff", folder, form).stdout
        assert "\\x1b" in shown and "\033" not in shown and "\u202e" not in shown and "binary" in shown
    terminal = Terminal(sandbox)
    terminal.start(sandbox.sentryrun, "changes", "diff", folder)
    shown = terminal.expect(re.escape("\033[32m+a\\x1b[2J\\rb"))
    terminal.close()
    assert "\033[2J" not in shown and "\u202e" not in shown


def test_the_folder_survives_a_killed_run_and_is_locked_until_then(sandbox):
    folder = sandbox.folder / "changes"
    script = "echo 1 > file; echo ready; exec sleep 100"
    process = sandbox.start("sh", "-c", script, options=["--stage", ".", "--changes", folder])
    assert process.stdout.readline() == "ready\n"
    assert "in use" in changes(sandbox, "apply", folder).stderr
    process.send_signal(signal.SIGKILL)
    process.wait()
    changes(sandbox, "apply", folder, check=True)
    assert (sandbox.work / "file").read_text() == "1\n"


def test_a_symlink_on_the_host_is_never_followed(sandbox):
    (sandbox.work / "sub").mkdir()
    folder = stage(sandbox, "echo 1 > sub/file")
    (sandbox.work / "sub").rmdir()
    (sandbox.work / "sub").symlink_to(sandbox.outside)
    assert changes(sandbox, "apply", folder).returncode == 1
    assert not list(sandbox.outside.iterdir())


def test_a_forged_folder_reaches_nothing_else(sandbox):
    build(sandbox.outside, {"canary": "secret"})
    folder = stage(sandbox, "echo 1 > xxxxxxxxxxxxxxxxx")
    journal, [stored] = folder / "journal", (folder / "objects").iterdir()
    honest = journal.read_bytes()
    forgeries = {
        honest.replace(b"xxxxxxxxxxxxxxxxx", b"../outside/canary"): "damaged",
        honest.replace(b"changes\n\1", b"changes\n\2"): "another version",
    }
    for forged, cause in forgeries.items():
        journal.write_bytes(forged)
        done = changes(sandbox, "apply", folder)
        assert done.returncode == 125 and cause in done.stderr
    journal.write_bytes(honest)
    stored.unlink()
    os.mkfifo(stored)
    assert "damaged" in changes(sandbox, "diff", folder).stderr
    stored.unlink()
    stored.symlink_to(sandbox.outside / "canary")
    assert "secret" not in changes(sandbox, "diff", folder, check=True).stdout
    stored.unlink()
    stored.write_text("1")
    stored.chmod(0o6755)
    changes(sandbox, "apply", folder, check=True)
    assert snapshot(sandbox.work)["xxxxxxxxxxxxxxxxx"][0] == "-rwxr-xr-x"
    assert (sandbox.outside / "canary").read_text() == "secret"


def test_closed_modes_attributes_and_holes_land(sandbox):
    script = """echo 1 > closed; mkdir shut; echo 2 > shut/in; chmod 0 closed shut; truncate -s 8G holes
    touch -d @1000 noted; python3 -c "import os; os.setxattr('noted', 'user.a', b'b')" """
    folder = stage(sandbox, script)
    assert "+1\n" in changes(sandbox, "diff", folder, check=True).stdout
    changes(sandbox, "apply", folder, check=True)
    assert (
        on_host(sandbox, "stat -c %a closed shut; chmod 700 closed shut; cat closed shut/in")
        == "0\n0\n1\n2\n"
    )
    holes, noted = (sandbox.work / "holes").stat(), sandbox.work / "noted"
    assert (holes.st_size, holes.st_blocks) == (8 << 30, 0)
    assert (noted.stat().st_mtime, os.getxattr(noted, "user.a")) == (1000, b"b")
