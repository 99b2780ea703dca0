"""Loading real programs, and keeping the workload's memory and IPC objects apart from the host's."""

import os
import shutil
from pathlib import Path

import pytest

HELLO = '#include <stdio.h>\nchar zeroed[100000];\nint main(void) { printf("%d\\n", 42 + zeroed[0]); }\n'


@pytest.mark.parametrize("linking", ["-static", "-static-pie", "-no-pie", "-Wl,-z,max-page-size=0x200000"])
def test_every_way_of_linking_runs(sandbox, linking):
    sandbox.host("gcc", "-fPIE", linking, "-xc", "-", "-o", "hello", input=HELLO, check=True)
    assert sandbox.run("./hello", check=True).stdout == "42\n"


def test_dynamic_loader_runs_as_a_program(sandbox):
    assert sandbox.run("/lib64/ld-linux-x86-64.so.2", "/bin/echo", "hi", check=True).stdout == "hi\n"


def test_truncated_program_is_refused_and_its_caller_lives(sandbox):
    whole = Path("/bin/true").read_bytes()
    for size in (10, 100, 5000):
        (sandbox.work / f"cut{size}").write_bytes(whole[:size])
        (sandbox.work / f"cut{size}").chmod(0o755)
    result = sandbox.python(
        "import errno, glob, os\n"
        "for path in glob.glob('cut*'):\n"
        "    try: os.execv(path, [path])\n"
        "    except OSError as error: print(errno.errorcode[error.errno])\n",
        check=True,
    )
    assert result.stdout.split() == ["ENOEXEC"] * 3


def test_addresses_are_random_unless_asked_not_to_be(sandbox):
    show = "grep -E 'stack|heap|libc|bin/grep' /proc/self/maps | cut -d- -f1 | xargs"
    fixed = f'setarch -R sh -c "{show}"'
    lines = sandbox.shell(f"{show}; {show}; {fixed}; {fixed}", check=True).stdout.splitlines()
    assert set(lines[0].split()).isdisjoint(lines[1].split())
    assert lines[2] == lines[3] != ""


@pytest.mark.variants("seccomp")
def test_program_on_a_noexec_host_mount_runs(sandbox):
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    if sandbox.host(*unshare, "true").returncode != 0:
        pytest.skip("no mount namespace can be made here")
    shutil.copy("/bin/echo", sandbox.work)
    script = (
        'mkdir mount && mount -t tmpfs -o noexec none mount && cp echo mount && ! mount/echo && exec "$@"'
    )
    inside = sandbox.command_line("mount/echo", "hi")
    assert sandbox.host(*unshare, "sh", "-c", script, "sh", *inside, check=True).stdout == "hi\n"


def test_memory_above_the_stack_is_not_the_workloads(sandbox):
    result = sandbox.run(sandbox.program("above_the_stack"), check=True)
    assert result.stdout == "alive\n"


@pytest.mark.variants("seccomp", "asan")
def test_mappings_are_capped_and_the_process_goes_on(sandbox):
    count = int(sandbox.run(sandbox.program("mapping_hoarder"), check=True).stdout)
    assert 65000 < count <= 65530


def test_ipc_objects_are_the_sandboxs_own(sandbox):
    result = sandbox.shell("ipcmk -M 4096 -S 1 -Q >/dev/null && ipcs | grep -o '^0x[0-9a-f]*'", check=True)
    keys = result.stdout.split()
    assert len(keys) == 3
    for listing in (sandbox.host("ipcs", check=True), sandbox.run("ipcs", check=True)):
        assert not any(key in listing.stdout for key in keys)
