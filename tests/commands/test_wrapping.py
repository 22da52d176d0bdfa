"""Reports wrap on a terminal and not in a pipe, and --help describes every option."""

import argparse
import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios
from contextlib import contextmanager, suppress

import pytest

from conda_xla_env.cli import output
from conda_xla_env.cli.main import VERBS, parser_for

COLUMNS = 50
MISSPELT = "--xla_gpu_autotune_levl=1"


@contextmanager
def terminal():
    """Gives a narrow pseudo-terminal, and a list that afterwards holds the lines written to it."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, COLUMNS, 0, 0))
    lines, data = [], b""
    with open(ours, "rb", buffering=0) as screen:
        with open(theirs, "w") as stream:
            yield stream, lines
        with suppress(OSError):  # this is how Linux reports the end of a terminal's output
            while chunk := screen.read(4096):
                data += chunk
    lines += data.decode().splitlines()


def on_a_terminal(env, verb, *arguments, stream="stdout", **variables):
    """Only one stream is the terminal. The other stream is discarded."""
    command = [sys.executable, "-m", "conda_xla_env", verb, "-p", str(env), *arguments]
    with terminal() as (screen, lines):
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, stream: screen}
        environ = {**os.environ, "NO_COLOR": "1", **variables}
        subprocess.run(command, env=environ, stdin=subprocess.DEVNULL, timeout=60, **streams)
    return lines


@pytest.mark.parametrize(
    ("stream", "arguments", "status"),
    [
        ("stdout", ["check", "--flags", MISSPELT], 1),
        ("stderr", ["check", "--jaxlib", "0.1"], 2),
        ("stderr", ["cycles", "--", "true"], 0),
    ],
)
def test_a_terminal_gets_short_lines_and_a_pipe_gets_whole_lines(env, stream, arguments, status):
    piped = getattr(env.cli(*arguments, status=status), stream).splitlines()
    wrapped = on_a_terminal(env, *arguments, stream=stream)
    assert len(piped[0]) > COLUMNS
    assert max(map(len, wrapped)) <= COLUMNS
    assert wrapped[1].startswith("  ")
    assert " ".join(wrapped).split() == " ".join(piped).split()


def test_show_wraps_a_reason_but_not_a_variable(env):
    value = " ".join(["word"] * 20)
    env.cli("set", f"NCCL_A={value}", "--reason", " ".join(["because"] * 20))
    lines = on_a_terminal(env, "show")
    assert f"NCCL_A = {value}" in lines
    assert f"  NCCL_A={value}" in lines
    assert max(len(line) for line in lines if "because" in line) <= COLUMNS


def test_bisect_wraps_its_sentences_but_not_the_command_to_paste(env):
    rest = "--xla_cpu_enable_fast_math=false --xla_gpu_autotune_level=2"
    program = ["sh", "-c", "case $XLA_FLAGS in *ftz*) exit 1; esac"]
    lines = on_a_terminal(env, "bisect", "--", *program, XLA_FLAGS=f"--xla_cpu_ftz=true {rest}")
    assert f"  export XLA_FLAGS='{rest}'" in lines
    assert lines[0].startswith("It fails with")
    assert len(lines[0]) <= COLUMNS


@pytest.mark.parametrize(
    "piece",
    [
        "`pip install 'jax[cuda12]' flax optax orbax-checkpoint`.",
        "XLA_FLAGS='--xla_cpu_ftz=true   --xla_gpu_autotune_level=2'",
        'XLA_FLAGS=--xla_dump_to="a b" --xla_cpu_ftz --xla_gpu_autotune_level=2',
        "https://example.invalid/a-long-path-with-hyphens-that-is-too-wide",
    ],
)
def test_a_command_a_value_or_a_word_is_never_broken(piece):
    with terminal() as (screen, lines):
        output.print_wrapped(
            f"The user's text has {piece} and the users' words", "see: ", stream=screen
        )
    assert lines == ["see: The user's text has", f"     {piece}", "     and the users' words"]


def test_colours_take_no_room():
    with terminal() as (screen, lines):
        output.print_wrapped(
            f"{'a' * 21} {'b' * 21}", f"{output.coloured('error', 'red', screen)}: ", stream=screen
        )
    assert len(lines) == 1
    assert "\x1b[31m" in lines[0]


@pytest.mark.parametrize("verb", VERBS)
def test_every_option_and_argument_has_a_sentence_of_help(verb):
    for action in parser_for("conda-xla", verb)[0]._actions:
        if action.dest != "help" and action.help != argparse.SUPPRESS:
            # Some versions of argparse append the default to a --[no-]option's help.
            text = (action.help or "").removesuffix(" (default: %(default)s)")
            assert len(text.split()) >= 4, action.dest
            assert text.endswith("."), action.dest
