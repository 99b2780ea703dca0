"""Measures what a sandbox costs: the same work natively and under each runner, interleaved and repeated."""

import argparse
import fnmatch
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from bench import config, host, measures, report, tenants
from bench.config import BenchError, Runner, Workload
from bench.report import BASELINE, Result


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "only", nargs="*", metavar="GLOB", help="workloads to run, such as jobs or 'calls/f*'"
    )
    parser.add_argument("--runners", metavar="A,B", help="default: all that work here; native always runs")
    parser.add_argument("--rounds", type=int, default=5, help="after one that warms the caches (default 5)")
    parser.add_argument("--accel", choices=("kvm", "tcg"), default="kvm", help="for the runners of vm.ini")
    parser.add_argument(
        "--memory",
        choices=("cold", "warm"),
        default="cold",
        help="for runners that give their mebibytes: whether that much was in use just before (default cold)",
    )
    parser.add_argument("--config", type=Path, action="append", default=[], help="more runners and workloads")
    parser.add_argument("--build", type=Path, default=Path("build"), help="where sentryrun was built")
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="folder for the three reports")
    parser.add_argument("--work", type=Path, default=Path("/var/tmp"), help="a folder on the disk to measure")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    return arguments


def note(text: str, passing: bool = False) -> None:
    """A passing note is overwritten by the next, on a terminal."""
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="" if passing else "\n", file=sys.stderr, flush=True)
    else:
        print(text, file=sys.stderr, flush=True)


def choose_workloads(workloads: list[Workload], globs: list[str]) -> Iterator[Workload]:
    def matches(workload: Workload, glob: str) -> bool:
        return workload.group == glob or fnmatch.fnmatch(workload.name, glob)

    for glob in globs:
        if not any(matches(workload, glob) for workload in workloads):
            raise BenchError(f"no workload matches {glob}")
    for workload in workloads:
        if workload.measure not in measures.MEASURES:
            raise BenchError(f"[{workload.name}]: measure is one of {', '.join(measures.MEASURES)}")
        if globs and not any(matches(workload, glob) for glob in globs):
            continue
        if all(map(shutil.which, workload.needs.split())):
            yield workload
        else:
            note(f"leaving out {workload.name}, which needs {workload.needs}")


def version_of(runner: Runner, values: Mapping[str, object]) -> str | None:
    try:
        done = subprocess.run(
            config.expand(runner.version, values), capture_output=True, text=True, check=True
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return done.stdout.partition("\n")[0]


def prepare(runner: Runner, values: Mapping[str, object]) -> None:
    command = config.expand(runner.prepare, values)
    if subprocess.run(command, env=measures.ENVIRONMENT, check=False).returncode:
        raise BenchError(f"cannot prepare {runner.name}")


def choose_runners(
    runners: list[Runner], names: str | None, values: Mapping[str, object]
) -> dict[Runner, str]:
    known = [runner.name for runner in runners]
    wanted = [BASELINE, *names.split(",")] if names else [r.name for r in runners if r.optional != "yes"]
    if unknown := set(wanted) - set(known):
        raise BenchError(f"no runner named {', '.join(unknown)}; there are {', '.join(known)}")
    chosen = {}
    for runner in runners:
        if runner.name not in wanted:
            continue
        if (version := version_of(runner, values)) is not None:
            prepare(runner, values)
            chosen[runner] = version
        elif names:
            raise BenchError(f"{runner.name} is not installed")
        else:
            note(f"leaving out {runner.name}, which is not installed")
    return chosen


def run_workload(
    trials: list[measures.Trial], rounds: int, progress: str
) -> tuple[list[Result], dict[str, str]]:
    """Returns the figures and, by runner, why there are none."""
    samples: dict[str, list[measures.Sample]] = {trial.runner.name: [] for trial in trials}
    failures: dict[str, str] = {}
    name = trials[0].workload.name
    # Native goes first to warm the caches and give the right output. Then the order turns with each round.
    order = [
        trials[0],
        *(trials[(turn + i) % len(trials)] for turn in range(rounds) for i in range(len(trials))),
    ]
    expected = None
    for step, trial in enumerate(order):
        if trial.runner.name in failures:
            continue
        if step == 0 or sys.stderr.isatty():
            note(
                f"{progress} {name}" + (f" {step}/{len(order) - 1} {trial.runner.name}" if step else ""), True
            )
        try:
            sample = measures.sample(trial)
            if step == 0:
                expected = sample.output
            elif sample.output != expected:
                raise measures.RunError(f"printed {sample.output!r:.60} instead of {expected!r:.60}")
            else:
                samples[trial.runner.name].append(sample)
        except measures.RunError as error:
            failures[trial.runner.name] = str(error)
            note(f"{name} failed under {trial.runner.name}: {error}")
            if step == 0:
                return [], failures
    return [
        Result(name, figure, runner, [sample.figures[figure] for sample in own])
        for runner, own in samples.items()
        if runner not in failures
        for figure in own[0].figures
    ], failures


def gather_files(build: Path, files: Path) -> None:
    """Copies what workloads use into one folder, which is all that a runner must let them read."""
    files.mkdir()
    for path in (*config.HERE.glob("*.sh"), *(build / "bench/programs").glob("*")):
        shutil.copy(path, files)


def write_reports(results: list[Result], details: dict[str, object], out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    text = report.tables(results)
    (out / "results.md").write_text(text)
    document = {"version": 1, **details, "results": [result.as_json() for result in results]}
    (out / "results.json").write_text(json.dumps(document, indent=1) + "\n")
    plotted = report.plot(results, out / "results.svg")
    note(f"wrote results.md, results.json{' and results.svg' if plotted else ' and no plot'} in {out}")
    print(text)


def main() -> int:
    arguments = parse_arguments()
    measures.MEASURES.update(tenants.MEASURES)
    all_runners, all_workloads = config.load(arguments.config)
    workloads = list(choose_workloads(all_workloads, arguments.only))
    results: list[Result] = []
    failures = []
    with (
        tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.work) as top,
        host.source_server() as port,
    ):
        files = Path(top).resolve() / "files"
        gather_files(arguments.build, files)
        values = {
            "sentryrun": arguments.build.resolve() / "sentryrun",
            "files": files,
            "port": port,
            "accel": arguments.accel,
        }
        runners = choose_runners(all_runners, arguments.runners, values)
        try:
            for index, workload in enumerate(workloads, 1):
                suited = [runner for runner in runners if workload.suits(runner)]
                scratch, warm = files.with_name("work"), arguments.memory == "warm"
                trials = [measures.Trial(runner, workload, scratch, values, warm) for runner in suited]
                if not trials:
                    continue
                figures, failed = run_workload(trials, arguments.rounds, f"[{index}/{len(workloads)}]")
                results += figures
                failures += [{"workload": workload.name, "runner": r, "error": e} for r, e in failed.items()]
        except KeyboardInterrupt:
            failures.append({"workload": workload.name, "runner": BASELINE, "error": "interrupted"})
    details: dict[str, object] = {
        "host": host.describe(),
        "rounds": arguments.rounds,
        "memory": arguments.memory,
        "runners": [
            {"name": r.name, "version": version, "command": r.command} for r, version in runners.items()
        ],
        "failures": failures,
    }
    write_reports(report.with_ratios(results), details, arguments.out)
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchError, OSError) as problem:
        print(f"bench: {problem}", file=sys.stderr)
        sys.exit(2)
