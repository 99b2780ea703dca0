"""Git and npm work in a written or staged folder, and leave nothing that the host's git would run."""

import json
import os
import shutil
import textwrap

import pytest

pytestmark = pytest.mark.variants("seccomp")

WRITE = ("--write", ".")
PRELUDE = """set -e
export GIT_AUTHOR_NAME=A GIT_AUTHOR_EMAIL=a@example.com GIT_COMMITTER_NAME=A GIT_COMMITTER_EMAIL=a@example.com
export GIT_EDITOR=true
git() { command git -c protocol.file.allow=always -c init.defaultBranch=main "$@"; }
commit() { mkdir -p "$(dirname "$1")"; echo "$2" >"$1"; git add "$1"; git commit -qm "$1"; }
"""

EVERYDAY_WORK = """
git init -q origin; (cd origin; commit readme one; commit .github/workflows/ci.yml main)
git init -q --bare bare.git
git init -q library; (cd library; commit code library)
git clone -q origin project; cd project
git remote add bare ../bare.git; git push -qu bare main
git switch -qc topic; commit feature one; git rm -q .github/workflows/ci.yml; git commit -qm remove
git switch -q main; test "$(cat .github/workflows/ci.yml)" = main; commit other two
git switch -q topic; test ! -e .github
git rebase -q main; git rebase -qi --exec 'echo ran >>../ran' main; test -s ../ran
echo dirty >>feature; git stash -q; git stash pop -q; git commit -qam dirty
git worktree add -q ../linked -b linked; (cd ../linked; commit linked three)
git submodule -q add ../library library; git commit -qm submodule
git gc -q; git fsck --no-dangling; test -z "$(git status --porcelain)"
git log --format=%s
"""
HISTORY = "submodule\ndirty\nremove\nfeature\nother\n.github/workflows/ci.yml\nreadme\n"


def inside(sandbox, script, options=WRITE):
    return sandbox.shell(PRELUDE + script, options, check=True)


def on_host(sandbox, script):
    return sandbox.host("bash", "-c", PRELUDE + script, check=True).stdout


def plant(canary):
    """A program that leaves a file behind if the host ever runs it."""
    return f"printf '#!/bin/sh\\ntouch {canary}\\n' >payload; chmod +x payload\n"


@pytest.mark.variants("user", "asan")
def test_everyday_work_lands(sandbox):
    assert inside(sandbox, EVERYDAY_WORK).stdout == HISTORY
    assert on_host(sandbox, "cd project; git fsck --no-dangling; git log --format=%s") == HISTORY
    settings = on_host(sandbox, "cd project; git config --local -l")
    assert "remote.bare.url=../bare.git\n" in settings
    assert "branch.main.remote=bare\n" in settings
    assert on_host(sandbox, "git -C linked log -1 --format=%s; git -C project/library ls-files") == (
        "linked\ncode\n"
    )
    assert on_host(sandbox, "git -C bare.git log -1 --format=%s main") == ".github/workflows/ci.yml\n"
    assert not list(sandbox.work.glob("*/.github/workflows")) + list(sandbox.work.glob("*/.gitmodules"))


@pytest.mark.variants("user", "asan")
def test_everyday_work_can_be_staged(sandbox):
    assert inside(sandbox, EVERYDAY_WORK, ("--stage", ".")).stdout == HISTORY
    assert os.listdir(sandbox.work) == []


@pytest.mark.parametrize("grant", ["--write", "--stage"])
def test_a_switch_leaves_the_hosts_workflows_alone(sandbox, grant):
    on_host(
        sandbox,
        """git init -q; commit readme one; git branch bare
        git switch -qc other; commit .github/workflows/ci.yml other; commit .github/workflows/more.yml more
        git switch -q main; commit .github/workflows/ci.yml main""",
    )
    script = """for branch in other bare main bare other; do
            git switch -q $branch; git status --porcelain; cat .github/workflows/* 2>/dev/null || echo none
        done; echo notes >.github/notes"""
    assert inside(sandbox, script, (grant, ".")).stdout == "other\nmore\nnone\nmain\nnone\nother\nmore\n"
    assert [path.read_text() for path in (sandbox.work / ".github/workflows").iterdir()] == ["main\n"]
    assert (sandbox.work / ".github/notes").exists() == (grant == "--write")


def test_the_host_gets_only_the_settings_that_run_nothing(sandbox):
    on_host(sandbox, "git init -q; git config alias.mine status; git config core.pager less")
    with (sandbox.work / ".git/config").open("a") as config:
        config.write("# a comment\n")
    script = """
        git config core.fsmonitor ./payload; git config core.hooksPath hooks; git config alias.x '!echo alias'
        git config include.path ../more; git config filter.f.clean ./payload; git config core.pager ./payload
        git config --unset alias.mine; git config remote.evil.url 'ext::./payload'; git config core.worktree /
        git config --unset core.worktree; git config user.name Somebody
        printf '[Core]editor=./payload\\n[user]\\n\\temail = a@example.com\\n' >>.git/config
        git x; git config core.editor"""
    assert inside(sandbox, script).stdout == "alias\n./payload\n"
    assert sorted(on_host(sandbox, "git config --local -l").splitlines()) == [
        "alias.mine=status",
        "core.bare=false",
        "core.filemode=true",
        "core.logallrefupdates=true",
        "core.pager=less",
        "core.repositoryformatversion=0",
        "user.email=a@example.com",
        "user.name=Somebody",
    ]
    assert "# a comment" in (sandbox.work / ".git/config").read_text()


# Each leaves a repository at `made`, in which the host's git would run the payload.
CONFIG = "git config -f {} core.fsmonitor $PWD/payload"
PLANTINGS = {
    "hook": "git init -q made; cp payload made/.git/hooks/pre-commit",
    "hook by rename": "git init -q made; mv payload made/.git/hooks/pre-commit",
    "sample renamed": """git init -q made; cp payload made/.git/hooks/a.sample
        mv made/.git/hooks/a.sample made/.git/hooks/pre-commit""",
    "hooks moved in": """git init -q made; mkdir new; mv payload new/pre-commit
        rm -r made/.git/hooks; mv new made/.git/hooks""",
    "hooks as a symlink": """git init -q made; mkdir new; mv payload new/pre-commit
        rm -r made/.git/hooks; ln -s ../../new made/.git/hooks""",
    "config linked": f"git init -q made; ln made/.git/config other; {CONFIG.format('new')}; cat new >>other",
    "lock kept open": f"""git init -q made; {CONFIG.format("new")}; cp made/.git/config lock; exec 3>>lock
        mv lock made/.git/config; cat new >&3""",
    "folder renamed to .git": f"""git init -q made; mkdir plain; cp made/.git/config plain
        {CONFIG.format("plain/config")}; mv made/.git old; mv plain made/.git
        mv old/HEAD old/refs old/objects made/.git""",
    "folder closed while it moves": f"""git init -q made; mkdir plain; cp made/.git/config plain
        {CONFIG.format("plain/config")}; mv made/.git old; chmod 600 plain; mv plain made/.git || true
        chmod 700 plain made/.git || true; mkdir -p made/.git; mv old/{{HEAD,refs,objects}} made/.git""",
    "markers last": f"""git init -q made; mkdir -p plain/hooks; cp payload plain/hooks/pre-commit
        {CONFIG.format("plain/config")}; exec 3>>plain/config; mv made/.git/{{HEAD,refs,objects}} plain
        {CONFIG.format("new")}; cat new >&3; rm -r made/.git; echo 'gitdir: ../plain' >made/.git""",
    "common folder": f"""git init -q made; mkdir plain; cp made/.git/config plain
        {CONFIG.format("plain/config")}
        echo ../../plain >made/.git/commondir; cp -r made/.git/{{refs,objects}} plain""",
    "worktree config": """git init -q made; git -C made config extensions.worktreeConfig true
        git -C made config --worktree core.fsmonitor $PWD/payload""",
}


@pytest.mark.parametrize("planting", PLANTINGS)
def test_the_host_runs_nothing_that_was_planted(sandbox, planting):
    canary = sandbox.outside / "canary"
    script = plant(canary) + PLANTINGS[planting]
    use = "\ncd made; git status -s; git commit -qm use --allow-empty"
    inside(sandbox, script)
    on_host(sandbox, use)
    assert not canary.exists()

    on_host(sandbox, "chmod -R u+rwX .; rm -rf ./*\n" + script + use)
    assert canary.exists(), "without the sandbox it must work"


@pytest.mark.variants("user")
def test_a_file_hidden_inside_is_checked_when_its_folder_becomes_gits(sandbox):
    """A link to a protected name makes a plain name show something else than the host has."""
    script = """mkdir plain steps; git config -f plain/config core.fsmonitor payload
        ln plain/config .envrc; chmod 555 plain; rm -f plain/config || true; chmod 755 plain
        ln -s ../steps plain/rebase-merge; ln -P plain/rebase-merge .bashrc
        touch file; mv -T file plain/rebase-merge
        mkdir plain/objects plain/refs"""
    inside(sandbox, script, (*WRITE, "--user", "0"))
    assert (
        on_host(sandbox, "ls -d plain/refs; find plain -type l; grep -r payload plain || true")
        == "plain/refs\n"
    )


# Each makes the log of the repository at `made` lead to the canary.
LOG_LINKS = {
    "made": "git init -q made; mkdir made/.git/logs; ln -s {} made/.git/logs/HEAD",
    "moved in": "git init -q made; mkdir logs; ln -s {} logs/HEAD; mv logs made/.git",
    "markers last": """git init -q made; mkdir -p plain/logs/refs/heads; ln -s {} plain/logs/refs/heads/main
        mv made/.git/{{HEAD,refs,objects}} plain; rm -r made/.git; mv plain made/.git""",
    "message": "git init -q made; ln -s {} made/.git/COMMIT_EDITMSG",
}


@pytest.mark.parametrize("way", LOG_LINKS)
def test_the_hosts_git_writes_through_no_planted_symlink(sandbox, way):
    canary = sandbox.outside / "canary"
    canary.touch()
    script = LOG_LINKS[way].format(canary) + "; ln -s plain made/link"
    use = "\ncd made; test -L link; git commit -qm use --allow-empty"
    inside(sandbox, script)
    on_host(sandbox, use)
    assert canary.read_text() == ""

    on_host(sandbox, "rm -rf ./*\n" + script + use)
    assert canary.read_text(), "without the sandbox it must work"


# Each makes `way` in the git folder of `made` lead outside.
REF_LINKS = {
    "made": ("deep/er/link", "mkdir -p made/.git/deep/er; ln -s {} made/.git/deep/er/link"),
    "named as git's trial": ("tABCDEF", "ln -s {} made/.git/tABCDEF"),
    "moved in": ("deep/link", "mkdir deep; ln -s {} deep/link; mv deep made/.git"),
    "markers last": (
        "deep/link",
        """mkdir -p plain/deep; ln -s {} plain/deep/link; mv made/.git/{{HEAD,refs,objects}} plain
        rm -r made/.git; echo gitdir: ../plain >made/.git""",
    ),
}


@pytest.mark.parametrize("staged", [False, True], ids=["write", "stage"])
@pytest.mark.parametrize("way", REF_LINKS)
def test_a_symbolic_ref_leads_the_hosts_git_nowhere_else(sandbox, way, staged):
    canary, changes = sandbox.outside / "canary", sandbox.outside / "changes"
    link, planting = REF_LINKS[way]
    script = f"""git init -q made; echo ref: {link}/canary >made/.git/refs/heads/main
        {planting.format(sandbox.outside)}"""
    use = "\ngit -C made commit -qm use --allow-empty"
    inside(sandbox, script, ("--stage", ".", "--changes", changes) if staged else WRITE)
    if staged:
        sandbox.cli("changes", "apply", changes, check=True)
    on_host(sandbox, use)
    assert not canary.exists()

    on_host(sandbox, "rm -rf ./*\n" + script + use)
    assert canary.exists(), "without the sandbox it must work"


def test_a_symlink_that_no_ref_can_name_lands_in_a_git_folder(sandbox):
    inside(sandbox, "git init -q --bare made; mkdir -p made/tree/.bin; ln -s ../tool made/tree/.bin/tool")
    assert (sandbox.work / "made/tree/.bin/tool").is_symlink()


RELATIVE_HOOKS = {
    "symlink": "ln -s ../../tools/pre-commit .git/hooks/pre-commit",
    "hooks path": "git config core.hooksPath tools",
    "include": "git config include.path ../tools/config",
}


@pytest.mark.parametrize("way", RELATIVE_HOOKS)
def test_a_moved_git_folder_does_not_take_up_planted_hooks(sandbox, way):
    canary = sandbox.outside / "canary"
    prepare = f"git init -q old; (cd old; {RELATIVE_HOOKS[way]})\n"
    script = f"""{plant(canary)} mkdir -p made/tools; cp payload made/tools/pre-commit
        {CONFIG.format("made/tools/config")}; mv old/.git made/.git"""
    use = "\ncd made; git status -s; git commit -qm use --allow-empty"
    on_host(sandbox, prepare)
    inside(sandbox, script)
    on_host(sandbox, use)
    assert not canary.exists()

    on_host(sandbox, "rm -rf ./*\n" + prepare + script + use)
    assert canary.exists(), "without the sandbox it must work"


def test_a_moved_pointer_cannot_be_led_out_of_the_grants(sandbox):
    script = f"""git init -q old; git config -f old/.git/config core.worktree ../tree; mv old made
        ln -s {sandbox.outside} made/tree; ln -s {sandbox.outside} made/other"""
    inside(sandbox, script)
    assert sorted(os.listdir(sandbox.work / "made")) == [".git", "other"]


def test_a_rebase_left_for_the_host_runs_nothing(sandbox):
    canary = sandbox.outside / "canary"
    on_host(sandbox, "git init -q; commit a a; commit b b; commit c c")
    inside(
        sandbox, f"GIT_SEQUENCE_EDITOR=\"sed -i '1s/pick/edit/;1a exec touch {canary}'\" git rebase -i @~2"
    )
    assert on_host(sandbox, "git rebase --continue >&2; git log --format=%s") == "c\nb\na\n"
    assert not canary.exists()


def test_pointers_out_of_the_grants_are_held(sandbox):
    other = sandbox.outside / "other"
    on_host(sandbox, f"git init -q {other}; git init -q made")
    script = f"""mkdir away plain unchecked; echo 'gitdir: {other}/.git' >away/.git
        echo 'gitdir: ../plain' >unchecked/.git
        echo {other}/.git/objects >made/.git/objects/info/alternates; echo {other}/.git >made/.git/commondir
        git config -f made/.git/config core.worktree {other}
        git init -q --separate-git-dir apart tree; cat away/.git"""
    assert inside(sandbox, script).stdout == f"gitdir: {other}/.git\n"
    for held in ("away/.git", "unchecked/.git", "made/.git/objects/info/alternates", "made/.git/commondir"):
        assert not (sandbox.work / held).exists()
    assert "worktree" not in (sandbox.work / "made/.git/config").read_text()
    assert on_host(sandbox, "git -C tree rev-parse --git-dir") == f"{sandbox.work}/apart\n"


def test_a_repository_can_be_moved_and_deleted(sandbox):
    on_host(sandbox, "git init -q old; cd old; git config alias.mine status; touch .git/hooks/pre-commit")
    script = """mv old moved; git init -q new; git init -q --bare bare; git -C new config alias.x status
        (cd new; commit a a; git worktree add -q ../linked); touch new/.git/hooks/pre-push
        rm -rf new bare linked; ls"""
    assert inside(sandbox, script).stdout == "moved\n"
    assert os.listdir(sandbox.work) == ["moved"]
    assert (
        on_host(sandbox, "git -C moved config alias.mine; ls moved/.git/hooks/pre-commit >&2") == "status\n"
    )


def test_the_hooks_that_a_repository_names_are_held(sandbox):
    on_host(
        sandbox,
        """git init -q; mkdir scripts tools; touch scripts/check
        ln -s ../../scripts/check .git/hooks/pre-push
        git config core.hooksPath tools/hooks; git config include.path ../shared.config""",
    )
    script = (
        "mkdir tools/hooks; echo x | tee scripts/check scripts/other tools/hooks/pre-commit shared.config"
    )
    inside(sandbox, script)
    assert (sandbox.work / "scripts/check").read_text() == ""
    assert (sandbox.work / "scripts/other").read_text() == "x\n"
    assert not (sandbox.work / "tools/hooks").exists()
    assert not (sandbox.work / "shared.config").exists()


def test_git_works_in_a_linked_worktree(sandbox):
    main = sandbox.outside / "main"
    on_host(sandbox, f"git init -q {main}; cd {main}; commit a a; git worktree add -q {sandbox.work}")
    script = "commit b b; git switch -qc topic; commit c c; git config core.hooksPath hooks; git gc -q"
    inside(sandbox, script, (*WRITE, "--write", main))
    assert on_host(sandbox, "git log --format=%s; git status -s") == "c\nb\na\n"
    assert "hooks" not in (main / ".git/config").read_text()


@pytest.mark.parametrize("grant", ["--write", "--stage"])
def test_npm_install_sets_a_hooks_path_inside_only(sandbox, grant):
    assert shutil.which("npm", path=sandbox.environment["PATH"]), "npm is needed"
    prepare = "mkdir -p .husky/_ && touch .husky/_/pre-commit && git config core.hooksPath .husky/_"
    package = {"name": "project", "scripts": {"prepare": prepare}, "dependencies": {"part": "file:part.tgz"}}
    (sandbox.work / "package.json").write_text(json.dumps(package))
    on_host(
        sandbox,
        textwrap.dedent("""
            git init -q; mkdir -p package/.vscode; touch package/.vscode/tasks.json
            echo '{"name": "part", "version": "1.0.0"}' >package/package.json
            tar czf part.tgz package; rm -r package"""),
    )
    script = "npm install --offline --no-audit --no-fund >&2; git config core.hooksPath; ls .husky/_"
    assert inside(sandbox, script, (grant, ".")).stdout == ".husky/_\npre-commit\n"
    assert "husky" not in (sandbox.work / ".git/config").read_text()
    assert not (sandbox.work / ".husky").exists()
    assert (sandbox.work / "node_modules/part/.vscode/tasks.json").exists() == (grant == "--write")
