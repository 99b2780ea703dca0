"""The commands of docs/containers.md."""

import contextlib
import shlex
from types import SimpleNamespace

import pytest

from engines.image import IMAGE
from harness.manual import example
from harness.terminal import Terminal
from harness.trees import build

COMMANDS = example("docs/containers.md", "shell").replace("\\\n", "").replace("IMAGE", IMAGE).splitlines()


def test_each_engine_starts_a_shell_in_a_sandbox(engine):
    command = next(line for line in COMMANDS if line.startswith(engine.program))
    with contextlib.closing(Terminal(SimpleNamespace(start_on_host=engine.node.start))) as terminal:
        terminal.start(*shlex.split(command))
        terminal.expect("# ")
        assert "sr-sentry" in engine.node.sandboxes()
        terminal.type("exit 3\n")
        assert terminal.process.wait(60) == 3


@pytest.mark.parametrize("engine", ["podman"], indirect=True)
def test_podman_takes_the_policy_from_a_file(engine, tmp_path):
    build(
        tmp_path,
        {"policy.json": example("docs/containers.md", "jsonc"), ".env": "secret\n", "plain": "read\n"},
    )
    build(tmp_path, {"job": "#!/bin/sh\ncat plain .env\n"})
    (tmp_path / "job").chmod(0o755)
    done = engine.node.call("env", "--chdir", tmp_path, "sh", "-c", COMMANDS[-1], check=False)
    assert (done.returncode, done.stdout, "Permission denied" in done.stderr) == (1, "read\n", True)
