"""What the static checks know of drivers, cards and CUDA builds. NVML is pretended."""

import os
import shlex
import time
from types import SimpleNamespace

import pynvml
import pytest
from support.hardware import GIB, driver_with
from support.plans import effective
from support.tools import NEWEST, OLDEST, run

from conda_xla_env.diagnosis.causes import causes_in_log
from conda_xla_env.diagnosis.results import FAIL, Observation
from conda_xla_env.doctor import runs, views
from conda_xla_env.doctor.examine import Watcher, examine, static_results
from conda_xla_env.effective.context import Context
from conda_xla_env.effective.cuda_builds import cuda_requirements, with_torch_in_step
from conda_xla_env.environment import gpus
from conda_xla_env.environment.facts import Facts
from conda_xla_env.lint.jax_variables import check_variables
from conda_xla_env.lint.verdict import Verdict

# From the metadata of the real wheels.
TORCH_NEEDS = {
    "2.8.0": ["nvidia-cublas-cu12==12.8.4.1", "nvidia-cudnn-cu12==9.10.2.21"],
    "2.11.0": ["cuda-toolkit[cublas,cudart]==13.0.2", "nvidia-cudnn-cu13==9.19.0.56"],
}


def install(environment, jax, cuda=None, torch=None):
    plugins = [f"jax-cuda{cuda}-plugin", f"jax-cuda{cuda}-pjrt"] if cuda else []
    for name in ("jax", "jaxlib", *plugins):
        environment.record_package(name, jax)
    if torch:
        environment.record_package("torch", torch, *TORCH_NEEDS[torch])
    return environment


def install_by_conda(environment, *records):
    for record in records:
        (environment.prefix / f"conda-meta/{record}.json").write_text("{}")
    return environment


@pytest.fixture
def machine(monkeypatch):
    def plug_in(*capabilities, cuda=(13, 0), **options):
        found = driver_with(*capabilities, cuda=cuda, **options) if cuda else None
        monkeypatch.setattr(gpus, "read_nvml", lambda: found)

    return plug_in


def result_of(environment, name, require_gpu=False, **variables):
    context = Context.of(effective(environment, **variables), require_gpu=require_gpu)
    (result,) = examine(context, [name], Watcher())
    return result


def check(environment, name, **options):
    return result_of(environment, name, **options).observed


@pytest.mark.parametrize(
    ("packages", "capability", "driver", "expected"),
    [
        ({"jax": "0.11.2"}, "9.0", (13, 0), ["jax[cuda13]==0.11.2"]),
        ({"jax": "0.11.2"}, "9.0", None, ["jax[cuda13]==0.11.2"]),
        ({"jax": "0.11.2"}, "9.0", (12, 8), ["jax[cuda12]==0.11.2"]),
        ({"jax": "0.11.2"}, "7.0", (13, 0), ["jax[cuda12]==0.11.2"]),
        ({"jax": "0.7.1"}, "9.0", (13, 0), ["jax[cuda12]==0.7.1"]),
        ({"jax": "0.11.2", "cuda": 12}, "9.0", (13, 0), ["jax[cuda12]==0.11.2"]),
        ({"jax": "0.11.2", "torch": "2.8.0"}, "9.0", (13, 0), ["jax[cuda12]==0.11.2"]),
        ({"jax": "0.11.2", "torch": "2.11.0"}, "9.0", (13, 0), ["jax[cuda13]==0.11.2"]),
        ({"jax": "0.5.3", "torch": "2.11.0"}, "9.0", (13, 0), []),
        ({"jax": "0.11.2"}, "9.0", (11, 8), []),
        ({"jax": "0.11.2"}, "3.7", (12, 0), []),
        ({"jax": "0.4.19"}, "9.0", (13, 0), []),
    ],
)
def test_the_cuda_build_fits_the_release_the_driver_the_card_and_torch(
    env, machine, packages, capability, driver, expected
):
    machine(capability, cuda=driver)
    assert [*cuda_requirements(Context.of(effective(install(env, **packages))))] == expected


def test_condas_jax_gets_condas_cuda_build(env, machine):
    machine("9.0")
    install_by_conda(env, "jax-0.5.2-pyhd8ed1ab_0", "jaxlib-0.5.2-cpu_py312_0")
    assert cuda_requirements(Context.of(effective(env))) == ("jaxlib=*=cuda*",)


@pytest.mark.parametrize(
    ("kind", "name", "cuda", "read_nvml"),
    [
        ("driver-slow", "driver", 13, lambda: time.sleep(2)),
        ("driver-broken", "driver", 13, lambda: 1 / 0),
        ("no-driver", "driver", 13, lambda: None),
        ("no-gpu", "driver", 13, driver_with),
        ("no-plugin", "driver", None, lambda: driver_with("9.0")),
        ("driver-too-old", "driver", 13, lambda: driver_with("9.0")),
        ("card-too-old", "driver", 12, lambda: driver_with("3.7")),
        ("memory-taken", "memory", 12, lambda: driver_with("9.0", free=GIB)),
    ],
)
def test_a_finding_has_its_kind_and_keeps_the_checks_id_as_its_code(
    env, monkeypatch, kind, name, cuda, read_nvml
):
    monkeypatch.setattr(gpus, "read_nvml", read_nvml)
    patience = {"CONDA_XLA_ASK_TIMEOUT": "0.1"} if kind == "driver-slow" else {}
    result = result_of(install(env, "0.11.2", cuda), name, require_gpu=True, **patience)
    assert [found.kind for found in result.observed.findings] == [kind]
    (problem,) = views.as_json([result], {})["checks"][0]["problems"]
    assert problem["code"] == name
    assert "kind" not in problem


@pytest.mark.parametrize(
    ("name", "variables"),
    [
        ("gpu-passes", {}),
        ("flags", {"JAX_PLATFORMS": "cuda"}),
        ("flags", {"JAX_PLATFORM_NAME": "gpu"}),
    ],
)
@pytest.mark.parametrize(
    ("packages", "words"),
    [
        ({"jax": "0.11.2"}, "install 'jax[cuda13]==0.11.2'"),
        ({"jax": "0.11.2", "torch": "2.8.0"}, "install 'jax[cuda12]==0.11.2'"),
        ({"jax": "0.5.3", "torch": "2.11.0"}, "its release 0.7.2, and torch 2.11.0 uses CUDA 13"),
    ],
)
def test_all_advice_on_a_missing_plugin_names_the_build_that_fits(
    env, machine, name, variables, packages, words
):
    machine(cuda=None)
    context = Context.of(effective(install(env, **packages), **variables))
    if name == "flags":
        (found,) = Verdict(context.effective).platforms
        assert words in found.remedy
    else:
        assert words in check(env, name).summary


@pytest.mark.parametrize(
    ("jax", "capability", "wanted"),
    [
        ("0.11.2", "9.0", "jax[cuda13]==0.11.2"),
        ("0.11.2", "7.0", "jax[cuda12]==0.11.2"),
        ("0.5.3", "9.0", "jax[cuda12]==0.5.3"),
    ],
)
def test_a_gpu_with_no_plugin_gets_the_build_that_fits(env, machine, jax, capability, wanted):
    machine(capability)
    (found,) = check(install(env, jax), "driver").findings
    assert found.changes == ((wanted,),)
    assert f"install '{wanted}'` (not tried)" in found.remedy


def test_a_gpu_with_condas_cpu_build_gets_a_command_for_conda(env, machine):
    machine("9.0")
    install_by_conda(env, "jax-0.5.2-pyhd8ed1ab_0", "jaxlib-0.5.2-cpu_py312_0")
    (found,) = check(env, "driver").findings
    assert found.changes == (("jaxlib=*=cuda*",),)
    assert "pip" not in found.remedy.replace(str(env), "")


@pytest.mark.parametrize(
    ("cuda", "capability", "driver", "words"),
    [
        (None, "3.7", (12, 0), "compute capability 3.7 is too old for CUDA 12"),
        (13, "7.0", (13, 0), "a new environment with 'jax[cuda12]==0.11.2'"),
        (13, "9.0", (12, 8), "a new environment with 'jax[cuda12]==0.11.2'"),
        (12, "9.0", (11, 8), "is too old for CUDA 12"),
    ],
)
def test_no_second_cuda_and_no_build_that_cannot_run_is_installed(
    env, machine, cuda, capability, driver, words
):
    machine(capability, cuda=driver)
    (found,) = check(install(env, "0.11.2", cuda), "driver").findings
    assert words in found.remedy
    assert not found.changes


# Measured with each release's GPU compiler. test_cardless.py compares with the newest compiler.
@pytest.mark.parametrize(
    ("jaxlib", "flag", "recorded_by"),
    [
        ("0.9.2", "", "CUBLAS"),
        ("0.9.2", "--xla_gpu_enable_cublaslt=true", "CUBLASLT"),
        ("0.10.1", "", "CUBLASLT"),
        ("0.10.1", "--xla_gpu_enable_cublaslt=false", "CUBLAS"),
        ("0.10.2", "--xla_gpu_enable_cublaslt=false", "CUBLASLT"),
        ("0.11.2", "", "CUBLASLT"),
    ],
)
def test_a_capture_is_expected_only_if_graphs_record_the_library_that_multiplies(
    env, jaxlib, flag, recorded_by
):
    install(env, jaxlib)
    for kind in ("CUBLAS", "CUBLASLT"):
        flags = f"--xla_gpu_enable_command_buffer=FUSION,{kind} {flag}"
        options = runs.graph_settings(Context.of(effective(env, XLA_FLAGS=flags)))
        assert bool(options["never_captures"]) == (kind != recorded_by)


@pytest.mark.parametrize(
    ("cuda", "cublas", "capability", "status"),
    [
        (13, "nvidia-cublas 13.1.0.3", "10.0", "warn"),
        (13, "nvidia-cublas 13.0.0.19", "11.0", "warn"),
        (13, "nvidia-cublas 13.2.2.2", "10.0", "pass"),
        (13, "nvidia-cublas 13.1.0.3", "9.0", "pass"),
        (13, "nvidia-cublas 13.1.0.3", "12.0", "pass"),
        (12, "nvidia-cublas-cu12 12.8.4.1", "10.3", "warn"),
        (12, "nvidia-cublas-cu12 12.6.4.1", "10.0", "pass"),
        (13, "nvidia-cublas-cu12 12.8.4.1", "10.0", "pass"),  # this JAX does not load it
        (None, "nvidia-cublas 13.1.0.3", "10.0", "pass"),
    ],
)
def test_cublas_may_corrupt_data_where_jaxs_plugin_says_so(
    env, machine, cuda, cublas, capability, status
):
    machine(capability)
    install(env, "0.11.2", cuda).record_package(*cublas.split())
    seen = check(env, "known-issues")
    assert (seen.status, "corrupt" in seen.summary) == (status, status == "warn")


@pytest.mark.parametrize(
    ("build", "cublas", "status"),
    [("cuda129", "12.9.1.4", "warn"), ("cuda130", "13.1.0.3", "warn"), ("cpu", "12.9.1.4", "pass")],
)
def test_condas_cublas_counts_if_condas_jaxlib_uses_it(env, machine, build, cublas, status):
    machine("10.0")
    install_by_conda(env, "jax-0.10.2-0", f"jaxlib-0.10.2-{build}_0", f"libcublas-{cublas}-0")
    assert check(env, "known-issues").status == status


@pytest.mark.parametrize(
    ("torch", "change"),
    [
        (None, ("nvidia-cublas>=13.2",)),
        ("2.11.0", ("nvidia-cublas>=13.2", "torch>2.11.0", "torchvision")),
    ],
)
def test_a_newer_cublas_comes_with_a_torch_that_allows_it(env, machine, torch, change):
    machine("10.0")
    install(env, "0.11.2", 13, torch).record_package("nvidia-cublas", "13.1.0.3")
    if torch:
        env.record_package("torchvision", "0.26.0", f"torch=={torch}")
        env.record_package("lightning", "2.6.0", "torch>=2.1")
    (found,) = check(env, "known-issues").findings
    assert found.changes == (change,)
    for verb in (["check"], ["doctor", "known-issues"]):
        printed = env.cli(*verb, "--card", "b200", "--json").stdout
        assert shlex.join(change) in printed


@pytest.mark.parametrize("release", [OLDEST, NEWEST])
def test_a_cache_flag_is_called_cancelled_exactly_when_jax_overwrites_it(
    jax_env, release, tmp_path
):
    environment = jax_env(release)
    flags = ["xla_gpu_per_fusion_autotune_cache_dir", "xla_gpu_kernel_cache_file"]
    choice, switch = "JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES", "JAX_ENABLE_COMPILATION_CACHE"
    mine = {"XLA_FLAGS": " ".join(f"--{flag}={tmp_path}" for flag in flags)}
    oracle = f"""if True:
        from jax._src import compiler
        options = compiler.get_compile_options(1, 1).SerializeAsString()
        print(*(flag for flag in {flags} if b"/jax/" + flag.encode() in options))
    """
    others = [{choice: "none"}, {choice: "all"}, {choice: "all", switch: "0"}]
    for variables in [{}, *(others if release == NEWEST else [])]:
        policy = effective(environment, "presets: [compile-cache]", **mine, **variables)
        overwritten = run(environment.python, "-c", oracle, env=policy.child_environ()).stdout
        cancelled = [found.setting for found in Context.of(policy).in_effect.conflicts()]
        assert [name for name in cancelled if name in flags] == overwritten.split()


@pytest.mark.parametrize("release", [OLDEST, "0.7.1", NEWEST])
def test_a_number_is_called_fatal_exactly_when_the_plugins_options_raise(jax_env, release):
    environment = jax_env(release)
    names = ["ABORT_COLLECTIVES_ON_FAILURE", "USE_TFRT_GPU_CLIENT", "COLLECTIVE_MEM_SIZE_MB"]
    values = ["true", "", "1", "0", "-1", "1.0", "1_0", " 1"]
    cases = [(f"XLA_PYTHON_CLIENT_{name}", value) for name in names for value in values]
    oracle = f"""if True:
        import os
        from jaxlib.xla_client import generate_pjrt_gpu_plugin_options
        for name, value in {cases}:
            os.environ[name] = value
            try: print(not generate_pjrt_gpu_plugin_options())
            except ValueError: print(True)
            del os.environ[name]
    """
    raises = run(environment.python, "-c", oracle).stdout.split()
    facts = effective(environment).facts
    is_fatal = [any(f.is_error for f in check_variables(dict([case]), facts)) for case in cases]
    assert dict(zip(cases, map(str, is_fatal), strict=True)) == dict(
        zip(cases, raises, strict=True)
    )


def test_a_policys_switch_is_written_as_the_number_that_jaxlib_reads(env):
    name = "XLA_PYTHON_CLIENT_ABORT_COLLECTIVES_ON_FAILURE"
    assert effective(install(env, "0.11.2"), f"env: {{{name}: true}}").child_environ()[name] == "1"


def test_a_card_in_mig_mode_with_no_instance_is_no_gpu(env, monkeypatch):
    def no_instance(card, index):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)

    answers = {
        **dict.fromkeys(["Init", "Shutdown"], lambda: None),
        "SystemGetDriverVersion": lambda: "580.1",
        "SystemGetCudaDriverVersion": lambda: 13000,
        "DeviceGetCount": lambda: 1,
        "DeviceGetMigMode": lambda card: [1, 1],
        "DeviceGetMaxMigDeviceCount": lambda card: 7,
        "DeviceGetMigDeviceHandleByIndex": no_instance,
        "DeviceGetCudaComputeCapability": lambda card: (8, 0),
        "DeviceGetMemoryInfo": lambda card: SimpleNamespace(total=80 * GIB, free=80 * GIB),
        **dict.fromkeys(["DeviceGetHandleByIndex", "DeviceGetUUID", "DeviceGetName"], str),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", answer)
    seen = check(install(env, "0.11.2", 13), "driver")
    assert (seen.status, "MIG mode" in seen.summary) == ("skip", True)
    (found,) = check(env, "driver", require_gpu=True).findings
    assert (found.kind, found.is_error, "nvidia-smi mig" in found.remedy) == ("no-gpu", True, True)


@pytest.mark.parametrize(
    ("allocator", "preallocates", "has_a_limit"),
    [
        ("bfc", True, True),
        ("cuda_async", True, True),
        ("VMM", False, True),
        ("platform", False, False),
        ("address", False, False),
    ],
)
def test_what_each_allocator_does_with_the_memory_fraction(
    env, machine, allocator, preallocates, has_a_limit
):
    machine("9.0", free=GIB)
    variables = {"XLA_PYTHON_CLIENT_ALLOCATOR": allocator, "XLA_CLIENT_MEM_FRACTION": "0.5"}
    seen = check(install(env, "0.11.2", 13), "memory", **variables)
    assert seen.status == ("warn" if preallocates else "pass")
    assert bool(Context.of(effective(env, **variables)).in_effect.conflicts()) != has_a_limit


@pytest.mark.parametrize(("jax", "precision"), [("0.4.30", "float32"), ("0.4.35", "highest")])
def test_the_full_float32_preset_uses_a_name_that_the_release_accepts(env, jax, precision):
    environ = effective(env, "presets: [full-float32]", jaxlib=jax).child_environ()
    assert environ["JAX_DEFAULT_MATMUL_PRECISION"] == precision


@pytest.mark.parametrize(
    ("cudnn", "capability", "status"),
    [("9.11.0.98", "7.0", "warn"), ("9.10.2.21", "7.0", "pass"), ("9.29.0.40", "7.5", "pass")],
)
def test_a_cudnn_that_has_dropped_the_card(env, machine, cudnn, capability, status):
    machine(capability)
    install(env, "0.11.2", 12).record_package("nvidia-cudnn-cu12", cudnn)
    seen = check(env, "known-issues")
    changes = [found.changes for found in seen.findings]
    assert (seen.status, changes) == (status, [(("nvidia-cudnn-cu12<9.11",),)] * (status == "warn"))


@pytest.mark.parametrize(("jax", "is_offered"), [("0.4.25", False), ("0.4.31", True)])
def test_no_plugin_is_offered_to_a_jax_that_would_then_need_a_card(env, jax, is_offered):
    (skipped,) = install(env, jax).json("doctor", "gpu-passes")["checks"]
    assert (f"jax[cuda12]=={jax}" in skipped["summary"]) == is_offered


@pytest.mark.parametrize(
    ("nvcc", "capability", "status"),
    [("12.6.77", "9.0", "warn"), ("12.6.85", "9.0", "pass"), ("12.6.77", "8.0", "pass")],
)
def test_an_early_ptxas_of_cuda_12_miscompiles_from_hopper_on(
    env, machine, nvcc, capability, status
):
    machine(capability)
    install(env, "0.5.3", 12).record_package("nvidia-cuda-nvcc-cu12", nvcc)
    seen = check(env, "known-issues")
    assert (seen.status, "wrong numbers" in seen.summary) == (status, status == "warn")


def test_condas_cuda_build_keeps_a_jax_that_packages_build_on(env, machine):
    machine("9.0")
    install_by_conda(env, "jax-0.4.3-pyhd8ed1ab_0", "jaxlib-0.4.3-cpu_py312_0")
    env.record_package("flax", "0.5.3", "jax")
    assert cuda_requirements(Context.of(effective(env))) == ("jaxlib=*=cuda*", "jax==0.4.3")


def test_the_package_that_pins_an_old_cudnn_is_named(env):
    install(env, "0.6.0").record_package("jax-cuda12-plugin", "0.6.0", "nvidia-cudnn-cu12>=9.8")
    env.record_package("nvidia-cudnn-cu12", "9.5.1.17")
    env.record_package("torch", "2.7.0", "nvidia-cudnn-cu12==9.5.1.17")
    (found,) = [one for one in check(env, "libraries").findings if one.kind == "old-cudnn"]
    assert "torch 2.7.0 pins this cuDNN" in found.remedy
    assert found.changes == (("nvidia-cudnn-cu12>=9.8",),)


@pytest.mark.parametrize(
    ("jaxlib", "cudnn", "status", "kind", "change"),
    [
        ("0.4.28", "9.1.0.70", "fail", "new-cudnn", ">=8.9,<9"),
        ("0.4.28", "8.9.7.29", None, None, None),
        ("0.4.29", "9.1.0.70", None, None, None),
        ("0.4.23+cuda12.cudnn89", "9.1.0.70", "warn", "new-cudnn", ">=8.9,<9"),
        ("0.4.13+cuda11.cudnn86", "8.5.0.96", "warn", "old-cudnn", ">=8.6,<9"),
        ("0.4.13+cuda11.cudnn86", "8.6.0.163", None, None, None),
    ],
)
def test_an_old_jax_needs_the_cudnn_that_it_was_built_for(env, jaxlib, cudnn, status, kind, change):
    wheel = "nvidia-cudnn-cu11" if "cuda11" in jaxlib else "nvidia-cudnn-cu12"
    install(env, jaxlib, cuda=None if "+" in jaxlib else 12).record_package(wheel, cudnn)
    findings = [one for one in check(env, "libraries").findings if one.setting == "cudnn"]
    expected = [(status == "fail", kind, ((wheel + change,),))] if status else []
    assert [(one.is_error, one.kind, one.changes) for one in findings] == expected


def test_no_command_takes_from_torch_the_major_release_of_its_cudnn(env):
    install(env, "0.6.0").record_package("jax-cuda12-plugin", "0.6.0", "nvidia-cudnn-cu12>=9.8")
    env.record_package("nvidia-cudnn-cu12", "8.9.2.26")
    env.record_package("torch", "2.3.0", "nvidia-cudnn-cu12==8.9.2.26")
    (found,) = [one for one in check(env, "libraries").findings if one.kind == "old-cudnn"]
    assert (found.changes, "Take a release of torch" in found.remedy) == ((), True)


def test_a_python_that_is_too_old_for_the_probes_gets_no_false_remedy(env):
    install(env, "0.4.24")
    (library,) = env.prefix.glob("lib/python3.*")
    library.rename(library.with_name("python3.9"))
    checks = env.json("doctor", "flags", "imports", "backend", status=1)["checks"]
    assert [(one["status"], one["summary"], one["problems"]) for one in checks] == [
        ("error", "this check needs Python 3.10 or later, and not 3.9", [])
    ] * 3


def test_a_newer_torch_keeps_cuda_12(env):
    env.record_package("torch", "2.5.1", "nvidia-cudnn-cu12==9.1.0.70")
    moved = with_torch_in_step(Facts(str(env), os.environ), ["nvidia-cudnn-cu12>=9.8"])
    assert moved == ("nvidia-cudnn-cu12>=9.8", "torch>2.5.1,<2.11")


@pytest.mark.parametrize(("capability", "first"), [("8.7", "jetson"), ("8.6", "card-too-new")])
def test_a_jetson_orin_is_known_by_its_compute_capability(env, machine, capability, first):
    machine(capability)
    context = Context.of(effective(install(env, "0.11.1", 12)))
    seen = Observation(FAIL, "", log="cudaErrorNoKernelImageForDevice")
    (cause,) = causes_in_log(seen, context, static_results(context))
    assert (cause.possible_causes[0].id, cause.applies_here) == (first, None)
