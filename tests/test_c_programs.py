"""Runs the tests written in C. Each program is one test here, and cmocka names the case that failed."""

import subprocess

import pytest

from harness.variants import BUILD, REPOSITORY

PATTERNS = {"unit": "tests/unit/*_test.c", "guest": "tests/guest/*_test.c", "fuzzer": "tests/fuzz/*_fuzz.c"}


def pytest_generate_tests(metafunc):
    only = metafunc.config.getoption("program")
    for kind in set(PATTERNS) & set(metafunc.fixturenames):
        programs = sorted(
            path.relative_to(REPOSITORY).with_suffix("") for path in REPOSITORY.glob(PATTERNS[kind])
        )
        programs = [program for program in programs if not only or str(program) in only]
        metafunc.parametrize(kind, programs, ids=lambda program: program.name)


def expect_success(result):
    if result.returncode != 0:
        # cmocka prints two lines for each case that passes.
        lines = result.stdout.splitlines()
        passed = {line.replace("[       OK ]", "[ RUN      ]") for line in lines if "[       OK ]" in line}
        shown = [line for line in lines if line not in passed and "[       OK ]" not in line]
        pytest.fail("\n".join([f"exit status {result.returncode}", *shown]), pytrace=False)


@pytest.mark.variants("seccomp", "user", "asan")
def test_unit(sandbox, unit):
    program = sandbox.stage.copy(sandbox.variant.build / unit)
    expect_success(sandbox.host(program, stderr=subprocess.STDOUT))


@pytest.mark.variants("native", "seccomp", "user", "ptrace", "asan")
def test_guest(sandbox, guest):
    """The native run shows that the program states Linux's behaviour; the others, that ours is the same."""
    program = sandbox.stage.copy(BUILD / guest)
    expect_success(
        sandbox.run(program, options=["--write", ".", "--read", program], stderr=subprocess.STDOUT)
    )


@pytest.mark.variants("asan")
def test_corpus(sandbox, fuzzer):
    inputs = sorted((REPOSITORY / "tests/fuzz/corpus" / fuzzer.name).glob("*"))
    assert inputs, f"tests/fuzz/corpus/{fuzzer.name} needs at least one input"
    expect_success(sandbox.host(sandbox.variant.build / fuzzer, *inputs, stderr=subprocess.STDOUT))
