"""Every verb prepares a user's program in the same way, and a trial behaves as a plain run does."""

import pytest
from support import environments

from conda_xla_env.cli.main import _parse, parser_for

VERBS = ["run", "bisect", "cycles", "tune"]
# The program assigns XLA_FLAGS, and then does what JAX does as its backend starts.
ASSIGNS = """
import os
os.environ["XLA_FLAGS"] = "--xla_dump_hlo_module_re=mine"
__import__("jax_plugins._conda_xla_env_init", fromlist="*").initialize()
flags = os.environ["XLA_FLAGS"]
assert "module_re=mine" in flags
"""
FAILS_WITH_THE_FLAG = ASSIGNS + "assert 'autotune_level' not in flags"
FLAGS = "xla_flags: {xla_gpu_enable_triton_gemm: false, xla_gpu_autotune_level: 0}\n"
CYCLE = "import gc, jax.numpy as j; a, b = j.ones(1), j.ones(2); a.o, b.o = b, a; del a, b; gc.collect()"


@pytest.fixture
def venv(tmp_path):
    environment = environments.venv(tmp_path / "venv")
    environment.cli("init")
    return environment


@pytest.mark.parametrize("kept_by", ["program_flags: merge", "enforce: [xla_gpu_autotune_level]"])
@pytest.mark.parametrize(
    "command",
    [
        ["python", "-c"],
        ["sh", "-c", 'XLA_FLAGS=--xla_dump_hlo_as_text python -c "$0"'],
        ["sh", "-c", '. "$VIRTUAL_ENV/bin/activate"; python -c "$0"'],
    ],
)
def test_bisect_finds_a_flag_that_survives_the_programs_assignment(venv, kept_by, command):
    venv.write(FLAGS + kept_by)
    venv.cli("run", "--", *command, FAILS_WITH_THE_FLAG, status=1)
    found = venv.json("bisect", "--", *command, FAILS_WITH_THE_FLAG)
    assert found["culprits"] == ["xla_gpu_autotune_level"]


@pytest.mark.parametrize(
    ("policy", "own"),
    [(FLAGS, ""), ("gc_guard: log\nprogram_flags: merge", "--xla_gpu_autotune_level=0")],
)
def test_a_flag_that_the_program_drops_in_a_plain_run_is_dropped_in_a_trial(venv, policy, own):
    venv.write(policy)
    command, own = ["--", "python", "-c", FAILS_WITH_THE_FLAG], {"XLA_FLAGS": own}
    venv.cli("run", *command, env=own)
    assert venv.json("bisect", *command, env=own, status=1)["outcome"] == "never-fails"


def test_a_candidate_of_tune_is_merged_as_the_policys_flags_are(venv):
    venv.write("program_flags: merge")
    program = ASSIGNS + "print('ms', 50 if 'width=512' in flags else 100)"
    options = ["--metric", r"ms (\S+)", "--try", "xla_cpu_prefer_vector_width=512"]
    found = venv.json("tune", *options, "--", "python", "-c", program)
    assert found["changes"] == [{"name": "xla_cpu_prefer_vector_width", "value": "512"}]


def test_cycles_sees_a_cycle_although_the_policy_enforces_that_cycles_are_allowed(jax_env):
    environment = jax_env()
    environment.write("gc_guard: allow\nenforce: [gc_guard]")
    environment.cli("init")
    found = environment.json("cycles", "--strict", "--", "python", "-c", CYCLE, status=1)
    assert [line["count"] for line in found["cycles"]] == [2]


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize(
    ("policy", "options", "code"),
    [("gc_gaurd: log", [], "invalid-policy"), ("", ["--profile", "nope"], "unknown-profile")],
)
def test_no_verb_starts_a_program_under_a_broken_policy(env, verb, policy, options, code, tmp_path):
    env.write(policy)
    found = env.json(verb, *options, "--", "touch", tmp_path / "ran", status=1)
    assert [finding["code"] for finding in found["findings"]] == [code, "refused"]
    assert not (tmp_path / "ran").exists()


def test_cycles_gives_no_all_clear_for_a_program_that_failed(venv):
    said = venv.cli("cycles", "--", "python", "nofile.py", status=2).stderr
    assert "exited with status 2, so the code that it did not reach was not examined" in said
    assert "freed no array" not in said
    assert "freed no array" in venv.cli("cycles", "--", "python", "-c", "pass").stderr


@pytest.mark.parametrize(
    ("verb", "line", "command"),
    [
        ("run", "--strict -- python x.py --json -- y", "python x.py --json -- y"),
        ("run", "python x.py -- y", "python x.py -- y"),
        ("tune", "--try a=1 python x.py -- y", "python x.py -- y"),
    ],
)
def test_the_command_line_is_split_at_the_first_two_dashes(verb, line, command):
    assert _parse(parser_for("", verb)[0], verb, line.split()).command == command.split()
