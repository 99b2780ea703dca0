"""Measures of many sandboxes, and of many commands in one. Each figure is for one job, sandbox or command."""

import json
import os
import shlex
import time
from collections.abc import Callable
from pathlib import Path

from bench import host
from bench.measures import Process, RunError, Sample, Trial, supervised

# Runners with no batch command start a process for each job, so a part of the jobs gives their rate.
SAMPLED_SHARE = 10


def _sentryrun_parts(trial: Trial, line: list[str]) -> tuple[str, list[str], list[str]] | None:
    """The program, its options and the command, if the runner is sentryrun."""
    if line[0] != str(trial.values["sentryrun"]):
        return None
    return line[0], line[1 : line.index("--")], line[line.index("--") + 1 :]


def _timed(command: list[str], work: Path) -> tuple[bytes, float]:
    with supervised() as processes:
        start = time.perf_counter()
        processes.append(process := Process(command, work))
        return process.finish(), time.perf_counter() - start


def _seconds_each(line: list[str], work: Path, count: int, parallel: int = 1, exports: str = "") -> float:
    script = f"seq {count} | {exports} xargs -P {parallel} -I % {shlex.join(line)}"
    return _timed(["sh", "-c", script], work)[1] / count


def measure_serial(trial: Trial) -> Sample:
    return Sample({"seconds": _seconds_each(*trial.prepare(), trial.workload.count)})


def measure_batch(trial: Trial) -> Sample:
    """On all cores. It fails unless every job has exactly one result, with status 0."""
    line, work = trial.prepare()
    count = trial.workload.count
    if not (parts := _sentryrun_parts(trial, line)):
        cores = len(os.sched_getaffinity(0))
        return Sample({"seconds": _seconds_each(line, work, count // SAMPLED_SHARE, cores)})
    program, options, command = parts
    jobs = work.with_suffix(".jsonl")
    jobs.write_text("".join(json.dumps({"id": index, "command": command}) + "\n" for index in range(count)))
    output, seconds = _timed([program, "batch", str(jobs), *options], work)
    results = sorted((result["id"], result["exit_code"]) for result in map(json.loads, output.splitlines()))
    if results != [(index, 0) for index in range(count)]:
        raise RunError("a job was lost, repeated or failed")
    return Sample({"seconds": seconds / count})


def measure_crowd(trial: Trial) -> Sample:
    """The proportional memory of idle sandboxes that all exist at once."""
    with supervised() as processes:
        for _ in range(trial.workload.count):
            processes.append(process := Process(*trial.prepare(), held=True))
            if not process.line():
                process.finish()
                raise RunError("printed nothing")
        families = host.families([process.child.pid for process in processes])
        total = sum(map(host.proportional_bytes, families))
        for process in processes:
            process.finish()
    return Sample({"bytes": total / len(families)})


def measure_session(trial: Trial) -> Sample:
    """One command after another, and the session's memory after ten times as many."""
    line, work = trial.prepare()
    if not (parts := _sentryrun_parts(trial, line)):
        return measure_serial(trial)
    program, options, command = parts
    count = trial.workload.count
    session = ["env", f"XDG_RUNTIME_DIR={trial.scratch}", program, "session"]
    _timed([*session, "start", "bench", *options], work)
    try:
        pid = int(_timed([*session, "list"], work)[0].split()[1])
        execute = [program, "session", "exec", "bench", "--", *command]
        samples = []
        for runs in (count, 9 * count):
            seconds = _seconds_each(execute, work, runs, exports=shlex.join(session[:2]))
            samples.append((seconds, host.proportional_bytes(host.family(pid))))
    finally:
        _timed([*session, "stop", "bench"], work)
    (_, early_memory), (seconds, late_memory) = samples
    return Sample({"seconds": seconds, "memory_factor": late_memory / early_memory})


MEASURES: dict[str, Callable[[Trial], Sample]] = {
    "serial": measure_serial,
    "batch": measure_batch,
    "crowd": measure_crowd,
    "session": measure_session,
}
