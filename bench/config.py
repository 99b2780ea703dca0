"""Runners and workloads, as the .ini files in this folder describe them."""

import configparser
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent


class BenchError(Exception):
    """Something that the user can mend; shown without a traceback."""


@dataclass(frozen=True)
class Runner:
    name: str
    command: str
    version: str = "true"
    egress: str | None = None
    server: str = "127.0.0.1"
    prepare: str = "true"
    optional: str = "no"
    workloads: str = ""
    mebibytes: int = 0


@dataclass(frozen=True)
class Workload:
    name: str
    command: str
    measure: str = "time"
    count: int = 1
    copies: int = 1
    cpus: int = 0
    neighbours: int = 0
    egress: str = "no"
    needs: str = ""
    runners: str = ""

    @property
    def group(self) -> str:
        return self.name.partition("/")[0]

    def suits(self, runner: Runner) -> bool:
        if self.egress == "yes" and runner.egress is None:
            return False
        if runner.workloads and self.name not in runner.workloads.split():
            return False
        return not self.runners or runner.name in self.runners.split()


def expand(command: str, values: Mapping[str, object]) -> list[str]:
    """Splits first, so that a value with a space in it stays one word."""
    words = shlex.split(command)
    for key, value in values.items():
        words = [word.replace(f"{{{key}}}", str(value)) for word in words]
    return words


def _typed(keys: Mapping[str, str]) -> dict[str, Any]:
    numbers = [key for key in ("count", "copies", "cpus", "neighbours", "mebibytes") if key in keys]
    for key in numbers:
        if not keys[key].isdecimal():
            raise ValueError(f"{key} is a whole number, not {keys[key]!r}")
    return {**keys, **{key: int(keys[key]) for key in numbers}}


def load(extra: Sequence[Path]) -> tuple[list[Runner], list[Workload]]:
    parser = configparser.ConfigParser(interpolation=None)
    basic = (HERE / "runners.ini", HERE / "workloads.ini")
    for path in (*basic, *sorted(set(HERE.glob("*.ini")) - set(basic)), *extra):
        try:
            parser.read_string(path.read_text(encoding="utf-8-sig"), str(path))
        except (OSError, UnicodeError, configparser.Error) as error:
            raise BenchError(str(error)) from None
    runners, workloads = [], []
    for section in parser.sections():
        try:
            if section.startswith("runner "):
                runners.append(Runner(section.removeprefix("runner "), **_typed(parser[section])))
            elif "/" in section:
                workloads.append(Workload(section, **_typed(parser[section])))
            else:
                raise BenchError(f"[{section}]: a section is named `runner NAME` or `GROUP/NAME`")
        except (TypeError, ValueError) as error:
            raise BenchError(f"[{section}]: {error}") from None
    return runners, workloads
