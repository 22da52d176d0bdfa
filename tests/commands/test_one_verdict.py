"""`check`, `show`, `run --strict` and `doctor --static` agree, and none calls a known fault fine."""

import json
import os
import re
import shlex
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import environments
from support.tools import run

from conda_xla_env.cli.main import main
from conda_xla_env.common import processes
from conda_xla_env.flags.knowledge import Knowledge
from conda_xla_env.trials.program import Program

BARE = "xla_gpu_deterministic_ops"
STALE = "xla_flags: {xla_gpu_graph_level: 0}"
PARTS = [
    "",
    "presets: [deterministic]",
    "presets: [dali]",
    "jax: {enable_x64: true}",
    f"xla_flags: {{{BARE}: true}}",
    STALE,
    "xla_flags: {xla_cpu_enable_fast_math: true, xla_cpu_fast_math_honor_nans: false}",
    "xla_flags: {xla_gpu_load_autotune_results_from: /no/such/file}",
    "env: {XLA_CLIENT_MEM_FRACTION: 90}",
    "env: {NCCL_DEBUG: loud}",
    "env: {NCCL_DEBUG: INFO}, enforce: [NCCL_DEBUG]",
    "env: {JAX_PLATFORMS: cdua}",
    "rules: [{when: {gpu: true}, presets: [deterministic]}]",
    f"rules: [{{when: {{hostname: elsewhere}}, {STALE}}}]",
]
OWN = [
    ("XLA_FLAGS", "--xla_gpu_autotune_level=2"),
    ("XLA_FLAGS", "--xla_dump_too=a"),
    ("XLA_FLAGS", f"--{BARE}"),
    ("JAX_ENABLE_X46", "1"),
    ("NCCL_DEBUG", "WARN"),
    ("XLA_PYTHON_CLIENT_PREALLOCATE", "FALSE"),
]


def with_release(environment, release):
    for name in ("jax", "jaxlib"):
        environment.record_package(name, release)
    return environment


def wired(environment, release, policy=""):
    environment.write(policy)
    with_release(environment, release).cli("init", "--no-startup-hook")
    return environment


def findings(report, code):
    return [found for found in report["findings"] if found["code"] == code]


@settings(max_examples=60)
@example("0.5.3", f"xla_flags: {{{BARE}: true}}", "", None, None, ["--card", "a100"])
@example("0.10.2", "", STALE, None, None, [])
@example("0.10.2", "presets: [deterministic]", "", None, None, [])
@given(
    release=st.sampled_from(["0.4.35", "0.5.3", "0.7.2", "0.10.2", "0.12.1"]),
    base=st.sampled_from(PARTS),
    profile=st.just("") | st.sampled_from(PARTS),
    own=st.none() | st.sampled_from(OWN),
    package=st.none() | st.sampled_from(["tensorflow", "nvidia-dali-cuda120", "warp-lang"]),
    options=st.sampled_from([[], ["--profile", "other"], ["--card", "a100"]]),
)
def test_the_four_verbs_give_one_verdict(
    tmp_path, capsys, release, base, profile, own, package, options
):
    environment = environments.empty_conda(Path(tempfile.mkdtemp(dir=tmp_path)))
    with_release(environment, release)
    if package:
        environment.record_package(package, "1.0")
    environment.write(
        "{" + ", ".join(filter(None, [base, f"profiles: {{other: {{{profile}}}}}"])) + "}"
    )

    def verdict(verb, *arguments):
        capsys.readouterr()
        try:
            status = main([verb, "-p", str(environment), "--json", *arguments])
        except SystemExit as started:
            status = started.code
        return status, json.loads(capsys.readouterr().out or "{}")

    def problems(report):
        return {f["message"] for f in report.get("findings", ()) if f["code"] != "refused"}

    with pytest.MonkeyPatch.context() as patch:
        # The packages are only metadata, so there is no jaxlib to ask and no program to start.
        patch.setattr(Knowledge, "starts_with", lambda self, texts: [True] * len(texts))
        patch.setattr(Program, "replace_this_process", lambda self: sys.exit(0))
        patch.setattr(processes, "interrupt_on_termination", lambda: None)
        verdict("init", "--no-startup-hook")
        if own:
            patch.setenv(*own)
        status, checked = verdict("check", "--strict", *options)
        others = [verdict("show", "--strict", *options)]
        if "--card" not in options:  # a job runs on the real cards
            others.append(verdict("run", "--strict", *options, "--", "true"))
        doctors_status, examined = verdict("doctor", "--static", "--strict", *options)
    for other_status, report in others:
        assert (other_status, problems(report)) == (status, problems(checked))
    assert doctors_status == status, examined


def test_a_known_issue_is_a_warning_in_every_verb(env):
    wired(env, "0.5.3")
    for verb, *arguments in (
        ["import", f"--flags=--{BARE}=true"],
        ["set", f"{BARE}=true"],
        ["check", "--card", "a100"],
        ["check", f"--flags=--{BARE}"],
        ["show"],
    ):
        (found,) = findings(env.json(verb, *arguments), "known-issue")
        assert (found["severity"], found["setting"]) == ("warning", BARE)
        assert "the deterministic preset" in found["remedy"]
    done = env.cli("run", "--", "echo", "ran")
    assert (done.stdout, "Indexed updates return wrong numbers" in done.stderr) == ("ran\n", True)
    assert env.cli("run", "--strict", "--", "echo", "ran", status=1).stdout == ""
    assert env.json("preset", "add", "deterministic")["findings"] == []


def test_a_strict_import_does_not_take_a_flag_with_a_known_issue(env):
    wired(env, "0.5.3").cli("import", "--strict", f"--flags=--{BARE}", status=1)
    assert BARE not in env.policy.read_text()


def test_a_known_issue_of_another_release_is_foreseen(env):
    wired(env, "0.9.2", f"xla_flags: [--{BARE}]")
    assert env.json("check")["findings"] == []
    (found,) = env.json("check", "--jaxlib", "0.10.2")["findings"]
    assert "mixes its batches" in found["message"]


def test_every_profile_is_judged_and_named(env):
    wired(
        env, "0.10.2", f"profiles: {{old: {{{STALE}}}, bare: {{xla_flags: [--{BARE}]}}, ok: {{}}}}"
    )
    bare, old = env.json("check", "--strict", status=1)["findings"]
    assert (bare["code"], "in the profile bare" in bare["message"]) == ("known-issue", True)
    assert (old["code"], "in the profile old" in old["message"]) == ("removed-flag", True)
    assert len(env.json("check", "--profile", "old")["findings"]) == 2
    assert env.cli("run", "--", "true").stderr == ""


def test_a_fault_outside_the_profiles_is_reported_once(env):
    wired(
        env, "0.10.2", STALE + "\nprofiles: {a: {gc_guard: log}, b: {xla_flags: [--xla_dump_to=a]}}"
    )
    report = env.json("check", env={"XLA_FLAGS": "--xla_dump_too=a"}, status=1)
    assert [found["code"] for found in report["findings"]] == ["removed-flag", "unknown-flag"]


def test_a_profile_for_another_host_is_no_fault_here(env):
    variables = "JAX_PLATFORMS: cuda, CUDA_ROOT: /no/such/folder, CUDA_CACHE_PATH: $SCRATCH/cuda"
    wired(env, "0.10.2", f"profiles: {{cluster: {{env: {{{variables}}}}}}}")
    assert env.json("check")["findings"] == []
    assert len(env.json("check", "--profile", "cluster", status=1)["findings"]) == 3


@pytest.mark.parametrize(
    ("when", "codes"),
    [("hostname: gpu-*", ["removed-flag"]), ('jaxlib: "<0.7", hostname: gpu-*', [])],
)
def test_a_rule_for_another_host_is_judged_but_not_one_for_another_release(env, when, codes):
    wired(env, "0.10.2", f"rules: [{{when: {{{when}}}, {STALE}}}]")
    assert [found["code"] for found in env.json("check")["findings"]] == codes


def test_the_users_own_fault_does_not_stop_show_or_run_unless_they_are_strict(env):
    own = {"JAX_ENABLE_X64": "perhaps"}
    wired(env, "0.10.2").cli("check", env=own, status=1)
    assert "makes `import jax` raise" in env.cli("show", env=own).stderr
    assert env.cli("run", "--", "echo", "ran", env=own).stdout == "ran\n"


@pytest.mark.parametrize(
    ("policy", "name", "value"),
    [
        ("env: {NCCL_DEBUG: INFO}\nenforce: [NCCL_DEBUG]", "NCCL_DEBUG", "WARN"),
        ("xla_flags: [--xla_dump_to=a]\nenforce: [xla_dump_to]", "XLA_FLAGS", "--xla_dump_to=b"),
    ],
)
def test_an_enforced_setting_that_is_exported_anew_is_not_called_set_aside(
    env, policy, name, value
):
    wired(env, "0.10.2", policy)

    def warning(verb, shell):
        report = env.json(verb, env={"CONDA_PREFIX": str(env), **shell})
        return findings(report, "enforced")[0]["message"]

    assert "is set aside" in warning("check", env.activate(**{name: value})[0])
    for verb in ("check", "show"):
        message = warning(verb, env.activate()[0] | {name: value})
        assert f"{value}, and a program that you start here gets that value" in message


@pytest.mark.parametrize(
    ("policy", "verb"),
    [
        ("gc_guard: log", ["check"]),
        (
            "profiles: {p: {presets: [dali]}}",
            ["unset", "--profile=p", "xla_gpu_enable_command_buffer"],
        ),
    ],
)
def test_a_printed_command_mends_the_environment_that_was_named(tmp_path, policy, verb):
    environment = environments.empty_conda(tmp_path / "my env")
    environment.write(policy)
    first = environment.json(*verb)["findings"][0]
    command = shlex.split(re.search("`conda-xla (.*?)`", first["remedy"])[1])
    other = environments.empty_conda(tmp_path / "active")
    active = {**os.environ, "CONDA_PREFIX": str(other)}
    run(sys.executable, "-m", "conda_xla_env", *command, env=active)
    report = environment.json("show", "--profile=p") if "unset" in verb else environment.json(*verb)
    assert (report["findings"], report.get("variables", {})) == ([], {})
    assert not other.policy.exists()


def test_a_record_has_the_profile_and_the_libraries_that_build_on_jax(env, tmp_path):
    wired(env, "0.10.2", "profiles: {ci: {gc_guard: log}}")
    env.record_package("flax", "0.11", "jax")
    env.record_package("my-models", "2.0", "flax")
    env.record_package("requests", "2.32")
    path = tmp_path / "run.json"
    for options, variables, profile in (
        (["--profile", "ci"], {}, "ci"),
        ([], {"CONDA_XLA_PROFILE": "ci"}, "ci"),
        ([], {}, None),
    ):
        env.cli("run", *options, "--record", path, "--", "true", env=variables)
        record = json.loads(path.read_text())
        assert record["profile"] == profile
    assert record["versions"].keys() == {"python", "jax", "jaxlib", "flax", "my-models"}
