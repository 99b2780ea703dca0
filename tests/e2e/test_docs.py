"""The manual's examples work.

Each page's blocks run in order, in a small project with no route out. The word after a fence says how:

    sh           runs, and must succeed
    console      its `$` lines run, and must print the rest
    json, jsonc  is checked as a policy or part of one, started as an MCP client's settings, or compared
                 with the output that it shows
    dotenv       is given to --env-file
    c, python    is compiled if need be, and run
    text         is no example, but a diagram or the like

Any other block needs root, a build, a guest or an engine, and RUN_ELSEWHERE names the test that runs it.
"""

import json
import re
import shutil

import pytest

from harness.manual import PAGES, blocks_of, example
from harness.servers import TcpServer, echo
from harness.trees import build
from harness.variants import BUILD, REPOSITORY

pytestmark = pytest.mark.variants("user")

RUN_ELSEWHERE = {
    ("README.md", "shell"): "e2e/test_fresh_debian.py",
    ("docs/install.md", "shell"): "e2e/test_fresh_debian.py",
    ("docs/two-layers.md", "shell"): "e2e/test_docs.py",
    ("docs/containers.md", "shell"): "engines/test_manual.py",
    ("docs/performance.md", "ini"): "e2e/test_bench.py",
    ("docs/performance.md", "shell"): "e2e/test_bench.py",
}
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


def check_script(sandbox, text):
    sandbox.host("bash", "-eo", "pipefail", "-c", text, check=True)


def check_transcript(sandbox, text):
    for command, expected in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.M):
        assert sandbox.host("bash", "-c", f"exec 2>&1; {command}").stdout == expected, command


def check_mcp_settings(sandbox, text):
    for server in json.loads(text)["mcpServers"].values():
        done = sandbox.host(server["command"], *server["args"], env=server["env"], input="hi", cwd="/")
        assert (done.stdout, done.stderr) == ("info hi\n", "")


def check_summary_of_changes(sandbox, text):
    commit = "git init -q; git add job; git -c user.name=Ada -c user.email=ada@example.com commit -qm first"
    sandbox.shell(f"echo >> job; {commit}", options=["--stage", ".", "--changes", "../shown"], check=True)
    printed = sandbox.cli("changes", "diff", "../shown", "--json", check=True).stdout
    assert set(re.findall(r'"(\w+)":', text)) == set(re.findall(r'"(\w+)":', printed))


def check_policy(sandbox, text):
    if text.startswith('"allow"'):
        text = f'"network": {{{text}}}'
    if text.startswith('"'):
        text = f'{{"version": 1, {text}}}'
    (sandbox.work / "example.json").write_text(text)
    sandbox.cli("policy", "check", "example.json", check=True)


def check_json(sandbox, text):
    marks = {'"mcpServers"': check_mcp_settings, '"insertions"': check_summary_of_changes}
    next((check for mark, check in marks.items() if mark in text), check_policy)(sandbox, text)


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


def check_python(sandbox, text):
    """It is a test, in the style of these."""
    defined = {}
    exec(text, defined)
    [test] = [value for name, value in defined.items() if name.startswith("test_")]
    test(sandbox)


CHECKS = {
    "sh": check_script,
    "console": check_transcript,
    "json": check_json,
    "jsonc": check_json,
    "dotenv": check_variables,
    "c": check_c,
    "python": check_python,
}


@pytest.fixture
def project(sandbox, netns):
    build(sandbox.work, FILES | {name: f"#!/bin/bash\n{text}\n" for name, text in PROGRAMS.items()})
    for name in PROGRAMS:
        (sandbox.work / name).chmod(0o755)
    (sandbox.work / "bin/sentryrun").symlink_to(sandbox.sentryrun)
    shutil.copytree(REPOSITORY / "examples", sandbox.work / "examples")
    build(sandbox.home, {"data/file": "", "tokens/forge": "a-token-for-the-forge"})
    sandbox.environment |= {
        "PATH": f"{sandbox.work}/bin:{sandbox.environment['PATH']}",
        "XDG_RUNTIME_DIR": str(sandbox.outside),
        "API_KEY": "a-key-for-the-api",
    }
    database = TcpServer(netns.bind("127.0.0.1", 5432), echo)
    yield
    database.close()
    for line in sandbox.cli("session", "list").stdout.splitlines():
        sandbox.cli("session", "stop", line.split()[0])


def examples_of(page):
    return [(CHECKS[kind], text) for kind, text in blocks_of(page) if kind in CHECKS]


@pytest.mark.parametrize("page", list(filter(examples_of, PAGES)), ids=lambda page: page.stem)
def test_the_examples_work(sandbox, project, page):
    for check, text in examples_of(page):
        check(sandbox, text.replace(PROJECT, str(sandbox.work)))


@pytest.mark.long
@pytest.mark.variants("vm")
def test_the_example_of_two_layers_works(sandbox, project):
    check_script(sandbox, example("docs/two-layers.md", "shell"))


def test_no_example_goes_without_a_test():
    kinds = {(str(page.relative_to(REPOSITORY)), kind) for page in PAGES for kind, _ in blocks_of(page)}
    assert {(page, kind) for page, kind in kinds if kind not in (*CHECKS, "text")} == set(RUN_ELSEWHERE)
    for (page, kind), test in RUN_ELSEWHERE.items():
        assert f'example("{page}", "{kind}")' in (REPOSITORY / "tests" / test).read_text()
