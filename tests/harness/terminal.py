"""A real terminal of the test's own, with a host shell on it, typed into as a person would."""

import fcntl
import os
import re
import select
import shlex
import termios
import time

from harness.sandbox import Sandbox, Word

PATIENCE = 60.0
HOST_PROMPT = "host> "


class Terminal:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.master, self.slave = os.openpty()
        self.unread = ""
        self.resize(24, 200)

    def start(self, *command: Word) -> None:
        """Runs a host command as the leader of the terminal's session."""
        self.process = self.sandbox.start_on_host(
            *command,
            env={"TERM": "xterm", "PS1": HOST_PROMPT, "HISTFILE": ""},
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def start_shell(self) -> None:
        """An interactive shell with no line editing, so that it leaves the modes alone."""
        self.start("bash", "--norc", "--noediting", "-i", "-b")
        self.expect(HOST_PROMPT)

    def sandboxed(self, *command: Word) -> str:
        """The shell's words for running a command in the sandbox."""
        return shlex.join(map(str, self.sandbox.command_line(*command)))

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def expect(self, pattern: str) -> str:
        """Waits for the pattern on the screen, and gives everything up to its end."""
        deadline = time.monotonic() + PATIENCE
        while not (match := re.search(pattern, self.unread)):
            ready, _, _ = select.select([self.master], [], [], max(deadline - time.monotonic(), 0))
            assert ready, f"no {pattern!r} in {self.unread!r}"
            self.unread += os.read(self.master, 65536).decode(errors="replace")
        seen, self.unread = self.unread[: match.end()], self.unread[match.end() :]
        return seen

    def resize(self, rows: int, columns: int) -> None:
        termios.tcsetwinsize(self.master, (rows, columns))

    def modes(self) -> list[object]:
        return list(termios.tcgetattr(self.slave))

    def close(self) -> None:
        """Hangs up, which ends the shell's jobs."""
        os.close(self.master)
        os.close(self.slave)
