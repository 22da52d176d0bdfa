"""The check `libraries`, with real CUDA plugins and the real loader, on small compiled libraries."""

import json
import os
import re
import shutil
import zipfile

import pytest
from support.cuda_wheels import (
    SYMBOL_OF_CUBLAS,
    SYMBOL_OF_NVJITLINK,
    build_cuda_12,
    calls,
    cudnn,
    defines,
    library,
    of_another_size,
    record_wheel,
    with_cuda_plugin,
)
from support.environments import venv
from support.logs import explained
from support.plans import effective
from support.tools import NEWEST_WITH_PLUGIN, SCATTER_BUG, run, tool

from conda_xla_env.doctor.static.libraries import libraries
from conda_xla_env.effective.context import Context
from conda_xla_env.environment.package_requests import request_for

pytestmark = pytest.mark.integration
# The older plugin has only its RPATH. The newer plugin first loads the wheels by their paths.
in_both_ways = pytest.mark.parametrize("release", [SCATTER_BUG, NEWEST_WITH_PLUGIN])


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    return build_cuda_12(tmp_path_factory.mktemp("wheels"))


@pytest.fixture
def release():
    return NEWEST_WITH_PLUGIN


@pytest.fixture
def cuda(tmp_path, wheels, release):
    environment = with_cuda_plugin(tmp_path / "env", release, wheels)
    environment.nvidia = environment.site_packages / "nvidia"
    return environment


@pytest.fixture
def minimal(tmp_path, release):
    return with_cuda_plugin(tmp_path / "minimal", release)


@pytest.fixture
def system(tmp_path, wheels):
    """All the libraries in one folder, as in a CUDA toolkit."""
    (tmp_path / "system").mkdir()
    for path in wheels.glob("nvidia/*/lib/*"):
        shutil.copy(path, tmp_path / "system")
    return tmp_path / "system"


def examine(environment, options=(), **variables):
    variables = {name: str(value) for name, value in variables.items()}
    return libraries(Context.of(effective(environment, **variables), **dict(options)))


def only(seen, status, code, setting):
    assert [(f.code, f.kind, f.setting) for f in seen.findings] == [("", code, setting)], seen
    assert seen.status == status
    return seen.findings[0]


def downgrade_cublas(cuda):
    light = cuda.nvidia / "cublas/lib/libcublasLt.so.12"
    older = library(light.with_name("libcublas.so.12"), "", [light])
    record_wheel(cuda.site_packages, "nvidia-cublas-cu12", "12.8.4.1", [older, light])


@in_both_ways
def test_healthy_wheels_pass_and_each_is_named(cuda):
    seen = examine(cuda)
    assert (seen.status, seen.summary[:26]) == ("pass", "9 of CUDA's libraries load")
    assert seen.measured["libraries"]["cublas"] == {
        "path": str(cuda.nvidia / "cublas/lib/libcublas.so.12"),
        "package": "nvidia-cublas-cu12",
        "version": "12.9.1.4",
    }


@in_both_ways
def test_a_missing_symbol_names_both_packages_and_the_least_change(cuda):
    downgrade_cublas(cuda)
    found = only(examine(cuda), "fail", "missing-symbol", "cusolver")
    assert found.problem == (
        f"cuSOLVER needs {SYMBOL_OF_CUBLAS}, which the cuBLAS from nvidia-cublas-cu12 12.8.4.1 does not have"
    )
    assert "nvidia-cusolver-cu12 11.7.5.82" in found.expected
    assert found.changes == (("nvidia-cublas-cu12>12.8.4.1,<13",),)


@pytest.mark.parametrize("release", [SCATTER_BUG])
def test_a_library_that_the_plugin_limits_moves_only_with_jax(cuda):
    downgrade_cublas(cuda)
    (metadata,) = cuda.site_packages.glob("jax_cuda12_plugin-*.dist-info")
    metadata.unlink()
    limit = 'nvidia-cublas-cu12<12.9; extra == "with-cuda"'  # as in the plugin of jax 0.6.1
    record_wheel(cuda.site_packages, "jax-cuda12-plugin", SCATTER_BUG, [], limit)
    found = only(examine(cuda), "fail", "missing-symbol", "cusolver")
    with_jax = ("nvidia-cublas-cu12>12.8.4.1,<13", "jax==0.6.0")
    assert found.changes == (("nvidia-cusolver-cu12<11.7.5.82",), with_jax)
    assert found.remedy.count("install") == 1
    assert (
        "needs nvidia-cublas-cu12<12.9, so a newer nvidia-cublas-cu12 needs a newer jax"
        in found.remedy
    )


def test_a_library_that_torch_pins_is_changed_last(cuda):
    downgrade_cublas(cuda)
    pins = ("nvidia-cublas-cu12==12.8.4.1", "nvidia-cusolver-cu12==11.7.3.90")
    record_wheel(cuda.site_packages, "torch", "2.8.0", [], *pins)
    assert examine(cuda).findings[0].changes[0] == ("nvidia-cusolver-cu12==11.7.3.90",)


def test_static_leaves_the_loader_out_and_says_so(cuda):
    downgrade_cublas(cuda)
    seen = examine(cuda, {"is_quick": True})
    assert seen.status == "pass"
    assert "--static does not load the libraries" in seen.summary


@in_both_ways
def test_a_symbol_that_a_copy_on_the_library_path_lacks_is_one_finding(cuda, tmp_path):
    older = library(tmp_path / "old/libnvJitLink.so.12")
    seen = examine(cuda, LD_LIBRARY_PATH=older.parent)
    found = only(seen, "fail", "missing-symbol", "cusparse")
    assert f"{SYMBOL_OF_NVJITLINK}, which the nvJitLink from LD_LIBRARY_PATH" in found.problem
    assert (found.got, found.remedy) == (str(older), f"Take {older.parent} out of LD_LIBRARY_PATH.")


@pytest.mark.parametrize(("tag", "status"), [("RPATH", "pass"), ("RUNPATH", "fail")])
def test_the_wheels_own_tag_decides_whether_the_library_path_wins(cuda, tmp_path, tag, status):
    blas, light = (cuda.nvidia / f"cublas/lib/libcublas{n}.so.12" for n in ("", "Lt"))
    library(blas, f"long {SYMBOL_OF_CUBLAS}(void) {{ return 0; }}", [light], tag)
    other = library(tmp_path / "other/libcublasLt.so.12", of_another_size())
    seen = examine(cuda, LD_LIBRARY_PATH=other.parent)
    assert seen.status == status
    if status == "fail":
        assert only(seen, "fail", "foreign-library", "cublas").got == str(other)


@in_both_ways
def test_copies_that_the_plugin_never_loads_are_no_fault(cuda, tmp_path):
    for soname in ("libcudart.so.12", "libcublas.so.12", "libcusolver.so.11", "libnccl.so.2"):
        library(tmp_path / "other" / soname, calls("absent"))
    assert examine(cuda, LD_LIBRARY_PATH=tmp_path / "other").status == "pass"


def test_another_copy_of_the_same_release_is_no_fault(cuda, system):
    assert examine(cuda, LD_LIBRARY_PATH=system).status == "pass"


def test_the_parts_that_cudnn_opens_later_can_come_from_elsewhere(cuda, tmp_path):
    cudnn(tmp_path / "other", padding=of_another_size())
    seen = examine(cuda, LD_LIBRARY_PATH=tmp_path / "other")
    found = only(seen, "fail", "foreign-library", "cudnn")
    # The main library has an RPATH, but libcudnn_graph opens the engines through a RUNPATH.
    assert "libcudnn_engines_precompiled.so.9 comes from LD_LIBRARY_PATH" in found.problem


def test_a_cudnn_with_whole_versions_in_its_names_keeps_its_own_parts(minimal, system, tmp_path):
    for path in [*system.glob("libcudnn*")]:
        path.symlink_to(path.rename(f"{path}.29.0"))
    for path in cudnn(tmp_path / "other", padding=of_another_size()):
        if path.name == "libcudnn.so.9":
            path.unlink()
    seen = examine(minimal, LD_LIBRARY_PATH=f"{tmp_path}/other:{system}")
    assert seen.status == "pass"
    assert seen.measured["libraries"]["cudnn"]["version"] == "9.29.0"


def test_a_preloaded_copy_is_named_with_its_variable(cuda, tmp_path):
    other = library(tmp_path / "libnccl.so.2.18.1", soname="libnccl.so.2")
    seen = examine(cuda, LD_PRELOAD=other)
    found = only(seen, "warn", "foreign-library", "nccl")
    assert found.remedy == f"Take {other} out of LD_PRELOAD."
    assert seen.measured["libraries"]["nccl"] == {
        "path": str(other),
        "package": None,
        "version": "2.18.1",
    }


@in_both_ways
def test_an_installation_with_only_the_compiler_passes_until_a_gpu_is_required(minimal, release):
    seen = examine(minimal)
    assert (seen.status, "not examined" in seen.summary) == ("pass", True)
    (found,) = examine(minimal, {"require_gpu": True}).findings
    assert (found.kind, found.is_error, "cuBLAS" in found.problem) == (
        "library-not-found",
        True,
        True,
    )
    assert found.changes == ((f"jax[cuda12]=={release}",),)


def test_a_systems_cuda_passes_and_is_examined_too(minimal, system):
    assert examine(minimal, {"require_gpu": True}, LD_LIBRARY_PATH=system).status == "pass"
    library(system / "libcublas.so.12")
    found = only(examine(minimal, LD_LIBRARY_PATH=system), "fail", "missing-symbol", "cusolver")
    assert found.remedy == "Take cuSOLVER and cuBLAS from the same release of CUDA."


def test_without_nccl_one_gpu_still_works(minimal, system):
    (system / "libnccl.so.2").unlink()
    seen = examine(minimal, {"require_gpu": True}, LD_LIBRARY_PATH=system)
    assert "several GPUs" in only(seen, "warn", "library-not-found", "nccl").problem


def test_a_cudnn_that_is_older_than_the_plugins_build_fails_without_metadata(minimal, system):
    cudnn(system, version=90800)
    found = only(examine(minimal, LD_LIBRARY_PATH=system), "fail", "old-cudnn", "cudnn")
    assert (found.expected, found.got[-5:]) == ("cuDNN 9.10 or later", "(9.8)")


@pytest.mark.parametrize("release", ["0.4.28"])
def test_a_plugin_for_cudnn_8_does_not_pass_with_the_systems_cudnn_9(minimal, system):
    def of_cudnn():
        """This plugin calls functions that the other small libraries lack."""
        seen = examine(minimal, {"require_gpu": True}, LD_LIBRARY_PATH=system)
        return [(f.kind, f.expected) for f in seen.findings if f.setting == "cudnn"]

    library(system / "libcusparse.so.12", defines("cusparseGetProperty"))
    assert of_cudnn() == [("library-not-found", "libcudnn.so.8")]
    library(system / "libcudnn.so.8", defines("cudnnGetVersion", 8907))
    assert of_cudnn() == []
    library(system / "libcudnn.so.8", defines("cudnnGetVersion", 8600))
    assert of_cudnn() == [("old-cudnn", "cuDNN 8.9 or later")]


def test_a_cudnn_wheel_with_another_soname_is_one_finding(cuda):
    shutil.rmtree(cuda.nvidia / "cudnn")
    older = library(cuda.nvidia / "cudnn/lib/libcudnn.so.8")
    record_wheel(cuda.site_packages, "nvidia-cudnn-cu12", "8.9.2.26", [older])
    only(examine(cuda), "fail", "old-cudnn", "cudnn")


def test_a_conda_package_owns_its_library_only_if_it_is_for_this_cuda(minimal, system):
    (minimal.prefix / "conda-meta").mkdir()
    for name in ("libcufft-10.9.0-0", "nccl-2.32.3-0"):
        (minimal.prefix / f"conda-meta/{name}.json").write_text("{}")
    nccl = (system / "libnccl.so.2").rename(minimal.prefix / "lib/libnccl.so.2")
    seen = examine(minimal, LD_LIBRARY_PATH=f"{system}:{nccl.parent}")
    assert seen.status == "pass"
    assert [seen.measured["libraries"][name]["package"] for name in ("cufft", "nccl")] == [
        None,
        "nccl",
    ]


def test_the_drivers_library_is_left_to_the_driver_check(cuda, tmp_path):
    driver = library(tmp_path / "libcuda.so.absent")
    library(cuda.nvidia / "nccl/lib/libnccl.so.2", "", [driver])
    seen = examine(cuda)
    assert (seen.status, "driver are absent: NCCL" in seen.summary) == ("pass", True)


@pytest.mark.parametrize(
    ("path", "contents", "name"),
    [("cudnn/lib/libcudnn_ops.so.9", None, "cudnn"), ("cufft/lib/libcufft.so.11", "text", "cufft")],
)
def test_a_deleted_or_damaged_file_is_cured_by_reinstalling(cuda, path, contents, name):
    (cuda.nvidia / path).unlink()
    if contents:
        (cuda.nvidia / path).write_text(contents)
    found = only(examine(cuda), "fail", "library-not-found", name)
    assert re.search(rf"nvidia-{name}-cu12==\S+ --force-reinstall", found.remedy)


CRASH = "__attribute__((constructor)) void start(void) { *(volatile int *)0 = 0; }"
HANG = "int pause(void); __attribute__((constructor)) void start(void) { for (;;) pause(); }"


@in_both_ways
def test_a_library_that_crashes_is_one_finding(cuda):
    library(cuda.nvidia / "cufft/lib/libcufft.so.11", CRASH)
    found = only(examine(cuda), "fail", "library-crash", "cufft")
    assert found.problem == "the process was killed by SIGSEGV while it loaded cuFFT"


def test_a_cupti_that_crashes_without_a_driver_is_no_fault_of_the_library(cuda):
    """CUPTI 13.2 does that when it is asked for its version and there is no libcuda."""
    crashing = "int cuptiGetVersion(void) { return *(volatile int *)0; }"
    library(cuda.nvidia / "cuda_cupti/lib/libcupti.so.12", crashing)
    seen = examine(cuda)
    assert (seen.status, seen.measured["libraries"]["cupti"]["version"]) == ("pass", "12.9.79")


def test_a_library_that_hangs_is_one_finding(cuda, tmp_path):
    # Preloaded, it hangs before the import of JAX, whose time would make this test depend on speed.
    hanging = library(tmp_path / "libhanging.so", HANG)
    seen = examine(cuda, {"seconds": 0.5}, LD_PRELOAD=hanging)
    assert "gave no answer in 0.5 s" in only(seen, "fail", "library-crash", "").problem


def test_a_plugin_that_does_not_import_is_no_pass(cuda):
    (cuda.site_packages / "jax_plugins/xla_cuda12/__init__.py").write_text("raise OSError('no')")
    seen = examine(cuda)
    assert (seen.status, "OSError: no" in seen.summary) == ("skip", True)


def cudnn_wheel(folder, major, padding):
    """A wheel that a real installer can install and uninstall."""
    site = folder / f"cu{major}"
    files = [*cudnn(site / "nvidia/cudnn/lib", padding=padding), site / "nvidia/cudnn/__init__.py"]
    files[-1].touch()
    record_wheel(site, f"nvidia-cudnn-cu{major}", "9.29.0.40", files)
    path = folder / f"nvidia_cudnn_cu{major}-9.29.0.40-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for file in filter(os.path.isfile, site.rglob("*")):
            archive.write(file, file.relative_to(site))
    return path


@pytest.fixture
def two_cudnns(cuda, tmp_path):
    """The wheel for CUDA 13 is installed last. Its files have the same sizes as the other's."""
    shutil.rmtree(cuda.nvidia / "cudnn")
    shutil.rmtree(next(cuda.site_packages.glob("nvidia_cudnn_cu12-*")))
    for major in (12, 13):
        cuda.pip("install", "--no-cache", cudnn_wheel(tmp_path, major, f"int cuda = {major};"))
    return cuda


def run_remedy(found, folder):
    (command,) = re.findall("`(.*?)`", found.remedy)
    local = {"UV_OFFLINE": "1", "UV_NO_CACHE": "1", "UV_FIND_LINKS": str(folder)}
    path = f"{os.path.dirname(tool('uv'))}:{os.environ['PATH']}"
    run(tool("bash"), "-c", command, env=os.environ | local | {"PATH": path})


def test_wheels_that_own_the_same_files_are_found_and_the_remedy_cures_it(two_cudnns, tmp_path):
    only(examine(two_cudnns, {"is_quick": True}), "fail", "shared-files", "cudnn")
    found = only(examine(two_cudnns), "fail", "shared-files", "cudnn")
    assert "JAX gets the cuDNN of nvidia-cudnn-cu13" in found.problem
    assert found.got.endswith("8 from nvidia-cudnn-cu13 9.29.0.40")
    run_remedy(found, tmp_path)
    assert examine(two_cudnns).status == "pass"


def test_a_wheel_that_torch_needs_is_not_uninstalled(two_cudnns, tmp_path):
    quick, site = {"is_quick": True}, two_cudnns.site_packages
    record_wheel(site, "torch", "2.11.0", [], "nvidia-cudnn-cu13==9.29.0.40")
    install, uninstall, reinstall = examine(two_cudnns, quick).findings[0].remedy.split("&&")
    assert f"'jax[cuda13]=={NEWEST_WITH_PLUGIN}' torch==2.11.0" in install
    assert ("jax-cuda12-plugin" in uninstall, "cu13" in uninstall) == (True, False)
    assert "--force-reinstall --no-deps nvidia-cudnn-cu13==9.29.0.40`" in reinstall

    record_wheel(site, "tensorflow", "2.18.0", [], 'nvidia-cudnn-cu12; extra == "and-cuda"')
    (found,) = examine(two_cudnns, quick).findings
    assert "use two environments" in found.remedy
    run_remedy(found, tmp_path)
    found = only(examine(two_cudnns, quick), "warn", "shared-files", "cudnn")
    assert "JAX's have overwritten" in found.problem


def test_wheels_that_share_only_headers_and_empty_files_are_no_fault(tmp_path):
    environment = venv(tmp_path / "env")
    site = environment.record_package("jax-cuda12-plugin", "0.5.3").parent
    for major in (11, 12):
        blas = library(site / f"nvidia/cublas/lib/libcublas.so.{major}")
        header, empty = site / "nvidia/cublas/cublas.h", site / "nvidia/__init__.py"
        header.write_text(f"// CUDA {major}" * major)
        empty.touch()
        record_wheel(site, f"nvidia-cublas-cu{major}", f"{major}.1", [blas, header, empty])
    codes = [found.kind for found in examine(environment, {"is_quick": True}).findings]
    assert "shared-files" not in codes


def test_the_cusparse_of_another_cuda_is_a_foreign_copy(cuda):
    """CUDA 12 and 13 give cuSPARSE the same soname, and the plugin loads the wheels of both."""
    shutil.rmtree(cuda.nvidia / "cusparse")
    shutil.rmtree(next(cuda.site_packages.glob("nvidia_cusparse_cu12-*")))
    other = library(cuda.nvidia / "cu13/lib/libcusparse.so.12")
    record_wheel(cuda.site_packages, "nvidia-cusparse", "12.6.3.3", [other])
    found = only(examine(cuda), "warn", "foreign-library", "cusparse")
    assert "from nvidia-cusparse 12.6.3.3, which is not for CUDA 12" in found.problem


def test_a_plugin_that_crashes_over_an_absent_library_shows_that_it_is_absent(cuda):
    """The plugin of jax 0.4.28 does that when it is asked for the library's version."""
    (cuda.nvidia / "cufft/lib/libcufft.so.11").unlink()
    with open(cuda.site_packages / "jax_plugins/xla_cuda12/__init__.py", "a") as plugin:
        plugin.write(
            "\nimport ctypes, jax_cuda12_plugin._versions as versions\n"
            "versions.cufft_get_version = lambda: ctypes.string_at(0)\n"
        )
    only(examine(cuda), "fail", "library-not-found", "cufft")


def test_a_plugin_that_crashes_by_itself_gets_other_releases_to_try(cuda):
    (plugin,) = cuda.site_packages.glob("jax_plugins/xla_cuda12/*.so")
    plugin.unlink()
    library(plugin, CRASH)
    found = only(examine(cuda), "fail", "library-crash", "plugin")
    assert "take another build or release of it" in found.remedy
    assert found.changes[0][0].startswith("jax")


def test_a_log_whose_causes_this_environment_rules_out_still_gets_a_remedy(cuda):
    (cause,) = explained(cuda, "libcufile.so.0: cannot open shared object file")
    assert (cause["applies_here"], cause["possible_causes"]) == (False, [])
    assert cause["remedy"].startswith("Install any library that the message says is missing.")


def test_a_library_that_the_job_lacked_and_no_package_supplies_gets_its_wheel(cuda):
    (cause,) = explained(cuda, "libnvrtc.so.12: cannot open shared object file")
    assert cause["applies_here"] is True
    assert cause["here"] == ["The job did not find NVRTC, and no package here supplies it."]
    assert " nvidia-cuda-nvrtc-cu12` (not tried)" in cause["remedy"]


@pytest.mark.parametrize(
    ("log", "folder"),
    [
        ("libnccl.so.2: cannot open shared object file", "nccl"),
        ("RuntimeError: Unable to load cuSPARSE. Is it installed?", "cusparse"),
        ("RuntimeError: Unable to load CUDA. Is it installed?", "cuda_runtime"),
        ("The cuPTI library was not found.", "cuda_cupti"),
    ],
)
def test_a_library_that_only_the_job_did_not_find_gets_its_folder(cuda, log, folder):
    (cause,) = explained(cuda, log)
    assert cause["remedy"].endswith(f"add {cuda.nvidia}/{folder}/lib to that variable.")


OUTDATED = """RuntimeError: Outdated {} installation found.
Version JAX was built against: {}
Minimum supported: 1
Installed version: {}
"""
FOUND = "Found {0} version {2}, but JAX was built against version {1}, which is newer."


@pytest.mark.parametrize("wording", [OUTDATED, FOUND])
@pytest.mark.parametrize(
    ("numbers", "releases"),
    [
        (("cuBLAS", 120304, 120205), "cuBLAS 12.2, and JAX was built with 12.3."),
        (("CUDA", 12030, 12010), "the CUDA runtime 12.1, and JAX was built with 12.3."),
        (("cuDNN", 91002, 90100), "cuDNN 9.1, and JAX was built with 9.10."),
        (("cuSOLVER", 11504, 11405), "cuSOLVER 11.4, and JAX was built with 11.5."),
    ],
)
def test_an_old_library_in_the_log_beside_a_new_wheel_is_another_copy(
    cuda, wording, numbers, releases
):
    record_wheel(cuda.site_packages, "tensorflow", "2.20.0", [])
    (cause,) = explained(cuda, wording.format(*numbers))
    assert cause["here"][-1].startswith(f"The job loaded {releases}")
    assert cause["here"][-1].endswith("is new enough, so the job took another copy.")
    assert "If the program imports tensorflow" in cause["remedy"]
    assert "install" not in cause["remedy"]


def test_a_wheel_that_is_older_than_the_log_asks_moves_unless_torch_pins_it(cuda):
    log = FOUND.format("cuFFT", 11600, 11401)
    (cause,) = explained(cuda, log)
    assert (cause["applies_here"], "'nvidia-cufft-cu12>=11.6,<12'`" in cause["remedy"]) == (
        True,
        True,
    )
    record_wheel(cuda.site_packages, "torch", "2.8.0", [], "nvidia-cufft-cu12==11.4.1.4")
    (cause,) = explained(cuda, log)
    assert cause["remedy"].startswith("torch 2.8.0 pins this library.")
    assert "`" not in cause["remedy"]


def test_a_job_on_the_systems_cuda_is_offered_the_wheels_unless_torch_has_another_cuda(minimal):
    log = "FAILED_PRECONDITION: DNN library initialization failed."
    command = f"'jax[cuda12]=={NEWEST_WITH_PLUGIN}'"
    (cause,) = explained(minimal, log)
    assert (cause["applies_here"], command in cause["remedy"]) == (None, True)
    record_wheel(minimal.site_packages, "torch", "2.11.0", [], "nvidia-cudnn-cu13==9.19.0.56")
    (cause,) = explained(minimal, log)
    assert command not in cause["remedy"]


@pytest.mark.parametrize(("name", "is_found"), [("cuSOLVER", True), ("cuFFT", None)])
def test_a_fault_of_one_library_does_not_explain_the_log_of_another(cuda, name, is_found):
    downgrade_cublas(cuda)
    (cause,) = explained(cuda, f"RuntimeError: Unable to load {name}. Is it installed?")
    assert cause["applies_here"] is is_found
    assert (SYMBOL_OF_CUBLAS in json.dumps(cause)) == bool(is_found)


@pytest.mark.parametrize(
    ("wanted", "is_held"), [("jax==0.6.1", True), ("jax<0.6.2", True), ("jax<0.6.1", False), ("jax<0.7", False)]
)  # fmt: skip
def test_every_way_to_jax_0_6_1_holds_cusolver_at_what_its_cublas_suits(cuda, wanted, is_held):
    (metadata,) = cuda.site_packages.glob("jax-*.dist-info")
    metadata.unlink()
    record_wheel(cuda.site_packages, "jax", "0.7.1", [])
    facts = effective(cuda).facts
    assert ("nvidia-cusolver-cu12<11.7.4" in request_for(facts, [wanted]).for_pip) == is_held
