"""With no known remedy, the doctor bisects the settings."""

from support.faults import after_importing_jax

OTHERS = "--xla_gpu_autotune_level=1 --xla_gpu_enable_triton_gemm=false"


def test_the_flag_that_breaks_the_cpu_runtime_is_named_and_taken_out(jax_env):
    environment = jax_env("0.7.1")
    environment.write(f"xla_flags: {OTHERS} --xla_cpu_use_thunk_runtime=false")
    backend, linalg = environment.json("doctor", "backend,linalg", status=1)["checks"]
    for check in (backend, linalg):
        assert (check["cure"]["settings"], check["advice"]) == (
            {"xla_cpu_use_thunk_runtime": None},
            "",
        )
        assert "policy.yaml:1" in check["cure"]["at_fault"][0]
    environment.cli("doctor", "backend", "--fix")
    assert environment.json("show")["variables"]["XLA_FLAGS"] == OTHERS


def test_the_setting_under_which_jax_does_not_start(jax_env, tmp_path):
    fault = after_importing_jax(tmp_path / "fault", "if 'NCCL_B' in os.environ: os.abort()")
    variables = fault | {"NCCL_A": "1", "NCCL_B": "1", "XLA_FLAGS": OTHERS}
    environment = jax_env()
    environment.record_package("flax", "9.0", "jax>=9")  # it does not fit, and is not the cause
    (check,) = environment.json("doctor", "backend", status=1, env=variables)["checks"]
    assert [(cause["id"], cause["here"]) for cause in check["causes"]] == [("crash", [])]
    assert check["cure"]["at_fault"] == ["NCCL_B=1 (your own NCCL_B)"]
    report = environment.cli("doctor", "backend", status=1, env=variables).stdout
    assert "It passes without NCCL_B" in report
    assert "maybe" not in report


def test_the_search_keeps_to_its_budget_and_to_the_cpu(jax_env, tmp_path):
    code = f"""
        open("{tmp_path}/runs", "a").write(os.environ.get("JAX_PLATFORMS", "all") + " ")
        if "NCCL_7" in os.environ: __import__("time").sleep(4); os.abort()
    """
    variables = after_importing_jax(tmp_path / "fault", code) | {
        f"NCCL_{n}": "1" for n in range(7, 99)
    }
    variables["JAX_PLATFORMS"] = "cpu"
    (check,) = jax_env().json("doctor", "backend", "--timeout=7", status=1, env=variables)["checks"]
    assert "budget of 7 s" in check["advice"]
    assert set((tmp_path / "runs").read_text().split()) == {"cpu"}
