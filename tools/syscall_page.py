"""Prints docs/syscalls.md from the table in syscalls/table/."""

import re
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

TABLE = Path(__file__).resolve().parents[1] / "syscalls/table"
STRING = r'"(?:[^"\\]|\\.)*"'
ENTRY = re.compile(
    rf"^(SYSCALL|ABSENT)\(\s*(\d+),\s*(\w+),\s*(?:({STRING}),\s*)?(\w+),\s*((?:{STRING}\s*)+)\)", re.M
)
FORMAT = re.compile(r'"[dulxopfsvgObB]{0,6}(=p)?"')

FAMILIES = {
    "file": "Descriptors",
    "path": "Paths",
    "poll": "Waiting for events",
    "pipe": "Pipes",
    "process": "Processes and scheduling",
    "signal": "Signals",
    "identity": "Identity and limits",
    "time": "Time",
    "futex": "Futexes",
    "memory": "Memory",
    "exec": "Running programs",
    "ipc": "System V and POSIX IPC",
    "socket": "Sockets",
}

INTRODUCTION = """\
# Syscall support

What the Sentry does with each of Linux's x86-64 syscalls. `make docs` generates this page from
`syscalls/table/`. A call that is not listed fails with `ENOSYS`, as does any 32-bit or x32 call.

| Support | Calls | Meaning |
| --- | --- | --- |
| full | {FULL} | Does what Linux does. |
| partial | {PARTIAL} | The note says what is missing. |
| no effect | {NOOP} | Checks its arguments and deliberately does nothing; the note says why that is sound. |
| absent | {ABSENT} | Always fails, as on a kernel built without it, so that programs fall back. |"""


@dataclass(frozen=True, order=True)
class Call:
    name: str
    family: str
    support: str
    error: str
    note: str


def read_family(path: Path) -> list[Call]:
    text = path.read_text()
    calls = []
    for macro, _, name, letters, word, literals in ENTRY.findall(text):
        note = "".join(re.sub(r"\\(.)", r"\1", part[1:-1]) for part in re.findall(STRING, literals))
        support, error = ("ABSENT", word) if macro == "ABSENT" else (word, "")
        if support not in ("FULL", "PARTIAL", "NOOP", "ABSENT") or (support != "FULL" and not note):
            sys.exit(f"{path}: {name} must be FULL, or else PARTIAL, NOOP or ABSENT with a note")
        if macro == "SYSCALL" and not FORMAT.fullmatch(letters):
            sys.exit(f"{path}: {name} has a bad format, {letters}")
        calls.append(Call(name, path.stem, support, error, note.replace("|", r"\|")))
    if len(calls) != len(re.findall(r"^(?:SYSCALL|ABSENT)\(", text, re.M)):
        sys.exit(f"{path}: an entry is malformed")
    return calls


def quoted(calls: list[Call]) -> str:
    return ", ".join(f"`{call.name}`" for call in calls)


def table_rows(calls: list[Call]) -> list[str]:
    """Calls of which the same is said share a row."""
    words = {"FULL": "full", "PARTIAL": "partial", "NOOP": "no effect"}
    rows: dict[tuple[str, str], list[Call]] = {}
    for call in calls:
        rows.setdefault((words.get(call.support, f"`{call.error}`"), call.note), []).append(call)
    return [f"| {quoted(group)} | {support} | {note} |" for (support, note), group in rows.items()]


def family_section(title: str, calls: list[Call]) -> list[str]:
    lines = ["", f"## {title}"]
    if plain := [call for call in calls if not call.note]:
        lines += ["", f"Full: {quoted(plain)}."]
    if noted := [call for call in calls if call.note]:
        lines += ["", "| Call | Support | Note |", "| --- | --- | --- |", *table_rows(noted)]
    return lines


def main() -> None:
    calls = sorted(call for path in TABLE.glob("*.def") for call in read_family(path))
    present = [call for call in calls if call.support != "ABSENT"]
    lines = [INTRODUCTION.format_map(Counter(call.support for call in calls))]
    for family in dict.fromkeys([*FAMILIES, *(call.family for call in present)]):
        members = [call for call in present if call.family == family]
        lines += family_section(FAMILIES.get(family, family.capitalize()), members)
    lines += ["", "## Absent", "", "| Call | Fails with | Why |", "| --- | --- | --- |"]
    lines += table_rows([call for call in calls if call.support == "ABSENT"])
    print("\n".join(lines))


if __name__ == "__main__":
    main()
