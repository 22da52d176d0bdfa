"""Each static check, failing. The packages are metadata, and NVML is pretended."""

import os
import time
from types import SimpleNamespace

import pynvml
import pytest
from support.hardware import GIB, driver_with
from support.plans import effective

from conda_xla_env.doctor.examine import Watcher, examine
from conda_xla_env.doctor.probe_environments import plain
from conda_xla_env.effective.context import Context
from conda_xla_env.environment import gpus


def check(environment, name, **variables):
    ((_, seen, _),) = examine(Context.of(effective(environment, **variables)), [name], Watcher())
    return seen.status, " ".join(
        [seen.summary, *(f"{f.message} {f.expected} {f.got}" for f in seen.findings)]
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
        folder = env.record_package(name, version, *filter(None, [asks.get(name)]))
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
        ("jaxlib", "jaxlib 0.5.1 does not go with jax 0.5.3"),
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
    (cuda.site / "nvidia/cuda_nvcc/bin").mkdir()
    (cuda.site / "nvidia/cuda_nvcc/bin/ptxas").write_text("#!/bin/sh\necho release 12.8\n")
    (cuda.site / "nvidia/cuda_nvcc/bin/ptxas").chmod(0o755)
    assert check(cuda, "libraries", PATH=f"{tmp_path}:{os.environ['PATH']}")[0] == "pass"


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
    environ = plain(Context.of(effective(cuda, "presets: [alphafold3]")))
    assert (environ["XLA_PYTHON_CLIENT_PREALLOCATE"], "XLA_CLIENT_MEM_FRACTION" in environ) == (
        "false",
        False,
    )
    assert float(environ["XLA_PYTHON_CLIENT_MEM_FRACTION"]) * 80 < 0.5


@pytest.mark.parametrize("flag", ["deterministic_ops", "exclude_nondeterministic_ops"])
@pytest.mark.parametrize(
    ("release", "status"),
    [
        ("0.4.35", "fail"),
        ("0.6.2", "fail"),
        ("0.9.2", "pass"),
        ("0.11.2", "fail"),
        ("0.12.1", "pass"),
    ],
)
def test_the_scatter_faults_are_known_on_their_releases(cuda, card, flag, release, status):
    change_version(cuda, "jaxlib", release)
    assert check(cuda, "known-issues", XLA_FLAGS=f"--xla_gpu_{flag}")[0] == status
    cured = f"--xla_gpu_{flag} --xla_disable_hlo_passes=a,scatter_determinism_expander"
    assert check(cuda, "known-issues", XLA_FLAGS=cured)[0] == "pass"


def test_known_issues_fail_only_where_a_gpu_is_seen(cuda, card):
    flags = {"XLA_FLAGS": "--xla_gpu_deterministic_ops"}
    assert_status(check(cuda, "known-issues", **flags), "fail", "expander=true (the default)")
    on_cpu = check(cuda, "known-issues", **flags, CUDA_VISIBLE_DEVICES="")
    assert_status(on_cpu, "warn", "reproduced without a card: jaxlib 0.4.35")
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


def test_an_older_library_that_the_plugins_rpath_beats_is_no_fault(cuda, tmp_path):
    cuda.record_package("nvidia-cuda-runtime-cu12", "12.8.90")
    (cuda.site / "nvidia/cuda_runtime/lib").mkdir(parents=True)
    (cuda.site / "nvidia/cuda_runtime/lib/libcudart.so.12").touch()
    (tmp_path / "libcudart.so.12.1.105").touch()
    (tmp_path / "libcudart.so.12").symlink_to("libcudart.so.12.1.105")
    assert check(cuda, "libraries", LD_LIBRARY_PATH=str(tmp_path))[0] == "pass"


@pytest.mark.parametrize(("plugin", "extra"), [("cuda13", "jax[cuda13]"), ("rocm7", "jax[rocm]")])
def test_advice_names_the_installed_plugin_or_its_extra(env, plugin, extra):
    for name, version in (("jax", "0.8.0"), ("jaxlib", "0.8.0"), (f"jax-{plugin}-plugin", "0.7.2")):
        env.record_package(name, version)
    assert_status(check(env, "versions"), "fail", f"jaxlib==0.8.0 jax-{plugin}-plugin==0.8.0")
    env.record_package("flax", "1.0", "jax>=0.9")
    assert_status(check(env, "versions"), "fail", f"{extra}>=0.9")


@pytest.mark.parametrize(("package", "words"), [("jax-rocm7-plugin", "ROCm"), ("libtpu", "a TPU")])
@pytest.mark.parametrize("name", ["driver", "graph-capture", "gpu-passes"])
def test_on_other_accelerators_it_says_what_it_did_not_examine(env, package, words, name):
    env.record_package(package, "1.0")
    assert_status(check(env, name), "skip", f"this JAX is for {words}")


def test_a_slow_driver_is_no_broken_one(cuda, monkeypatch):
    monkeypatch.setattr(gpus, "read_nvml", lambda: time.sleep(2))
    assert_status(check(cuda, "driver", CONDA_XLA_ASK_TIMEOUT="0.1"), "warn", "persistence mode")


def test_slices_stand_for_their_card_and_a_forbidden_card_is_left_out(cuda, monkeypatch):
    def handle(index):
        if index == 0:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_PERMISSION)
        return "GPU-1"

    def slice_of(card, index):
        if index > 1:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
        return f"MIG-{index}"

    answers = {
        **dict.fromkeys(["Init", "Shutdown"], lambda: None),
        "SystemGetDriverVersion": lambda: "570.1",
        "SystemGetCudaDriverVersion": lambda: 12080,
        "DeviceGetCount": lambda: 2,
        "DeviceGetHandleByIndex": handle,
        "DeviceGetMigMode": lambda card: [1, 1],
        "DeviceGetMaxMigDeviceCount": lambda card: 7,
        "DeviceGetMigDeviceHandleByIndex": slice_of,
        "DeviceGetCudaComputeCapability": lambda card: (9, 0),
        "DeviceGetMemoryInfo": lambda d: SimpleNamespace(
            total=(10 if "MIG" in d else 80) * GIB, free=0
        ),
        **dict.fromkeys(["DeviceGetUUID", "DeviceGetName"], str),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", answer)
    assert [gpu.uuid for gpu in gpus.find_driver({}).gpus] == ["MIG-0", "MIG-1"]
    context = Context.of(effective(cuda, CUDA_VISIBLE_DEVICES="MIG-1"))
    assert [gpu.uuid for gpu in context.gpus] == ["MIG-1"]
    assert float(plain(context)["XLA_PYTHON_CLIENT_MEM_FRACTION"]) * 10 * 1024 == pytest.approx(384)


def test_cards_are_numbered_newest_first_unless_by_bus():
    cards = driver_with("7.0", "9.0").gpus
    chosen = {"CUDA_VISIBLE_DEVICES": "0"}
    assert gpus.visible(cards, chosen) == cards[1:]
    assert gpus.visible(cards, chosen | {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}) == cards[:1]
