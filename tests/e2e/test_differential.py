"""Random sequences of file, descriptor and memory calls give the same results inside as natively."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

# The long mode starts from this seed, so that further runs can try new ones.
FIRST_LONG_SEED = int(os.environ.get("DIFFERENTIAL_SEED", "1000"))


@pytest.fixture
def host_tmpfs():
    folder = Path(tempfile.mkdtemp(dir="/dev/shm"))
    folder.chmod(0o777)
    yield folder
    subprocess.run(["chmod", "-R", "u+rwx", folder], check=True)
    subprocess.run(["rm", "-rf", folder], check=True)


def compare(sandbox, native_parent, inside_parent, seeds, calls):
    program = sandbox.program("random_calls")
    for seed in seeds:
        arguments = [str(seed), str(calls), "grant" if inside_parent == "." else "scratch"]
        native = sandbox.host(program, f"{native_parent}/native{seed}", *arguments, check=True)
        inside = sandbox.run(program, f"{inside_parent}/inside{seed}", *arguments, options=["--write", "."])
        expected, got = native.stdout.splitlines(), inside.stdout.splitlines()
        for line, (wanted, seen) in enumerate(zip(expected, got, strict=False)):
            before = "\n".join(expected[max(line - 10, 0) : line])
            assert seen == wanted, f"seed {seed}, line {line + 1}, after:\n{before}"
        assert (inside.returncode, len(got)) == (0, len(expected)), f"seed {seed}: {inside.stderr}"


def test_on_a_scratch_folder(sandbox, host_tmpfs):
    compare(sandbox, host_tmpfs, "/tmp", range(4), 1500)


def test_on_a_grant(sandbox):
    compare(sandbox, ".", ".", range(4), 1500)


@pytest.mark.long
def test_on_a_scratch_folder_at_length(sandbox, host_tmpfs):
    compare(sandbox, host_tmpfs, "/tmp", range(FIRST_LONG_SEED, FIRST_LONG_SEED + 200), 5000)


@pytest.mark.long
def test_on_a_grant_at_length(sandbox):
    compare(sandbox, ".", ".", range(FIRST_LONG_SEED, FIRST_LONG_SEED + 200), 5000)
