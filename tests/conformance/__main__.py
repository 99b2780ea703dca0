"""Runs the outside suites in the sandbox. A whole run rewrites docs/conformance.md; a subset only prints."""

import argparse
import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from conformance import page
from conformance.cpython import Cpython
from conformance.ltp import Ltp
from conformance.suite import Job, Outcomes, Suite, isolated_sandbox
from harness.folders import temporary_folder
from harness.netns import NamespaceUnavailable
from harness.variants import BUILD, NATIVE, REPOSITORY, VARIANTS, Stage, Variant

LOGS = BUILD / "conformance"


@dataclass(frozen=True)
class Runner:
    stage: Stage
    pool: ThreadPoolExecutor
    reuses_baseline: bool

    def run_job(self, suite: Suite, name: str, variant: Variant) -> Outcomes:
        with isolated_sandbox(replace(variant, unprivileged=True), self.stage) as sandbox:
            return suite.run(Job(name, sandbox, LOGS / variant.name / f"{name}.log"))

    def native_passes(self, suite: Suite, name: str) -> list[str]:
        kept = LOGS / NATIVE.name / f"{name}.json"
        if not (self.reuses_baseline and kept.exists()):
            outcomes = self.run_job(suite, name, NATIVE)
            kept.write_text(json.dumps([case for case, reason in outcomes.items() if not reason]))
        cases: list[str] = json.loads(kept.read_text())
        if not cases:
            print(f"{name}: no case passes natively, so none counts", flush=True)
        return cases

    def judge_job(self, suite: Suite, name: str, variant: Variant, cases: list[str]) -> Outcomes:
        reported = self.run_job(suite, name, variant)
        outcomes = {case: reported.get(case, reported[name]) for case in cases}
        by_reason: dict[str, list[str]] = {}
        for case, reason in outcomes.items():
            if reason:
                by_reason.setdefault(reason, []).append(case)
        for reason, (first, *others) in by_reason.items():
            more = f" and {len(others)} more" if others else ""
            print(f"FAIL {variant.name} {first}{more}: {reason[:200]}", flush=True)
        return outcomes

    def run_suite(self, suite: Suite, names: list[str], variants: list[Variant]) -> list[page.Result]:
        def cases_of(name: str) -> list[str]:
            return self.native_passes(suite, name) if suite.needs_baseline else [name]

        cases = dict(zip(names, self.pool.map(cases_of, names), strict=True))
        results = []
        for variant in variants:
            jobs = [self.pool.submit(self.judge_job, suite, name, variant, cases[name]) for name in names]
            outcomes = {case: reason for job in jobs for case, reason in job.result().items()}
            results.append(page.Result(suite.title, variant.name, outcomes))
            print(
                f"{suite.title}, {variant.name}: {results[-1].passed} of {len(outcomes)} passed", flush=True
            )
        return results


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="conformance", description=__doc__)
    parser.add_argument("--ltp", type=Path, required=True, help="where LTP is installed")
    parser.add_argument("--cpython", type=Path, required=True, help="an interpreter that has its tests")
    parser.add_argument("--platforms", nargs="+", choices=VARIANTS, required=True)
    parser.add_argument("--jobs", type=int, default=2 * (os.cpu_count() or 1))
    parser.add_argument("only", nargs="*", help="globs over suites, LTP's entries and CPython's modules")
    return parser.parse_args()


def choose_jobs(suites: list[Suite], globs: list[str]) -> list[tuple[Suite, list[str]]]:
    def matches(suite: Suite, name: str, glob: str) -> bool:
        return glob == suite.name or fnmatchcase(name, glob)

    for glob in globs:
        if not any(matches(suite, name, glob) for suite in suites for name in suite.job_names()):
            sys.exit(f"conformance: nothing is named {glob}")
    chosen = []
    for suite in suites:
        if names := [name for name in suite.job_names() if any(matches(suite, name, glob) for glob in globs)]:
            if why := suite.why_missing():
                sys.exit(f"conformance: {why}")
            chosen.append((suite, names))
    return chosen


def main() -> None:
    arguments = parse_arguments()
    # A script's background job ignores these, and the suites would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    chosen = choose_jobs([Ltp(arguments.ltp), Cpython(arguments.cpython)], arguments.only or ["*"])
    variants = [VARIANTS[name] for name in arguments.platforms]
    with temporary_folder() as folder:
        runner = Runner(Stage(folder), ThreadPoolExecutor(arguments.jobs), bool(arguments.only))
        try:
            # Copied now, before the jobs would race to do it.
            for variant in filter(lambda variant: variant.platform, variants):
                runner.stage.sentryrun(variant)
            results = [
                result for suite, names in chosen for result in runner.run_suite(suite, names, variants)
            ]
        except NamespaceUnavailable as reason:
            sys.exit(f"conformance: the suites need a network namespace, and none can be made here: {reason}")
        finally:
            runner.pool.shutdown(cancel_futures=True)
    print(f"Each job's output is in {LOGS.relative_to(REPOSITORY)}/PLATFORM/.")
    if not arguments.only:
        (REPOSITORY / "docs/conformance.md").write_text(page.render(results))


if __name__ == "__main__":
    main()
