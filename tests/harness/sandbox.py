"""Runs sentryrun for one test, in one variant, in folders of the test's own."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness import vm
from harness.variants import BUILD, ORDINARY_USER, Stage, Variant

Word = str | Path
DEFAULT_TIMEOUT = 120.0
CRASH_REPORT = re.compile(
    r"^sentryrun: (\S+ (crashed|made a forbidden host call)|internal error).*", re.M | re.S
)


class Sandbox:
    """`work` is the current folder, `home` the caller's home, and `outside` a folder that nothing grants."""

    def __init__(self, variant: Variant, stage: Stage, folder: Path) -> None:
        self.variant = variant
        self.stage = stage
        self.folder = folder
        self.work, self.home, self.outside = (folder / name for name in ("work", "home", "outside"))
        for path in (self.work, self.home, self.outside):
            path.mkdir()
        self.uid = ORDINARY_USER.pw_uid if variant.changes_user else os.geteuid()
        self.gid = ORDINARY_USER.pw_gid if variant.changes_user else os.getegid()
        self.environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(self.home), "LANG": "C.UTF-8"}
        if by_stream := os.environ.get("SENTRYRUN_FILES_BY_STREAM"):
            self.environment["SENTRYRUN_FILES_BY_STREAM"] = by_stream
        self.namespace_prefix: list[str] = []
        self._started: list[subprocess.Popen[Any]] = []

    @property
    def sentryrun(self) -> Path:
        command = self.stage.sentryrun(self.variant)
        return vm.wrap(command, self.uid) if self.variant.in_vm else command

    def program(self, name: str) -> str:
        """Puts the program built from tests/programs/NAME.c in the current folder, and gives its command."""
        shutil.copy(BUILD / "tests/programs" / name, self.work)
        return f"./{name}"

    def command_line(self, *command: Word, options: Sequence[Word] = ()) -> list[Word]:
        """`sentryrun OPTIONS -- COMMAND` on this variant's platform."""
        if self.variant.platform is None:
            return list(command)
        return [self.sentryrun, "--platform", self.variant.platform, *options, "--", *command]

    def run(
        self, *command: Word, options: Sequence[Word] = (), **how: Any
    ) -> subprocess.CompletedProcess[Any]:
        """Runs a command in the sandbox. `how` is as for `host`."""
        return self.host(*self.command_line(*command, options=options), **how)

    def shell(
        self, script: str, options: Sequence[Word] = (), **how: Any
    ) -> subprocess.CompletedProcess[Any]:
        return self.run("bash", "-c", script, options=options, **how)

    def python(
        self, script: str, options: Sequence[Word] = (), **how: Any
    ) -> subprocess.CompletedProcess[Any]:
        return self.run("/usr/bin/python3", "-c", script, options=options, **how)

    def cli(self, *arguments: Word, **how: Any) -> subprocess.CompletedProcess[Any]:
        """Runs sentryrun with exactly these arguments."""
        return self.host(self.sentryrun, *arguments, **how)

    def start(self, *command: Word, options: Sequence[Word] = (), **how: Any) -> subprocess.Popen[Any]:
        """Like `run`, without waiting. `how` is as for `start_on_host`."""
        return self.start_on_host(*self.command_line(*command, options=options), **how)

    def host(
        self,
        *command: Word,
        input: str | bytes | None = None,
        check: bool = False,
        timeout: float = DEFAULT_TIMEOUT,
        **how: Any,
    ) -> subprocess.CompletedProcess[Any]:
        """Runs a command as this variant's user, with no sandbox. A crash of one of our processes fails."""
        if input is not None:
            how["stdin"] = subprocess.PIPE
        timeout *= vm.SLOWNESS if self.variant.in_vm else 1
        process = self.start_on_host(*command, **how)
        try:
            stdout, stderr = process.communicate(input, timeout)
        except subprocess.TimeoutExpired as late:
            raise AssertionError(
                f"still running after {timeout} s:\n{late.stdout!r}\n{late.stderr!r}"
            ) from None
        text = stderr.decode(errors="replace") if isinstance(stderr, bytes) else stderr or ""
        if CRASH_REPORT.search(text) or (check and process.returncode != 0):
            raise AssertionError(f"exit status {process.returncode}:\n{stdout}\n{text}")
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def start_on_host(
        self, *command: Word, env: Mapping[str, str] | None = None, **how: Any
    ) -> subprocess.Popen[Any]:
        """`env` adds to the environment, and the rest goes to Popen. It is killed when the test ends."""
        self._hand_over_files()
        how = {
            "cwd": self.work,
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
            "start_new_session": True,
            **how,
        }
        if how["text"]:
            how.setdefault("errors", "replace")
        line = [*self.namespace_prefix, *self.variant.user_prefix(), *command]
        process = subprocess.Popen(line, env={**self.environment, **(env or {})}, **how)
        self._started.append(process)
        return process

    def close(self) -> None:
        for process in self._started:
            # Until it has been reaped, its id cannot have gone to another process or group.
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
                process.wait()
            for stream in (process.stdin, process.stdout, process.stderr):
                with contextlib.suppress(BrokenPipeError):
                    if stream:
                        stream.close()

    def _hand_over_files(self) -> None:
        """What the test made as root becomes the ordinary user's, as if that user had made it."""
        if self.variant.changes_user:
            subprocess.run(["chown", "-RhP", "--from=0", f"{self.uid}:{self.gid}", self.folder], check=False)
