"""Completion: what the command proposes, and what each shell then makes of a Tab."""

import contextlib
import re
import shutil

import pytest

from harness.terminal import HOST_PROMPT, Terminal
from harness.trees import build
from harness.variants import REPOSITORY

pytestmark = pytest.mark.variants("user")

PROPOSED = {
    "p": "words policy",
    "policy ": "words check import schema why",
    "policy why --write . ": "words connect read write",
    "policy why read ": "files",
    "--platform ": "words ptrace seccomp",
    "run --vm-a": "words --vm-accel",
    "--with node,p": "words node,python",
    "-qe HO": "words HOME",
    "--changes ": "folders",
    "--timeout ": "words",
    "pyth": "command 1",
    "-q policy ": "command 2",
    "--write . -- --w": "command 1",
    "session exec work -": "words -C -e",
    "session exec work -C ": "folders",
    "session exec work -- ls -": "command 2",
    "session list ": "words",
    "changes diff run -": "words --json --stat",
    "changes apply run one ": "files",
    "batch jobs --res": "words --result --resume",
    "batch -j 2 --resume ": "files",
}


def proposed(sandbox, line):
    answer = sandbox.cli("help", "--complete", *line.split(" "), check=True).stdout
    return " ".join(row.split("\t")[0] for row in answer.splitlines())


@pytest.mark.variants("user", "asan")
def test_what_may_come_next(sandbox):
    assert {line: proposed(sandbox, line) for line in PROPOSED} == PROPOSED


def test_every_flag_of_the_help_is_proposed(sandbox):
    options = sandbox.cli("help").stdout.partition("Options:")[2]
    listed = re.findall(r"^  (?:-\w, )?(--[a-z-]+)", options, re.M)
    assert proposed(sandbox, "--").split()[1:] == sorted(listed)


def test_running_sessions_are_proposed(sandbox):
    sandbox.environment["XDG_RUNTIME_DIR"] = str(sandbox.outside)
    sandbox.cli("session", "start", "work", "--timeout", "60", check=True)
    names = proposed(sandbox, "session stop w")
    sandbox.cli("session", "stop", "work", check=True)
    assert names == "words work"


COMPLETED = {
    "chan": "changes",
    "--plat": "--platform",
    "--platform=pt": "--platform=ptrace",
    "--allow db:5432 --denials li": "--allow db:5432 --denials live",
    "--with git,ru": "--with git,rust",
    "--policy ag": "--policy agent.json",
    "--policy=ag": "--policy=agent.json",
    "--changes=su": "--changes=subfolder/",
    "-e A=1 -- sha512s": "-e A=1 -- sha512sum",
    "-q cat ag": "-q cat agent.json",
}
SHELLS = {
    "bash": (["bash", "--norc"], "source ~/sentryrun.bash"),
    "bash-completion": (
        ["bash", "--norc"],
        "source /usr/share/bash-completion/bash_completion; source ~/sentryrun.bash",
    ),
    "zsh": (
        ["zsh", "-f"],
        "bindkey -e; cp ~/sentryrun.zsh ~/_sentryrun; fpath+=~; autoload compinit; compinit -u -D",
    ),
}


@pytest.fixture
def project(sandbox):
    build(sandbox.work, {"agent.json": "", "subfolder/file": "", "summary": ""})
    shutil.copytree(REPOSITORY / "packaging/completions", sandbox.home, dirs_exist_ok=True)
    sandbox.environment["PATH"] += f":{sandbox.sentryrun.parent}"


@pytest.mark.parametrize("shell", SHELLS)
def test_a_tab_completes_the_line(sandbox, project, shell):
    command, setup = SHELLS[shell]
    with contextlib.closing(Terminal(sandbox)) as terminal:
        terminal.start(*command)
        terminal.expect(HOST_PROMPT)
        terminal.type(f"{setup}; echo ready$?\n")
        terminal.expect(f"(?s)ready0.*{HOST_PROMPT}")
        for typed, line in COMPLETED.items():
            # Ctrl-A goes to the start of the line, to have it printed instead of run.
            terminal.type(f"sentryrun {typed}\t\x01echo got$?: \n")
            got = re.search(r"got0: (.*)\r", terminal.expect(f"(?s)got0: .*{HOST_PROMPT}"))[1]
            assert got.split("\r")[0].rstrip("/") == f"sentryrun {line}".rstrip("/")


def test_fish_completes_the_line(sandbox, project):
    script = "source ~/sentryrun.fish; for line in $argv; echo (complete -C $line | cut -f1); end"
    done = sandbox.host("fish", "-c", script, *(f"sentryrun {typed}" for typed in COMPLETED), check=True)
    assert done.stdout.splitlines() == [line.split()[-1] for line in COMPLETED.values()]
    assert done.stderr == ""
