"""--vm starts a machine or nothing. No guest boots here: a script stands in for QEMU."""

import fcntl
import itertools
import json
import lzma
import os
import struct
import subprocess
import time
from pathlib import Path

import pytest

from harness.processes import descendants, is_running, name_of, wait_until
from harness.reports import run_for_result

pytestmark = pytest.mark.variants("user", "asan")

EMULATED = ["--vm", "--vm-accel", "tcg"]
QEMU = "qemu-system-x86_64"
RELEASE = "0.1-test"
SLEEPS = "import time; time.sleep(600)"
COUNTS_DRIVERS = "print('drivers:', open('/proc/self/fd/4', 'rb').read().count(b'a driver' * 100))"


@pytest.fixture
def kernel(sandbox):
    """A bzImage's header and nothing else, where an unpacked package would have it."""
    image = bytearray(8192)
    struct.pack_into("<4sH", image, 0x202, b"HdrS", 0x20F)
    struct.pack_into("<H", image, 0x20E, 0x1000)
    image[0x1200 : 0x1200 + len(RELEASE)] = RELEASE.encode()
    path = sandbox.outside / "boot" / "vmlinuz"
    path.parent.mkdir()
    path.write_bytes(image)
    return path


def stand_in(sandbox, code):
    script = sandbox.outside / QEMU
    script.write_text(f"#!/usr/bin/python3 -IS\n{code}\n")
    script.chmod(0o755)
    sandbox.environment["PATH"] = f"{sandbox.outside}:/usr/bin:/bin"


def with_mounts(sandbox, script):
    """What the test runs from now on is in a mount namespace of its own, which the script has set up."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("no mount namespace can be made here")
    sandbox.namespace_prefix = ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]


def with_kvm(sandbox, mode):
    make = f"install -m {mode} /dev/null /dev/kvm" if mode else ":"
    with_mounts(sandbox, f"mount -t tmpfs dev /dev; mknod -m 666 /dev/null c 1 3; {make}")


def refusal(sandbox, options):
    done, result = run_for_result(sandbox, "touch", "ran", options=["--write", ".", *options])
    assert not (sandbox.work / "ran").exists()
    assert (done.returncode, result["status"], result["error"]["code"]) == (125, "error", "launch")
    assert done.stderr.count("\n") == 1 and result["error"]["message"].partition("\\")[0] in done.stderr
    return done.stderr


def started_monitor(sandbox, options):
    run = sandbox.start("true", options=options)

    def monitors():
        assert run.poll() is None, run.stderr.read()
        return [pid for pid in descendants(run.pid) if name_of(pid) == QEMU[:15]]

    wait_until(monitors)
    monitor = Path(f"/proc/{monitors()[0]}")
    wait_until((monitor / "cmdline").read_bytes)
    return run, monitor


def test_without_kvm_nothing_runs(sandbox):
    if os.path.exists("/dev/kvm"):
        with_kvm(sandbox, None)
    assert "cannot open /dev/kvm: No such file" in refusal(sandbox, ["--vm"])
    policy = sandbox.outside / "policy.json"
    policy.write_text('{"version": 1, "isolation": {"vm": true}}')
    assert "/dev/kvm" in refusal(sandbox, ["--policy", policy])
    assert json.loads(sandbox.cli("policy", "check", policy).stdout)["isolation"] == {"vm": True}

    job = {"id": "x", "command": ["true"], "policy": {"version": 1, "isolation": {"vm": False}}}
    ran = sandbox.cli("batch", "-", "--policy", policy, input=json.dumps(job))
    assert "/dev/kvm" in json.loads(ran.stdout)["error"]["message"]
    started = sandbox.cli("session", "start", "one", "--vm", env={"XDG_RUNTIME_DIR": str(sandbox.outside)})
    assert started.returncode == 125 and "/dev/kvm" in started.stderr
    checks = {check["name"]: check for check in json.loads(sandbox.cli("doctor", "--json").stdout)["checks"]}
    assert checks["kvm"]["status"] == "missing" and "/dev/kvm" in checks["kvm"]["detail"]


@pytest.mark.variants("user")
def test_a_forbidden_kvm_is_told_apart(sandbox):
    with_kvm(sandbox, "600")
    assert "may not open /dev/kvm" in refusal(sandbox, ["--vm"])


@pytest.mark.variants("user")
def test_a_kvm_that_boots_nothing_is_given_ten_seconds(sandbox, kernel):
    with_kvm(sandbox, "666")
    stand_in(sandbox, SLEEPS)
    start = time.monotonic()
    said = refusal(sandbox, ["--vm", "--vm-kernel", kernel, "--timeout", "1s"])
    assert "did not boot under KVM within 10 seconds" in said
    assert time.monotonic() - start >= 10


@pytest.mark.variants("user")
def test_qemu_explains_a_kvm_that_is_none(sandbox, kernel):
    with_kvm(sandbox, "666")
    said = refusal(sandbox, ["--vm", "--vm-kernel", kernel])
    assert "did not boot" in said and "failed to initialize kvm" in said


@pytest.mark.variants("user")
def test_the_accelerators_differ_only_in_their_own_arguments(sandbox, kernel):
    with_kvm(sandbox, "666")
    stand_in(sandbox, SLEEPS)
    lines = []
    for accelerator in ("kvm", "tcg"):
        options = [
            "--vm",
            "--vm-accel",
            accelerator,
            "--vm-kernel",
            kernel,
            "--memory",
            "1G",
            "--cpus",
            "0.5",
        ]
        run, monitor = started_monitor(sandbox, options)
        lines.append((monitor / "cmdline").read_text().split("\0"))
        run.kill()
        wait_until(lambda pid=int(monitor.name): not is_running(pid))
    kvm, tcg = lines
    assert len(kvm) == len(tcg)
    assert {kvm[i - 1] for i in range(len(kvm)) if kvm[i] != tcg[i]} == {"-accel", "-cpu", "-append"}
    value = dict(itertools.pairwise(kvm))
    assert (value["-accel"], value["-smp"], value["-nic"], value["-monitor"]) == ("kvm", "1", "none", "none")
    assert value["-sandbox"].startswith("on,") and 1024 < int(value["-m"].rstrip("M")) < 1280


def test_what_is_missing_is_named(sandbox, kernel):
    assert "No such file" in refusal(sandbox, [*EMULATED, "--vm-kernel", "missing"])
    assert "neither a bzImage" in refusal(sandbox, [*EMULATED, "--vm-kernel", "/bin/sh"])
    assert "neither a bzImage" in refusal(sandbox, [*EMULATED, "--vm-kernel", "/"])
    stand_in(sandbox, r"raise SystemExit('out of \x1b[luck')")
    assert r"did not boot: out of \x1b[luck" in refusal(sandbox, [*EMULATED, "--vm-kernel", kernel])
    for name in ("setpriv", "touch"):
        (sandbox.work / name).symlink_to(f"/usr/bin/{name}")
    sandbox.environment["PATH"] = f"{sandbox.work}:../outside"
    assert "install qemu-system-x86" in refusal(sandbox, EMULATED)


@pytest.mark.variants("user")
def test_a_kernel_that_is_missing_or_unreadable_gets_advice(sandbox):
    empty = "mount -t tmpfs boot /boot; mount -t tmpfs modules /lib/modules"
    with_mounts(sandbox, empty)
    assert "no kernel is installed" in refusal(sandbox, EMULATED)
    with_mounts(sandbox, f"{empty}; install -m 600 /dev/null /boot/vmlinuz-6.8.0-generic")
    assert "may not read /boot/vmlinuz-6.8.0-generic" in refusal(sandbox, EMULATED)


def unpack_a_module(sandbox):
    module = sandbox.outside / "lib/modules" / RELEASE / "kernel/drivers/char/virtio_console.ko.xz"
    module.parent.mkdir(parents=True)
    module.write_bytes(lzma.compress(b"a driver" * 100))


def test_modules_are_taken_only_from_beside_a_boot_folder(sandbox, kernel):
    stand_in(sandbox, COUNTS_DRIVERS)
    assert "drivers: 0" in refusal(sandbox, [*EMULATED, "--vm-kernel", kernel])
    unpack_a_module(sandbox)
    assert "drivers: 1" in refusal(sandbox, [*EMULATED, "--vm-kernel", kernel])
    elsewhere = kernel.parent.rename(sandbox.outside / "copies") / kernel.name
    assert "drivers: 0" in refusal(sandbox, [*EMULATED, "--vm-kernel", elsewhere])


def test_the_initramfs_is_cached_remade_and_made_without_a_cache(sandbox, kernel):
    unpack_a_module(sandbox)
    stand_in(sandbox, COUNTS_DRIVERS)
    options = [*EMULATED, "--vm-kernel", kernel]
    cache = sandbox.home / ".cache/sentryrun/vm"

    def entries_after_a_launch():
        assert "drivers: 1" in refusal(sandbox, options)
        return {path: path.stat().st_ino for path in cache.iterdir()}

    first = entries_after_a_launch()
    assert len(first) == 1 and entries_after_a_launch() == first
    kernel.touch()
    os.utime(*first, (0, 0))
    second = entries_after_a_launch()
    assert len(second) == 1 and second.keys() != first.keys()

    cache.chmod(0o777)
    next(iter(second)).write_text("planted")
    assert entries_after_a_launch() == second


def test_a_run_without_a_machine_cannot_write_the_cache_either(sandbox):
    caches = [sandbox.home / ".cache", sandbox.outside]
    script = "for cache; do mkdir -p $cache/sentryrun/vm; touch $cache/sentryrun/vm/entry $cache/other; done"
    sandbox.environment["XDG_CACHE_HOME"] = str(sandbox.outside)
    options = ["--write", sandbox.home, "--write", sandbox.outside, "--changes", sandbox.work / "changes"]
    sandbox.run("sh", "-ec", script, "sh", *caches, options=options, check=True)
    for cache in caches:
        assert (cache / "other").exists() and not (cache / "sentryrun/vm/entry").exists()


def test_tidying_the_cache_spares_the_files_of_others(sandbox, kernel):
    canary = sandbox.work / "canary"
    canary.write_text("intact")
    os.utime(canary, (0, 0))
    (sandbox.home / ".cache/sentryrun").mkdir(parents=True)
    (sandbox.home / ".cache/sentryrun/vm").symlink_to(sandbox.work)
    stand_in(sandbox, "")
    refusal(sandbox, [*EMULATED, "--vm-kernel", kernel])
    assert list(sandbox.work.glob("initramfs*")) and canary.read_text() == "intact"


@pytest.mark.variants("user")
def test_a_lock_on_the_cache_does_not_stall_a_launch(sandbox, kernel):
    """Any job that may read the folder can take one."""
    cache = sandbox.home / ".cache/sentryrun/vm"
    cache.mkdir(parents=True)
    stand_in(sandbox, "print('started')")
    folder = os.open(cache, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_SH)
        assert "started" in refusal(sandbox, [*EMULATED, "--vm-kernel", kernel])
    finally:
        os.close(folder)


def test_the_monitor_starts_outside_the_folder_of_the_job(sandbox, kernel):
    """QEMU looks for its firmware in the current folder first."""
    stand_in(sandbox, "import os; print('in', os.getcwd())")
    assert refusal(sandbox, [*EMULATED, "--vm-kernel", kernel]).endswith(": in /\n")
