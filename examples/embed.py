"""Runs Python snippets side by side, each in a sandbox, through libsentryrun and ctypes.

python3 examples/embed.py build/libsentryrun.so 'print(6 * 7)' 'while True: pass'
"""

import ctypes
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, c_char_p, c_int, c_void_p
from typing import Any

POLICY = {"version": 1, "limits": {"timeout": "3s", "memory": "256M", "output": "1M"}}
SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "policy_new": (c_void_p, []),
    "policy_add_json": (c_int, [c_void_p, c_char_p]),
    "policy_free": (None, [c_void_p]),
    "spawn": (c_int, [c_void_p, POINTER(c_char_p), POINTER(c_int), POINTER(c_void_p)]),
    "wait": (c_int, [c_void_p, c_int]),
    "result": (c_char_p, [c_void_p]),
    "free": (None, [c_void_p]),
}


def load(path: str) -> ctypes.CDLL:
    library = ctypes.CDLL(path)
    for name, (result, arguments) in SIGNATURES.items():
        function = getattr(library, f"sentryrun_{name}")
        function.restype, function.argtypes = result, arguments
    return library


def check(result: int) -> None:
    if result < 0:
        raise OSError(-result, os.strerror(-result))


def run(library: ctypes.CDLL, policy: int, command: list[str]) -> tuple[str, dict[str, Any]]:
    """Gives what the command printed, and its result."""
    words = (c_char_p * (len(command) + 1))(*map(os.fsencode, command), None)
    handle = c_void_p()
    with tempfile.TemporaryFile() as output:
        stdio = (c_int * 3)(-1, output.fileno(), output.fileno())
        check(library.sentryrun_spawn(policy, words, stdio, ctypes.byref(handle)))
        try:
            check(library.sentryrun_wait(handle, -1))
            output.seek(0)
            return output.read().decode(errors="replace"), json.loads(library.sentryrun_result(handle))
        finally:
            library.sentryrun_free(handle)


def main(library_path: str, *snippets: str) -> None:
    library = load(library_path)
    policy = library.sentryrun_policy_new()
    try:
        check(library.sentryrun_policy_add_json(policy, json.dumps(POLICY).encode()))
        with ThreadPoolExecutor() as pool:
            for output, result in pool.map(
                lambda code: run(library, policy, ["python3", "-c", code]), snippets
            ):
                print(result["status"], result["exit_code"], repr(output))
    finally:
        library.sentryrun_policy_free(policy)


if __name__ == "__main__":
    main(*sys.argv[1:])
