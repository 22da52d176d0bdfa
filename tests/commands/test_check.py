import pytest
from support import environments


def codes(report):
    return [(finding["code"], finding["severity"]) for finding in report["findings"]]


@pytest.mark.parametrize(
    ("text", "code", "severity", "words"),
    [
        (
            "--xla_gpu_autotune_levl=1",
            "unknown-flag",
            "error",
            "1:1: jaxlib 0.10.2 has no flag --xla_gpu_autotune_levl; did you mean --xla_gpu_autotune_level?",
        ),
        ("--xla_dump_to=a\n --xla_gpu_graph_level=0", "removed-flag", "error", "2:2: "),
        (
            "--xla_gpu_simplify_all_fp_conversions",
            "removed-flag",
            "error",
            "--xla_allow_excess_precision",
        ),
        ("--xla_tpu_a=1", "tpu-flag", "error", "LIBTPU_INIT_ARGS"),
        ("--tf_xla_auto_jit=2", "tensorflow-flag", "error", "TF_XLA_FLAGS"),
        (
            "--xla_gpu_enable_command_buffer=false",
            "bad-value",
            "error",
            "; write --xla_gpu_enable_command_buffer=",
        ),
        (
            "--xla_gpu_autotune_level=1e3",
            "bad-value",
            "error",
            "; write --xla_gpu_autotune_level=1000",
        ),
        ("–xla_dump_to=a", "typographic-dash", "error", "write --xla_dump_to=a"),
        ("-xla_dump_to=a", "malformed-flag", "error", "write --xla_dump_to=a"),
        (" ", "not-a-file", "error", "unset it"),
        ("--xla_dump_to=/a b --xla_a", "dropped-tail", "warning", 'write --xla_dump_to="/a b"'),
        (
            "--xla_dump_hlo_as_text false",
            "dropped-tail",
            "warning",
            "write --xla_dump_hlo_as_text=false",
        ),
        (
            "--xla_gpu_autotune_level=1 --xla_gpu_autotune_level=2",
            "conflicting-repeat",
            "warning",
            "1:28: ",
        ),
        ("--xla_dump_to=/a\xa0--xla_b", "no-break-space", "warning", "retype it"),
        ("--xla_fuel=a=1", "unverified-value", "warning", "only jaxlib itself"),
    ],
)
def test_a_fault_has_a_code_a_position_and_what_to_write(env, text, code, severity, words):
    report = env.json(
        "check", "--jaxlib", "0.10.2", f"--flags={text}", status=int(severity == "error")
    )
    assert codes(report) == [(code, severity)]
    assert words in report["findings"][0]["message"]


def test_modifiers_that_an_old_release_drops_are_named(env):
    flags = "--flags=--xla_gpu_enable_command_buffer=+CUBLASLT,-CUDNN"
    assert codes(env.json("check", "--jaxlib", "0.5.3", flags)) == [("lost-modifier", "warning")]
    assert codes(env.json("check", "--jaxlib", "0.7.1", flags)) == []


def test_repeats_that_agree_or_add_up_are_fine(env):
    text = "--xla_gpu_deterministic_ops --xla_gpu_deterministic_ops=1 --xla_disable_hlo_passes=a --xla_disable_hlo_passes=b"
    assert "No problems" in env.cli("check", "--strict", "--flags", text).stdout


@pytest.mark.parametrize(
    ("variables", "code", "severity", "words"),
    [
        ({"JAX_ENABLE_X46": "1"}, "unknown-variable", "warning", "did you mean JAX_ENABLE_X64?"),
        ({"XLA_PYTHON_CLIENT_PREALOCATE": "false"}, "unknown-variable", "warning", "did you mean"),
        ({"jax_enable_x64": "1"}, "unknown-variable", "warning", "did you mean JAX_ENABLE_X64?"),
        ({"JAX_CUDA_VISIBLE_DEVICES": "0"}, "ignored-variable", "warning", "jax.config.update"),
        ({"JAX_ARRAY_GARBAGE_COLLECTION_GUARD": "LOG"}, "bad-variable", "error", "GUARD=log"),
        (
            {"XLA_CLIENT_MEM_FRACTION": ".5", "XLA_PYTHON_CLIENT_MEM_FRACTION": ".5"},
            "both-fractions",
            "error",
            "unset",
        ),
        ({"XLA_PYTHON_CLIENT_MEM_FRACTION": "90"}, "bad-fraction", "warning", "write 0.9"),
        ({"XLA_PYTHON_CLIENT_MEM_FRACTION": ".XX"}, "bad-fraction", "error", "not a number"),
        ({"XLA_CLIENT_MEM_FRACTION": "0.75+"}, "bad-fraction", "error", "not a number"),
        ({"XLA_PYTHON_CLIENT_PREALLOCATE": "FALSE"}, "misread-variable", "warning", "as on"),
    ],
)
def test_variables_that_jax_would_ignore_or_die_on(env, variables, code, severity, words):
    report = env.json("check", "--strict", env=variables, status=1)
    assert codes(report) == [(code, severity)]
    assert words in report["findings"][0]["message"]


def test_another_xla_in_the_environment_is_named(env):
    env.record_package("torch_xla", "2.5")
    assert codes(env.json("check")) == []
    assert codes(env.json("check", env={"XLA_FLAGS": "--xla_dump_to=a"})) == [
        ("other-xla", "warning")
    ]


def test_an_upgrade_is_judged_without_installing_it(env):
    env.record_package("jaxlib", "0.7.1")
    env.write("xla_flags: {xla_gpu_graph_level: 0}")
    env.cli("init")
    active = {"CONDA_PREFIX": str(env), **env.activate()[0]}
    assert codes(env.json("check", env=active)) == []
    report = env.json("check", "--jaxlib", "0.7.2", env=active)
    assert codes(report) == [("removed-flag", "warning")]
    change = {"name": "xla_gpu_enable_scatter_determinism_expander", "old": "true", "new": "false"}
    assert change in report["changed_defaults"]
    assert "not in the catalog" in env.json("check", "--jaxlib", "0.1", status=2)["error"]


def test_a_stale_shell_is_reported_with_its_cause(env, tmp_path):
    old = env.record_package("jaxlib", "0.7.1")
    env.write("xla_flags: {xla_gpu_graph_level: 0}")
    assert codes(env.json("check")) == [("not-wired", "warning")]
    env.cli("init")
    active = {"CONDA_PREFIX": str(env), **env.activate()[0]}

    def stale(status=0, **changes):
        return env.json("check", env=active | changes, status=status)["findings"][-1]["message"]

    prefix, body = active["CONDA_XLA_STATE"].rsplit("|", 1)
    assert "another host, login1" in stale(
        CONDA_XLA_STATE=f"{prefix}|login1;{body.partition(';')[2]}"
    )
    assert "no longer has the policy's xla_gpu_graph_level" in stale(XLA_FLAGS="--xla_dump_to=a")
    inner = environments.empty_conda(tmp_path / "inner")
    assert "inherited-state" in dict(
        codes(inner.json("check", env=active | {"CONDA_PREFIX": str(inner)}))
    )
    env.write("xla_flags: {xla_gpu_graph_level: 1}")
    assert "the policy has changed" in stale()
    old.rename(old.with_name("jaxlib-0.7.2.dist-info"))
    assert "activated with jaxlib 0.7.1, and the environment now has jaxlib 0.7.2" in stale(
        status=1
    )


def test_a_finding_carries_its_setting_origin_and_remedy(env):
    env.record_package("jaxlib", "0.10.2")
    env.write("xla_flags:\n  xla_gpu_autotune_level: high\n")
    found = env.json("check", env={"XLA_FLAGS": " --xla_dump_too=a"}, status=1)["findings"]
    assert [(f["setting"], f["origin"], f["remedy"]) for f in found] == [
        ("xla_gpu_autotune_level", f"{env.policy}:2:3", "write a whole number"),
        ("xla_dump_too", "XLA_FLAGS:1:2", "did you mean --xla_dump_to?"),
    ]


def test_a_default_that_is_only_printed_differently_has_not_changed(env):
    env.record_package("jaxlib", "0.5.3")
    changes = env.json("check", "--jaxlib", "latest")["changed_defaults"]
    assert changes
    assert "xla_gpu_autotune_gemm_rtol" not in [change["name"] for change in changes]


def test_a_variable_that_only_the_plugin_reads_is_known(env):
    env.record_package("jax", "0.10.2")
    env.cli("init")
    env.cli("set", "jax_skip_cuda_constraints_check=1")
    assert codes(env.json("check")) == []
