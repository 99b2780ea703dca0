"""Writes docs/conformance.md."""

import os
import re
from dataclasses import dataclass

from conformance.suite import Outcomes

INTRODUCTION = """\
# Conformance

How test suites that we did not write fare inside the sandbox. `make conformance` generates this page; see
[development](development.md#conformance) for how. This run was on Linux {kernel}, as an ordinary user.

The Linux Test Project's entries are those of `tests/conformance/ltp.txt`, which pass natively for such a
user. Of CPython's cases, those count that passed natively in the same run. A skip inside is a failure.
`getcpu01` passes or fails by chance, since [affinity is not enforced](compatibility.md).

| Suite | Platform | Passed | Of | Share |
| --- | --- | --- | --- | --- |"""
LONGEST_REASON = 160


@dataclass(frozen=True)
class Result:
    title: str
    platform: str
    outcomes: Outcomes

    @property
    def failures(self) -> dict[str, str]:
        return {case: reason for case, reason in sorted(self.outcomes.items()) if reason}

    @property
    def passed(self) -> int:
        return len(self.outcomes) - len(self.failures)


def cell(reason: str) -> str:
    # Temporary names and addresses would change the page on every run.
    reason = re.sub(r"/tmp/[\w.-]+", "/tmp/...", re.sub(r"0x[0-9a-f]{9,}", "0x...", reason))
    reason = "".join(letter for letter in reason if letter.isprintable() and letter != "`")
    return "`" + reason[:LONGEST_REASON].replace("|", r"\|") + "`"


def failure_table(results: list[Result]) -> list[str]:
    lines = ["| Case | Fails on | Reason |", "| --- | --- | --- |"]
    failures = {result.platform: result.failures for result in results}
    for case in sorted({case for failed in failures.values() for case in failed}):
        platforms = [platform for platform, failed in failures.items() if case in failed]
        lines.append(f"| {case} | {', '.join(platforms)} | {cell(failures[platforms[0]][case])} |")
    return lines


def render(results: list[Result]) -> str:
    lines = [INTRODUCTION.format(kernel=".".join(os.uname().release.split(".")[:2]))]
    for result in results:
        total = len(result.outcomes)
        share = result.passed / max(total, 1)
        lines.append(f"| {result.title} | {result.platform} | {result.passed} | {total} | {share:.2%} |")
    for title in dict.fromkeys(result.title for result in results if result.failures):
        lines += ["", f"## Failures: {title}", ""]
        lines += failure_table([result for result in results if result.title == title])
    return "\n".join(lines) + "\n"
