"""Runs that write a result or an audit log."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.sandbox import Sandbox, Word


def run_for_result(
    sandbox: Sandbox, *command: Word, options: Sequence[Word] = (), **how: Any
) -> tuple[subprocess.CompletedProcess[Any], dict[str, Any]]:
    path = sandbox.outside / "result.json"
    done = sandbox.run(*command, options=["--result", path, *options], **how)
    result: dict[str, Any] = json.loads(path.read_text())
    assert result["exit_code"] == done.returncode
    return done, result


def read_audit(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]
