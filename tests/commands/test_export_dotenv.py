"""What `export --format dotenv` writes reads back in python-dotenv, or else it is refused."""

import random

import pytest
from dotenv import dotenv_values
from support.tools import run

from conda_xla_env.common.errors import Error
from conda_xla_env.exporter.variable_formats import dotenv_warnings, write

PIECES = [*"abn x'\"\\$#={}()`~é\n\r\t", "$x", "${x}", "$(echo ran)", "\\\\", " #", "\u2028"]


@pytest.fixture(scope="module")
def writable():
    """Seeded values, without those that are refused."""
    choices, variables = random.Random(0), {}
    for number in range(1000):
        name, value = f"NCCL_{number}", "".join(choices.choices(PIECES, k=choices.randrange(7)))
        try:
            write("dotenv", {name: value})
        except Error:
            continue
        variables[name] = value
    return variables


def test_python_dotenv_reads_back_every_value(writable, tmp_path):
    (tmp_path / ".env").write_bytes(write("dotenv", writable).encode())
    assert dotenv_values(tmp_path / ".env") == writable
    assert len(writable) > 750


def test_a_shell_reads_back_every_value_that_has_no_warning(writable, tmp_path):
    warned = {finding.setting for finding in dotenv_warnings(writable)}
    wanted = {name: value for name, value in writable.items() if name not in warned}
    (tmp_path / ".env").write_bytes(write("dotenv", wanted).encode())
    printed = run("sh", "-ac", '. "$0"; env -0', tmp_path / ".env").stdout
    entries = (entry.partition("=") for entry in printed.split("\0"))
    assert {name: value for name, _, value in entries if name in wanted} == wanted


def test_an_apostrophe_with_a_dollar_sign_is_written_for_python_dotenv(env):
    env.write("""env: {NCCL_A: "Ann's $$5"}""")
    done = env.cli("export", "--format", "dotenv", env={"XLA_FLAGS": "--xla_dump_to=mine"})
    assert done.stdout == 'NCCL_A="Ann\'s $5"\n'
    assert "Compose or a shell may read another value" in done.stderr
    assert env.cli("export", "--format", "dotenv", "--strict", status=1).stdout == ""


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ("$${HOME}", "expands ${...}"),
        ("c:\\", "a backslash at the end"),
        ("it's $$(id)", "as a command"),
        ("it's `id`", "as a command"),
    ],
)
def test_a_value_that_cannot_be_written_is_an_error(env, written, reason):
    env.write(f"env:\n  NCCL_B: b\n  NCCL_A: |-\n    {written}\n")
    done = env.cli("export", "--format", "dotenv", status=1)
    assert done.stdout == ""
    assert "NCCL_A cannot be written to a dotenv file" in done.stderr
    assert reason in done.stderr


@pytest.mark.parametrize(
    ("name", "wanted"), [("dotenv", "NCCL_A='é'\n"), ("json", '{\n  "NCCL_A": "\\u00e9"\n}\n')]
)
def test_an_ascii_locale_does_not_change_an_accented_letter(env, name, wanted):
    env.write("env: {NCCL_A: é}")
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert env.cli("export", "--format", name, env=ascii_locale).stdout == wanted
