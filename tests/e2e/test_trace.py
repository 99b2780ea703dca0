"""--trace."""

import re


def trace_of(sandbox, *command):
    return sandbox.run(*command, options=["--trace"]).stderr


def test_calls_are_shown_with_their_arguments_and_results(sandbox):
    (sandbox.work / "note").write_text("first line\n")
    trace = trace_of(sandbox, "head", "-n1", "note", "missing")
    assert re.search(r'^\[\d+\] openat\(AT_FDCWD, "note", O_RDONLY', trace, re.M)
    assert '"first line\\n"' in trace
    assert ") = -1 ENOENT (No such file or directory)\n" in trace
    assert re.search(r"^\[\d+\] exit_group\(1\) = \?$", trace, re.M)


def test_stdout_carries_only_the_workloads_bytes(sandbox):
    assert sandbox.run("echo", "hello", options=["--trace"]).stdout == "hello\n"


def test_what_the_workload_names_cannot_steer_the_terminal(sandbox):
    trace = trace_of(sandbox, "bash", "-c", r"test -e $'\e[2J\n'")
    assert "\x1b" not in trace
    assert r'"\x1b[2J\n"' in trace


def test_a_call_that_blocks_is_shown_before_it_returns(sandbox):
    process = sandbox.start("sleep", "600", options=["--trace"])
    assert any("nanosleep(" in line and line.endswith("<unfinished ...>\n") for line in process.stderr)


def test_wild_pointers_and_unknown_calls_are_shown_as_numbers(sandbox):
    script = "import ctypes; call = ctypes.CDLL(None).syscall; call(2, 8, 0, 0); call(59, 8, 8, 8); call(999)"
    trace = trace_of(sandbox, "/usr/bin/python3", "-S", "-c", script)
    assert "open(0x8, O_RDONLY" in trace
    assert "syscall_999(" in trace
