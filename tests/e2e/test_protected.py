"""Denied and protected paths: what shows inside, and what the host is left with."""

import json
import os
import signal
import textwrap

import pytest

pytestmark = pytest.mark.variants("seccomp")

WRITE = ("--write", ".")


def make(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def files_in(folder):
    return {
        str(path.relative_to(folder)): os.readlink(path) if path.is_symlink() else path.read_text()
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


@pytest.mark.variants("user", "asan")
@pytest.mark.parametrize("grant", ["--write", "--stage"])
def test_a_denied_path_is_listed_but_neither_read_written_nor_moved(sandbox, grant):
    files = {".env": "secret", "deep/er/.env": "secret", "keys/one": "secret", "open/file": "open"}
    make(sandbox.work, files)
    (sandbox.work / "link").symlink_to(".env")
    script = """
        import os
        from pathlib import Path
        for line in '''
            open('.env'); open('deep/er/.env'); open('link'); open('keys/one'); os.listdir('keys')
            open('.env', 'a'); open('open/.env', 'x'); open('open/.ENV', 'x'); open('keys/two', 'x')
            os.truncate('.env', 0); os.chmod('.env', 0o777); os.remove('.env'); os.link('.env', 'other')
            os.rename('.env', 'other'); os.rename('open/file', '.env'); os.link('open/file', 'open/.env')
            os.rename('deep', 'moved'); os.rename('keys', 'moved'); os.symlink('x', 'open/.env')
        '''.strip().replace(';', '\\n').splitlines():
            try:
                eval(line.strip())
                print('allowed:', line)
            except PermissionError:
                pass
        os.rename('open', 'moved')
        print(sorted(os.listdir()), os.path.getsize('.env'), Path('moved/file').read_text())
        os.rename('moved', 'open')"""
    options = (grant, ".", "--deny-path", ".env", "--deny-path", "keys/")
    result = sandbox.python(textwrap.dedent(script), options, check=True)
    assert result.stdout == "['.env', 'deep', 'keys', 'link', 'moved'] 6 open\n"
    assert files_in(sandbox.work) == {**files, "link": ".env"}


def test_credentials_are_denied_until_they_are_named(sandbox):
    make(sandbox.home, {".ssh/key": "key\n", ".config/gh/hosts": "token\n", "notes": "notes\n"})
    script = "cd /granted; cat .ssh/key .config/gh/hosts notes; mv .config moved; cat moved/gh/hosts"
    grant = ("--write", f"{sandbox.home}:/granted")
    assert sandbox.shell(script, grant).stdout == "notes\n"
    assert sandbox.shell(script, (*grant, "--undeny-path", "~/.ssh")).stdout == "key\nnotes\n"
    assert sandbox.run("cat", "/ssh/key", options=("--read", f"{sandbox.home}/.ssh:/ssh")).stdout == "key\n"


def test_a_file_that_the_host_makes_later_is_denied(sandbox):
    script = "echo ready; read; sleep 0.1; cat new/.env new/other"
    process = sandbox.start("bash", "-c", script, options=("--deny-path", ".env"), stdin=-1)
    assert process.stdout.readline() == "ready\n"
    make(sandbox.work, {"new/.env": "secret", "new/other": "other"})
    assert process.communicate("\n")[0] == "other"


@pytest.mark.parametrize("grant", ["--write", "--stage"])
def test_rules_look_at_nothing_when_a_run_starts(sandbox, grant):
    """Listing a folder would move its time of access."""
    make(sandbox.work, {"tree/deep/file": ""})
    folders = [sandbox.work, sandbox.work / "tree", sandbox.work / "tree/deep"]
    for folder in folders:
        os.utime(folder, (1, 2))
    sandbox.run("true", options=(grant, ".", "--deny-path", "**/*.pem", "--protect", "*.mk"), check=True)
    assert [folder.stat().st_atime for folder in folders] == [1, 1, 1]


@pytest.mark.long
def test_a_deny_glob_lists_no_folder_of_a_tree_of_200000_files(sandbox):
    folders = [sandbox.work / f"{outer}/{inner}" for outer in range(20) for inner in range(20)]
    for folder in folders:
        make(folder, {"key.pem": "secret"})
        for number in range(499):
            os.mknod(folder / str(number))
    folders += [sandbox.work, *sandbox.work.iterdir()]
    for folder in folders:
        os.utime(folder, (1, 2))
    for grant in ("--read", "--write", "--stage"):
        options = (grant, ".", "--deny-path", "**/*.pem")
        sandbox.run("true", options=options, check=True)
        assert {folder.stat().st_atime for folder in folders} == {1}
    assert "Permission denied" in sandbox.run("cat", "19/19/key.pem", options=options).stderr
    sandbox.run("ls", "0/0", options=options, check=True)
    assert folders[0].stat().st_atime != 1, "a listing must show on this filesystem"


# Each ends with "held" in a protected file, and gives its name and what else lands.
WAYS_IN = {
    "made": ("echo held >.envrc", ".envrc", {}),
    "deep": ("mkdir -p a/b/.vscode; echo held >a/b/.vscode/tasks.json", "a/b/.vscode/tasks.json", {}),
    "letter case": ("mkdir .VSCode; echo held >.VSCode/tasks.json", ".VSCode/tasks.json", {}),
    "renamed": ("echo held >new; mv new .mcp.json", ".mcp.json", {}),
    "renamed while open": ("exec 3>new; mv new .envrc; echo held >&3", ".envrc", {}),
    "linked": (": >new; ln new .envrc; echo held >new", ".envrc", {"new": ""}),
    "linked and removed": ("echo held >new; ln new .envrc; rm new", ".envrc", {}),
    "symlinked": ("echo held >new; ln -s new .envrc", ".envrc", {"new": "held\n"}),
    "folder moved": ("mkdir new; echo held >new/tasks.json; mv new .vscode", ".vscode/tasks.json", {}),
    "parent moved": (
        "mkdir -p new/workflows; echo held >new/workflows/ci; echo lands >new/notes; mv new .github",
        ".github/workflows/ci",
        {".github/notes": "lands\n"},
    ),
    "parent symlinked": (
        "mkdir -p new/workflows; echo held >new/workflows/ci; ln -s new .github",
        ".github/workflows/ci",
        {"new/workflows/ci": "held\n"},
    ),
    "out of a package": (
        "mkdir -p node_modules/a; echo held >node_modules/a/.envrc; mv node_modules/a a",
        "a/.envrc",
        {},
    ),
    "by the user's glob": ("echo held >build.mk", "build.mk", {}),
}


@pytest.mark.parametrize("way", WAYS_IN)
def test_a_protected_name_is_held_however_it_is_made(sandbox, way):
    script, name, landed = WAYS_IN[way]
    result = sandbox.shell(f"set -e; {script}; cat {name}", (*WRITE, "--protect", "*.mk"), check=True)
    assert result.stdout == "held\n"
    assert files_in(sandbox.work) == landed


@pytest.mark.variants("user", "asan")
def test_what_is_protected_stays_as_it_is_on_the_host(sandbox):
    files = dict.fromkeys((".envrc", ".bashrc", ".zshrc", ".profile", ".mcp.json", ".gitconfig"), "old\n")
    files |= {"a/.vscode/tasks.json": "old\n", ".github/workflows/ci": "old\n"}
    make(sandbox.work, {**files, "a/code": "code\n", "plain": "plain\n"})
    exchange = (
        "import ctypes; assert ctypes.CDLL(None).renameat2(-100, b'plain', -100, b'.gitconfig', 2) == 0"
    )
    script = f"""set -e
        exec 3<.envrc; echo new >>.envrc; cat <&3
        rm .bashrc; chmod 777 .zshrc; ln .profile link; echo new >link; mv .mcp.json moved
        /usr/bin/python3 -c "{exchange}"; mv a b; rm -r .github
        cat .profile .gitconfig plain b/.vscode/tasks.json; ls -A; stat -c %a .zshrc"""
    names = ".envrc .gitconfig .profile .zshrc b link moved plain"
    assert sandbox.shell(script, WRITE, check=True, env={"LANG": "C"}).stdout.split() == (
        f"old new new plain old old {names} 777".split()
    )
    assert files_in(sandbox.work) == {**files, "b/code": "code\n", "moved": "old\n", "plain": "old\n"}
    assert (sandbox.work / ".zshrc").stat().st_mode & 0o111 == 0


def test_the_target_of_a_protected_symlink_is_protected(sandbox):
    files = dict.fromkeys(["scripts/env", "settings/tasks.json", "far/config", "scripts/other"], "old\n")
    make(sandbox.work, files)
    links = {".envrc": "hop/env", "hop": "scripts", "sub/.vscode": "../settings"}
    # Beyond the survey, a symlink is known once the workload has met it.
    links["d/" * 140 + ".mcp.json"] = str(sandbox.work / "far/config")
    for name, target in links.items():
        path = sandbox.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(target)
    script = f"""set -e; echo new | tee scripts/* settings/tasks.json {"d/" * 140}.mcp.json
        rm hop; cat scripts/env far/config"""
    assert sandbox.shell(script, WRITE, check=True).stdout == "new\n" * 3
    assert {name: (sandbox.work / name).read_text() for name in files} == {**files, "scripts/other": "new\n"}
    assert (sandbox.work / "hop").is_symlink()


def test_a_symlink_on_the_way_to_a_protected_name_guards_only_that_name(sandbox):
    make(sandbox.work, {"shared/workflows/ci": "old\n", "shared/notes": "old\n"})
    (sandbox.work / ".github").symlink_to("shared")
    sandbox.shell("echo new | tee .github/workflows/ci .github/notes", WRITE, check=True)
    assert files_in(sandbox.work / "shared") == {"workflows/ci": "old\n", "notes": "new\n"}


def test_a_symlink_cannot_stand_in_for_a_protected_folder(sandbox):
    sandbox.shell("ln -s new tasks; ln -s new other", (*WRITE, "--protect", "tasks/"), check=True)
    assert files_in(sandbox.work) == {"other": "new"}


def test_a_deep_symlink_guards_a_target_beside_it_before_it_is_met(sandbox):
    deep = sandbox.work / ("d/" * 140)
    files = dict.fromkeys(["scripts/env", "scripts/task", "scripts/other"], "old\n")
    make(deep, {**files, ".git/config": "[core]\nhooksPath = tools\n", ".vscode/settings.json": ""})
    (deep / ".envrc").symlink_to("scripts/env")
    (deep / ".vscode/tasks.json").symlink_to("../scripts/task")
    script = f"set -e; touch first; cd {deep}; mkdir tools; echo new | tee {' '.join(files)} tools/pre-commit"
    sandbox.shell(script, WRITE, check=True)
    assert {name: (deep / name).read_text() for name in files} == {**files, "scripts/other": "new\n"}
    assert not (deep / "tools").exists()


@pytest.mark.variants("user")
def test_a_closed_folder_moves_and_is_still_judged(sandbox):
    make(sandbox.work, {"plain/closed/inner/file": "plain", "node_modules/a/closed/.envrc": "held"})
    script = """chmod 0 plain/closed/inner plain/closed node_modules/a/closed
        mv node_modules/a a; mv plain moved"""
    sandbox.shell(script, WRITE, check=True)
    modes = "stat -c %a moved/closed; chmod 700 moved/closed; stat -c %a moved/closed/inner; chmod -R u+rwx ."
    assert sandbox.host("bash", "-c", modes, check=True).stdout == "0\n0\n"
    assert files_in(sandbox.work) == {
        "moved/closed/inner/file": "plain",
        "node_modules/a/closed/.envrc": "held",
    }


def test_packages_and_lifted_names_land(sandbox):
    script = "mkdir -p node_modules/a/.vscode; echo x | tee node_modules/a/.vscode/tasks.json .envrc .bashrc"
    sandbox.shell(script, (*WRITE, "--unprotect", ".envrc"), check=True)
    assert files_in(sandbox.work) == {"node_modules/a/.vscode/tasks.json": "x\n", ".envrc": "x\n"}


def test_holds_writes_and_denials_are_reported(sandbox):
    make(sandbox.work, {".env": "secret"})
    audit, result = sandbox.outside / "audit", sandbox.outside / "result"
    options = (*WRITE, "--deny-path", ".env", "--audit", audit, "--result", result)
    sandbox.shell("echo x >plain; echo x >.envrc; cat .env", options)
    events = [json.loads(line) for line in audit.read_text().splitlines()]
    assert [
        (event["event"], os.path.basename(event["target"]))
        for event in events
        if event.get("target", "").startswith(str(sandbox.work))
    ] == [("write", "plain"), ("hold", ".envrc"), ("deny", ".env")]
    denial = json.loads(result.read_text())["denials"][0]
    assert (denial["op"], denial["rule"], denial["count"]) == ("read", "files.deny", 1)


@pytest.mark.parametrize("grant", ["--write", "--stage"])
def test_no_stray_file_shows_during_a_run_or_after_a_kill(sandbox, grant):
    make(sandbox.work, {".vscode/tasks.json": "old"})
    commit = "git init -q; git add .; git -c user.name=A -c user.email=a@example.com commit -qm one"
    sandbox.host("bash", "-ec", commit, check=True)
    changes = sandbox.outside / "changes"
    script = """git status -s --ignored; echo new | tee .envrc .vscode/tasks.json >/dev/null
        git config alias.x status; echo ready; read"""
    options = (grant, ".", "--deny-path", ".env", "--changes", changes)
    process = sandbox.start("bash", "-c", script, options=options, stdin=-1)
    assert process.stdout.readline() == "ready\n"
    assert sandbox.host("git", "status", "-s", "--ignored", check=True).stdout == ""
    process.send_signal(signal.SIGKILL)
    process.communicate()
    assert sandbox.host("git", "status", "-s", "--ignored", check=True).stdout == ""
    assert sandbox.cli("changes", "diff", changes, check=True).stdout.count("\n+new\n") == 2


def test_a_run_that_holds_nothing_leaves_no_state(sandbox):
    sandbox.shell("git init -q; git config user.name A; echo x >plain", WRITE, check=True)
    assert os.listdir(sandbox.home) == []
