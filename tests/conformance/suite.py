"""What a suite is to the runner, and how one of its jobs is run."""

import contextlib
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from harness.folders import temporary_folder
from harness.netns import NetworkNamespace
from harness.sandbox import CRASH_REPORT, Sandbox, Word
from harness.variants import Stage, Variant

#: For each case, why it did not pass, or None if it did.
Outcomes = dict[str, str | None]


@dataclass(frozen=True)
class Run:
    status: int
    output: str
    accident: str | None  # a hang or a crash of ours, which outranks whatever the suite says


@dataclass(frozen=True)
class Job:
    name: str
    sandbox: Sandbox
    log: Path

    def run(self, command: Sequence[Word], options: Sequence[Word], timeout: float) -> Run:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("wb") as log:
            process = self.sandbox.start(*command, options=options, stdout=log, stderr=log)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(timeout)
        output = self.log.read_text(errors="replace")
        if crash := CRASH_REPORT.search(output):
            return Run(-1, output, crash.group().splitlines()[0])
        if process.returncode is None:
            return Run(-1, output, f"still running after {timeout:.0f} s")
        return Run(process.returncode, output, None)


class Suite(Protocol):
    name: str
    title: str
    #: Whether only the cases that pass natively, here and now, are counted.
    needs_baseline: bool

    def why_missing(self) -> str | None: ...

    def job_names(self) -> list[str]: ...

    def run(self, job: Job) -> Outcomes:
        """A reason under the job's own name stands for every case that the job did not report."""


@contextlib.contextmanager
def isolated_sandbox(variant: Variant, stage: Stage) -> Iterator[Sandbox]:
    """An ordinary user's, in a network namespace of its own: as root, some suites can damage the machine."""
    assert variant.unprivileged
    with (
        temporary_folder() as folder,
        contextlib.closing(NetworkNamespace()) as namespace,
        contextlib.closing(Sandbox(variant, stage, folder)) as sandbox,
    ):
        sandbox.namespace_prefix = namespace.prefix
        yield sandbox
