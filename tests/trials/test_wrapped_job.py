"""`cycles` and `bisect` around a job that has signal handlers, children and a terminal."""

import os
import pty
import select
import signal
import subprocess
import sys
import threading

import pytest
from support.processes import is_running, pid_in, started, state_of, wait_until

from conda_xla_env.trials.job import running

SAVES = """
import os, signal, sys, time
def save(number, frame):
    time.sleep(0.5)
    open("saved", "w").write(signal.Signals(number).name)
    sys.exit(7)
for number in (signal.SIGTERM, signal.SIGUSR1):
    signal.signal(number, save)
open("pid", "w").write(str(os.getpid()))
time.sleep(600)
"""


def wrapped(verb, env, *command):
    return [sys.executable, "-m", "conda_xla_env", verb, "-p", str(env), "--", *command]


@pytest.mark.parametrize(
    ("verb", "number", "script", "status"),
    [
        ("cycles", signal.SIGTERM, 'exec "$@"', 7),
        ("cycles", signal.SIGUSR1, 'exec "$@"', 7),
        ("cycles", signal.SIGTERM, '"$@"; true', 143),
        ("bisect", signal.SIGTERM, '"$@"; true', 130),
    ],
)
def test_a_signal_arrives_as_it_is_and_the_handler_finishes(
    env, tmp_path, verb, number, script, status
):
    env.write("gc_guard: log")
    command = wrapped(verb, env, "sh", "-c", script, "sh", sys.executable, "-c", SAVES)
    with started(command, cwd=tmp_path) as wrapper:
        pid_in(tmp_path / "pid")
        wrapper.send_signal(number)
        assert wrapper.wait(60) == status
    assert (tmp_path / "saved").read_text() == number.name


@pytest.mark.parametrize("verb", ["cycles", "bisect"])
@pytest.mark.parametrize("before", [[], ["timeout", "600"]])  # which makes a group of its own
def test_killing_the_wrapper_leaves_nothing_behind(env, tmp_path, verb, before):
    env.write("gc_guard: log")
    command = wrapped(verb, env, *before, "sh", "-c", "sleep 600 & echo $! >pid; wait")
    with started(command, cwd=tmp_path) as wrapper:
        grandchild = pid_in(tmp_path / "pid")
        wrapper.kill()
    wait_until(lambda: not is_running(grandchild))


@pytest.fixture
def terminal(tmp_path):
    """An interactive bash. `say` types some keys, and waits for the answer."""
    ours, theirs = pty.openpty()
    login = "import fcntl, os, termios; fcntl.ioctl(0, termios.TIOCSCTTY); os.execlp('bash', 'bash', '--norc', '-i')"
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    shell = subprocess.Popen(
        [sys.executable, "-c", login], cwd=tmp_path, start_new_session=True, **streams
    )

    def say(keys, answer):
        os.write(ours, keys.encode())
        seen = b""
        while answer.encode() not in seen:
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096)

    yield say
    os.close(ours)
    os.close(theirs)
    shell.kill()
    shell.wait()


def test_a_debugger_survives_ctrl_c_and_ctrl_z(env, tmp_path, terminal):
    (tmp_path / "a.py").write_text(
        "import os, pathlib\npathlib.Path('pid').write_text(str(os.getpid()))\nbreakpoint()\npass\n"
    )
    terminal(" ".join(wrapped("cycles", env, sys.executable, "a.py")) + "\n", "(Pdb)")
    # Python's readline misses a signal that comes between its prompt and its wait for a key.
    wait_until(lambda: state_of(pid_in(tmp_path / "pid")) == "S")
    terminal("\x03", "KeyboardInterrupt")
    terminal("\x1a", "Stopped")
    terminal("fg\n", "cycles")
    terminal("p 6 * 7\n", "42")
    terminal("c\n", "freed no array")
    terminal("echo status $?\n", "status 0")


def test_under_bisect_a_program_can_ask_on_the_terminal_and_ctrl_c_still_ends_it(
    env, tmp_path, terminal
):
    env.write("gc_guard: log")
    (tmp_path / "ask").write_text(
        "exec </dev/tty >/dev/tty; echo Who?; read a; echo hello $a; trap 'exit 1' INT; read a"
    )
    terminal(" ".join(wrapped("bisect", env, "sh", "ask")) + "\n", "Who?")
    terminal("me\n", "hello me")
    terminal("\x03", "Interrupted.")


def test_ctrl_c_is_seen_if_the_program_ends_before_the_leader_has_run():
    command = ["sh", "-c", "trap 'exit 1' INT; read go; kill -INT 0"]
    with running(command, os.environ, is_interactive=False, stdin=subprocess.PIPE) as job:
        job.leader.send_signal(signal.SIGSTOP)  # as on a busy machine
        wait_until(lambda: state_of(job.leader.pid) == "T")
        job.process.communicate(b"\n")
        threading.Timer(0.1, job.leader.send_signal, [signal.SIGCONT]).start()
        job.follow_terminal()
        assert job.saw_ctrl_c
