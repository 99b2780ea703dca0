"""What a workload sees by default, and where grants put things."""

import os
import re
import shutil

import pytest

from harness.variants import REPOSITORY

pytestmark = pytest.mark.variants("seccomp", "user", "asan")

MADE_UP = {"passwd", "group", "hosts", "hostname", "nsswitch.conf", "resolv.conf", "mtab"}


def test_the_current_folder_is_read_only_and_nothing_beside_it_exists(sandbox):
    (sandbox.work / "file").write_text("before\n")
    (sandbox.outside / "canary").write_text("canary\n")
    done = sandbox.shell("pwd; cat file ../outside/canary; echo after > file")
    assert done.stdout == f"{sandbox.work}\nbefore\n"
    assert "No such file" in done.stderr and "Read-only" in done.stderr
    assert (sandbox.work / "file").read_text() == "before\n"
    sandbox.shell("echo after > file", ["--write", "."], check=True)
    assert (sandbox.work / "file").read_text() == "after\n"


def test_the_current_folder_is_not_granted_where_that_would_be_too_much(sandbox):
    (sandbox.home / "key").write_text("key\n")
    for folder in ("/", "/tmp", "/var/tmp", "/proc", sandbox.home, sandbox.folder):
        assert sandbox.shell("pwd; ls -A", cwd=folder).stdout == f"{sandbox.home}\n", folder
    (sandbox.outside / "home").symlink_to(sandbox.home)
    done = sandbox.shell("ls -A", cwd=sandbox.home, env={"HOME": str(sandbox.outside / "home")}, check=True)
    assert done.stdout == ""


def test_a_policy_or_no_cwd_leaves_only_what_is_named(sandbox):
    (sandbox.work / "p.json").write_text('{"version": 1}')
    (sandbox.work / "data").touch()
    for options in (["--no-cwd"], ["--policy", "p.json"]):
        assert sandbox.shell(f"pwd; ls {sandbox.work}", options).stdout == f"{sandbox.home}\n"
        assert sandbox.shell("pwd; ls", [*options, "--read", "data"]).stdout == f"{sandbox.work}\ndata\n"


def test_a_run_starts_from_a_folder_that_is_gone(sandbox):
    done = sandbox.host(
        "sh", "-c", 'mkdir gone; cd gone; rmdir ../gone; exec "$@"', "sh", *sandbox.command_line("pwd")
    )
    assert done.stdout == f"{sandbox.home}\n"


def test_the_default_takes_no_writing_away(sandbox):
    sandbox.run("touch", "one", options=["--write", ".."], check=True)
    sandbox.run("touch", "work/two", options=["--write", "..:/top", "-C", "/top"], check=True)
    assert sandbox.run("touch", "three", options=["--write", "..:/top"]).returncode == 1
    assert sorted(os.listdir(sandbox.work)) == ["one", "two"]


def test_private_folders_start_empty_and_never_reach_the_host(sandbox):
    (sandbox.home / "key").write_text("key\n")
    name = sandbox.folder.name + "-new"
    script = (
        f"for f in /var/tmp /run /dev/shm ~ /cache; do ls -A $f; touch $f/{name}; done; touch /tmp/{name}"
    )
    for _ in range(2):
        done = sandbox.shell(script, ["--scratch", "/cache"])
        assert (done.stdout, done.stderr) == ("", "")
    assert os.listdir(sandbox.home) == ["key"] and not os.path.exists(f"/tmp/{name}")


def test_the_home_stays_private_unless_it_is_named(sandbox):
    (sandbox.home / "key").write_text("key\n")
    assert sandbox.shell("ls ~", ["--read", ".."]).stdout == ""
    assert sandbox.shell("ls ~", ["--read", "~"]).stdout == "key\n"


def test_the_callers_home_need_not_be_usable(sandbox):
    for home, inside in [("/no/such", "/no/such"), ("/", "/home/sandbox"), ("/usr/sbin", "/home/sandbox")]:
        assert sandbox.shell("touch ~/x && echo ~", env={"HOME": home}).stdout == f"{inside}\n"


def test_etc_holds_only_what_the_manual_lists(sandbox):
    manual = (REPOSITORY / "docs/policy.md").read_text()
    table = manual[manual.index("| The loader") : manual.index("Files that often hold tokens")]
    listed = " ".join(f"/etc/{name}" for name in re.findall(r"`(.+?)`", table))
    script = f"for f in {listed}; do test -e $f && echo $f; done"
    present = sandbox.host("bash", "-c", script).stdout
    assert sandbox.shell(script).stdout == present
    tops = {path.split("/")[2] for path in present.split()}
    assert set(sandbox.run("ls", "-A", "/etc").stdout.split()) == tops | MADE_UP
    assert sandbox.run("test", "-e", "/etc/ssl/private").returncode == 1


def test_the_systems_symlinks_are_the_hosts(sandbox):
    script = "readlink -f /bin/sh /lib /etc/localtime; cat /etc/os-release; date -d @0"
    assert sandbox.shell(script).stdout == sandbox.host("bash", "-c", script).stdout


def test_the_environment_is_short(sandbox):
    kept = {"TERM": "vt100", "COLORTERM": "1", "NO_COLOR": "1", "LANG": "C", "LC_TIME": "C", "TZ": "UTC"}
    caller = {
        **kept,
        "TOKEN": "x",
        "TERMINFO": "x",
        "SHELL": "/opt/missing/zsh",
        "PATH": "/opt:/usr/bin:bin:/bin",
    }
    found = dict(line.split("=", 1) for line in sandbox.run("env", env=caller).stdout.splitlines())
    assert found.pop("USER") == sandbox.run("whoami").stdout.strip()
    assert found == {**kept, "PATH": "/usr/bin:bin:/bin", "HOME": str(sandbox.home), "SHELL": "/bin/sh"}


def test_the_user_is_the_caller_unless_told_otherwise(sandbox):
    assert sandbox.shell("id -u; id -g").stdout.split() == [str(sandbox.uid), str(sandbox.gid)]
    assert sandbox.shell("whoami; echo $USER", ["--user", "0"]).stdout == "root\nroot\n"
    assert sandbox.run("id", options=["--user", "77:88"]).stdout.startswith("uid=77(sandbox) gid=88(sandbox)")


def test_a_hidden_command_gets_a_hint_that_works(sandbox):
    tools = sandbox.outside / "tools"
    for folder in ("bin", "lib"):
        (tools / folder).mkdir(parents=True)
    for name in ("tool", "true"):
        shutil.copy("/usr/bin/false", tools / "bin" / name)
    env = {"PATH": f"{tools}/bin:/usr/bin:/bin"}
    for name, status in (("tool", 127), ("true", 0)):
        done = sandbox.run(name, env=env)
        assert done.returncode == status and done.stderr.count("\n") == 1
        assert done.stderr.endswith(f"add --read {tools}\n")
        mended = sandbox.run(name, options=["--read", tools], env=env)
        assert (mended.returncode, mended.stderr) == (1, "")
    assert sandbox.run("true", options=["-q"], env=env).stderr == ""


def test_a_grant_through_a_symlink_is_reached_by_both_names(sandbox):
    (sandbox.outside / "real").mkdir()
    (sandbox.outside / "real/file").write_text("x")
    (sandbox.outside / "link").symlink_to("real")
    done = sandbox.shell("cd ../outside; cat link/file real/file", ["--read", "../outside/link/file"])
    assert done.stdout == "xx"


def test_a_grant_can_go_anywhere_in_the_view(sandbox):
    (sandbox.work / "a:b").write_text("x")
    options = ["--read", "a:b:/lib/new/file", "--read", "a:b:/etc/hosts", "--read", "a:b:~/.rc"]
    assert sandbox.shell("cat /lib/new/file /etc/hosts ~/.rc", options).stdout == "xxx"


def test_f1_a_workload_cannot_choose_its_next_grant(sandbox):
    (sandbox.work / "locked").mkdir()
    (sandbox.work / "open").mkdir()
    options = ["--write", ".", "--read", "locked"]
    for target, status in ((sandbox.outside, 125), ("locked", 125), ("open", 0)):
        sandbox.run("ln", "-sfn", target, "out", options=options, check=True)
        done = sandbox.run("touch", "out/new", options=[*options, "--write", "out"])
        assert done.returncode == status
        assert (sandbox.work / target / "new").exists() == (status == 0)
