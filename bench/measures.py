"""One sample of one workload under one runner. Every figure is a cost: lower is better."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from bench import host
from bench.config import Runner, Workload, expand

TIME_LIMIT = 300
ENVIRONMENT = {"PATH": "/usr/bin:/bin:/usr/local/bin:/usr/sbin", "LC_ALL": "C"}


class RunError(Exception):
    """The run failed, so it has no figure."""


@dataclass
class Sample:
    figures: dict[str, float] = field(default_factory=dict)
    output: bytes | None = None  # what must equal native's


@dataclass(frozen=True)
class Trial:
    runner: Runner
    workload: Workload
    scratch: Path
    values: dict[str, object]
    warm_memory: bool = False

    def prepare(self, **more: object) -> tuple[list[str], Path]:
        """The command line and a new folder to run it in."""
        work = Path(tempfile.mkdtemp(dir=self.scratch))
        values = {**self.values, **more, "work": work, "server": self.runner.server}
        if "{free_port}" in self.workload.command:
            values["free_port"] = host.free_port()
        prefix = self.runner.egress if self.workload.egress == "yes" else self.runner.command
        return expand(f"{prefix} {self.workload.command}", values), work


class Process:
    """A run in a session of its own, killed if it outlasts the time limit."""

    def __init__(self, command: list[str], work: Path, held: bool = False) -> None:
        stdin = subprocess.PIPE if held else subprocess.DEVNULL
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115
        self.child = subprocess.Popen(
            command,
            cwd=work,
            env=ENVIRONMENT,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            start_new_session=True,
        )

    def line(self) -> bytes:
        assert self.child.stdout
        return self.child.stdout.readline()

    def finish(self) -> bytes:
        output = self.child.communicate()[0]
        with self.errors:
            if self.child.returncode:
                self.errors.seek(0)
                last = (self.errors.read().decode(errors="replace").strip().splitlines() or [""])[-1]
                raise RunError(f"status {self.child.returncode}: {last}")
        return output


@contextlib.contextmanager
def supervised() -> Iterator[list[Process]]:
    """Kills the processes put in the list, at the time limit or on leaving."""
    processes: list[Process] = []

    def kill_all() -> None:
        for process in processes:
            process.child.kill()

    watchdog = threading.Timer(TIME_LIMIT, kill_all)
    watchdog.start()
    try:
        yield processes
    finally:
        watchdog.cancel()
        kill_all()


def _number(output: bytes) -> float:
    try:
        return float(output)
    except ValueError:
        raise RunError(f"printed {output[:60]!r} instead of a number") from None


def _run_copies(trial: Trial) -> tuple[list[bytes], dict[str, float]]:
    plans = [trial.prepare() for _ in range(trial.workload.copies)]
    with supervised() as processes:
        idle, start = host.idle_seconds(), time.perf_counter()
        processes += [Process(*plan) for plan in plans]
        outputs = [process.finish() for process in processes]
        wall = time.perf_counter() - start
        cpu = wall * (os.cpu_count() or 1) - (host.idle_seconds() - idle)
    # The kernel reports idle time in hundredths of a second, too coarse for a short run.
    return outputs, {"seconds": wall, **({"cpu_seconds": cpu} if trial.workload.group != "start" else {})}


def measure_time(trial: Trial) -> Sample:
    outputs, figures = _run_copies(trial)
    return Sample(figures, b"".join(outputs))


def measure_printed(trial: Trial) -> Sample:
    outputs, _ = _run_copies(trial)
    return Sample({"seconds": sum(map(_number, outputs)) / len(outputs) / 1e9})


def measure_rate(trial: Trial) -> Sample:
    plans = [trial.prepare() for _ in range(trial.workload.count)]
    with supervised() as processes, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:

        def run(plan: tuple[list[str], Path]) -> bytes:
            processes.append(process := Process(*plan))
            return process.finish()

        start = time.perf_counter()
        outputs = list(pool.map(run, plans))
        return Sample({"seconds": (time.perf_counter() - start) / len(plans)}, b"".join(outputs))


@contextlib.contextmanager
def _held(trial: Trial, **values: object) -> Iterator[tuple[bytes, int]]:
    """Yields the command's first line and its pid, while it waits for the end of stdin."""
    with supervised() as processes:
        processes.append(process := Process(*trial.prepare(**values), held=True))
        line = process.line()
        if line:
            yield line, process.child.pid
        process.finish()
        if not line:
            raise RunError("printed nothing")


def measure_idle(trial: Trial) -> Sample:
    with _held(trial) as (line, pid):
        time.sleep(0.5)
        pids = host.family(pid)
        before = host.cpu_seconds(pids)
        time.sleep(1)
        used = host.cpu_seconds(pids) - before
        return Sample({"bytes": host.proportional_bytes(pids), "cpu_seconds": used}, line)


def measure_growth(trial: Trial) -> Sample:
    costs = []
    for size in (trial.workload.count, 10 * trial.workload.count):
        with _held(trial, size=size) as (line, pid):
            costs.append((_number(line), host.proportional_bytes(host.family(pid))))
    (small_time, small_memory), (large_time, large_memory) = costs
    return Sample({"time_factor": large_time / small_time, "memory_factor": large_memory / small_memory})


MEASURES: dict[str, Callable[[Trial], Sample]] = {
    "time": measure_time,
    "printed": measure_printed,
    "rate": measure_rate,
    "idle": measure_idle,
    "growth": measure_growth,
}


def sample(trial: Trial) -> Sample:
    trial.scratch.mkdir()
    try:
        if trial.runner.mebibytes:
            host.settle_memory(trial.runner.mebibytes * host.MIB if trial.warm_memory else 0)
        with host.on_cpus(trial.workload.cpus), host.busy_neighbours(trial.workload.neighbours):
            return MEASURES[trial.workload.measure](trial)
    except OSError as error:
        raise RunError(str(error)) from None
    finally:
        shutil.rmtree(trial.scratch)
