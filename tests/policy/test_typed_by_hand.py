"""Slips that YAML takes without complaint."""

import pytest

from conda_xla_env.policy import load, names
from conda_xla_env.policy.edit import Editor
from conda_xla_env.policy.model import PolicyError


@pytest.mark.parametrize(
    "text",
    [
        "xla_flags: |\n  --xla_dump_to=/d\\\n",
        "xla_flags: --xla_dump_to=/x\\\n  --xla_dump_to=/d\n",
        "xla_flags:\n  xla_dump_to: >\n    /d\n",
        "xla_flags:\n  xla_dump_to: |+\n    /d\n\n",
    ],
)
def test_a_line_ending_is_no_part_of_a_value(env, text):
    env.write(text)
    flags = env.json("show")["variables"]["XLA_FLAGS"]
    assert flags.endswith("--xla_dump_to=/d")
    assert "\\" not in flags


def test_a_rule_that_sets_nothing_is_named(env):
    env.write("rules:\n- when: {platform: win}\n- env: {NCCL_A: 1}\n")
    assert ":2:3: this rule sets nothing" in env.cli("check", "--strict", status=1).stdout


def test_curly_quotes_withhold_a_pasted_flag_and_set_mends_it(env):
    env.write("xla_flags: --xla_dump_to=“/d” --xla_gpu_autotune_level=1\n")
    assert "curly quotes" in env.cli("check", status=1).stdout
    assert env.activate()[0]["XLA_FLAGS"] == "--xla_gpu_autotune_level=1"
    env.cli("set", "xla_dump_to=/d")
    assert env.activate()[0]["XLA_FLAGS"] == "--xla_gpu_autotune_level=1 --xla_dump_to=/d"


def test_aliases_of_a_long_value_meet_a_limit():
    text = f"env:\n  NCCL_A: &a {'x' * 100_000}\n" + "".join(f"  NCCL_{n}: *a\n" for n in range(99))
    with pytest.raises(PolicyError, match="8 MiB"):
        load.load("policy", text)


@pytest.mark.parametrize(
    "text",
    [
        "# é\nenv:\n  NCCL_A: 0 # mine\n  NCCL_C: 3\n",
        "{env: {NCCL_A: 0, NCCL_C: 3}, xla_flags: [--xla_a=0, --xla_b=0]} # mine\n",
        "env: {NCCL_C: 3} # mine\nxla_flags: --xla_a=0 --xla_b=0\n",
    ],
)
def test_many_settings_at_once(text):
    editor = Editor("policy", text)
    wanted = {"NCCL_A": "1", "NCCL_B": "2", "xla_a": "1", "xla_b": "2", "xla_c": "3"}
    editor.set_all({names.classify(name): [value] for name, value in wanted.items()})
    settings = load.load("policy", editor.text).rules[0].settings
    assert {s.name: s.values[0].text for s in settings} == wanted | {"NCCL_C": "3"}
    assert "# mine" in editor.text
