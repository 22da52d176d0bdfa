"""`explain` answers a symptom, for the installed release and the settings in effect."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from support.tools import NEWEST, run, tool

from conda_xla_env.diagnosis.symptoms import DATA, symptom_named
from conda_xla_env.flags import variables
from conda_xla_env.flags.catalog import catalog
from conda_xla_env.flags.data_files import read_data

SYMPTOMS = read_data(DATA)["symptoms"]
THUNKS = "xla_cpu_use_thunk_runtime"


def on_release(env, release):
    env.record_package("jax", release)
    env.record_package("jaxlib", release)
    return env


def settings_of(answer):
    return {setting["name"]: setting for setting in answer["symptom"]["settings"]}


@pytest.mark.parametrize(
    ("typed", "symptom"),
    [
        ("slower", "slow"),
        ("why is my program so slow?", "slow"),
        ("out-of-memory", "memory"),
        ("out of memory", "memory"),
        ("deadlock", "hang"),
        ("non-deterministic", "reproducible"),
        ("loss is nan", "nan"),
        ("jax is using many threads", "threads"),
        ("jax can't see my GPU", "no-gpu"),
        ("GPU is not detected", "no-gpu"),
        ("jax sees only one GPU", "few-gpus"),
        ("jax takes all the GPU memory", "preallocation"),
        ("my model takes too much GPU memory", "memory"),
        ("training on the gpu is slow", "slow"),
        ("gpu memory", "memory"),
        ("segmentation fault", "crash"),
        ("vmap gives wrong results", "wrong"),
        ("libdevice was not found anywhere", None),
        ("debug_nans", None),
        ("memory fraction", None),
    ],
)
def test_spellings_and_phrases(typed, symptom):
    assert (symptom_named(typed.split()) or {}).get("id") == symptom


def test_each_phrase_can_be_typed_and_each_setting_exists():
    known = {*catalog("jax").names, *catalog("jaxlib").names, *variables.described_names()}
    for symptom in SYMPTOMS:
        assert all(symptom_named([phrase]) == symptom for phrase in symptom["phrases"])
        assert {one["name"] for one in symptom["settings"] + symptom.get("suspects", [])} <= known


@pytest.mark.parametrize(("release", "is_named"), [("0.4.38", True), (NEWEST, False)])
def test_the_old_cpu_runtime_is_named_only_where_it_works(env, release, is_named):
    on_release(env, release)
    assert (f"--set {THUNKS}=false" in env.cli("explain", "slow").stdout) == is_named


def test_a_setting_in_effect_comes_first_and_is_not_offered_again(env):
    on_release(env, "0.4.38").write(f"jax: {{debug_nans: true}}\nxla_flags: {{{THUNKS}: false}}")
    settings = settings_of(env.json("explain", "slow"))
    first = next(iter(settings.values()))
    assert (first["name"], first["is_suspect"]) == ("JAX_DEBUG_NANS", True)
    assert ("policy.yaml:1" in first["here"], settings[THUNKS]["command"]) == (True, None)


@pytest.mark.parametrize(
    ("fraction", "is_suspect"), [("1.00", True), (".99", True), ("0.9", False)]
)
def test_a_pool_that_takes_the_whole_card_is_a_suspect(env, fraction, is_suspect):
    answer = env.json("explain", "oom", env={"XLA_CLIENT_MEM_FRACTION": fraction})
    assert answer["symptom"]["settings"][0]["is_suspect"] == is_suspect


def test_the_memory_fraction_is_offered_under_the_name_that_is_in_use(env):
    answer = env.json("explain", "oom", env={"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.8"})
    assert "XLA_CLIENT_MEM_FRACTION" not in settings_of(answer)
    assert "=0.95" in settings_of(answer)["XLA_PYTHON_CLIENT_MEM_FRACTION"]["command"]


@pytest.mark.parametrize(
    ("release", "exposed"),
    [
        ("0.5.3", {"scatter-expander": True, "autotune-cache": False}),
        (NEWEST, {"autotune-cache": False}),
    ],
)
def test_known_issues_of_other_releases_are_left_out(env, release, exposed):
    on_release(env, release).write("xla_flags: {xla_gpu_deterministic_ops: true}")
    issues = env.json("explain", "reproducible")["symptom"]["issues"]
    assert {issue["id"]: bool(issue["exposed_by"]) for issue in issues} == exposed


@pytest.mark.parametrize("release", ["0.10.2", NEWEST])
def test_the_lost_constant_nan_is_listed_for_the_releases_that_lose_it(jax_env, release):
    environment = jax_env(release)
    code = "import jax; print(jax.jit(lambda x: jax.numpy.exp(x * float('nan')))(1.0))"
    # The wrong result is whatever the memory holds, and that can be a NaN.
    is_lost = any(run(environment.python, "-c", code).stdout.strip() != "nan" for _ in range(3))
    issues = environment.json("explain", "wrong")["symptom"]["issues"]
    assert ("constant-nan" in [issue["id"] for issue in issues]) == is_lost == (release != NEWEST)


@pytest.mark.parametrize(
    ("word", "key"),
    [("memory", "matches"), ("nan", "matches"), ("deterministic", "presets"), ("slow", "type")],
)
def test_the_search_of_the_settings_is_still_there(env, word, key):
    assert {key, "symptom", "findings"} <= env.json("explain", word).keys()


def test_every_printed_command_is_accepted(env, tmp_path):
    """Running them all would take minutes, so this stops at a program that does not exist."""
    from conda_xla_env.doctor.checks import CHECKS

    for symptom in SYMPTOMS:
        answer = env.json("explain", symptom["id"])["symptom"]
        for command in filter(
            None, [one["command"] for one in answer["commands"] + answer["settings"]]
        ):
            _, verb, *words = shlex.split(command.partition(" -- ")[0])
            assert words[:2] == ["-p", str(env)]
            if verb == "doctor":
                plain = re.sub(
                    r"--(timeout|with) \S+|--fix|--distributed|--require-gpu|--preset \S+",
                    "",
                    " ".join(words[2:]),
                )
                assert set(plain.split()) <= CHECKS.keys()
            else:
                missing = [sys.executable, "-m", "conda_xla_env", verb, *words, "--", "no-such"]
                assert "'no-such'" in run(*missing, status=127 if verb == "run" else 2).stderr


def test_a_symptom_within_a_sentence(env):
    assert env.json("explain", "sampling hangs with several chains")["symptom"]["id"] == "hang"


def test_an_early_release_gets_the_only_name_of_the_fraction_that_it_reads(env):
    env.record_package("jaxlib", "0.4.31")
    names = settings_of(env.json("explain", "oom"))
    assert [name for name in names if "FRACTION" in name] == ["XLA_PYTHON_CLIENT_MEM_FRACTION"]


def test_an_unknown_sentence_gets_the_list_of_symptoms(env):
    assert "slow, reproducible" in env.cli("explain", "the moon is made of cheese", status=1).stderr


@pytest.mark.integration
def test_the_old_runtime_is_offered_in_a_form_that_does_not_abort(jax_env):
    environment = jax_env("0.4.35")
    command = settings_of(environment.json("explain", "slow"))[THUNKS]["command"]
    flags = [f"--{setting}" for setting in re.findall(r"--set (\S+)", command)]
    environment.cli(
        "doctor", "convolution,known-issues", "--strict", env={"XLA_FLAGS": " ".join(flags)}
    )
    alone = environment.json("doctor", "convolution", env={"XLA_FLAGS": flags[0]}, status=1)
    assert alone["checks"][0]["cure"]["issue"] == "old-runtime-convolution"


def test_a_symptom_lists_no_setting_that_only_has_its_letters(env):
    assert not [name for name in env.json("explain", "hang").get("matches", ()) if "change" in name]
    assert "xla_gpu_exclude_nondeterministic_ops" in env.json("explain", "deterministic")["matches"]
    assert "xla_dump_hlo_as_text" in env.json("explain", "ump_hlo")["matches"]


@pytest.mark.parametrize(("jax", "is_listed"), [("0.7.0", True), ("0.7.2", False)])
def test_a_known_crash_of_the_release_is_listed(env, jax, is_listed):
    for name, version in {"jax": jax, "jaxlib": jax, "equinox": "0.13.0"}.items():
        env.record_package(name, version)
    issues = env.json("explain", "crash")["symptom"]["issues"]
    assert ("equinox-crash" in [issue["id"] for issue in issues]) == is_listed


@pytest.mark.parametrize(
    ("fraction", "is_offered"), [("0.5", True), (".96", False), ("3.2", False)]
)
def test_a_larger_pool_is_offered_only_if_it_is_larger(env, fraction, is_offered):
    answer = env.json("explain", "oom", env={"XLA_CLIENT_MEM_FRACTION": fraction})
    commands = [one["command"] for one in answer["symptom"]["settings"] if one["command"]]
    assert any("FRACTION=0.95" in command for command in commands) == is_offered


@pytest.mark.parametrize(
    ("symptom", "name", "variable", "own", "wanted"),
    [
        ("oom", "XLA_CLIENT_MEM_FRACTION", "XLA_CLIENT_MEM_FRACTION", "0.7", "0.95"),
        ("slow", THUNKS, "XLA_FLAGS", f"--{THUNKS}=true", f"--{THUNKS}=true --{THUNKS}=false"),
    ],
)
def test_a_command_that_tries_a_setting_wins_over_the_users_own_value(
    env, symptom, name, variable, own, wanted
):
    answer = on_release(env, "0.4.38").json("explain", symptom, env={variable: own})
    command = settings_of(answer)[name]["command"]
    command = command.replace("python train.py", f"printenv {variable}")
    path = f"{Path(tool('conda-xla')).parent}:{os.environ['PATH']}"
    assert run("sh", "-c", command, env=os.environ | {variable: own, "PATH": path}).stdout == (
        f"{wanted}\n"
    )


@pytest.mark.parametrize(
    ("typed", "symptom"),
    [
        ("segfault on import", "crash"),
        ("compilation takes forever", "slow"),
        ("2 gpus but only one is used", "few-gpus"),
        ("second gpu is idle", "few-gpus"),
    ],
)
def test_words_that_name_no_setting_are_searched_for_a_symptom(env, typed, symptom):
    assert env.json("explain", *typed.split())["symptom"]["id"] == symptom


def test_a_misspelt_flag_is_no_symptom(env):
    assert "no flag or option" in env.cli("explain", "xla_gpu_deterministic_opz", status=1).stderr


@pytest.mark.parametrize("package", ["alphafold3", "flax"])
def test_an_issue_of_one_package_is_listed_only_where_it_is_installed(env, package):
    for name in ("jax", "jaxlib", package):
        env.record_package(name, "0.4.35")
    issues = env.json("explain", "wrong")["symptom"]["issues"]
    assert ("alphafold3-volta" in [issue["id"] for issue in issues]) == (package == "alphafold3")
