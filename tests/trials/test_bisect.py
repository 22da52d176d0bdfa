import os
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.processes import interrupt
from support.tools import run

from conda_xla_env.bisection.search import Search
from conda_xla_env.flags.catalog import catalog

NAMES = [f"NCCL_{number}" for number in range(32)]
POLICY = "env:\n" + "".join(f"  {name}: 1\n" for name in NAMES)
NANS_SURVIVE = (
    "import jax, jax.numpy as j; assert jax.jit(lambda x: j.isnan(x / x).sum())(j.zeros(64)) == 64"
)
CULPRITS = ["xla_cpu_enable_fast_math", "xla_cpu_fast_math_honor_nans"]


@given(st.sets(st.sampled_from(NAMES), min_size=1, max_size=4))
def test_settings_that_fail_only_together_are_found_exactly(culprits):
    assert set(Search(NAMES, lambda names: culprits <= set(names)).run()) == culprits


@given(st.randoms())
def test_whatever_fails_the_answer_fails_and_has_nothing_to_spare(random):
    verdicts = {frozenset(NAMES[:8]): True, frozenset(): False}

    def fails(names):
        return verdicts.setdefault(frozenset(names), random.random() < 0.5)

    found = Search(NAMES[:8], fails).run()
    assert fails(found)
    assert not any(fails(set(found) - {name}) for name in found)


@pytest.mark.parametrize("culprit", [NAMES[0], NAMES[13], NAMES[31]])
def test_one_culprit_among_32_takes_at_most_12_runs(env, culprit, tmp_path):
    env.write(POLICY)
    report = env.json(
        "bisect",
        "--logs",
        tmp_path,
        "--",
        "sh",
        "-c",
        f'echo x >> {tmp_path}/runs; test -z "${culprit}" || kill -ABRT $$',
    )
    assert report["culprits"] == [culprit]
    assert (
        report["runs"]
        == len((tmp_path / "runs").read_text().split())
        == len(os.listdir(report["logs"]))
        <= 12
    )


def test_fast_math_is_found_among_harmless_settings_despite_the_hook_and_the_cache(
    jax_env, tmp_path
):
    environment = jax_env("0.10.2")
    entries = catalog("jaxlib").release("0.10.2")
    harmless = [
        f"--{n}={e.default}"
        for n, e in entries.items()
        if n.startswith("xla_gpu") and e.spec == ("bool", (), ()) and e.default
    ][:20]
    cache = f"jax: {{compilation_cache_dir: {tmp_path}/cache, persistent_cache_min_compile_time_secs: 0}}"
    environment.write(f"xla_flags: {' '.join(harmless[:10])} --{CULPRITS[0]}=true\n{cache}")
    environment.cli("init")
    mine = {"XLA_FLAGS": " ".join([*harmless[10:15], f"--{CULPRITS[1]}=false", *harmless[15:]])}
    report = environment.json(
        "bisect", "--logs", tmp_path, "--", "python", "-c", NANS_SURVIVE, env=mine
    )
    assert report["culprits"] == CULPRITS
    assert not (tmp_path / "cache").exists()
    for command in report["removal"]:  # either is enough
        script = f'{command}; conda-xla run -p "$0" -- python -c "$1"'
        run(
            "sh",
            "-c",
            script,
            environment,
            NANS_SURVIVE,
            env=os.environ | mine | {"PATH": f"{sys.prefix}/bin:/bin"},
        )


def test_a_reproducer_can_be_bisected(jax_env, tmp_path):
    flags = f"--{CULPRITS[0]} --xla_gpu_autotune_level=0 --{CULPRITS[1]}=false"
    printed = (
        jax_env()
        .cli("bisect", "--check", "precision", "--logs", tmp_path, env={"XLA_FLAGS": flags})
        .stdout
    )
    assert "these 2 settings together, of 3" in printed
    assert "export XLA_FLAGS=--xla_gpu_autotune_level=0\n" in printed


@pytest.mark.parametrize(
    ("command", "outcome", "runs"), [("true", "never-fails", 1), ("false", "always-fails", 2)]
)
def test_both_ends_are_checked_first(env, command, outcome, runs, tmp_path):
    env.write(POLICY)
    report = env.json("bisect", "--logs", tmp_path, "--", command, status=1)
    assert (report["outcome"], report["culprits"], report["runs"]) == (outcome, [], runs)


def test_a_hang_with_endless_binary_output(env, tmp_path):
    env.write("env: {NCCL_A: 1, NCCL_B: 1}")
    report = env.json(
        "bisect",
        "--timeout",
        "1",
        "--logs",
        tmp_path,
        "--",
        "sh",
        "-c",
        'test -z "$NCCL_B" || cat /dev/urandom',
    )
    assert report["culprits"] == ["NCCL_B"]
    assert max(log.stat().st_size for log in Path(report["logs"]).iterdir()) < 3 * 2**20


def test_a_race_needs_repeats_and_the_gpu_set_is_never_widened(env, tmp_path):
    env.write(POLICY)
    script = f'echo "$CUDA_VISIBLE_DEVICES" >> {tmp_path}/runs; test -z "$NCCL_7" || test $(($(wc -l < {tmp_path}/runs) % 3)) != 0'
    report = env.json(
        "bisect",
        "--repeat",
        "3",
        "--logs",
        tmp_path,
        "--",
        "sh",
        "-c",
        script,
        env={"CUDA_VISIBLE_DEVICES": "5"},
    )
    assert report["culprits"] == ["NCCL_7"]
    assert set((tmp_path / "runs").read_text().splitlines()) == {"5"}


@pytest.mark.parametrize(
    ("failing_runs", "suspects", "words"),
    [("1", ["NCCL_A"], "failed too rarely"), ("1|3|4", [], "seems to fail at random")],
)
def test_a_failure_that_new_runs_do_not_confirm_blames_nothing(
    env, tmp_path, failing_runs, suspects, words
):
    env.write("env: {NCCL_A: 1}")
    runs = tmp_path / "runs"
    script = f"echo x >>{runs}; case $(($(wc -l <{runs}))) in {failing_runs}) exit 1; esac"
    command = ["bisect", "--logs", tmp_path, "--", "sh", "-c", script]
    report = env.json(*command, status=1)
    assert (report["outcome"], report["suspects"]) == ("unconfirmed", suspects)
    assert report["culprits"] == report["removal"] == []
    runs.unlink()
    assert words in env.cli(*command, status=1).stdout


def test_ctrl_c_leaves_no_process_and_says_what_is_known(env, tmp_path):
    env.write(POLICY)
    script = f'test -z "$NCCL_0" && exit; test -n "$NCCL_22" && exit 1; sleep 600 & echo $! > {tmp_path}/pid; wait'
    command = [
        sys.executable,
        "-m",
        "conda_xla_env",
        "bisect",
        "--json",
        "-p",
        str(env),
        "--logs",
        str(tmp_path),
        "--",
        "sh",
        "-c",
        script,
    ]
    assert len(interrupt(command, tmp_path / "pid")["suspects"]) == 16


@pytest.mark.parametrize("verb", ["bisect", "cycles"])
@pytest.mark.parametrize("arguments", [[], ["--", "no-such-program"]])
def test_a_missing_command_is_a_usage_error(env, verb, arguments):
    env.cli(verb, *arguments, status=2)


def test_a_setting_whose_name_looks_secret_is_a_suspect_and_no_secret_is_logged(env, tmp_path):
    variables = {"JAX_DEBUG_KEY_REUSE": "1", "NCCL_API_KEY": "hunter2"}
    command = ["--", "sh", "-c", 'test -z "$JAX_DEBUG_KEY_REUSE"']
    report = env.json("bisect", "--logs", tmp_path, *command, env=variables)
    assert report["culprits"] == ["JAX_DEBUG_KEY_REUSE"]
    assert not any("hunter2" in log.read_text() for log in Path(report["logs"]).iterdir())
