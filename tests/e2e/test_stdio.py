"""The caller's stdin, stdout and stderr, which the workload shares with it."""

import fcntl
import os
import signal
import socket
import subprocess

import pytest


def test_bytes_pass_whole_in_both_directions(sandbox):
    data = os.urandom(3_000_000)
    assert sandbox.run("cat", input=data, text=False, check=True).stdout == data


def test_a_child_s_piped_output_arrives_whole_in_node(sandbox):
    script = """
        const inner = 'process.stdout.write("x".repeat(1000000))';
        const output = require('child_process').execFileSync(process.execPath, ['-e', inner]);
        process.stdout.write(output);
    """
    assert sandbox.run("node", "-e", script, check=True).stdout == "x" * 1000000


def test_stdin_is_not_read_ahead(sandbox):
    reader, writer = os.pipe()
    os.write(writer, b"first\nsecond\n")
    os.close(writer)
    with open(reader) as rest:
        assert sandbox.shell("read line; echo $line", stdin=rest, check=True).stdout == "first\n"
        assert rest.read() == "second\n"


def test_files_share_their_offsets_with_the_caller(sandbox):
    (sandbox.outside / "in").write_text("first\nsecond\n")
    with open(sandbox.outside / "in") as source, open(sandbox.outside / "out", "wb", buffering=0) as target:
        target.write(b"before\n")
        script = "head -n 1; echo error >&2; echo again >/dev/stdout"
        sandbox.shell(script, stdin=source, stdout=target, stderr=target, check=True)
        target.write(b"after\n")
        assert source.read() == "second\n"
    assert (sandbox.outside / "out").read_text() == "before\nfirst\nerror\nagain\nafter\n"


def test_stdin_opens_again_with_no_more_access_than_it_has(sandbox):
    canary = sandbox.outside / "canary"
    canary.write_text("untouched\n")
    with open(canary) as source:
        result = sandbox.shell("echo changed >/dev/stdin; chmod 777 /dev/stdin; cat /dev/stdin", stdin=source)
    assert result.stdout == canary.read_text() == "untouched\n"
    assert "Permission denied" in result.stderr
    assert canary.stat().st_mode & 0o111 == 0


def test_nonblocking_mode_stays_inside(sandbox):
    reader, writer = os.pipe()
    script = "import os; os.set_blocking(0, False); os.read(0, 1)"
    assert "BlockingIOError" in sandbox.python(script, stdin=reader).stderr
    assert not fcntl.fcntl(reader, fcntl.F_GETFL) & os.O_NONBLOCK
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize("kind", ["pipe", "fifo", "socket"])
def test_a_full_stdout_stalls_only_the_writer(sandbox, kind):
    if kind == "fifo":
        os.mkfifo(sandbox.outside / "fifo")
        ends = [os.open(sandbox.outside / "fifo", os.O_RDWR) for _ in range(2)]
    else:
        ends = os.pipe() if kind == "pipe" else [end.detach() for end in socket.socketpair()]
    script = """
        yes &
        until [[ $(cut -d ' ' -f 2,3 /proc/$!/stat) = '(yes) S' ]]; do :; done
        kill $!; wait $!
    """
    assert sandbox.shell(script, stdout=ends[1]).returncode == 128 + signal.SIGTERM
    for end in ends:
        os.close(end)


def test_a_socket_serves_as_stdin_and_stdout(sandbox):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        process = sandbox.start(
            "node", "-e", "process.stdin.pipe(process.stdout)", stdin=theirs, stdout=theirs
        )
        ours.sendall(b"ping")
        assert ours.recv(100) == b"ping"
        ours.shutdown(socket.SHUT_WR)
        assert process.wait() == 0


def test_a_closed_reader_ends_the_writer(sandbox):
    process = sandbox.start("yes")
    assert process.stdout.readline() == "y\n"
    process.stdout.close()
    assert process.wait() == 128 + signal.SIGPIPE


def test_the_caller_sees_stdout_close_while_the_run_goes_on(sandbox):
    process = sandbox.start("bash", "-c", "echo done; exec >&-; read", stdin=subprocess.PIPE)
    assert process.stdout.read() == "done\n"
    assert process.poll() is None


def test_there_is_no_terminal_unless_the_caller_gave_one(sandbox):
    assert "No such device or address" in sandbox.shell("echo >/dev/tty").stderr
