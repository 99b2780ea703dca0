"""The static build in a guest that holds nothing else but busybox: as its init, and as a plain command."""

import json
import shutil
import subprocess

import pytest

from harness.processes import wait_until
from harness.variants import BUILD
from machine.kernel import Unavailable, find_kernel
from machine.qemu import find_busybox, pack_initramfs, qemu_command

SENTRYRUN = "/opt/sentryrun/sentryrun"
AS_INIT = f"rdinit={SENTRYRUN} sentryrun.status=/dev/ttyS1"
APPLETS = "sh cat echo grep id ls mkdir mount cp sleep switch_root unshare poweroff httpd wget"


class Guest:
    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "root"
        self.kernel = find_kernel()
        self.process = None
        shutil.copytree(BUILD / "static", self.root / "opt/sentryrun")
        for name in ("bin", "work"):
            (self.root / name).mkdir()
        (self.root / "work").chmod(0o777)
        shutil.copy(find_busybox(), self.root / "bin")
        for name in APPLETS.split():
            (self.root / "bin" / name).symlink_to("busybox")

    def add_init_script(self, script):
        (self.root / "init").write_text(f"#!/bin/sh\n{script}")
        (self.root / "init").chmod(0o755)

    def start(self, parameters):
        pack_initramfs(self.root, self.folder / "initramfs")
        port = ["-chardev", f"file,id=status,path={self.folder}/status"]
        port += ["-device", "isa-serial,index=1,chardev=status"]
        command = qemu_command(
            self.kernel, self.folder / "initramfs", parameters, *port, memory=256, real_time=True
        )
        with (self.folder / "console").open("w") as console:
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=console)

    def finish(self):
        assert self.process.wait() == 0
        assert "Kernel panic" not in self.console, self.console
        return self.console.splitlines()

    def run(self, parameters):
        self.start(parameters)
        return self.finish()

    def type(self, keys):
        self.process.stdin.write(keys)
        self.process.stdin.flush()

    @property
    def console(self):
        return (self.folder / "console").read_text(errors="replace")

    @property
    def status(self):
        return (self.folder / "status").read_text().strip()

    def close(self):
        if self.process:
            self.process.kill()
            self.process.communicate()


@pytest.fixture
def guest(tmp_path):
    made = None
    try:
        made = Guest(tmp_path)
        yield made
    except Unavailable as reason:
        pytest.skip(f"{reason}; `tools/packages.sh install vm` installs what a guest needs")
    finally:
        if made:
            made.close()


def test_as_init_it_runs_the_job_reports_its_status_and_powers_off(guest):
    (guest.root / "canary").write_text("the machine's own")
    (guest.root / "job.json").write_text(json.dumps(["--write", ".", "--env", "WORD"]))
    job = "id -u; echo $WORD >file; cat file /canary; exit 7"
    settings = "sentryrun.user=1000 sentryrun.cwd=/work sentryrun.args=/job.json WORD=written"
    lines = guest.run(f'{AS_INIT} {settings} -- -- sh -c "{job}"')
    assert {"1000", "written", "cat: can't open '/canary': No such file or directory"} <= set(lines), lines
    assert lines[-2] == "sentryrun: exit status 7"
    assert lines[-1].endswith("reboot: Power down")
    assert guest.status == "7"


@pytest.mark.long
def test_a_mistake_is_reported_and_the_machine_still_stops(guest):
    lines = guest.run(f"{AS_INIT} sentryrun.user=me sentryrun.end=reboot -- echo ran")
    assert "sentryrun: sentryrun.user=me: expected UID or UID:GID, in numbers" in lines
    assert "ran" not in lines
    assert "reboot: Restarting system" in guest.console
    assert guest.status == "125"


@pytest.mark.long
def test_the_console_is_the_terminal_of_the_job(guest):
    guest.start(f'{AS_INIT} -- sh -c "echo ready; read word; echo got $word; exec sleep 600"')
    wait_until(lambda: "ready\n" in guest.console, patience=240)
    guest.type(b"this\n")
    wait_until(lambda: "got this\n" in guest.console)
    guest.type(b"\x1a")  # Ctrl-Z, which must not leave it stopped
    wait_until(lambda: "^Z" in guest.console)
    guest.type(b"\x03")
    guest.finish()
    assert guest.status == "130"


@pytest.mark.long
def test_it_takes_over_a_read_only_root_and_brings_up_the_loopback(guest):
    (guest.root / "work/page").write_text("served\n")
    guest.add_init_script(f"""
        mkdir /new && mount -t tmpfs tmpfs /new && cp -a /bin /opt /work /new
        mkdir /new/dev /new/proc /new/tmp && mount -o remount,ro tmpfs /new
        mount -t devtmpfs dev /dev && httpd -p 8000 -h /new/work
        exec switch_root /new {SENTRYRUN}
    """)
    lines = guest.run("-- --add-host web=127.0.0.1 --allow web:8000 -- wget -qO- http://web:8000/page")
    assert {"served", "sentryrun: exit status 0"} <= set(lines), lines


@pytest.mark.long
def test_it_is_a_plain_command_under_another_init_even_as_the_first_of_a_container(guest):
    guest.add_init_script(f"""
        mkdir /proc && mount -t proc proc /proc && mount -t devtmpfs dev /dev
        {SENTRYRUN} sh -c 'exit 3'; echo plain $?
        unshare -pf --mount-proc {SENTRYRUN} sh -c 'exit 4'; echo first $?
        poweroff -f
    """)
    lines = guest.run("")
    assert {"plain 3", "first 4"} <= set(lines), lines
    assert "exit status" not in guest.console
