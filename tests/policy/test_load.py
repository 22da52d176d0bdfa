import codecs
import os

import pytest
from support.plans import applied, effective, only_message, result

CLEAN = "# é\ngc_guard: log\nxla_flags:\n  xla_gpu_autotune_level: 0\n"
CLEAN_RESULT = {
    "XLA_FLAGS": "--xla_gpu_autotune_level=0",
    "JAX_ARRAY_GARBAGE_COLLECTION_GUARD": "log",
}
BOMB = "a: &a [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{b}: &{b} [{', '.join([f'*{a}'] * 10)}]\n"
    for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        CLEAN.upper(),
        CLEAN.rstrip(),
        CLEAN + "rules:\n- reason: “pasted”\xa0prose 👨\u200d🎨\n",
        f"---\n{CLEAN}---\n",
        CLEAN.replace("xla_gpu", "--xla_gpu"),
        "gc_guard: log\nxla_flags: [--xla_gpu_autotune_level=0]",
        "gc_guard: log\nxla_flags: |\n  --xla_gpu_autotune_level=0\n",
        "jax: {jax_array_garbage_collection_guard: Log}\nxla_flags: {<<: {xla_gpu_autotune_level: 0}}",
        '{"gc_guard": "log", "xla_flags": {"xla_gpu_autotune_level": 0}}',
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(env, saved):
    assert applied(env, saved) == CLEAN_RESULT


@pytest.mark.parametrize("name", ["policy.yml", "Policy.YAML", "policy.d/10-a.yml"])
def test_other_spellings_of_the_name_are_read(env, name):
    env.write(CLEAN, name)
    assert applied(env) == CLEAN_RESULT


def test_of_two_spellings_the_ignored_one_is_named(env):
    other = env.write("gc_guard: fatal", "policy.yml")
    found = effective(env, CLEAN)
    assert result(found) == CLEAN_RESULT
    assert only_message(found).startswith(f"{other}:1:1: this file is ignored because {env.policy}")


@pytest.mark.parametrize(
    "text", ["", "# nothing\n", "---\n", "xla_flags:\njax: {}\npresets: []\nrules:\n"]
)
def test_an_empty_policy_sets_nothing(env, text):
    env.write(text)
    assert env.activate() == ({}, "")


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("gc_guard: log\nxla_flag: {}", "2:1", "unknown key xla_flag; did you mean xla_flags?"),
        ("xla_flags:\nxla_dump_to: /x", "2:1", "indent it under xla_flags:"),
        ("jax:\n  enable_x64: true\n  jax_enable_x64: no", "3:3", "already set on line 2"),
        ("gc_guard: log\nenv: {JAX_ARRAY_GARBAGE_COLLECTION_GUARD: log}", "2:7", "line 1 already"),
        (
            "env:\n  XLA_CLIENT_MEM_FRACTION: 1\n  XLA_PYTHON_CLIENT_MEM_FRACTION: 1",
            "3:3",
            "line 2",
        ),
        (
            "xla_flags:\n  xla_gpu_enable_command_buffer:\n",
            "2:3",
            'write "" for an empty value, or null',
        ),
        ("gc_guard: off", "1:11", "write allow, log or fatal"),
        ("gc_guard: {a: b}", "1:11", "expected a single value, not a mapping"),
        ("jax: [enable_x64]", "1:6", "expected a mapping, not a list"),
        ("- a", "1:1", "expected a mapping, not a list"),
        ("future: 1\nversion: 2", "2:10", "policy version 2 is newer"),
        ("env: {LD_PRELOAD: x}", "1:7", "may not set LD_PRELOAD"),
        ("env: {'XLA_A;touch x': x}", "1:7", "may not set"),
        ("env: {XLA_FLAGS: --a}", "1:7", "move its value under xla_flags:"),
        ("xla_flags: {jax_enable_x64: true}", "1:13", "move it under jax:"),
        ("presets: [determinstic]", "1:11", "did you mean deterministic?"),
        ("xla_flags: --a=1 stray --b", "1:18", "stray is not of the form --name=value"),
        ("xla_flags: –xla_dump_to=/x", "1:12", "typographic dash; write --xla_dump_to=/x"),
        ("xla_flags: |\n  --a\n  --b \\\n  --c", "3:1", "XLA stops reading at a backslash"),
        ("xla_flags:\n  xla_dump_to: /a\n    --xla_b", "2:16", "a second flag has run into"),
        ("xla_flags: --xla_dump_to='/x", "1:12", "never closed"),
        ("export XLA_FLAGS=--a", "1:1", "`conda-xla import` converts it"),
        ("xla_flags:\n\txla_dump_to: x", "2:1", "indent with spaces"),
        ("xla_flags:\n\xa0\xa0xla_dump_to: x", "2:1", "no-break space"),
        ("xla_flags:\n  xla_dump_to: “/x”", "2:16", "curly quotes"),
        ("xla_flags:\n  xla_dump_to: ${A:?no}", "2:16", "write ${NAME}, ${NAME:-default}"),
        ("xla_flags: {xla_dump_to: ${A}}", "1:12", "put quotes around a ${...}"),
        ('env: {XLA_A: "a\\0"}', "1:14", "NUL"),
        ("env: {XLA_A: !!python/name:os.system x}", "1:14", "no YAML tags"),
        ("rules:\n- when:\n    jaxlib: >=0.5", "3:14", "put quotes around the value"),
        ("rules:\n- when: {jaxlib: new}", "2:18", "not a version range"),
        ("rules:\n- when: {gpus: true}", "2:10", "did you mean gpu?"),
        ("gc_guard: log\n---\ngc_guard: fatal", "3:1", "a second YAML document"),
        ("gc_guard: log\n# é".encode("latin-1"), "2:3", "not UTF-8"),
        ("gc_guard: log\n\x1b", "2:1", "U+001B"),
        ("a: &a [*a]", "1:8", "no complete anchor &a"),
        pytest.param(BOMB, "4:36", "more than 10,000 nodes", id="alias bomb"),
        pytest.param("[" * 40 + "]" * 40, "1:33", "nested more than 32 deep", id="deep"),
        pytest.param("#" * 2**20 + "\n", "1:1", "limit of 1 MiB", id="large"),
    ],
)
def test_a_mistake_is_placed_and_named_and_the_other_layers_apply(env, text, place, words):
    env.write("jax: {debug_nans: true}", "policy.d/a.yaml")
    found = effective(env, text)
    assert only_message(found).startswith(f"{env.policy}:{place}: ")
    assert words in only_message(found)
    assert not found.is_valid
    assert result(found) == {"JAX_DEBUG_NANS": "true"}


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (os.mkdir, "not a regular file"),
        (os.mkfifo, "not a regular file"),
        (lambda path: os.symlink("gone", path), "link to a missing file"),
        (lambda path: os.symlink(path, path), "cannot read this file"),
    ],
)
def test_an_unreadable_file_is_named(env, make, words):
    env.policy.parent.mkdir(parents=True)
    make(env.policy)
    variables, printed = env.activate(XLA_FLAGS="--mine")
    assert variables == {"XLA_FLAGS": "--mine"}
    assert words in printed
    assert printed.count("\n") == 1


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        (
            "xla_flags: {xla_gpu_deterministic_ops: off}",
            "XLA_FLAGS",
            "--xla_gpu_deterministic_ops=false",
        ),
        (
            "xla_flags: {xla_gpu_deterministic_ops: True}",
            "XLA_FLAGS",
            "--xla_gpu_deterministic_ops=True",
        ),
        ("xla_flags: {xla_gpu_autotune_level: 010}", "XLA_FLAGS", "--xla_gpu_autotune_level=010"),
        (
            "xla_flags: {xla_gpu_autotune_level: 1e9}",
            "XLA_FLAGS",
            "--xla_gpu_autotune_level=1000000000",
        ),
        ("xla_flags: {xla_gpu_autotune_level: 4.0}", "XLA_FLAGS", "--xla_gpu_autotune_level=4"),
        ("xla_flags: {xla_dump_to: off}", "XLA_FLAGS", "--xla_dump_to=off"),
        ("xla_flags: {xla_dump_to: 'null'}", "XLA_FLAGS", "--xla_dump_to=null"),
        ("xla_flags: {xla_gpu_shape_checks: ignore}", "XLA_FLAGS", "--xla_gpu_shape_checks=IGNORE"),
        (
            "xla_flags: {xla_gpu_enable_command_buffer: false}",
            "XLA_FLAGS",
            "--xla_gpu_enable_command_buffer=",
        ),
        (
            "xla_flags: {xla_gpu_enable_command_buffer: []}",
            "XLA_FLAGS",
            "--xla_gpu_enable_command_buffer=",
        ),
        (
            "xla_flags: {xla_gpu_enable_command_buffer: [FUSION, CUDNN]}",
            "XLA_FLAGS",
            "--xla_gpu_enable_command_buffer=FUSION,CUDNN",
        ),
        (
            "xla_flags: {xla_disable_hlo_passes: [a, b]}",
            "XLA_FLAGS",
            "--xla_disable_hlo_passes=a --xla_disable_hlo_passes=b",
        ),
        (
            "xla_flags: --xla_dump_hlo_as_text --xla_dump_to='/x'",
            "XLA_FLAGS",
            "--xla_dump_hlo_as_text --xla_dump_to='/x'",
        ),
        ("jax: {traceback_filtering: OFF}", "JAX_TRACEBACK_FILTERING", "off"),
        ("jax: {platforms: [cuda, cpu]}", "JAX_PLATFORMS", "cuda,cpu"),
        ("env: {XLA_CLIENT_MEM_FRACTION: 0.90}", "XLA_CLIENT_MEM_FRACTION", "0.90"),
        ("env: {XLA_PYTHON_CLIENT_PREALLOCATE: FALSE}", "XLA_PYTHON_CLIENT_PREALLOCATE", "false"),
        ("env: {NCCL_IB_DISABLE: yes}", "NCCL_IB_DISABLE", "1"),
    ],
)
@pytest.mark.parametrize("jaxlib", [None, "0.5.3"])
def test_a_value_takes_its_type_from_the_setting(env, line, name, value, jaxlib):
    assert applied(env, line, jaxlib=jaxlib) == {name: value}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("$A/${A}b", "a $B/a $Bb"),
        ("${UNSET:-${EMPTY:-~/x}}", "/home/x"),
        ("~/x~/", "/home/x~/"),
        ("$$A $(id) `id` $1 end$", "$A $(id) `id` $1 end$"),
        ("$EMPTY", ""),
    ],
)
def test_names_expand_once_and_nothing_runs(env, written, value):
    variables = {"A": "a $B", "EMPTY": "", "HOME": "/home"}
    assert applied(env, f"env:\n  XLA_A: '{written}'", **variables) == {"XLA_A": value}


def test_conda_prefix_always_means_the_target(env):
    assert applied(env, "env: {XLA_A: $CONDA_PREFIX}", CONDA_PREFIX="/other") == {"XLA_A": str(env)}


@pytest.mark.parametrize(
    ("variables", "words"), [({}, "$LEVEL is not set"), ({"LEVEL": "x"}, "whole number")]
)
def test_an_expansion_that_fails_withholds_only_its_setting(env, variables, words):
    found = effective(
        env, "xla_flags: {xla_gpu_autotune_level: $LEVEL, xla_dump_to: /x}", **variables
    )
    assert result(found) == {"XLA_FLAGS": "--xla_dump_to=/x"}
    assert words in only_message(found)
