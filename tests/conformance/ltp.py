"""The Linux Test Project's syscall tests: the entries in ltp.txt, each a job of one case."""

import re
from pathlib import Path

from conformance.suite import Job, Outcomes, Run

TIMEOUT = 180
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def read_entries() -> dict[str, list[str]]:
    lines = Path(__file__).with_name("ltp.txt").read_text().splitlines()
    entries = [line.split() for line in lines if not line.startswith("#")]
    return {name: command or [name] for name, *command in entries}


def reason_for(run: Run) -> str | None:
    if run.accident or run.status == 0:
        return run.accident
    output = COLOUR.sub("", run.output)
    # Its own verdict would say only "see above".
    if lacking := re.findall(r"Constraint '(.*)' not satisfied", output):
        return f"TCONF: needs {', '.join(lacking)}"
    for verdicts in ("TFAIL|TBROK", "TWARN", "TCONF"):
        if found := re.search(rf"\b({verdicts}) *: *(.*)", output):
            return f"{found[1]}: {found[2]}"
    return f"exit status {run.status}"


class Ltp:
    name = "ltp"
    title = "Linux Test Project"
    needs_baseline = False

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.programs = self.root / "testcases/bin"
        self.entries = read_entries()

    def why_missing(self) -> str | None:
        if self.programs.is_dir():
            return None
        return f"{self.programs} does not exist; set LTP to the folder that it is installed in"

    def job_names(self) -> list[str]:
        return list(self.entries)

    def run(self, job: Job) -> Outcomes:
        environment = job.sandbox.environment
        environment["PATH"] = f"{self.programs}:{environment['PATH']}"
        environment["LTPROOT"] = str(self.root)
        program, *arguments = self.entries[job.name]
        options = ["--read", str(self.root), "--write", ".", "-e", "LTPROOT"]
        reason = reason_for(job.run([self.programs / program, *arguments], options, TIMEOUT))
        return {job.name: reason and reason.replace(str(self.root), "$LTP")}
