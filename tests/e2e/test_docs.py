"""The manual's examples work, and its links lead somewhere.

Each page's blocks run in order, in a small project with no route out. The word after a fence says how:

    sh           runs, and must succeed
    console      its `$` lines run, and must print the rest
    json, jsonc  is checked if it is a policy or part of one, and started if it is an MCP client's settings
    dotenv, c    is given to --env-file, or to the compiler

`shell` marks what needs root, a build or an engine. Those blocks have tests of their own.
"""

import json
import re
import shutil
import textwrap

import pytest

from harness.servers import TcpServer, echo
from harness.trees import build
from harness.variants import BUILD, REPOSITORY

pytestmark = pytest.mark.variants("user")

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
# What the manual calls the reader's project.
PROJECT = "/src/app"
FILES = {
    "script.py": "print('hello')",
    "server.py": "import os, sys; print(os.environ['LOG_LEVEL'], sys.stdin.read())",
    "server.js": "const server = require('net').createServer().listen(3000, () => server.close())",
    "package.json": '{"name": "app", "version": "1.0.0"}',
    ".npmrc": "audit=false\nupdate-notifier=false\n",
    "agent.json": '{"version": 1, "files": {"read": ["."]}}',
    "data/input.txt": "one\ntwo\n",
    ".git/config": "",
}
PROGRAMS = {
    "job": "echo done",
    "agent.sh": "touch edited 2> /dev/null; echo done",
    # Stand-ins for large packages, which the long tests run for real.
    "bin/psql": "exec 3<> /dev/tcp/$2/5432",
    "bin/chromium": "touch screenshot.png",
}


def blocks_of(page):
    found = FENCE.findall(page.read_text())
    return [(kind, textwrap.dedent(text)) for kind, text in found if kind in CHECKS]


def check_script(sandbox, text):
    sandbox.host("bash", "-eo", "pipefail", "-c", text, check=True)


def check_transcript(sandbox, text):
    for command, expected in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.M):
        assert sandbox.host("bash", "-c", f"exec 2>&1; {command}").stdout == expected, command


def check_json(sandbox, text):
    if '"mcpServers"' in text:
        for server in json.loads(text)["mcpServers"].values():
            done = sandbox.host(server["command"], *server["args"], env=server["env"], input="hi", cwd="/")
            assert (done.stdout, done.stderr) == ("info hi\n", "")
        return
    if text.startswith('"allow"'):
        text = f'"network": {{{text}}}'
    if text.startswith('"'):
        text = f'{{"version": 1, {text}}}'
    if re.match(r'\{\s*"version": 1,\s*"(files|network|secrets|with|limits|isolation|env)"', text):
        (sandbox.work / "example.json").write_text(text)
        sandbox.cli("policy", "check", "example.json", check=True)


def check_variables(sandbox, text):
    (sandbox.work / "example.env").write_text(text)
    printed = sandbox.run("env", options=["--env-file", "example.env"], check=True).stdout
    assert "MODE=test\n" in printed and "GREETING=two\nlines\n" in printed


def check_c(sandbox, text):
    library, header = (
        sandbox.stage.copy(BUILD / name) for name in ("libsentryrun.so.1", "include/sentryrun.h")
    )
    (sandbox.work / "example.c").write_text(f"#include <stdio.h>\nint main(void) {{\n{text}}}\n")
    flags = ["-Wall", "-Werror", "-include", header, library, f"-Wl,-rpath,{library.parent}"]
    sandbox.host("cc", "example.c", *flags, check=True)
    assert sandbox.host("./a.out", check=True).stdout.startswith("2 data/input.txt\n0 {")


CHECKS = {
    "sh": check_script,
    "console": check_transcript,
    "json": check_json,
    "jsonc": check_json,
    "dotenv": check_variables,
    "c": check_c,
}


@pytest.fixture
def project(sandbox, netns):
    build(sandbox.work, FILES | {name: f"#!/bin/bash\n{text}\n" for name, text in PROGRAMS.items()})
    for name in PROGRAMS:
        (sandbox.work / name).chmod(0o755)
    shutil.copytree(REPOSITORY / "examples", sandbox.work / "examples")
    build(sandbox.home, {"data/file": "", "tokens/forge": "a-token-for-the-forge"})
    sandbox.environment |= {
        "PATH": f"{sandbox.work}/bin:{sandbox.environment['PATH']}:{sandbox.sentryrun.parent}",
        "XDG_RUNTIME_DIR": str(sandbox.outside),
        "API_KEY": "a-key-for-the-api",
    }
    database = TcpServer(netns.bind("127.0.0.1", 5432), echo)
    yield
    database.close()
    for line in sandbox.cli("session", "list").stdout.splitlines():
        sandbox.cli("session", "stop", line.split()[0])


@pytest.mark.parametrize("page", filter(blocks_of, PAGES), ids=lambda page: page.stem)
def test_the_examples_work(sandbox, project, page):
    for kind, text in blocks_of(page):
        CHECKS[kind](sandbox, text.replace(PROJECT, str(sandbox.work)))
