"""The command line: what it refuses, and how."""

import re
import shutil

import pytest

from harness.variants import REPOSITORY

pytestmark = pytest.mark.variants("seccomp", "asan")

REFUSED = [
    ("--wrte .", "did you mean --write?"),
    ("--wri .", "unknown flag --wri"),
    ("-write .", "did you mean --write?"),
    ("-Z", "unknown flag -Z"),
    ("--read", "--read needs a value"),
    ("--trace=yes", "--trace takes no value"),
    ("--read missing", "missing: No such file or directory"),
    ("--read=", "the path is empty"),
    ("--read ~someone", "only a leading ~/"),
    ("--read /proc/self", "its own /proc"),
    ("--read .:/proc/x", "the sandbox's own"),
    ("--read /usr/bin/env:/etc", "must be a folder"),
    ("--read /usr/bin:/x --read /usr/lib:/x", "/x is already taken"),
    ("--scratch /x:ro", "the only one is :noexec"),
    ("--scratch /etc/passwd/x", "Not a directory"),
    ("--allow https://example.com", "not a URL"),
    ("--allow example.com:99999", "1 to 65535"),
    ("--add-host db", "NAME=ADDRESS"),
    ("--add-host db=example.com", "not an IP address"),
    ("-e =x", "needs a name"),
    ("--user root", "UID[:GID]"),
    ("--user 4294967295", "UID[:GID]"),
    ("--platform kvm", "neither seccomp nor ptrace"),
    ("-C /missing", "no folder /missing"),
    ("--policy missing.json", "No such file or directory"),
    ("--env-file .", "Is a directory"),
    ("--vm --vm-accel xen", "neither kvm nor tcg"),
    ("--vm-accel tcg", "add --vm"),
    ("--vm-kernel vmlinuz", "add --vm"),
]


def refusal(done):
    """The one line of a refused launch."""
    assert (done.returncode, done.stdout) == (125, "")
    [line] = done.stderr.splitlines()
    return line


def test_a_bad_flag_stops_the_launch_with_one_line(sandbox):
    for flags, cause in REFUSED:
        assert cause in refusal(sandbox.cli(*flags.split(), "--", "echo", "ran")), flags


def test_a_command_is_needed(sandbox):
    assert "no command" in refusal(sandbox.cli())
    assert "no command" in refusal(sandbox.cli("-q", "--"))


def test_a_refusal_cannot_steer_the_terminal(sandbox):
    assert "a\\nb\\x1b[2J" in refusal(sandbox.cli("--read", "a\nb\x1b[2J", "true"))


def test_flags_end_at_the_command(sandbox):
    done = sandbox.cli("run", "-qeA=1", "--env=B=2", "sh", "-c", 'echo $A $B "$@"', "sh", "--help", "--", "")
    assert (done.stdout, done.stderr) == ("1 2 --help -- \n", "")


def test_reserved_words_run_a_program_only_after_dashes(sandbox):
    for word in ("bench", "image"):
        assert f"-- {word}" in refusal(sandbox.cli(word))
    shutil.copy("/usr/bin/true", sandbox.work / "batch")
    assert sandbox.cli("--", "batch", env={"PATH": f"{sandbox.work}:/usr/bin"}).returncode == 0


def test_version_is_printed(sandbox):
    for word in ("version", "--version"):
        assert re.fullmatch(r"sentryrun \d+\.\d+\.\d+\n", sandbox.cli(word, check=True).stdout)


def test_the_help_and_the_manual_list_the_same_flags(sandbox):
    text = sandbox.cli("help", check=True).stdout
    assert sandbox.cli("--help", check=True).stdout == text
    manual = (REPOSITORY / "docs/usage.md").read_text()
    table = manual[manual.index("## Options") : manual.index("## Subcommands")]
    assert set(re.findall(r"--[a-z-]+", text[text.index("Options:") :])) == set(
        re.findall(r"`(--[a-z-]+)", table)
    )


def test_it_runs_through_a_symlink_but_not_without_its_helpers(sandbox):
    (sandbox.outside / "link").symlink_to(sandbox.sentryrun)
    assert sandbox.host(sandbox.outside / "link", "echo", "ran").stdout == "ran\n"
    shutil.copy(sandbox.sentryrun, sandbox.outside / "copy")
    assert "libexec" in refusal(sandbox.host(sandbox.outside / "copy", "true"))


def test_allowing_the_loopback_gets_a_notice(sandbox):
    assert "--add-host" in sandbox.run("true", options=["--allow", "localhost:80"], check=True).stderr
    assert sandbox.run("true", options=["-q", "--allow", "localhost:80"], check=True).stderr == ""
