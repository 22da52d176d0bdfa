import os
import re
import sys

import platformdirs.macos
import platformdirs.unix
import pytest
from support.hardware import driver_with
from support.plans import applied, effective, only_message, result

from conda_xla_env.common import cache_files, locations
from conda_xla_env.common.releases import in_range
from conda_xla_env.environment import gpus


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return str(path)


@pytest.fixture
def site(home):
    return home / "site/conda-xla-env/policy.yaml"


@pytest.fixture
def user(home):
    return home / ".config/conda-xla-env/policy.yaml"


def test_each_layer_beats_the_one_before_it_setting_by_setting(env, site, user, tmp_path):
    folder = env.policy.parent
    jobs = [tmp_path / "one.yaml", tmp_path / "two.yaml"]
    paths = [site, user, folder / "policy.d/1.yaml", folder / "policy.d/2.yaml", env.policy, *jobs]
    for rank, path in enumerate(paths):
        write(path, "env:\n" + "".join(f"  XLA_{n}: {rank}\n" for n in range(rank, 8)))
    variables = applied(env, CONDA_XLA_POLICY=f"{jobs[0]}:{jobs[1]}", XLA_7="mine")
    assert variables == {f"XLA_{rank}": str(rank) for rank in range(7)} | {"XLA_7": "mine"}


def test_site_and_user_layers_need_jaxlib_or_a_policy(env, user):
    write(user, "jax: {enable_x64: true}")
    assert env.activate() == ({}, "")
    env.record_package("jaxlib", "0.5.3")
    assert env.activate()[0]["JAX_ENABLE_X64"] == "true"


def test_a_named_file_that_is_missing_is_an_error(env):
    for variable in ("CONDA_XLA_POLICY", "CONDA_XLA_SITE_POLICY"):
        found = effective(env, "", **{variable: "/missing.yaml"})
        assert f"{variable} names this missing file" in only_message(found)


def test_null_withdraws_and_keys_beat_presets_and_rules_beat_keys(env):
    policy = """
        rules:
          - xla_flags: {xla_gpu_autotune_level: 2}
        xla_flags: {xla_gpu_deterministic_ops: null, xla_gpu_enable_command_buffer: FUSION, xla_gpu_autotune_level: 1}
        presets: [deterministic, dali]
    """
    flags = "--xla_gpu_enable_command_buffer=FUSION --xla_gpu_autotune_level=2"
    assert applied(env, policy) == {"XLA_FLAGS": flags}


def test_the_two_memory_fractions_are_one_setting(env):
    env.write("env: {XLA_PYTHON_CLIENT_MEM_FRACTION: 0.1}", "policy.d/a.yaml")
    assert applied(env, "env: {XLA_CLIENT_MEM_FRACTION: 0.2}") == {"XLA_CLIENT_MEM_FRACTION": "0.2"}
    mine = {"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.3"}
    assert applied(env, **mine) == mine


def test_the_weakest_enforcing_layer_wins(env, site):
    write(site, "xla_flags: {xla_gpu_autotune_level: 0}\nenforce: [xla_gpu_autotune_level]")
    found = effective(
        env, "xla_flags: {xla_gpu_autotune_level: 4}\nenforce: [xla_gpu_autotune_level]"
    )
    assert result(found) == {"XLA_FLAGS": "--xla_gpu_autotune_level=0"}
    assert f"enforced by {site}:2:11" in only_message(found)


def test_enforcing_a_misspelt_name_is_reported(env):
    found = effective(env, "xla_flags: {xla_dump_to: /x}\nenforce: [xla_dump_too]")
    assert "did you mean xla_dump_to?" in only_message(found)


@pytest.mark.parametrize(
    ("when", "holds"),
    [
        ("jaxlib: '>=0.4.36,<0.7.2'", True),
        ("jaxlib: [0.4.35, '0.5.*']", True),
        ("jaxlib: '<0.5'", False),
        ("jax: '>=0'", False),
        ("package: NVIDIA_dali*", True),
        ("package: tensorflow", False),
        (f"platform: {sys.platform}", True),
        ("platform: win-64", False),
        ("gpu: yes, compute_capability: 7.x", True),
        ("gpu: false", False),
        ("compute_capability: '>=8'", False),
        ("jaxlib: '<0.5', gpu: true", False),
    ],
)
def test_conditions(env, monkeypatch, when, holds):
    monkeypatch.setattr(gpus, "read_nvml", lambda: driver_with("7.5"))
    env.record_package("jaxlib", "0.5.3")
    env.record_package("nvidia-dali-cuda120", "1.50.0")
    assert bool(applied(env, f"rules: [{{when: {{{when}}}, env: {{XLA_A: a}}}}]")) is holds


@pytest.mark.parametrize(
    ("version", "clauses", "holds"),
    [
        ("0.10.2", ">0.9", True),
        ("0.7.2.dev20250901", ">=0.7.2", True),
        ("0.7.1+cuda12", "<=0.7.1", True),
        ("0.9.0.1", "0.9.0", False),
        ("0.5.0", "==0.5", True),
        ("0.5.3", "~=0.5.1", True),
        ("0.6.0", "~=0.5.1", False),
        ("0.5.3", "!=0.5.*", False),
        (None, "<1", False),
    ],
)
def test_versions_compare_by_release(version, clauses, holds):
    assert in_range(version, clauses) is holds


@pytest.mark.parametrize(
    ("visible", "volta"),
    [("0", False), ("1", True), ("GPU-1", True), ("", False), ("0,9,1", False)],
)
def test_gpu_rules_see_only_visible_devices(env, monkeypatch, visible, volta):
    monkeypatch.setattr(gpus, "read_nvml", lambda: driver_with("9.0", "7.0"))
    flags = applied(env, "presets: [alphafold3]", CUDA_VISIBLE_DEVICES=visible)["XLA_FLAGS"]
    workaround = "--xla_disable_hlo_passes=custom-kernel-fusion-rewriter"
    assert flags == (workaround if volta else "--xla_gpu_enable_triton_gemm=false")


def test_the_gpu_is_looked_up_only_when_a_rule_needs_it(env):
    policy = "rules: [{when: {gpu: true, package: absent}, env: {XLA_A: a}}]"
    assert not effective(env, policy).facts.was_used("driver")


@pytest.mark.parametrize("value", [None, "", " ", "/a", "/a:/b"])
@pytest.mark.parametrize(
    ("system", "theirs"), [("linux", platformdirs.unix.Unix), ("darwin", platformdirs.macos.MacOS)]
)
def test_our_folders_are_platformdirs_folders(monkeypatch, system, theirs, value):
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.delenv("XDG_CONFIG_DIRS")
    for name in (
        ("XDG_CONFIG_DIRS", "XDG_CONFIG_HOME", "XDG_CACHE_HOME") if value is not None else ()
    ):
        monkeypatch.setenv(name, value)
    folders = theirs("conda-xla-env")
    monkeypatch.setattr(platformdirs, "PlatformDirs", theirs)
    assert locations.config_folders().site == folders.site_config_dir
    assert locations.config_folders().user == folders.user_config_dir
    assert cache_files.cache_dir(os.environ) == folders.user_cache_dir


@pytest.mark.parametrize(
    ("weaker", "own", "passes"),
    [
        ("xla_flags: {xla_disable_hlo_passes: a}", "presets: [deterministic]", ["a", "PASS"]),
        ("presets: [deterministic]", "xla_flags: {xla_disable_hlo_passes: b}", ["PASS", "b"]),
        ("presets: [deterministic]", "presets: [deterministic]", ["PASS"]),
        ("presets: [deterministic]", "xla_flags: {xla_disable_hlo_passes: null}", []),
        ("xla_flags: {xla_disable_hlo_passes: a}", "xla_flags: {xla_disable_hlo_passes: b}", ["b"]),
    ],
)
def test_a_presets_pass_stays_disabled_beside_others(env, weaker, own, passes):
    env.write(weaker, "policy.d/a.yaml")
    flags = applied(env, own, jaxlib="0.10.2")["XLA_FLAGS"].replace(
        "scatter_determinism_expander", "PASS"
    )
    assert re.findall(r"hlo_passes=(\S*)", flags) == passes
