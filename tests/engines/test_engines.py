"""What every engine does with a container, done with ours and, where they should agree, with runc."""

import contextlib
import http.client
import os
import subprocess
from types import SimpleNamespace

import pytest

from engines.commands import NAME, OURS, RUNC, Wish
from engines.node import ADDRESS
from harness.bundles import policy
from harness.processes import wait_until
from harness.terminal import Terminal
from harness.trees import build

MIB = 1 << 20
WAITS = "echo ready; sleep 1000 & wait"
# Neither waits for the end of stdin, which ctr loses if it comes early.
SHELL = """
echo $$ $(id) $PWD $HOME $(umask); head -1; echo problem >&2
cd /tmp; seq 1000 | sort -r | gzip > numbers; zcat numbers | md5sum
mkdir -p a/b; ln -s a/b link; echo text > link/file; ln a/b/file same; stat -c '%n %h %s %a %U' same /home/app
(sleep 1000 & kill $!; wait $! 2> /dev/null; echo $?); ls /none; cat /proc/1/comm; grep ^Cap /proc/1/status
su app -c 'id; cat /etc/shadow'; echo x > /proc/sys/kernel/hostname; hostname other; wc -c < /proc/kcore
ls -d /dev/null /dev/zero /dev/urandom /dev/ptmx /dev/shm /dev/stdin; exit 3
"""
PYTHON = """
import concurrent.futures, hashlib, json, multiprocessing, os, socket, subprocess, sys, tempfile
with concurrent.futures.ThreadPoolExecutor(4) as threads, multiprocessing.Pool(2) as processes:
    print(json.dumps([sum(threads.map(abs, range(-99, 0))), processes.map(hex, range(4))]))
with tempfile.TemporaryFile() as file, socket.create_server(("localhost", 0)) as server:
    file.write(subprocess.check_output(["seq", "9999"]))
    file.seek(0)
    socket.create_connection(server.getsockname()).sendall(hashlib.md5(file.read()).digest())
    print(server.accept()[0].recv(16).hex(), os.getpid(), input())
raise LookupError("the end")
"""
SERVER = """
import runpy, signal, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit(9))
runpy.run_module("http.server", run_name="__main__")
"""
REACH = """
import socket
for host in ("pkg.example.com", "other.example.com", "203.0.113.11"):
    try:
        with socket.create_connection((host, 443), timeout=60):
            print("reached")
    except OSError:
        print("refused")
"""


def run(engine, *command, input=None, **wish):
    line = engine.run_line(command, Wish(stdin=input is not None, **wish))
    done = engine.node.call(*line, input=input, check=False)
    return done.returncode, done.stdout, done.stderr


def as_under_runc(engine, *command, **how):
    ours = run(engine, *command, **how)
    theirs = run(engine, *command, runtime=RUNC, **how)
    assert ours == theirs, f"\n{ours}\n{theirs}"
    return ours


def launch(engine, *command, ready="ready", **wish):
    wish = Wish(**wish)
    engine.node.call(*engine.run_line(command, wish, detached=True))
    wait_until(lambda: ready in engine.logs(wish.name))


def execute(engine, script, input="", name=NAME):
    done = engine.node.call(*engine.exec_line(["sh", "-c", script], name=name), input=input, check=False)
    return done.returncode, done.stdout, done.stderr


def fetch(node, path, address=ADDRESS):
    with contextlib.closing(http.client.HTTPConnection(address, 8000)) as client:
        client.sock = node.network.new_socket()
        client.sock.settimeout(60)
        client.sock.connect((address, 8000))
        client.request("GET", path)
        reply = client.getresponse()
        return reply.status, reply.read()


def test_a_shell_gives_what_it_does_under_runc(engine):
    status, output, errors = as_under_runc(engine, "sh", "-c", SHELL, input="typed\n")
    assert (status, output.startswith("1 uid=0(root)"), "\ntyped\n" in output) == (3, True, True)
    assert errors.startswith("problem\n") and "'/etc/shadow': Permission denied" in errors


def test_python_gives_what_it_does_under_runc(engine):
    status, output, errors = as_under_runc(engine, "python3", "-c", PYTHON, input="typed\n")
    assert (status, output.startswith("[4950, "), output.endswith(" 1 typed\n")) == (1, True, True)
    assert errors.endswith("LookupError: the end\n")


def test_a_web_server_gives_what_it_does_under_runc(engine, tmp_path):
    large = os.urandom(8 * MIB)
    build(tmp_path, {"large": large})
    seen = {}
    for runtime in (RUNC, OURS):
        wish = {"runtime": runtime, "port": 8000, "volumes": [(tmp_path, "/srv/volume", "ro")]}
        launch(engine, "python3", "-uc", SERVER, "--directory=/srv", ready="Serving HTTP", **wish)
        assert ("sr-sentry" in engine.node.sandboxes()) == (runtime == OURS)
        replies = [fetch(engine.node, path) for path in ("/", "/none", "/volume/large")]
        status = engine.stop(60)
        # Each line starts with the client's address and the time.
        log = sorted(line[: line.find("[")] + line[line.find("]") :] for line in engine.logs().splitlines())
        seen[runtime] = status, replies, log
        engine.clear()
    assert seen[OURS] == seen[RUNC]
    assert (status, replies[0], replies[2]) == (9, (200, b"served from the image\n"), (200, large))


@pytest.mark.parametrize("command", ["true", "false", "no-such-program", "/no/such", "/etc/passwd", "/etc"])
def test_exit_statuses_are_those_of_runc(engine, command):
    status, _, errors = run(engine, command)
    assert status == run(engine, command, runtime=RUNC)[0]
    assert command in ("true", "false") or f'cannot run "{command}"' in errors.replace("\\", "")


def test_a_fault_ends_it_as_under_runc(engine):
    assert as_under_runc(engine, "python3", "-c", "import faulthandler; faulthandler._read_null()")[0] == 139


def test_exec_joins_the_container_and_logs_has_its_output(engine):
    launch(engine, "sh", "-c", f"echo note > /dev/shm/note; echo problem >&2; {WAITS}")
    script = "cat /dev/shm/note /proc/1/comm; head -1; echo mine >&2; exit 4"
    assert execute(engine, script, "typed\n") == (4, "note\nsh\ntyped\n", "mine\n")
    assert execute(engine, "kill -9 $$")[0] == 137
    execute(engine, "echo later > /proc/1/fd/1")
    wait_until(lambda: sorted(engine.logs().split()) == ["later", "problem", "ready"])


@pytest.mark.parametrize("how", ["run", "exec"])
def test_a_terminal_takes_keys_and_follows_its_size(engine, how):
    shell = ["env", "PS1=in> ", "sh"]
    if how == "exec":
        launch(engine, "sh", "-c", WAITS)
    line = (
        engine.run_line(shell, Wish(stdin=True, terminal=True))
        if how == "run"
        else engine.exec_line(shell, True)
    )
    with contextlib.closing(Terminal(SimpleNamespace(start_on_host=engine.node.start))) as terminal:
        terminal.start(*line)
        terminal.expect("in> ")
        for rows, columns in ((24, 200), (30, 100)):
            terminal.resize(rows, columns)
            terminal.type(f'until [ "$(stty size)" = "{rows} {columns}" ]; do sleep 0.05; done; tty\n')
            terminal.expect(r"\n/dev/pts/\d")
        terminal.type("sh -c 'echo up$((1 + 1)); exec sleep 1000'\n")
        terminal.expect("up2")
        terminal.type("\x03")
        terminal.expect("in> ")
        terminal.type("exit $(($? + 1))\n")
        assert terminal.process.wait(60) == 131


def test_volumes_are_read_and_written_as_under_runc(engine, tmp_path):
    build(tmp_path, {"data/given": "one\n", "fixed/given": "two\n", "single": "three\n"})
    volumes = [(tmp_path / "data", "/work", "rw"), (tmp_path / "fixed", "/work/fixed", "ro")]
    volumes += [(tmp_path / "single", "/etc/app/single", "rw")]
    script = """
        cat /work/given /work/fixed/given; head -1 /etc/app/single
        echo run >> /work/made; echo run >> /etc/app/single; touch /work/fixed/new
    """
    status, output, errors = as_under_runc(engine, "sh", "-c", script, volumes=volumes)
    assert (status, output, "Read-only file system" in errors) == (1, "one\ntwo\nthree\n", True)
    assert (tmp_path / "data/made").read_text() + (
        tmp_path / "single"
    ).read_text() == "run\nrun\nthree\nrun\nrun\n"


@pytest.mark.parametrize(("script", "patience", "status"), [("trap 'exit 5' TERM; ", 60, 5), ("", 1, 137)])
def test_stop_asks_and_then_kills(engine, script, patience, status):
    launch(engine, "sh", "-c", script + WAITS)
    assert engine.stop(patience) == status


def test_a_paused_container_goes_on_afterwards(engine, tmp_path):
    script = "echo ready; until [ -e /work/go ]; do sleep 0.01; done; echo went; sleep 1000"
    launch(engine, "sh", "-c", script, volumes=[(tmp_path, "/work", "ro")])
    engine.set_paused(True)
    (tmp_path / "go").touch()
    assert execute(engine, "true")[0] != 0
    assert "went" not in engine.logs()
    engine.set_paused(False)
    wait_until(lambda: "went" in engine.logs())


def test_a_memory_limit_ends_what_passes_it(engine):
    def take(size, runtime=OURS):
        script = f"import time; held = b'x' * {size}; time.sleep({60 * (size > 64 * MIB)}); print('done')"
        return run(engine, "python3", "-c", script, memory=64 * MIB, runtime=runtime)[:2]

    assert take(32 * MIB) == (0, "done\n")
    assert take(256 * MIB) == (137, "")


def test_a_folder_stays_the_same_when_the_images_overlay_copies_it_up(engine):
    # The pause outlasts what the Sentry remembers of names.
    script = """
        chown app /var/lib/dpkg; mkdir /var/lib/dpkg/new; cd /var/lib/dpkg/new; sleep 2
        stat -c %U /var/lib/dpkg; touch file .; ls
    """
    assert as_under_runc(engine, "sh", "-c", script) == (0, "app\nfile\n", "")


def test_root_owns_files_and_installs_a_package(engine, tmp_path):
    control = "Package: tool\nVersion: 1\nArchitecture: all\nMaintainer: <a@example.com>\nDescription: test\n"
    postinst = """#!/bin/sh -e
        echo tool:x:99:99::/:/bin/sh >> /etc/passwd; echo tool:x:99: >> /etc/group
        cp /usr/bin/id /opt/tool/id; chown -R tool:tool /opt/tool; chmod 4755 /opt/tool/id
    """
    build(
        tmp_path / "tool", {"DEBIAN/control": control, "DEBIAN/postinst": postinst, "opt/tool/data": "data\n"}
    )
    (tmp_path / "tool/DEBIAN/postinst").chmod(0o755)
    subprocess.run(["dpkg-deb", "--build", tmp_path / "tool"], check=True, capture_output=True)
    script = """
        /usr/bin/dpkg --log=/tmp/log --install /work/tool.deb > /dev/null; dpkg-query -Wf '${Status}\\n' tool
        stat -c '%U:%G %a' /opt/tool/data /opt/tool/id; su app -c '/opt/tool/id -un; rm -f /opt/tool/data'
        su tool -c 'rm /opt/tool/data' && echo removed
    """
    status, output, errors = as_under_runc(engine, "sh", "-c", script, volumes=[(tmp_path, "/work", "ro")])
    assert (status, output.splitlines()[:3]) == (
        0,
        ["install ok installed", "tool:tool 644", "tool:tool 4755"],
    ), errors


def test_without_a_policy_it_has_the_engines_network(engine, internet):
    assert as_under_runc(engine, "python3", "-c", REACH) == (0, "reached\n" * 3, "")


@pytest.mark.parametrize("engine", ["podman", "ctr"], indirect=True)
def test_an_annotation_gives_egress_rules_and_protected_paths(engine, internet, tmp_path):
    build(tmp_path, {".env": "secret\n", "Makefile": "intact\n"})
    rules = policy(
        network={"allow": ["pkg.example.com"]}, files={"deny": [".env"], "protect": ["/work/Makefile"]}
    )
    script = """
        python3 -c "$0"; cd /work; cat .env
        for name in Makefile .bashrc plain; do echo new > $name; done; cat Makefile
    """
    status, output, errors = run(
        engine, "sh", "-c", script, REACH, annotations=rules, volumes=[(tmp_path, "/work", "rw")]
    )
    assert (status, output.split()) == (0, ["reached", "refused", "refused", "new"])
    assert "other.example.com" in errors and "'.env': Permission denied" in errors
    wait_until(lambda: internet["pkg.example.com"].connections == 1)
    assert (internet["other.example.com"].connections, set(internet["names"].asked)) == (
        0,
        {"pkg.example.com"},
    )
    landed = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert landed == {".env": "secret\n", "Makefile": "intact\n", "plain": "new\n"}


@pytest.mark.parametrize("engine", ["podman", "ctr"], indirect=True)
def test_a_bad_policy_is_the_engines_error(engine):
    status, output, errors = run(engine, "echo", "ran", annotations=policy(files={"read": ["/"]}))
    assert (status != 0, output) == (True, "")
    assert "files.read: this key cannot be used in a container's policy" in errors


@pytest.mark.parametrize(
    ("option", "named"), [("--privileged", "privileged mode"), ("--device=/dev/kmsg", "/dev/kmsg")]
)
def test_what_a_sandbox_cannot_have_is_refused_by_name(engine, option, named):
    status, output, errors = run(engine, "echo", "ran", more=[option])
    assert (status != 0, output, named in errors) == (True, "", True), errors
