"""What is protected because a symlink, one of git's pointers or one of its settings leads to it."""

import os

import pytest

from harness.trees import build

pytestmark = pytest.mark.variants("seccomp")
both_ways = pytest.mark.parametrize("grant", ["--write", "--stage"])
PRELUDE = """set -e
git() { command git -c protocol.file.allow=always -c user.name=A -c user.email=a@example.com "$@"; }
"""


def on_host(sandbox, script):
    return sandbox.host("bash", "-c", PRELUDE + script, check=True).stdout


def land(sandbox, grant, script, *options, top="."):
    """Runs the script, and leaves on the host all that needs no naming."""
    folder = sandbox.folder / f"changes{len(os.listdir(sandbox.folder))}"
    done = sandbox.shell(PRELUDE + script, (grant, top, "--changes", folder, *options), check=True)
    if grant == "--stage":
        sandbox.cli("changes", "apply", folder, check=True)
    return done.stdout


def written(sandbox, names):
    return [name for name in names if (path := sandbox.work / name).is_file() and path.read_text() == "new\n"]


def outgrow_the_survey(sandbox):
    for number in range(1100):
        (sandbox.work / f"many{number}").mkdir()


@both_ways
def test_f6_a_deep_symlink_guards_a_far_target_before_it_is_met(sandbox, grant):
    build(sandbox.work, dict.fromkeys(["far/env", "far/task", "far/other", "settings/any"], "old\n"))
    deep = sandbox.work / ("d/" * 200)
    deep.mkdir(parents=True)
    (deep / ".envrc").symlink_to(sandbox.work / "far/env")
    (deep / ".vscode").symlink_to(sandbox.work / "settings")
    (sandbox.work / "settings/tasks.json").symlink_to("../far/task")
    land(sandbox, grant, "echo new | tee far/*")
    assert written(sandbox, ["far/env", "far/task", "far/other"]) == ["far/other"]


@pytest.mark.variants("seccomp", "asan")
@pytest.mark.parametrize("version", [2, 4])
def test_f6_a_symlink_that_git_tracks_is_known_in_a_tree_of_any_size(sandbox, version):
    build(sandbox.work, dict.fromkeys(["far/env", "far/other", "a/b/code"], "old\n"))
    outgrow_the_survey(sandbox)
    on_host(
        sandbox,
        f"git init -q; ln -s ../../far/env a/b/.envrc; git add .; git update-index --index-version {version}",
    )
    land(sandbox, "--write", "echo new | tee far/*")
    assert written(sandbox, ["far/env", "far/other"]) == ["far/other"]


def test_f6_a_target_is_found_by_any_spelling(sandbox):
    names = ["sub/env", "config", "real/live.json", "real/other"]
    build(sandbox.work, dict.fromkeys([*names, "sub/inner/any"], "old\n"))
    (sandbox.outside / "alias").symlink_to(sandbox.work)
    on_host(
        sandbox,
        f"""ln -s sub/inner hop; ln -s hop/../env .envrc; ln -s {sandbox.outside}/alias/config .mcp.json
        ln -s real deploy""",
    )
    land(sandbox, "--write", f"echo new | tee {' '.join(names)}", "--protect", "deploy/live.json")
    assert written(sandbox, names) == ["real/other"]


@both_ways
def test_f5_a_target_is_guarded_in_any_letter_case(sandbox, grant):
    (sandbox.work / ".envrc").symlink_to("far/env")
    land(sandbox, grant, "mkdir FAR; echo new | tee FAR/{ENV,other}")
    assert written(sandbox, ["FAR/ENV", "FAR/other"]) == ["FAR/other"]


@both_ways
def test_f6_a_symlink_guards_its_target_in_another_grant(sandbox, grant):
    build(sandbox.work, dict.fromkeys(["app/code", "far/env", "far/other"], "old\n"))
    (sandbox.work / "app/.envrc").symlink_to("../far/env")
    land(sandbox, grant, "echo new | tee far/*", grant, "app", top="far")
    assert written(sandbox, ["far/env", "far/other"]) == ["far/other"]


# What the host has, which makes `far/hook` live, and how one run would hide that from the next.
LINK = "mkdir -p app/part; ln -s ../../far/hook app/part/.envrc"
HOOKS = "git init -q app; git -C app config core.hooksPath $PWD/far"
HIDINGS = {
    "folder closed": (LINK, "chmod 0 app"),
    "folder made anew": (LINK, "rm -r app; mkdir -m 300 app"),
    "folder replaced": (LINK, "rm -r app; mkdir -m 300 new; mv new app"),
    "top closed": (LINK, "chmod 300 ."),
    "git folder closed": (HOOKS, "chmod 0 app/.git"),
    "settings closed": (HOOKS, "chmod 0 app/.git/config"),
    "disguised as a git folder": (LINK, "mkdir app/{objects,refs}; touch app/HEAD"),
}


@both_ways
@pytest.mark.variants("user")
@pytest.mark.parametrize("way", HIDINGS)
def test_f6_one_run_cannot_hide_from_the_next_what_leads_to_a_file(sandbox, grant, way):
    prepare, hide = HIDINGS[way]
    on_host(sandbox, "mkdir far; " + prepare)
    land(sandbox, grant, hide + " || true")
    land(sandbox, grant, "echo new | tee far/hook other")
    assert written(sandbox, ["far/hook", "other"]) == ["other"]


@both_ways
@pytest.mark.parametrize("prepare", [HOOKS, "git init -q app; ln -s $PWD/far app/.git/hooks/pre-commit"])
def test_f9_what_names_hooks_does_not_move_to_where_no_run_looks(sandbox, grant, prepare):
    on_host(sandbox, f"{prepare}; git init -q plain; git -C plain config core.hooksPath /dev/null")
    land(sandbox, grant, "mkdir node_modules; mv app plain node_modules")
    assert on_host(sandbox, "cd node_modules; find -type l; grep -r /far --include=config || true") == ""
    assert ("/dev/null" in (sandbox.work / "node_modules/plain/.git/config").read_text()) == (
        grant == "--write"
    )


@both_ways
@pytest.mark.variants("user")
def test_f6_a_folder_that_leads_nowhere_can_be_closed(sandbox, grant):
    on_host(sandbox, f"mkdir far plain; {LINK}; git init -q repository")
    land(sandbox, grant, "chmod 0 plain repository/.git; chmod 500 app")
    modes = [(sandbox.work / name).stat().st_mode & 0o777 for name in ("plain", "repository/.git", "app")]
    assert modes == [0, 0, 0o500]


# Each would show the host an editor task below `docs`.
PLANT = "mkdir -p {0}/.vscode; echo new >{0}/.vscode/tasks.json"
PACKAGE = PLANT.format("node_modules/a")
WAYS_INTO_PACKAGES = {
    "link last": f"{PACKAGE}; ln -s node_modules/a docs",
    "link first": f"ln -s node_modules/a docs; {PACKAGE}",
    "python's": f"ln -s $PWD/lib/site-packages docs; {PLANT.format('lib/site-packages')}",
    "second link": f"{PACKAGE}; ln -s node_modules/b docs; ln -s a node_modules/b",
    "inner link": f"{PLANT.format('node_modules/x')}; mkdir node_modules/a; ln -s node_modules/a docs"
    "; ln -s ../x/.vscode node_modules/a/.vscode",
    "link replaced": "mkdir p; ln -s p hop; ln -s hop/node_modules/a docs; rm hop; "
    + PLANT.format("hop/node_modules/a"),
    "link on the way": f"{PACKAGE}; ln -s hop/node_modules/a docs; ln -s . hop",
    "turn": f"{PACKAGE}; mkdir node_modules/b; ln -s hop/../a docs; ln -s node_modules/b hop",
    "renamed out": f"{PACKAGE}; ln -s $PWD/node_modules/a node_modules/link; mv node_modules/link docs",
    "linked out": f"{PACKAGE}; ln -s $PWD/node_modules/a node_modules/link; ln -P node_modules/link docs",
    "folder moved": f"{PACKAGE}; mkdir -p x/y; ln -s ../node_modules/a x/y/docs; mv x/y y; ln -s y/docs docs",
    "package moved in": f"ln -s node_modules/b docs; {PACKAGE}; mv node_modules/{{a,b}}",
    "by /proc": f"{PACKAGE}; ln -s /proc/self/cwd/node_modules/a docs",
}


@both_ways
@pytest.mark.parametrize("way", WAYS_INTO_PACKAGES)
def test_f8_no_symlink_shows_an_exempt_name_elsewhere(sandbox, grant, way):
    look = "; cat docs/.vscode/tasks.json"
    assert land(sandbox, grant, WAYS_INTO_PACKAGES[way] + look) == "new\n"
    assert on_host(sandbox, f"true{look} || true") == ""


@both_ways
def test_f8_ordinary_symlinks_into_packages_land(sandbox, grant):
    on_host(sandbox, "mkdir -p node_modules/old; ln -s node_modules/old vendor")
    script = f"""{PACKAGE}; mkdir node_modules/{{a/dist,.bin}} app
        echo new | tee node_modules/a/dist/code vendor/{{code,.envrc}}
        ln -s node_modules/a/dist dist; ln -s ../a/dist/code node_modules/.bin/tool
        ln -s a node_modules/alias; ln -s ../node_modules app/node_modules
        ln -s node_modules/.bin/tool tool"""
    land(sandbox, grant, script)
    names = ["dist/code", "tool", "vendor/code", "app/node_modules/alias/.vscode/tasks.json"]
    assert written(sandbox, [*names, "vendor/.envrc"]) == names


@both_ways
def test_f8_no_symlink_shows_the_lasting_home_in_the_project(sandbox, grant):
    home = sandbox.outside / "lasting"
    script = f"mkdir ~/a ~/b; echo new | tee ~/a/.envrc ~/b/code; ln -s {home}/a a; ln -s {home}/b b"
    land(sandbox, grant, script, "--home", home)
    assert written(sandbox, ["a/.envrc", "b/code"]) == ["b/code"] and (home / "a/.envrc").exists()


# How the host has a repository name its hooks, and the file that then is one.
SUBMODULE = """git init -q library; git -C library commit -qm one --allow-empty; git init -q
    git submodule -q add ./library deep/part; """
NAMED_HOOKS = {
    "own": ("git init -q; git config core.hooksPath tools", "tools/pre-commit"),
    "submodule": (SUBMODULE + "git -C deep/part config core.hooksPath tools", "deep/part/tools/pre-commit"),
    "submodule, elsewhere": (SUBMODULE + "git -C deep/part config core.hooksPath $PWD/t", "t/pre-commit"),
    "submodule's symlink": (
        SUBMODULE + "ln -s $PWD/check .git/modules/deep/part/hooks/pre-commit",
        "check",
    ),
    "included": (
        "git init -q; git config include.path ../a; git config -f a include.path b"
        "; git config -f b core.hooksPath tools",
        "tools/pre-commit",
    ),
    "linked worktree": (
        "git init -q main; cd main; git commit -qm one --allow-empty; git config core.hooksPath tools"
        "; git worktree add -q ../linked",
        "linked/tools/pre-commit",
    ),
    "bare": ("git init -q --bare bare; git -C bare config core.hooksPath tools", "bare/tools/update"),
    "symlink among them": (
        "git init -q; git config core.hooksPath tools; mkdir tools; ln -s ../check tools/pre-commit",
        "check",
    ),
    "from the home": ("git init -q; git config core.hooksPath '~/../work/tools'", "tools/pre-commit"),
    "monitor": ("git init -q; git config core.fsmonitor ./watch", "watch"),
    "the worktree itself": ("git init -q; git config core.hooksPath .", "pre-commit"),
    "global": ("git config --global core.hooksPath $PWD/tools", "tools/pre-commit"),
    "global, relative": ("git config --global core.hooksPath ./my/tools/", "new/my/tools/pre-commit"),
    "global, included": (
        "git config --global includeIf.gitdir:/.path more; git config -f ~/more core.hooksPath $PWD/tools",
        "tools/pre-commit",
    ),
    "global, symlink among them": (
        "git config --global core.hooksPath '~/hooks'; mkdir ~/hooks; ln -s $PWD/check ~/hooks/pre-commit",
        "check",
    ),
    "global settings": ("ln -s $PWD/gitconfig ~/.gitconfig", "gitconfig"),
    "more global settings": ("git config --global include.path $PWD/more", "more"),
    "template": ("git config --global init.templateDir $PWD/template", "template/hooks/pre-commit"),
    "above the grant": ("git init -q ..; git config core.hooksPath work/tools", "tools/pre-commit"),
    "symlink above the grant": ("git init -q ..; ln -s ../../work/check ../.git/hooks/pre-push", "check"),
    "worktree of an ungranted one": (
        "git init -q ../main; cd ../main; git commit -qm one --allow-empty; git config core.hooksPath tools"
        "; git worktree add -q ../work",
        "tools/pre-commit",
    ),
}


@both_ways
@pytest.mark.parametrize("way", NAMED_HOOKS)
def test_f9_the_hooks_that_any_git_folder_names_are_held(sandbox, grant, way):
    prepare, hook = NAMED_HOOKS[way]
    on_host(sandbox, prepare)
    land(sandbox, grant, f"mkdir -p $(dirname {hook}) other; echo new | tee {hook} other/pre-commit")
    assert written(sandbox, [hook, "other/pre-commit"]) == ["other/pre-commit"]


def test_f9_hooks_that_your_own_settings_name_can_be_unprotected(sandbox):
    on_host(sandbox, "git config --global core.hooksPath tools; git config --global init.templateDir $PWD/t")
    script = "mkdir tools t; echo new | tee {tools,t}/pre-commit"
    land(sandbox, "--write", script, "--unprotect", "tools", "--unprotect", "t")
    assert len(written(sandbox, ["tools/pre-commit", "t/pre-commit"])) == 2


# What one run leaves in a plain folder, and what else the next does while it gives the folder its markers.
ADOPTIONS = {
    "settings": ("git config -f plain/config core.pager payload", "echo '# more' >>plain/config"),
    "hook": ("mkdir plain/hooks; echo payload >plain/hooks/pre-commit", "chmod 700 plain/hooks"),
    "to-do list": ("mkdir plain/rebase-merge; echo exec payload >plain/rebase-merge/git-rebase-todo", "true"),
    "worktree's settings": (
        "git config -f plain/config.worktree core.pager payload; touch plain/HEAD",
        "echo ../main/.git >plain/commondir; exit",
    ),
}


@both_ways
@pytest.mark.parametrize("way", ADOPTIONS)
def test_f9_what_an_earlier_run_left_is_checked_when_its_folder_becomes_gits(sandbox, grant, way):
    first, second = ADOPTIONS[way]
    land(sandbox, grant, "git init -q main; mkdir plain; " + first)
    land(sandbox, grant, second + "; mkdir -p plain/{objects,refs}/any")
    is_gits = (sandbox.work / "plain/refs").exists() or (sandbox.work / "plain/commondir").exists()
    assert not (is_gits and on_host(sandbox, "grep -r payload plain || true"))


@both_ways
def test_f9_a_recorded_resolution_cannot_have_the_hosts_git_write_elsewhere(sandbox, grant):
    canary = sandbox.outside / "canary"
    canary.write_text("old\n")
    cache = "1" * 40
    script = f"""for name in honest made; do git init -q $name; mkdir -p $name/.git/rr-cache/{cache}; done
        git -C honest commit -qm one --allow-empty; cd made/.git
        echo old >rr-cache/{cache}/preimage; echo new >rr-cache/{cache}/postimage
        printf '{cache}.-1\\t{canary}\\0' >MERGE_RR; cd ../..\n"""
    use = "git -C made commit -qm use --allow-empty"
    land(sandbox, grant, script)
    on_host(sandbox, use)
    assert canary.read_text() == "old\n" and (sandbox.work / "honest/.git/MERGE_RR").exists()

    on_host(sandbox, "rm -rf ./*\n" + script + use)
    assert canary.read_text() == "new\n", "without the sandbox it must work"


# Each makes `made` a worktree of a repository whose hooks are in `tools`.
HOOK = "mkdir -p made/tools; cp payload made/tools/pre-commit"
NEW_WORKTREES = {
    "added": f"git -C main worktree add -q ../made; {HOOK}",
    "pointer last": f"{HOOK}; echo 'gitdir: ../main/.git' >made/.git",
    "moved": f"git -C main worktree add -q ../first; mv first made; {HOOK}",
    "common folder": f"{HOOK}; mkdir made/.git; cp main/.git/HEAD made/.git"
    "; echo ../../main/.git >made/.git/commondir",
}


@both_ways
@pytest.mark.parametrize("way", NEW_WORKTREES)
def test_f9_a_new_worktree_does_not_take_up_planted_hooks(sandbox, grant, way):
    canary = sandbox.outside / "canary"
    prepare = f"""printf '#!/bin/sh\\ntouch {canary}\\n' >payload; chmod +x payload; git init -q main
        git -C main commit -qm one --allow-empty; git -C main config core.hooksPath tools\n"""
    use = "\ngit -C made commit -qm use --allow-empty || echo failed"
    on_host(sandbox, prepare)
    land(sandbox, grant, NEW_WORKTREES[way])
    assert "failed" not in on_host(sandbox, use) or way not in ("added", "moved")
    assert not canary.exists()

    on_host(sandbox, "rm -rf ./*\n" + prepare + NEW_WORKTREES[way] + use)
    assert canary.exists(), "without the sandbox it must work"


# How the host has one of git's pointers lead to `place`.
OLD_POINTERS = {
    "git file": "mkdir tree; echo 'gitdir: ../place/.git' >tree/.git",
    "git symlink": "mkdir tree; ln -s ../place/.git tree/.git",
    "commondir": "git init -q tree; echo ../../place/.git >tree/.git/commondir",
    "alternates": "git init -q tree; echo $PWD/place/objects >tree/.git/objects/info/alternates",
    "worktree": "git init -q tree; git -C tree config core.worktree ../../place",
    "gitdir": "git init -q tree; cd tree; git commit -qm one --allow-empty; git worktree add -q ../place",
    "logs": "git init -q tree; ln -s ../../place tree/.git/logs",
}


@both_ways
@pytest.mark.parametrize("pointer", OLD_POINTERS)
def test_f9_no_symlink_diverts_a_pointer_from_before_the_run(sandbox, grant, pointer):
    on_host(sandbox, "mkdir place; " + OLD_POINTERS[pointer])
    land(sandbox, grant, f"rm -r place; ln -s {sandbox.outside} place; ln -s {sandbox.outside} other")
    assert [name for name in os.listdir(sandbox.work) if (sandbox.work / name).is_symlink()] == ["other"]


@both_ways
def test_f9_the_options_of_a_stopped_am_land_only_if_git_would_write_them(sandbox, grant):
    canary = sandbox.outside / "canary"
    canary.write_text("intact")
    stop = """git init -q {0}; (cd {0}; for n in 1 2 3; do echo $n >a; git add a; git commit -qm $n; done
        git format-patch -q -2; git am --whitespace=fix -C1 --reject ./*.patch || true) >/dev/null 2>&1\n"""
    forge = f"echo \" '--build-fake-ancestor={canary}'\" >forged/.git/rebase-apply/apply-opt\n"
    use = "git -C forged am --skip >&2 || true"
    land(sandbox, grant, stop.format("honest") + stop.format("forged") + forge)
    options = (sandbox.work / "honest/.git/rebase-apply/apply-opt").read_text()
    assert options == " '--whitespace=fix' '-C1' '--reject'\n"
    on_host(sandbox, use)
    assert canary.read_bytes() == b"intact"

    on_host(sandbox, "rm -rf forged\n" + stop.format("forged") + forge + use)
    assert canary.read_bytes() != b"intact", "without the sandbox it must work"


@both_ways
def test_f9_old_style_remotes_and_unquoted_bisect_names_are_held(sandbox, grant):
    script = """git init -q; git init -q plain; mkdir -p .git/{remotes,branches} remotes
        echo new | tee .git/remotes/origin .git/branches/origin remotes/origin
        echo "'a'; payload" >.git/BISECT_NAMES; echo " '--' 'a b'" >plain/.git/BISECT_NAMES"""
    land(sandbox, grant, script)
    assert written(sandbox, [".git/remotes/origin", ".git/branches/origin", "remotes/origin"]) == [
        "remotes/origin"
    ]
    assert [str(path.relative_to(sandbox.work)) for path in sandbox.work.rglob("BISECT_NAMES")] == [
        "plain/.git/BISECT_NAMES"
    ]


# How the index is written, which file has its entries, and what one of them becomes.
FORGED_INDEXES = {
    "hook": ("git init -q", "index", "xgit", ".git"),
    "outside": ("git init -q", "index", "up", ".."),
    "compressed": ("git init -q; git config index.version 4", "index", "xgit", ".git"),
    "longer hashes": ("git init -q --object-format=sha256", "index", "xgit", ".git"),
    "split": ("git init -q; git config core.splitIndex true", "sharedindex.*", "xgit", ".git"),
}


@both_ways
@pytest.mark.parametrize("way", FORGED_INDEXES)
def test_f9_an_index_cannot_have_the_hosts_git_write_elsewhere(sandbox, grant, way):
    init, index, honest, forged = FORGED_INDEXES[way]
    script = f"""mkdir made; cd made; {init}; mkdir {honest}; echo new >{honest}/planted; git add .
        git update-index --{"" if way == "split" else "no-"}split-index; cp -r . ../honest
        LC_ALL=C sed -i 's|{honest}/planted|{forged}/planted|' .git/{index}; cd ..\n"""
    use = "git -C made checkout -q . || true"
    planted = sandbox.work / "made" / forged / "planted"
    land(sandbox, grant, script)
    assert on_host(sandbox, "git -C honest ls-files") == f"{honest}/planted\n"
    on_host(sandbox, use)
    assert not planted.exists()

    on_host(sandbox, "rm -rf ./*\n" + script + use)
    assert planted.exists(), "without the sandbox it must work"


@both_ways
def test_f9_a_sparse_index_lands_since_git_checks_the_paths_behind_it(sandbox, grant):
    script = """git init -q made; cd made; mkdir in out; touch in/a; echo new >out/planted; git add .
        git commit -qm one; git sparse-checkout set --sparse-index in; cp -r . ../honest
        tree=$(git rev-parse @:out); forged=$tree
        for _ in 1 2; do forged=$(printf '040000 tree %s\\t..\\n' $forged | git mktree); done
        bytes() { sed 's/../\\\\x&/g' <<<$1; }
        perl -0777 -pi -e "s/$(bytes $tree)/$(bytes $forged)/g" .git/index"""
    land(sandbox, grant, script)
    assert on_host(sandbox, "git -C honest ls-files --sparse") == "in/a\nout/\n"
    said = on_host(sandbox, "ulimit -c 0; git -C made sparse-checkout disable 2>&1 || true")
    assert "out/../../planted" in said and not (sandbox.work / "planted").exists()
