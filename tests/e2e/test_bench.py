"""The benchmark harness: what it compares and reports. No figure is held to a target here."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from harness.manual import example

ROOT = Path(__file__).parents[2]


def bench(tmp_path, config, *arguments):
    (tmp_path / "own.ini").write_text(config)
    options = ["--config", tmp_path / "own.ini", "--out", tmp_path, "--work", tmp_path, "--rounds", "2"]
    command = [sys.executable, "-m", "bench", *options, *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=200)


def test_a_users_runner_and_workload_give_ratios_against_native(tmp_path):
    config = """
[runner triple]
command = env COST=3000
[own/cost]
command = sh -c 'echo ${COST:-1000}'
measure = printed
"""
    done = bench(tmp_path, config, "own", "--runners", "triple,seccomp")
    assert done.returncode == 0, done.stderr
    results = {row["runner"]: row for row in json.loads((tmp_path / "results.json").read_text())["results"]}
    assert results["triple"]["ratio"]["median"] == pytest.approx(3)
    assert results["seccomp"]["ratio"]["median"] == pytest.approx(1)
    assert "3.00× (3.00–3.00)" in done.stdout


@pytest.mark.parametrize("memory", ["cold", "warm"])
def test_a_runner_that_takes_much_memory_waits_for_the_hosts_to_settle(tmp_path, memory):
    config = f"""
[runner big]
command =
mebibytes = 8
[own/stamp]
command = sh -c 'cut -d " " -f 1 /proc/uptime >> {tmp_path}/stamps'
"""
    done = bench(tmp_path, config, "own", "--runners", "big", "--rounds", "1", "--memory", memory)
    assert done.returncode == 0, done.stderr
    _, native, big = map(float, (tmp_path / "stamps").read_text().split())
    assert big - native > 2
    assert json.loads((tmp_path / "results.json").read_text())["memory"] == memory


def test_the_manuals_example_works(tmp_path):
    config = example("docs/performance.md", "ini").replace("my-sandbox --writable", "env -C")
    make, target, arguments = shlex.split(example("docs/performance.md", "shell"))
    flag, _, *chosen = arguments.removeprefix("ARGS=").split()
    assert (make, target, flag) == ("make", "bench", "--config")
    done = bench(tmp_path, config, *chosen, "--runners", "mine")
    assert done.returncode == 0, done.stderr
    results = json.loads((tmp_path / "results.json").read_text())["results"]
    assert {row["runner"] for row in results} == {"native", "mine"}


def test_a_runner_that_prints_something_else_gets_no_figure(tmp_path):
    config = "[runner liar]\ncommand = echo\n[own/word]\ncommand = echo word\n"
    done = bench(tmp_path, config, "own", "--runners", "liar")
    report = json.loads((tmp_path / "results.json").read_text())
    assert done.returncode == 1
    assert [failure["runner"] for failure in report["failures"]] == ["liar"]
    assert {row["runner"] for row in report["results"]} == {"native"}


@pytest.mark.parametrize(
    ("config", "arguments", "cause"),
    [
        ("[own/a]\ncomand = true\n", ["own"], "comand"),
        ("[own/a]\ncommand = true\nmeasure = weight\n", ["own"], "measure is one of"),
        ("[runner big]\ncommand =\nmebibytes = -1\n", ["start"], "mebibytes is a whole number"),
        ("", ["nothing"], "no workload matches nothing"),
        ("", ["start", "--runners", "nobody"], "no runner named nobody"),
    ],
)
def test_a_mistake_is_named(tmp_path, config, arguments, cause):
    done = bench(tmp_path, config, *arguments)
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (2, True, False)
