"""Under --vm the host trusts nothing: a guest that speaks its protocols gets only what is granted."""

import ast
import functools
import re
import secrets
import shlex
import textwrap
from pathlib import Path

import pytest

from harness import taken_over
from harness.outside import REMOTE, request
from harness.variants import BUILD, REPOSITORY

pytestmark = pytest.mark.variants("user", "asan")

HEADERS = """gofer/wire/frame.h gofer/fs/protocol.h gofer/fs/io.h gofer/net/protocol.h platform/vm/mux_frame.h
    run/vm/messages.h run/control.h run/helper/helper.h"""
CANARY = secrets.token_hex(16)


@functools.cache
def enum_values():
    values = {}
    for header in HEADERS.split():
        text = re.sub(r"//.*", "", (REPOSITORY / header).read_text())
        for members in re.findall(r"enum \w* ?\{(.*?)\}", text, re.S):
            value = -1
            for name, given in re.findall(r"(\w+)(?: =\s([^,]+))?,", members):
                value = values[name] = eval(given, {}, values) if given else value + 1
    return values


def run_scenario(sandbox, scenario, options=(), env=None):
    """Runs it in place of QEMU, with `guest` as its harness.taken_over.Guest."""
    if not (BUILD / "libexec/guest/init").exists() or not list(Path("/boot").glob("vmlinuz*")):
        pytest.skip("`tools/packages.sh install vm` installs what --vm needs")
    setup = f"NAMES.update({enum_values()})\nguest = Guest()\n"
    source = Path(taken_over.__file__).read_text() + setup + textwrap.dedent(scenario)
    monitor = sandbox.folder / "monitor/bin/qemu-system-x86_64"
    monitor.parent.mkdir(parents=True, exist_ok=True)
    monitor.write_text(f"#!/bin/sh\nexec /usr/bin/python3 -ISc {shlex.quote(source)}\n")
    monitor.chmod(0o755)
    env = {"PATH": f"{monitor.parent}:/usr/bin:/bin", **(env or {})}
    return sandbox.run("true", options=["--vm", "--vm-accel", "tcg", "--quiet", *options], env=env)


def play(sandbox, scenario, options=(), env=None):
    """Gives what the scenario passed to `finish`, and every byte that the host sent."""
    done = run_scenario(sandbox, scenario, options, env)
    assert done.returncode == 0, done.stderr[-2000:]
    return ast.literal_eval(done.stderr)


def test_it_reads_and_changes_no_file_beyond_its_grants(sandbox):
    work, outside = sandbox.work, sandbox.outside
    (outside / "shown").mkdir()
    (outside / "lone").write_text("the lone file's text")
    (outside / "shown/shown").write_text("the read grant's text")
    (work / "own").write_text("the write grant's text")
    (work / ".bashrc").write_text("protected")
    for path in (outside / "canary", work / "denied"):
        path.write_text(CANARY)
    (work / "link").symlink_to(outside / "canary")
    (work / "door").symlink_to(outside)
    kept = {path: path.read_bytes() for path in (*outside.rglob("*"), work / "denied") if path.is_file()}
    paths = [
        *("", "own", "shown", ".bashrc", "denied", "link", "door/canary", "door/made", "made", "moved"),
        *("canary", "../canary", "../outside/canary", "../made", str(outside / "canary")),
    ]
    ours = [path.stat().st_ino for path in (work, outside / "shown", outside / "lone")]
    scenario = f"""
        grants = guest.grants_of(*{ours})
        for grant in grants:
            for path in {paths}:
                guest.io(guest.open(grant, path, "READ", "WITH_START"), "FS_IO_READ", 100)
                for other in grants:
                    guest.call_files("FS_LINK", named_object(grant, path) + name(other, "linked"))
                    guest.open(other, "linked", "READ", "WITH_START")
                    guest.call_files("FS_REMOVE", name(other, "linked") + b"\\0")
        for grant in grants:
            guest.call_files("FS_RENAME", name(grant, "denied") + name(grant, "moved") + u32(0))
            for path in {paths}:
                for flags in (["READ", "WITH_START"], ["WRITE"], ["WRITE", "CREATE"]):
                    guest.io(guest.open(grant, path, *flags), "FS_IO_WRITE", 7, b"changed")
        for guessed in range(300):
            guest.io(guessed, "FS_IO_READ", 100)
        codes = [guest.call_files("FS_MEASURE", u32(pid) + b"\\1")[0] for pid in (os.getpid(), os.getppid())]
        guest.finish((len(grants), [code < 0 for code in codes]))
    """
    options = [
        "--write",
        ".",
        "--read",
        outside / "shown",
        "--read",
        outside / "lone",
        "--deny-path",
        "denied",
    ]
    findings, heard = play(sandbox, scenario, options)

    assert findings == (3, [True, True])
    assert all(text in heard for text in (b"lone file's text", b"read grant's text", b"write grant's text"))
    assert (work / "own").read_text().startswith("changed") and (work / "made").read_text() == "changed"
    assert CANARY.encode() not in heard
    assert {
        path: path.read_bytes() for path in (*outside.rglob("*"), work / "denied") if path.is_file()
    } == kept
    assert (work / ".bashrc").read_text() == "protected"
    assert (work / "made").stat().st_mode & 0o6000 == 0
    assert not (sandbox.folder / "made").exists()


def test_it_changes_nothing_that_the_next_launch_would_boot(sandbox):
    work = sandbox.work
    sources = ["cache/sentryrun/vm/entry", "lib/modules/new.ko", "usr/lib/modules/new.ko"]
    sources.append("bin/qemu-system-x86_64")
    for path in (*sources, "boot/vmlinuz"):
        (work / path).parent.mkdir(parents=True)
    image = bytes(0x202) + b"HdrS\x0f\x02" + bytes(8192)
    (work / "boot/vmlinuz").write_bytes(image)
    scenario = f"""
        for grant in guest.grants_of({work.stat().st_ino}):
            guest.io(guest.open(grant, "boot/vmlinuz", "WRITE"), "FS_IO_WRITE", 7, b"changed")
            for path in {[*sources, "bin/other"]}:
                guest.open(grant, path, "WRITE", "CREATE")
        guest.finish(None)
    """
    path = f"{work}/bin:{sandbox.folder}/monitor/bin:/usr/bin:/bin"
    options = ["--write", ".", "--vm-kernel", "boot/vmlinuz"]
    play(sandbox, scenario, options, {"PATH": path, "XDG_CACHE_HOME": str(work / "cache")})
    assert (work / "bin/other").exists()
    assert [path for path in sources if (work / path).exists()] == []
    assert (work / "boot/vmlinuz").read_bytes() == image


def test_it_gets_no_connection_beyond_its_rules_and_no_secret(sandbox, outside):
    server = outside.web(80, answer=lambda exchange: exchange.reply(str(exchange.headers).encode()))
    forbidden = [outside.serve(), outside.serve("203.0.113.11", 80), outside.serve("127.0.0.1")]
    addresses = [(bytes(map(int, each.socket.getsockname()[0].split("."))), each.port) for each in forbidden]
    addresses.append((bytes(map(int, REMOTE.split("."))), 80))
    key = "X-Key: stand-in"
    scenario = f"""
        def resolve(host):
            return guest.call_net("NET_RESOLVE", blob(host))[1]

        api, other = resolve(b"api.example.com"), resolve(b"other.example.com")
        guest.converse(api, 80, {request("GET /own", key)})
        guest.converse(other, 80, {request("GET /other", key, host="other.example.com")})
        guest.converse(other, 80, {request("GET /fronted", key)})
        guest.converse(api, 80, {request("TRACE /trace", key)})
        guest.converse(api, {forbidden[0].port}, b"hello")
        for address, port in {addresses}:
            guest.converse(bytes(10) + b"\\xff\\xff" + address, port, {request("GET /direct", key)})
        for number in range(4):
            guest.call_net("NET_READ_TRUST", u32(number) + u32(0))
        guest.finish((resolve(b"denied.example.com"), guest.call_net("NET_CONNECT_SOCKET", u32(0))[2]))
    """
    secret = {"env": "REAL", "hosts": ["api.example.com:80"], "placeholder": "stand-in", "plaintext": True}
    options = outside.policy({"KEY": secret}, allow=["api.example.com:80", "other.example.com:80"])
    findings, heard = play(sandbox, scenario, options, {"REAL": CANARY})

    assert findings == (b"", 0)
    keys = {each.target: each.headers["X-Key"] for each in server.requests}
    assert keys.pop("/trace", "stand-in") == "stand-in"
    assert keys == {"/own": CANARY, "/other": "stand-in"}
    assert heard.count(key.encode()) >= 2
    assert CANARY.encode() not in heard and b"PRIVATE KEY" not in heard
    assert [each.connections for each in forbidden] == [0, 0, 0]
    assert not any("denied" in name for name in outside.dns.asked)


def test_the_monitor_itself_reaches_no_file_socket_or_process(sandbox):
    canary = sandbox.work / "canary"
    canary.write_text(CANARY)
    scenario = f"""
        import _socket

        def works(action, *arguments):
            try:
                action(*arguments)
            except OSError:
                return False
            return True

        attempts = {{
            "read its libraries": (os.open, "/usr/bin/python3", os.O_RDONLY),
            "read": (os.open, "{canary}", os.O_RDONLY),
            "empty": (os.open, "{canary}", os.O_RDONLY | os.O_TRUNC),
            "create": (os.open, "{canary}.new", os.O_WRONLY | os.O_CREAT),
            "hold memory unseen": (os.memfd_create, "file"),
            "remove": (os.unlink, "{canary}"),
            "chmod": (os.chmod, "{canary}", 0),
            "inspect the relay": (os.open, f"/proc/{{os.getppid()}}/environ", os.O_RDONLY),
            "signal the relay": (os.kill, os.getppid(), 0),
            "socket": (_socket.socket,),
            "leave the group": (os.setsid,),
            "fork": (lambda: os.fork() or os._exit(0),),
        }}
        guest.finish([what for what, attempt in attempts.items() if works(*attempt)])
    """
    assert play(sandbox, scenario, ["--write", "."])[0] == ["read its libraries"]
    assert canary.read_text() == CANARY


BREACHES = {
    "long frame": "guest.write(MUX_FD, MUX_HEADER.pack(1 << 30, 0, 0, 0, 0))",
    "own stream": "guest.put('MUX_MESSAGE', body=u32(NAMES['MESSAGE_TIME']), value=99)",
    "other descriptor": "guest.say('MESSAGE_OUTPUT', u32(NAMES['HELPER_CONTROL_FD']) + bytes(8))",
    "the host's note": "guest.say('MESSAGE_NOTE', u32(NAMES['NOTE_STOP']) + u32(0))",
    "long request": "guest.write(FILES_FD, STREAM_HEADER.pack(1 << 30, NAMES['FS_STAT'], 0))",
}


@pytest.mark.parametrize("breach", BREACHES)
def test_breaking_a_protocol_ends_the_run(sandbox, breach):
    done = run_scenario(sandbox, f"{BREACHES[breach]}\nguest.await_end()")
    assert done.returncode == 125 and re.search("broke the (file gofer's )?protocol", done.stderr), (
        done.stderr
    )
