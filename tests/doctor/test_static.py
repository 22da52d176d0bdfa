"""Each static check, failing. The packages are metadata, and NVML is pretended."""

import os

import pytest
from support.hardware import GIB, driver_with
from support.plans import effective

from conda_xla_env.doctor.context import Context
from conda_xla_env.doctor.examine import Watcher, examine
from conda_xla_env.doctor.probe_environments import plain
from conda_xla_env.environment import gpus


def check(environment, name, **variables):
    (result,) = examine(Context(effective(environment, **variables)), [name], Watcher())
    return result.status, " ".join(
        [result.summary, *(f"{f.message} {f.expected} {f.got}" for f in result.findings)]
    )


def assert_status(found, status, words):
    assert found[0] == status, found
    assert words in found[1]


@pytest.fixture
def card(monkeypatch):
    def install(*capabilities, **options):
        monkeypatch.setattr(gpus, "read_nvml", lambda: driver_with(*capabilities, **options))

    install("9.0")
    return install


@pytest.fixture
def cuda(env):
    """A healthy `pip install jax[cuda12]`."""
    asks = {
        "jax": "jaxlib<=0.5.3,>=0.5.3",
        "jax-cuda12-plugin": 'nvidia-cudnn-cu12<10.0,>=9.1; extra == "with-cuda"',
    }
    versions = {
        "nvidia-cudnn-cu12": "9.8.0.87",
        "nvidia-nvjitlink-cu12": "12.8.93",
        "nvidia-cuda-nvcc-cu12": "12.8.93",
    }
    for name, version in (
        dict.fromkeys(["jax", "jaxlib", "jax-cuda12-plugin", "jax-cuda12-pjrt"], "0.5.3") | versions
    ).items():
        folder = env.record_package(name, version)
        (folder / "METADATA").write_text(f"Requires-Dist: {asks.get(name, 'numpy')}\n")
    env.site = folder.parent
    for path in ("nvjitlink/lib/libnvJitLink.so.12", "cuda_nvcc/nvvm/libdevice/libdevice.10.bc"):
        (env.site / "nvidia" / path).parent.mkdir(parents=True)
        (env.site / "nvidia" / path).touch()
    return env


def change_version(environment, name, version):
    (folder,) = environment.site.glob(f"{name}-*.dist-info")
    folder.rename(folder.with_name(f"{name}-{version}.dist-info"))


@pytest.mark.parametrize(
    "name", ["policy", "versions", "driver", "libraries", "memory", "known-issues", "co-tenants"]
)
def test_a_healthy_gpu_environment_passes(cuda, card, name):
    assert check(cuda, name)[0] == "pass"


def test_policy(env):
    env.write("gc_gaurd: log")
    assert_status(check(env, "policy"), "fail", "did you mean gc_guard?")


def test_applied(env):
    env.write("gc_guard: log")
    env.cli("init")
    assert_status(check(env, "applied", CONDA_PREFIX=str(env)), "fail", "not applied in this shell")
    assert check(env, "applied", CONDA_PREFIX=str(env), **env.activate()[0])[0] == "pass"


def test_flags_trusts_the_real_jaxlib_over_the_catalog(jax_env):
    environment = jax_env("0.10.2")
    (record,) = environment.site_packages.glob("jaxlib-*.dist-info")
    record.rename(record.with_name("jaxlib-0.5.3.dist-info"))  # a build that is not what it says
    assert_status(
        check(environment, "flags", XLA_FLAGS="--xla_gpu_graph_level=0"),
        "fail",
        "dies on XLA_FLAGS",
    )


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("jax_cuda12_plugin", "jax-cuda12-plugin differs from jaxlib"),
        ("jaxlib", "does not go with this jaxlib"),
    ],
)
def test_versions_that_differ(cuda, name, words):
    change_version(cuda, name, "0.5.1")
    assert_status(check(cuda, "versions"), "fail", words)


def test_a_mix_of_conda_and_pip(cuda):
    (cuda.prefix / "conda-meta/jaxlib-0.5.2-cpu_0.json").write_text("{}")
    assert_status(check(cuda, "versions"), "warn", "pip has replaced conda's jaxlib")
    (cuda.site / "jaxlib-0.5.3.dist-info/INSTALLER").write_text("conda\n")
    assert_status(
        check(cuda, "versions"), "fail", "jax-cuda12-plugin is from pip, and jaxlib from conda"
    )


def test_driver(cuda, card, monkeypatch):
    card("9.0", cuda=(11, 8))
    assert_status(check(cuda, "driver"), "fail", "the driver is too old")
    card("3.7")
    assert_status(check(cuda, "driver"), "fail", "Card 3.7 is too old for CUDA 12")
    monkeypatch.setattr(gpus, "read_nvml", lambda: 1 / 0)
    assert_status(check(cuda, "driver"), "fail", "does not work")


def test_a_gpu_with_no_plugin_and_the_fall_back_that_follows(jax_env, card):
    environment = jax_env()
    assert_status(check(environment, "driver"), "fail", "pip install 'jax[cuda12]'")
    assert_status(check(environment, "backend"), "fail", "the driver shows Card 9.0")
    assert [check(environment, name, JAX_PLATFORMS="cpu")[0] for name in ("driver", "backend")] == [
        "pass",
        "pass",
    ]


@pytest.mark.parametrize(("version", "status"), [("12.1.105", "fail"), ("12.9.1", "pass")])
def test_a_library_that_shadows_pips(cuda, tmp_path, version, status):
    (tmp_path / f"libnvJitLink.so.{version}").touch()
    (tmp_path / "libnvJitLink.so.12").symlink_to(f"libnvJitLink.so.{version}")
    assert check(cuda, "libraries", LD_LIBRARY_PATH=str(tmp_path))[0] == status


def test_an_old_cudnn(cuda):
    change_version(cuda, "nvidia_cudnn_cu12", "8.9.7")
    assert_status(check(cuda, "libraries"), "fail", "cuDNN is not the one")


def test_an_old_ptxas(cuda, tmp_path):
    (tmp_path / "ptxas").write_text(
        "#!/bin/sh\necho 'Cuda compilation tools, release 12.2, V12.2.140'\n"
    )
    (tmp_path / "ptxas").chmod(0o755)
    assert_status(
        check(cuda, "libraries", PATH=f"{tmp_path}:{os.environ['PATH']}"),
        "fail",
        "ptxas 12.8 or later",
    )


def test_a_missing_libdevice(cuda, tmp_path, monkeypatch):
    monkeypatch.setattr("conda_xla_env.doctor.static.libraries.SYSTEM_TOOLKITS", ())
    toolkit = (cuda.site / "nvidia/cuda_nvcc").rename(tmp_path / "toolkit")
    assert_status(
        check(cuda, "libraries", CUDA_HOME=str(toolkit)),
        "warn",
        f"set xla_gpu_cuda_data_dir={toolkit}",
    )
    assert check(cuda, "libraries", XLA_FLAGS=f"--xla_gpu_cuda_data_dir={toolkit}")[0] == "pass"


def test_memory(cuda, card):
    assert_status(
        check(cuda, "memory", XLA_PYTHON_CLIENT_MEM_FRACTION="100"), "fail", "from 0 to 1"
    )
    card("9.0", free=10 * GIB)
    assert_status(check(cuda, "memory"), "warn", "60.0 GiB free")
    assert check(cuda, "memory", XLA_PYTHON_CLIENT_PREALLOCATE="false")[0] == "pass"


def test_the_probes_take_little_of_the_card(cuda, card):
    environ = plain(Context(effective(cuda, "presets: [alphafold3]")))
    assert (environ["XLA_PYTHON_CLIENT_PREALLOCATE"], "XLA_CLIENT_MEM_FRACTION" in environ) == (
        "false",
        False,
    )
    assert float(environ["XLA_PYTHON_CLIENT_MEM_FRACTION"]) * 80 < 0.5


def test_known_issues_fail_only_where_the_bug_was_seen(cuda, card):
    flags = {"XLA_FLAGS": "--xla_gpu_deterministic_ops"}
    assert_status(check(cuda, "known-issues", **flags), "fail", "expander=true (the default)")
    assert check(cuda, "known-issues", **flags, CUDA_VISIBLE_DEVICES="")[0] == "warn"
    change_version(cuda, "jaxlib", "0.6.2")
    assert_status(check(cuda, "known-issues", **flags), "warn", "inferred: jaxlib 0.4.36 to 0.7.1")
    cuda.write("presets: [deterministic]")
    assert check(cuda, "known-issues")[0] == "pass"
    assert_status(
        check(cuda, "known-issues", XLA_FLAGS="--xla_gpu_enable_command_buffer=+WHILE"),
        "warn",
        "while loop",
    )


def test_co_tenants(cuda):
    cuda.record_package("nvidia-dali-cuda120", "1.50.0")
    assert_status(check(cuda, "co-tenants"), "fail", "command buffers are on")
    cuda.write("presets: [dali]")
    assert check(cuda, "co-tenants")[0] == "pass"
    cuda.record_package("tensorflow", "2.18.0")
    assert_status(check(cuda, "co-tenants"), "warn", "TensorFlow")
