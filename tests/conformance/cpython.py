"""CPython's own regression tests: each module is a job, and each of its test methods a case."""

import socket
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from conformance.suite import Job, Outcomes

TIMEOUT = 900
IPPROTO_UDPLITE = 136
# The slowest come first, so that the others run beside them.
MODULES = """
    concurrent_futures multiprocessing_forkserver multiprocessing_fork asyncio signal socket subprocess io ssl
    threading os posix select poll epoll fcntl mmap pty ioctl resource time fileio stat
"""


def ignored_cases() -> list[str]:
    # A network namespace does not confine vsock.
    ignored = ["--ignore=*VSOCK*"]
    try:
        socket.socket(type=socket.SOCK_DGRAM, proto=IPPROTO_UDPLITE).close()
    except OSError:
        # These cannot pass natively then, and the way they fail stops the report from being written.
        ignored.append("--ignore=*UDPLITE*")
    return ignored


def reason_for(case: ElementTree.Element) -> str | None:
    for verdict in case:
        if verdict.tag == "skipped":
            return f"skipped: {verdict.text}"
        if verdict.tag in ("failure", "error"):
            return (verdict.get("message") or verdict.tag).strip().splitlines()[0]
    return None


def read_report(path: Path) -> Outcomes:
    try:
        cases = list(ElementTree.parse(path).iter("testcase"))
    except (OSError, ElementTree.ParseError):
        return {}
    outcomes: Outcomes = {}
    # A case whose subtest failed is reported without a name or a verdict.
    for case in cases:
        if name := case.get("name", "").removeprefix("test."):
            outcomes[name] = outcomes.get(name) or reason_for(case)
    return outcomes


class Cpython:
    name = "cpython"
    title = "CPython's regression tests"
    needs_baseline = True

    def __init__(self, python: Path) -> None:
        self.python = python

    def why_missing(self) -> str | None:
        probe = [str(self.python), "-c", "import test.test_stat"]
        if self.python.exists() and subprocess.run(probe, capture_output=True, check=False).returncode == 0:
            return None
        return f"{self.python} has no tests; install libpython3.11-testsuite, or set CPYTHON to one that has"

    def job_names(self) -> list[str]:
        return [f"test_{module}" for module in MODULES.split()]

    def run(self, job: Job) -> Outcomes:
        report = job.sandbox.work / "report.xml"
        options = ["--write", "."]
        if not (prefix := self.python.resolve().parents[1]).is_relative_to("/usr"):
            options += ["--read", str(prefix)]
        arguments = ["-m", "test", "-v", f"--junit-xml={report}", *ignored_cases(), job.name]
        run = job.run([self.python, *arguments], options, TIMEOUT)
        return {**read_report(report), job.name: run.accident or "failed in a subtest, or was not run"}
