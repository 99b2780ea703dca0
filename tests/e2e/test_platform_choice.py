"""Which platform a run gets, on its own and below a sandbox that holds the one seccomp listener."""

import pytest

pytestmark = pytest.mark.variants("seccomp", "user")


def below_a_listener(sandbox, *options):
    return sandbox.host(sandbox.program("outer_sandbox"), sandbox.sentryrun, *options, "echo", "ran")


def test_seccomp_is_chosen_without_a_word(sandbox):
    result = sandbox.cli("echo", "ran")
    assert (result.stdout, result.stderr) == ("ran\n", "")


def test_ptrace_is_chosen_with_one_line_where_seccomp_cannot_be_had(sandbox):
    result = below_a_listener(sandbox)
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert "ptrace platform" in result.stderr and result.stderr.count("\n") == 1
    assert below_a_listener(sandbox, "-q").stderr == ""


def test_a_platform_that_was_named_is_never_replaced(sandbox):
    result = below_a_listener(sandbox, "--platform", "seccomp")
    assert (result.returncode, result.stdout) == (125, "")
    assert "--platform ptrace" in result.stderr and result.stderr.count("\n") == 1
