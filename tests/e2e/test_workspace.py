"""The workspace's policy: extends, presets, the home, an image, --learn and `policy import`."""

import json
import re
import shutil
import subprocess

import pytest

from harness.trees import build, snapshot

pytestmark = pytest.mark.variants("user", "asan")


def policy(**keys):
    return json.dumps({"version": 1, **keys})


def allows(sandbox, options, question):
    done = sandbox.cli("policy", "why", *options, *question.split())
    assert done.returncode in (0, 1), done.stderr
    return done.returncode == 0


def test_a_file_adds_to_the_lists_and_replaces_the_values_of_what_it_extends(sandbox):
    base = policy(files={"read": ["."], "deny": ["b"], "home": "h"}, user=1, env={"set": {"A": "base"}})
    own = policy(
        user=2, files={"deny": ["a"], "home": "h"}, env={"set": {"A": "own"}}, extends="sub/base.json"
    )
    build(sandbox.work, {"sub/base.json": base, "p.json": own})
    printed = sandbox.cli("policy", "check", "p.json", check=True).stdout
    found = json.loads(printed)
    assert (found["user"], found["env"]["set"], found["files"]["deny"]) == ("2:2", {"A": "own"}, ["a", "b"])
    assert found["files"]["read"] == [f"{sandbox.work}/sub"] and found["files"]["home"] == f"{sandbox.work}/h"
    assert not (sandbox.work / "h").exists()
    assert sandbox.cli("policy", "check", "-", input=printed, check=True).stdout == printed
    assert not allows(sandbox, ["--policy", "p.json", "--write", "sub"], "write sub/base.json")

    build(sandbox.work, {"sub/base.json": policy(extends=["../p.json"])})
    assert "extends itself" in sandbox.cli("policy", "check", "p.json").stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--with node,nod", 'no preset "nod", only git, go, java, node, python, rust'),
        ("--with ../presets/git", "no preset"),
        ("--deny-path a[b", "never closed"),
        ("--protect a/../b", '".." part'),
        ("--rootfs missing", "No such file"),
        ("--home /etc/passwd", "Not a directory"),
        ("--stage . --changes .", "holds a grant"),
        ("--learn missing/p.json", "cannot write to"),
    ],
)
def test_a_mistake_is_named(sandbox, options, cause):
    done = sandbox.run("true", options=options.split())
    assert done.returncode == 125 and cause in done.stderr


def test_why_knows_denials_and_protections(sandbox):
    build(sandbox.home, {"dotfiles/aws/credentials": "", ".ssh/id": ""})
    (sandbox.home / ".aws").symlink_to("dotfiles/aws")
    options = ["--write", ".", "--read", "~", "--deny-path", "*.pem", "--undeny-path", "~/.ssh/config"]
    refused = ["read a/b.pem", "read ~/.ssh/id", "read ~/dotfiles/aws/credentials", "write a/.Envrc"]
    allowed = ["read a/.envrc", "read ~/.ssh/config", "write node_modules/a/.envrc", "read /usr/share/a.pem"]
    assert [question for question in refused + allowed if allows(sandbox, options, question)] == allowed


def test_why_knows_what_git_and_symlinks_lead_to(sandbox):
    build(sandbox.work, {".git/config": "[core]\nhooksPath = tools\n"})
    (sandbox.work / ".envrc").symlink_to("shared/env")
    refused = ["write .git/hooks/pre-commit", "write tools/pre-push", "write shared/env"]
    allowed = ["write .git/hooks/a.sample", "write .git/config", "write shared/other", "read tools/pre-push"]
    assert [
        question for question in refused + allowed if allows(sandbox, ["--write", "."], question)
    ] == allowed


TOOLS = {
    "node": ".nvm/versions/node/v22/bin",
    "python": ".pyenv/shims",
    "rust": ".cargo/bin",
    "go": "sdk/go1.22/bin",
    "java": ".sdkman/candidates/java/current/bin",
}


def test_a_preset_shows_its_toolchain_and_no_more(sandbox):
    for name, folder in TOOLS.items():
        build(sandbox.home, {f"{folder}/my-{name}": f"#!/bin/sh\necho {name}\n"})
        (sandbox.home / folder / f"my-{name}").chmod(0o755)
    build(sandbox.home, {".cargo/credentials.toml": "token"})
    build(sandbox.work, {"here": "here\n"})
    path = {"PATH": ":".join([*(f"{sandbox.home}/{folder}" for folder in TOOLS.values()), "/usr/bin:/bin"])}
    script = "".join(f"my-{name}; " for name in TOOLS) + "cat here ~/.cargo/credentials.toml; touch ~/.nvm/x"
    assert sandbox.shell(script, options=["--with", "rust"], env=path).stdout == "rust\nhere\n"
    assert sandbox.run("my-rust", env=path).stderr.endswith("add --with rust\n")
    done = sandbox.shell(script, options=["--with", ",".join(TOOLS)], env=path)
    assert done.stdout.split() == [*TOOLS, "here"] and "Read-only" in done.stderr
    printed = sandbox.cli("policy", "check", "-", input=policy(**{"with": [*TOOLS, "git"]}), check=True)
    assert json.loads(printed.stdout)["network"]["allow"] == []


def test_the_git_preset_gives_only_the_name_and_email(sandbox):
    own = '[user]\n name = "Ada \\"A\\" L" # me\n[credential]\n helper = secret\n[include]\n path = ~/more\n'
    build(sandbox.home, {".gitconfig": own, "more": "[User]\nEmail=ada@example.com\n"})
    done = sandbox.run("git", "config", "--global", "--list", options=["--with", "git"], check=True)
    assert done.stdout == 'user.name=Ada "A" L\nuser.email=ada@example.com\n'


def test_the_home_lasts_and_holds_nothing_back(sandbox):
    kept = sandbox.outside / "new/home"
    script = "mkdir ~/.claude ~/.ssh; echo login | tee ~/.claude/token ~/.bashrc > ~/.ssh/key"
    assert sandbox.shell(script, options=["--home", kept], check=True).stderr == ""
    assert sandbox.shell("cat ~/.claude/token ~/.ssh/key", options=["--home", kept]).stdout == "login\n" * 2
    assert (kept / ".bashrc").read_text() == "login\n" and kept.stat().st_mode & 0o777 == 0o700
    assert not list(sandbox.home.iterdir())


@pytest.mark.parametrize("user", [[], ["--user", "1234"]])
def test_a_login_lasts_in_the_home_beside_presets(sandbox, user):
    shown = [".cargo/bin/a", ".cargo/env", ".local/bin/a", ".local/share/uv/python/a", ".config/nvm/a"]
    build(sandbox.home, dict.fromkeys(shown, "tool\n"))
    kept = sandbox.outside / "kept"
    folders = [".cargo/registry", ".config/agent", ".local/share/agent", ".local/state"]
    options = ["--home", kept, "--with", "rust,python,node,git", *user]
    script = f"set -e; cd; for d in {' '.join(folders)}; do mkdir $d; echo login > $d/token; done"
    sandbox.shell(script, options=options, check=True)
    tokens = [f"{folder}/token" for folder in folders]
    done = sandbox.shell(f"cd; cat {' '.join(tokens + shown)}; touch .cargo/bin/b", options=options)
    assert done.stdout == "login\n" * 4 + "tool\n" * 5 and "Read-only" in done.stderr
    on_the_way = [".cargo", ".config", ".local", ".local/share", ".local/share/uv"]
    assert {str(path.relative_to(kept)) for path in kept.rglob("*")} == {*on_the_way, *folders, *tokens}


@pytest.mark.parametrize("target", ["outside", "work", "outside/kept/inner"])
def test_no_folder_is_made_through_a_symlink_in_the_home_or_in_a_write_grant(sandbox, target):
    build(sandbox.home, {".local/share/uv/python/a": "tool\n", "data": "data\n"})
    kept = sandbox.outside / "kept"
    (kept / "inner").mkdir(parents=True)
    (kept / ".local").symlink_to(sandbox.home / "inner" if "kept" in target else sandbox.folder / target)
    options = ["--home", kept, "--with", "python", "--write", ".", "--read", f"~/data:{sandbox.work}/a/b"]
    assert sandbox.run("cat", "a/b", options=options).stdout == "data\n"
    assert sorted(path.name for path in sandbox.outside.rglob("*")) == [".local", "inner", "kept"]
    assert not list(sandbox.work.iterdir())


def test_an_image_replaces_the_hosts_programs_and_is_staged(sandbox):
    image = sandbox.outside
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", "/bin/bash"], text=True))
    for path in ["/bin/bash", *libraries]:
        (image / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, image / path[1:])
    build(image, {"etc/os-release": "image", "etc/passwd": "root:x:0:0:of the image:/:/bin/bash"})
    (image / "escape").symlink_to("/usr/bin/env")
    build(sandbox.work, {"here": "here"})
    before = snapshot(image)
    script = "echo new > /new; echo more >> /etc/os-release; echo $(</etc/os-release) $(</new) $(<here)"
    done = sandbox.shell(
        f"{script}; [ -e /escape ] || echo $(</etc/passwd)", options=["--rootfs", image, "--user", "0"]
    )
    assert (done.stdout, done.stderr) == ("imagemore new here\nroot:x:0:0:of the image:/:/bin/bash\n", "")
    assert snapshot(image) == before


def test_a_learned_policy_allows_what_was_refused_but_for_the_sensitive(sandbox, netns):
    build(sandbox.outside, {"one": "1", **{f"many/{number}": "2" for number in range(9)}, "out/old": ""})
    build(sandbox.home, {".ssh/id": "key", ".bashrc": "", "odd\n}\x1b.pem": ""})
    build(sandbox.work, {"here": "3"})
    out, home = sandbox.outside, sandbox.home
    script = f"""cat {out}/one {out}/many/{{0..8}} here; echo 4 > {out}/out/new
    cat ~/.ssh/id ~/$'odd\\n}}\\e.pem'
    echo evil >> ~/.bashrc; getent hosts pkg.example.com > /dev/null"""
    learned = sandbox.folder / "learned.json"
    assert sandbox.shell(script, options=["--learn", learned, "-e", "KEY=hidden"]).stdout == "3"
    assert not (out / "out/new").exists()

    text = learned.read_text()
    comments, body = text[: text.index("\n{")], text[text.index("\n{") :]
    assert f"{home}/.ssh/id" in comments and "hidden" not in text and "\x1b" not in text
    assert str(home) not in body
    found = json.loads(body)
    assert {f"{out}/many", f"{out}/one", str(sandbox.work)} <= set(found["files"]["read"])
    assert found["files"]["write"] == [f"{out}/out"] and found["network"] == {"allow": ["pkg.example.com"]}
    assert sandbox.shell(script, options=["--policy", learned]).stdout == "12222222223"
    assert (out / "out/new").read_text() == "4\n" and (home / ".bashrc").read_text() == ""

    again = sandbox.run("true", options=["--policy", learned, "--learn", learned])
    assert again.returncode == 125 and learned.read_text() == text


def test_a_committed_file_that_is_held_looks_deleted_until_it_is_applied(sandbox):
    changes = sandbox.outside / "changes"
    script = """git init -q; mkdir -p .github/workflows; echo a > .github/workflows/ci.yml; git add .
    git -c user.name=A -c user.email=a@example.com commit -qm CI"""
    sandbox.shell(script, options=["--write", ".", "--changes", changes], check=True)
    assert sandbox.host("git", "status", "--short").stdout == " D .github/workflows/ci.yml\n"
    sandbox.cli("changes", "apply", changes, ".github/workflows", check=True)
    assert sandbox.host("git", "status", "--short", check=True).stdout == ""


def learn(sandbox, script, *options):
    """The comments and the `files` of the policy that is learned, and the options that use it."""
    learned = sandbox.folder / "learned.json"
    sandbox.shell(script, options=["--learn", learned, *options])
    comments, brace, body = f"\n{learned.read_text()}".partition("\n{")
    return comments, json.loads(brace + body)["files"], ["--policy", learned]


def test_only_the_files_of_one_folder_are_gathered(sandbox):
    out = sandbox.outside
    build(out, {"unasked": "", "data/a": "", **{f"data/many/{number}": "" for number in range(9)}})
    _, files, _ = learn(sandbox, f"cat {out}/data/a {out}/data/many/{{0..8}}")
    assert {path for path in files["read"] if str(out) in path} == {f"{out}/data/a", f"{out}/data/many"}
    _, files, _ = learn(sandbox, f"test -d {out}/data; cat {out}/data/many/{{0..8}}")
    assert {path for path in files["read"] if str(out) in path} == {f"{out}/data"}


@pytest.mark.parametrize(
    ("asks", "secret"),
    [
        ("cat $D/data/{0..8}", "data/.env"),
        ("cat $D/data/{0..8}", "data/deep/site.pem"),
        ("cat $D/data/{0..8}", "data/a:b"),
        ("cat $D/data/{0..8}", "leads.key"),
        ("test -d $D/data", "data/.env"),
        ("test -d $D/alias", "data/.env"),
        ("echo > $D/data/new", "data/.env"),
    ],
)
def test_a_learned_policy_does_not_open_what_it_left_out(sandbox, asks, secret):
    out = sandbox.outside
    build(out, {f"data/{name}": "secret" for name in (".env", "deep/site.pem", "a:b", "plain")})
    build(out, {f"data/{number}": "open" for number in range(9)})
    (out / "alias").symlink_to("data")
    (out / "leads.key").symlink_to("data/plain")
    comments, _, options = learn(sandbox, f"D={out}; {asks}; cat $D/{secret} $D/data/0")
    assert f"{out}/{secret}" in comments
    assert sandbox.run("cat", out / "data/0", (out / secret).resolve(), options=options).stdout == "open"


def test_a_folder_is_learned_for_writing_only_if_what_was_left_out_stays_guarded(sandbox):
    build(sandbox.work, {".envrc": "", ".git/objects/a": ""})
    comments, files, options = learn(sandbox, "echo > new; echo > .envrc; echo > .git/objects/a")
    assert files["write"] == [str(sandbox.work)] and str(sandbox.work) not in comments
    assert not allows(sandbox, options, "write .envrc")

    build(sandbox.work, {"site.pem": ""})
    for moved in ([], ["--no-cwd", "--read", ".:/moved", "-C", "/moved"]):
        comments, _, options = learn(sandbox, "echo > new; echo x > site.pem", *moved)
        assert f"{sandbox.work}/site.pem" in comments and not allows(sandbox, options, "write site.pem")


SRT = {
    "network": {
        "allowedDomains": ["example.com", "*.example.org", "localhost"],
        "deniedDomains": ["bad.example.org"],
        "allowLocalBinding": False,
        "httpProxyPort": 8080,
    },
    "filesystem": {
        "denyRead": ["~/private", "**/*.pem"],
        "allowWrite": [".", "/no/such/folder"],
        "denyWrite": ["config/production.json"],
    },
    "ignoreViolations": {"*": ["/usr/bin"]},
}


def imported(sandbox, content):
    build(sandbox.outside, {"srt.json": content})
    done = sandbox.cli("policy", "import", sandbox.outside / "srt.json")
    build(sandbox.outside, {"policy.json": done.stdout})
    return done


def test_an_imported_policy_decides_as_srt_would(sandbox):
    done = imported(sandbox, json.dumps(SRT))
    assert re.findall(r":1: (\S+?):? ", done.stderr) == [
        "network.allowedDomains",
        "network.httpProxyPort",
        "ignoreViolations",
    ]
    options = ["--policy", sandbox.outside / "policy.json"]
    allowed = ["read ~/notes", "read /var/x", "write src/a", "connect example.com", "connect a.example.org"]
    refused = ["read ~/private/a", "read a/b.pem", "write ~/notes", "write config/production.json"]
    refused += ["connect bad.example.org", "connect example.net"]
    assert [question for question in allowed + refused if allows(sandbox, options, question)] == allowed

    imported(sandbox, '{"filesystem": {"denyRead": ["~"], "allowRead": ["~/shared"]}}')
    build(sandbox.home, {"shared/a": "", "notes": ""})
    assert allows(sandbox, options, "read ~/shared/a") and not allows(sandbox, options, "read ~/notes")


def test_srt_settings_are_read_as_people_save_them(sandbox):
    clean = imported(sandbox, json.dumps(SRT)).stdout
    saved = "// mine\n" + json.dumps(SRT, indent=2).replace('"localhost"', '"localhost",')
    for content in (saved.replace("\n", "\r\n").encode("utf-8-sig"), saved.encode("utf-16")):
        assert imported(sandbox, content).stdout == clean
    assert imported(sandbox, json.dumps({"sandbox": SRT})).stdout == clean
    for content, cause in {
        '{"network": {\n"allowedDomains": "example.com"}}': ":2: network.allowedDomains: expected a list",
        '{"network": {"allowedDomains": ["https://example.com"]}}': "https://example.com",
        policy(network={}): "not srt's settings",
        f"```json\n{json.dumps(SRT)}\n```\n": ":1: the text is in a Markdown fence",
    }.items():
        done = imported(sandbox, content)
        assert (done.returncode, done.stdout) == (125, "") and cause in done.stderr
