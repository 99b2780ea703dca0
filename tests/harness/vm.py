"""The `vm` variant, in which every sandbox is under --vm: with KVM where that works, and else emulated.

Beside other variants it runs only the tests that name it. Chosen alone, it runs all that apply.
"""

import dataclasses
import functools
import os
import subprocess
from collections.abc import Set
from fnmatch import fnmatch
from pathlib import Path

from harness.variants import BUILD, VM, Variant

# How much longer than usual a test may take, since the machine may be emulated.
SLOWNESS = 10

# Globs over FILE::TEST, and why those say nothing about --vm.
NOT_APPLICABLE = {
    "test_c_programs.py::test_unit": "starts no sandbox",
    "test_cli.py::*": "is about the command line, which the wrapper changes",
    "test_completion.py::*": "the same",
    "test_docs.py::*": "the same",
    "test_schema.py::*": "starts no sandbox",
    "test_change_format.py::*": "the same",
    "test_install.py::*": "runs another copy of the command",
    "test_static.py::*": "the same",
    "test_fresh_debian.py::*": "the same",
    "test_lifecycle.py::test_the_command_is_built_on_the_library": "looks into the command's own file",
    "test_secrets.py::test_only_the_net_gofer_loads_*": "the same",
    "test_library.py::*": "does not go through the command; test_vm.py covers the library",
    "test_oci*::*": "containers take no --vm",
    "test_container_*::*": "the same",
    "test_vm_launch.py::*": "chooses its own flags",
    "test_taken_over.py::*": "the same",
    "test_platform_choice.py::*": "is about what the host's kernel offers the Sentry",
    "test_lifecycle.py::test_a_hard_limit_that_leaves_*": "the same",
    "test_file_stream.py::test_guest_tests_*": "test_c_programs.py runs the same programs",
    "test_limits.py::test_a_job_that_uses_up_*": "is about the descriptors that the host gives the Sentry",
    "test_grants.py::test_reading_a_large_tree_*": "the same",
    "test_session.py::test_it_does_not_grow": "the host keeps each page that a guest has touched",
    "test_limits.py::test_an_idle_sandbox_is_left_alone": "a guest's kernel has timers of its own",
    "test_read_ahead.py::test_a_scan_takes_fewer_*": "over a stream, only listings are fetched ahead",
    "test_secrets.py::test_n6_the_server_gets_*": "reads the Sentry's memory; test_vm.py reads the guest's",
}

# Elsewhere these need the debug build, to have what a guest always has.
ALSO_APPLICABLE = "test_file_stream.py::*"

# These run as the caller. Handing their files to another user would change the times that they depend on, or
# they need root.
AS_CALLER = (
    "test_changes.py::test_a_denied_file_that_the_host_puts_*",
    "test_memory.py::test_program_on_a_noexec_*",
    "test_protected.py::test_rules_look_at_nothing_*",
)

WRAPPER = """#!/bin/sh
export XDG_CACHE_HOME={cache}
case $1 in
policy | changes | doctor | version | help | bench | image) ;;
run | batch) word=$1 && shift && set -- "$word" {flags} "$@" ;;
session)
    [ "$2" = start ] && [ $# -gt 2 ] && name=$3 && shift 3 && set -- session start "$name" {flags} "$@" ;;
*) set -- {flags} "$@" ;;
esac
exec {command} "$@"
"""


def applies_to(test: str, wanted: Set[str]) -> bool:
    """`wanted` are the variants that the test names."""
    name = test.rpartition("/")[2]
    is_general = bool(wanted & {"seccomp", "user"}) or fnmatch(name, ALSO_APPLICABLE)
    return is_general and not any(fnmatch(name, glob) for glob in NOT_APPLICABLE)


def variant_for(test: str) -> Variant:
    is_as_caller = any(fnmatch(test.rpartition("/")[2], glob) for glob in AS_CALLER)
    return dataclasses.replace(VM, unprivileged=not is_as_caller)


@functools.cache
def accelerator() -> str:
    """TEST_VM_ACCEL chooses one. Some machines offer a /dev/kvm under which no guest boots."""
    if chosen := os.environ.get("TEST_VM_ACCEL"):
        return chosen
    may_open = subprocess.run([*VM.user_prefix(), "test", "-w", "/dev/kvm"], check=False).returncode == 0
    trial = [str(BUILD / "sentryrun"), "--vm", "--no-cwd", "true"]
    return (
        "kvm"
        if may_open and subprocess.run(trial, capture_output=True, check=False).returncode == 0
        else "tcg"
    )


def cache_beside(command: Path, uid: int) -> Path:
    """One for all tests, since making the guest's files takes longer than booting them."""
    cache = command.with_name(f"cache-{uid}")
    cache.mkdir(exist_ok=True)
    os.chown(cache, uid, -1)
    return cache


def wrap(command: Path, uid: int) -> Path:
    """A command that becomes `command`, with --vm added wherever a sandbox is started."""
    wrapper = command.with_name(f"sentryrun-in-vm-{uid}")
    if not wrapper.exists():
        flags = f"--vm --vm-accel {accelerator()}"
        wrapper.write_text(WRAPPER.format(cache=cache_beside(command, uid), flags=flags, command=command))
        wrapper.chmod(0o755)
    return wrapper
