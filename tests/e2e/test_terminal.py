"""Interactive programs on the caller's terminal, and what a workload cannot do to it."""

import fcntl
import shlex
import termios

import pytest

from harness.terminal import HOST_PROMPT, Terminal

PROMPT = "inside> "
# The quotes keep the echo of the command line from looking like the prompt.
SHELL = ("sh", "-c", "PS1=inside'> ' exec bash --norc")
# Says that it runs, in the same way.
WAITER = "python3 -c 'print(6 * 7); print(input().upper())'"


@pytest.fixture
def terminal(sandbox):
    made = Terminal(sandbox)
    yield made
    made.close()


def enter(terminal, *command):
    terminal.start(*terminal.sandbox.command_line(*command))


def interrupt_a_job(terminal):
    terminal.type("sh -c 'echo $((6 * 7)); exec sleep 600'\n")
    terminal.expect("42\r\n")
    terminal.type("\x03")
    terminal.expect(PROMPT)


def test_the_terminal_has_a_name_and_a_size(terminal):
    enter(terminal, "bash", "-c", "tty; stty size </dev/tty; echo again >/dev/stderr; ps -o tty= $$")
    terminal.expect("/dev/pts/0\r\n24 200\r\nagain\r\npts/0")


def test_bash_controls_its_jobs(terminal):
    enter(terminal, *SHELL)
    assert "job control" not in terminal.expect(PROMPT)
    terminal.type(WAITER + "\n")
    terminal.expect("42\r\n")
    terminal.type("\x1a")
    terminal.expect(f"(?s)Stopped.*{PROMPT}")
    terminal.type("fg\n")
    terminal.expect("upper.*\r\n")
    terminal.type("resumed\n")
    terminal.expect(f"(?s)RESUMED.*{PROMPT}")

    interrupt_a_job(terminal)
    terminal.type("exit\n")
    assert terminal.process.wait() == 130


def test_resizing_reaches_the_foreground(terminal):
    enter(terminal, "bash", "-c", "trap 'stty size; exit' WINCH; echo ready; sleep 600 & wait")
    terminal.expect("ready")
    terminal.resize(31, 97)
    terminal.expect("31 97")


def test_the_python_prompt_survives_ctrl_c(terminal):
    enter(terminal, "/usr/bin/python3", "-q")
    terminal.expect(">>> ")
    terminal.type("while True: x = globals().get('x') or print(6 * 7) or 1\n\n")
    terminal.expect("42\r\n")
    terminal.type("\x03")
    terminal.expect("(?s)KeyboardInterrupt.*>>> ")
    terminal.type("6 * 9\n")
    terminal.expect("(?s)54.*>>> ")
    terminal.type("\x04")
    assert terminal.process.wait() == 0


def test_vi_edits_and_less_pages(terminal):
    enter(terminal, "bash", "-c", "vi -u NONE /tmp/note; (cat /tmp/note; seq 1000) | less")
    terminal.expect("/tmp/note")
    terminal.type("itext\x1b0gU$:wq\r")
    terminal.expect("TEXT\r\n1\r\n")
    terminal.type("G")
    terminal.expect("1000")
    terminal.type("q")
    assert terminal.process.wait() == 0


def test_tmux_runs_a_shell_on_a_pty_of_its_own(terminal):
    enter(terminal, "tmux", "-f", "/dev/null", "new-session", *SHELL)
    terminal.expect("inside>")
    terminal.type("echo $(tty):$(stty size | tr ' ' x)\n")
    terminal.expect("/dev/pts/1:23x200")
    terminal.type("exit 0\n")
    terminal.expect("exited")
    assert terminal.process.wait() == 0


def test_ctrl_z_suspends_the_whole_run(terminal):
    terminal.start_shell()
    terminal.type(terminal.sandboxed(*shlex.split(WAITER)) + "\n")
    terminal.expect("\n42\r\n")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg\nresumed\n")
    terminal.expect("RESUMED")


@pytest.mark.parametrize("first_step", ["true", "stty -echo"])
def test_a_background_run_stops_before_it_touches_the_terminal(terminal, first_step):
    terminal.start_shell()
    modes = terminal.modes()
    terminal.type(terminal.sandboxed("sh", "-c", f"{first_step}; head -n 1 | tr a-z A-Z") + " &\n")
    terminal.expect("Stopped")
    assert terminal.modes() == modes
    terminal.type("fg\nresumed\n")
    terminal.expect("RESUMED")


def test_a_background_run_that_only_writes_goes_on(terminal):
    terminal.start_shell()
    terminal.type(terminal.sandboxed("node", "-e", "console.log(6 * 7)") + " &\n")
    assert "Stopped" not in terminal.expect("(?s)42.*Done")


def test_a_pager_outside_keeps_its_modes_and_keys(terminal):
    terminal.start_shell()
    terminal.type(terminal.sandboxed("seq", "1000") + " | less\n")
    terminal.expect("\n23\r\n")
    terminal.type("G")
    terminal.expect("END")
    terminal.type("q")
    terminal.expect(HOST_PROMPT)


def test_ctrl_c_in_a_shell_spares_the_script_that_started_it(terminal):
    terminal.start("sh", "-c", terminal.sandboxed(*SHELL) + '; read line; echo "script got $line"')
    terminal.expect(PROMPT)
    interrupt_a_job(terminal)
    terminal.type("exit\n")
    terminal.expect("exit\r\n")
    terminal.type("more\n")
    terminal.expect("script got more")


@pytest.mark.parametrize("ending", ["exit", "kill -KILL $$"])
def test_modes_and_size_change_for_the_run_alone(terminal, ending):
    modes = terminal.modes()
    enter(terminal, "bash", "-c", f"stty -echo -icanon rows 9; echo changed; read; {ending}")
    terminal.expect("changed")
    assert not terminal.modes()[3] & termios.ECHO
    assert termios.tcgetwinsize(terminal.slave) == (9, 200)
    terminal.type("\n")
    terminal.process.wait()
    assert terminal.modes() == modes
    assert termios.tcgetwinsize(terminal.slave) == (24, 200)


def test_a_real_resize_outlasts_the_run(terminal):
    # Line editors set the size that they have just read.
    enter(terminal, "bash", "-c", "stty rows 24; echo ready; read; stty rows 31")
    terminal.expect("ready")
    terminal.resize(31, 97)
    terminal.type("\n")
    assert terminal.process.wait() == 0
    assert termios.tcgetwinsize(terminal.slave) == (31, 97)


def test_only_the_listed_ioctls_exist(terminal):
    script = """
import errno, fcntl, termios
def outcome(name):
    try:
        fcntl.ioctl(0, getattr(termios, name), b"\\n" + bytes(63))
    except OSError as error:
        return errno.errorcode[error.errno]
    return "done"
print(*map(outcome, "TIOCSTI TIOCLINUX TIOCCONS TIOCSETD TIOCSSERIAL TIOCGWINSZ".split()), "end")
"""
    enter(terminal, "/usr/bin/python3", "-c", script)
    assert terminal.expect("end") == "EIO ENOTTY ENOTTY ENOTTY ENOTTY done end"
    assert terminal.process.wait() == 0
    assert fcntl.ioctl(terminal.slave, termios.FIONREAD, bytes(4)) == bytes(4)
