"""Variables, paths, settings that cancel others, and flags that are dead."""

import json
import os

import pytest
from support.tools import RELEASES, run

from conda_xla_env.flags import variables
from conda_xla_env.flags.catalog import catalog
from conda_xla_env.flags.data_files import read_data

ALLOCATOR = "XLA_PYTHON_CLIENT_ALLOCATOR"
REMAT = {"JAX_COMPILER_ENABLE_REMAT_PASS": "false", "XLA_FLAGS": "--xla_disable_hlo_passes=cse"}


@pytest.fixture
def env(env):
    for name in ("jax", "jaxlib"):
        env.record_package(name, "0.10.2")
    return env


def found(environment, *options, **environ):
    findings = environment.json("check", *options, status=None, env=environ)["findings"]
    return [(finding["code"], finding["severity"], finding["message"]) for finding in findings]


def printed(environment, code, **environ):
    return run(environment.python, "-c", code, env=os.environ | environ, status=None).stdout.strip()


@pytest.mark.parametrize(
    ("environ", "code", "severity", "words"),
    [
        ({ALLOCATOR: "platfrom"}, "bad-variable", "error", "did you mean platform?"),
        (
            {ALLOCATOR: "address"},
            "bad-variable",
            "error",
            "cuda_async, vmm (address needs jaxlib 0.11.0)",
        ),
        ({"JAX_PLATFORMS": "gpu"}, "bad-variable", "error", "write cuda"),
        ({"JAX_PLATFORMS": "CPU"}, "bad-variable", "error", "write cpu"),
        ({"JAX_PLATFORMS": "tpu,cpu"}, "bad-variable", "error", "jax[tpu]"),
        ({"JAX_PLATFORMS": "cuda,cpu"}, "bad-variable", "warning", "jax[cuda13]==0.10.2"),
        ({"NCCL_P2P_DISABLE": "true"}, "misread-variable", "warning", "write 1 or 0"),
        ({"CUDA_VISIBLE_DEVICES": "cuda:0"}, "misread-variable", "warning", "indices or UUIDs"),
        ({"NCCL_DEBUG": "DEBUG"}, "misread-variable", "warning", "INFO"),
        ({"TF_DETERMINISTIC_OPS": "1"}, "ignored-variable", "warning", "JAX does not read"),
        (
            {"XLA_FORCE_HOST_PLATFORM_DEVICE_COUNT": "8"},
            "unknown-variable",
            "warning",
            "it is a flag",
        ),
        (
            {"XLA_FLAGS": "--xla_python_client_preallocate=false"},
            "unknown-flag",
            "error",
            "set the variable",
        ),
        ({"XLA_FLAGS": "--xla_dump_to=~/dump"}, "bad-path", "warning", "~ is not expanded"),
        (
            {"XLA_FLAGS": "--xla_gpu_cuda_data_dir=/nowhere"},
            "bad-path",
            "warning",
            "does not exist",
        ),
        (
            {"JAX_COMPILATION_CACHE_DIR": "/dev/null/a/b"},
            "bad-path",
            "warning",
            "cannot create in /dev/null",
        ),
        ({"NCCL_TOPO_FILE": "/"}, "bad-path", "warning", "is a folder"),
        (REMAT, "cancelled", "warning", "discards the list"),
        (
            {ALLOCATOR: "platform", "XLA_CLIENT_MEM_FRACTION": ".5"},
            "cancelled",
            "warning",
            "limits nothing",
        ),
        (
            {"XLA_FLAGS": "--xla_cpu_use_thunk_runtime=false"},
            "dead-flag",
            "warning",
            "no effect on jaxlib 0.10.2, and XLA logs a warning",
        ),
        (
            {"XLA_FLAGS": "--xla_gpu_enable_scatter_determinism_expander=false"},
            "dead-flag",
            "warning",
            "deterministic preset",
        ),
        (
            {"XLA_FLAGS": "--xla_gpu_enable_cublaslt=true"},
            "deprecated-flag",
            "warning",
            "deprecated",
        ),
        (
            {"XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"},
            "dropped-tail",
            "warning",
            "PJRT_NPROC",
        ),
        (
            {"XLA_FLAGS": "--xla_experimental_ignore_channel_id=true"},
            "removed-flag",
            "error",
            "--xla_ignore_channel_id took its place",
        ),
    ],
)
def test_check(env, environ, code, severity, words):
    ((*kind, message),) = found(env, **environ)
    assert kind == [code, severity]
    assert words in message


def test_sound_values_raise_nothing(env, tmp_path):
    env.record_package("jax-cuda12-plugin", "0.10.2")
    sound = {
        ALLOCATOR: "VMM",
        "JAX_PLATFORMS": "cuda,cpu",
        "NCCL_DEBUG": "info",
        "OMP_NUM_THREADS": "1",
    }
    sound |= {"JAX_COMPILATION_CACHE_DIR": "gs://a/b", "XLA_FLAGS": f"--xla_dump_to={tmp_path}/a/b"}
    sound["XLA_FLAGS"] += " --xla_force_host_platform_device_count=4"
    assert found(env, **sound, JAX_NUM_CPU_DEVICES="4", CUDA_VISIBLE_DEVICES="0, 1,GPU-ab-1") == []


def test_a_dead_flag_is_judged_by_the_release_that_is_asked_for(env):
    flags = "--flags=--xla_cpu_use_thunk_runtime=false"
    assert found(env, flags, "--jaxlib=0.6.2") == []
    assert [code for code, *_ in found(env, flags, "--jaxlib=0.7.2")] == ["dead-flag"]


def test_a_doubtful_value_in_a_policy_is_warned_of_and_still_applied_in_silence(env):
    assert "did you mean platform" in env.cli("set", f"{ALLOCATOR}=platfrom").stderr
    assert "no effect" in env.cli("set", "xla_cpu_use_thunk_runtime=false").stderr
    applied, said = env.activate()
    assert (applied[ALLOCATOR], applied["XLA_FLAGS"], said) == (
        "platfrom",
        "--xla_cpu_use_thunk_runtime=false",
        "",
    )


@pytest.mark.parametrize("release", RELEASES)
def test_the_data_agrees_with_the_real_release(jax_env, release):
    environment = jax_env(release)
    members = variables.described(ALLOCATOR).members
    code = f"""
import contextlib, json, os, jax
from jax._src import compiler
from jaxlib import xla_client
taken = []
for os.environ["{ALLOCATOR}"] in {members}:
    with contextlib.suppress(ValueError):
        taken.append(xla_client.generate_pjrt_gpu_plugin_options()["allocator"])
whole = compiler.get_compile_options(1, 1)  # its parts do not keep it alive
options = whole.executable_build_options.debug_options
seen = [options.xla_disable_hlo_passes, options.xla_backend_optimization_level, options.xla_gpu_cuda_data_dir]
print(json.dumps([taken, *seen, jax.device_count()]))"""
    flags = "--xla_backend_optimization_level=2 --xla_gpu_cuda_data_dir=/ --xla_force_host_platform_device_count=2"
    environ = REMAT | {
        "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
        "CUDA_ROOT": "/usr",
        "JAX_NUM_CPU_DEVICES": "3",
    }
    environ["XLA_FLAGS"] += f" {flags}"
    answer = run(environment.python, "-c", code, env=os.environ | environ).stdout
    taken, passes, level, folder, devices = json.loads(answer)
    assert [name for name in members if not found(environment, **{ALLOCATOR: name})] == taken
    cancelled = [
        message for kind, _, message in found(environment, **environ) if kind == "cancelled"
    ]
    warned = [
        any(word in message for message in cancelled)
        for word in ("passes", "level", "data_dir", "count")
    ]
    assert warned == ["cse" not in passes, level != 2, folder != "/", devices != 2]
    assert printed(environment, "import jax; print(jax.devices())", JAX_PLATFORMS="gpu,cpu") == ""


def test_what_limits_xlas_threads(jax_env):
    environment = jax_env("0.12.2")
    code = """import glob, jax; jax.jit(lambda x: x @ x)(jax.numpy.ones((500, 500))).block_until_ready()
print(sum("Eigen" in open(name).read() for name in glob.glob("/proc/self/task/*/comm")))"""
    assert printed(environment, code, NPROC="5", OMP_NUM_THREADS="1") == "5"
    assert printed(environment, code, PJRT_NPROC="3") == "3"
    assert (
        printed(
            environment,
            f"import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); {code}",
        )
        == "1"
    )


def test_each_variable_is_described_and_each_flag_is_real():
    assert set(variables.described_names()) <= set(read_data("descriptions.yaml")) | set(
        catalog("jax").names
    )
    assert {n for n in read_data("variables.yaml") if n.islower()} <= set(catalog("jaxlib").names)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        (ALLOCATOR, "one of default, platform"),
        ("nccl_debug", "How much NCCL logs"),
        ("OMP_NUM_THREADS", "PJRT_NPROC"),
        ("intra_op_parallelism_threads", "taskset"),
        ("threads", "NPROC"),
        ("dali", "A DALI thread synchronises"),
        ("deterministic", "because     Avoids GPU kernels"),
        (
            "xla_gpu_dump_hlo_unoptimized_snapshots",
            "--xla_dump_hlo_unoptimized_snapshots took its place",
        ),
        ("xla_cpu_use_thunk_runtime", "has no effect on jaxlib 0.10.2"),
        ("memory", "XLA_PYTHON_CLIENT_PREALLOCATE"),
        ("oom", "XLA_CLIENT_MEM_FRACTION"),
        ("InfiniBand", "NCCL_IB_DISABLE"),
    ],
)
def test_explain(env, name, words):
    assert words in env.cli("explain", name).stdout


def test_the_shells_fraction_is_named_as_the_shell_spells_it(env):
    shell = {"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.8"}
    done = env.cli("set", "XLA_CLIENT_MEM_FRACTION=0.95", env=shell)
    assert "your own value of XLA_PYTHON_CLIENT_MEM_FRACTION overrides" in done.stderr
