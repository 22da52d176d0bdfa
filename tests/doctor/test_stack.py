"""Packages that do not fit together. The reports are recreated from real releases."""

import hashlib
import json
import re
import shlex

import pytest
from support.environments import Environment, venv
from support.logs import explained
from support.tools import installed, run, tool


def doctor(environment, *checks, status=None, **variables):
    report = environment.json("doctor", *checks, status=status, env=variables)
    return {check["id"]: check for check in report["checks"]}


def problems(environment, check="versions", **variables):
    found = doctor(environment, check, **variables)[check]["problems"]
    return [(p["status"], p["case"], p["remedy"]) for p in found]


def causes(check):
    return " ".join(text for cause in check["causes"] for text in (*cause["here"], cause["remedy"]))


@pytest.fixture
def stack(env):
    env.site = env.record_package("jax", "0.5.3", "jaxlib==0.5.3", "ml_dtypes>=0.4").parent
    env.record_package("jaxlib", "0.5.3")
    env.record_package("ml_dtypes", "0.5.0")
    return env


def conda_record(environment, name, version, **fields):
    path = environment.prefix / f"conda-meta/{name}-{version}-0.json"
    path.write_text(json.dumps({"name": name, "version": version, "depends": []} | fields))
    return path


@pytest.mark.integration
@pytest.mark.parametrize("name", ["0.12.2", "cuda-0.12.1", "conda-forge", "libraries"])
def test_a_fresh_install_raises_no_alarm(name):
    found = doctor(
        Environment(installed(f"jax/{name}")), "versions,imports,flags", "--strict", status=0
    )
    if name == "libraries":
        assert {"flax", "optax", "orbax-checkpoint", "equinox", "numpyro"} <= set(
            re.findall(r"[\w-]+", found["imports"]["summary"])
        )


def test_a_library_whose_metadata_allows_a_jax_that_it_cannot_use(jax_env):
    found = doctor(
        jax_env("libraries").lay_over("nest_asyncio==1.6.0").lay_over("orbax-checkpoint==0.11.13"),
        "imports,backend",
        status=1,
    )
    problem = next(p for p in found["imports"]["problems"] if p["status"] == "fail")
    assert (
        problem["case"]
        == "orbax-checkpoint 0.11.13 does not import: it was written for another jax than 0.12.1"
    )
    assert "'orbax-checkpoint>0.11.13' jax==0.12.1" in problem["remedy"]
    assert found["backend"]["status"] == "pass"


@pytest.mark.parametrize(
    ("release", "package", "static", "words"),
    [
        ("0.7.1", "ml_dtypes==0.3.2", "versions", "ml-dtypes>=0.5.0"),
        ("0.5.3", "jax==0.3.25", "versions", "jax==0.5.3"),
        (
            "0.4.35",
            "nvidia-cuda-nvcc-cu12==12.9.86",
            "known-issues",
            "nvidia-cuda-nvcc-cu12==12.6.85",
        ),
    ],
)
def test_a_jax_that_does_not_start_is_traced_to_its_package(
    jax_env, release, package, static, words
):
    found = doctor(jax_env(release).lay_over(package), static, "backend", status=1)
    assert found[static]["status"] == "fail"
    assert words in " ".join(problem["remedy"] for problem in found[static]["problems"])
    assert words in causes(found["backend"])


def test_a_package_built_for_numpy_1_is_named_though_its_metadata_fits(jax_env):
    environment = jax_env("0.4.35").lay_over("ml_dtypes==0.3.2")
    record = environment.site_packages / "ml_dtypes-0.3.2.dist-info"
    record.rename(record.with_name("ml_dtypes-0.4.0.dist-info"))
    found = doctor(environment, "versions,backend", status=1)
    assert found["versions"]["status"] == "pass"
    assert "ml-dtypes 0.4.0 was written for another numpy" in causes(found["backend"])


def test_a_library_that_hangs_aborts_or_exits_is_a_finding_and_the_rest_go_on(jax_env):
    environment = jax_env()
    environment.add_library("a_hangs", "import time; time.sleep(600)")
    environment.add_library("b_aborts", "import os; os.abort()")
    environment.add_library("c_exits", "raise SystemExit(0)")
    environment.add_library("d_lacks", "import harness")  # one of our probes
    environment.add_library("e_prints", "print('[1, 2]'); import jax.numpy")
    environment.add_library("f_by_extra", "import torch", 'jax; extra == "jax"')
    environment.add_library("g_clashes", "import jax; jax.gone", 'jax; extra == "jax"')
    environment.add_library("h_unrelated", "1 / 0", "numpy")
    found = doctor(environment, "imports,backend", "--timeout=10", status=1)
    assert [(p["case"].split()[0], p["got"]) for p in found["imports"]["problems"]] == [
        ("a-hangs", "the process gave no answer in 10 s"),
        ("b-aborts", "the process was killed by SIGABRT"),
        ("c-exits", "SystemExit: 0"),
        ("d-lacks", "ModuleNotFoundError: No module named 'harness'"),
        ("g-clashes", "AttributeError: module 'jax' has no attribute 'gone'"),
    ]
    assert found["backend"]["status"] == "pass"
    assert "imports" not in doctor(environment, "--static")


def test_a_dependency_that_lacks_a_module_counts_only_if_its_user_imports_it(jax_env):
    environment = jax_env()
    environment.add_library("exporter", "import tensorflow")
    user = environment.add_library("models", "", "jax", "exporter").with_name("models.py")
    found = doctor(environment, "imports", "--strict", status=0)["imports"]
    assert (found["summary"], "exporter (Module" in found["notes"][0]) == (
        "jax, models import",
        True,
    )
    user.write_text("import exporter")
    ((status, case, _),) = problems(environment, "imports")
    assert (status, case) == (
        "fail",
        "models 1.0 does not import: exporter 1.0 needs the module tensorflow, which is not installed",
    )


def test_a_subpackage_counts_only_if_it_clashes_with_jax(jax_env):
    environment = jax_env()
    files = {"": "", "extras/": "import torch", "nn/": "from jax import gone", "examples/": "1 / 0"}
    for folder, code in files.items():
        (environment.site_packages / "lib" / folder).mkdir()
        (environment.site_packages / "lib" / folder / "__init__.py").write_text(code)
    record = environment.record_package("lib", "1.0", "jax") / "RECORD"
    record.write_text("".join(f"lib/{folder}__init__.py,,\n" for folder in files))
    ((status, case, _),) = problems(environment, "imports")
    assert (status, case.partition(":")[0]) == ("warn", "lib.nn of lib 1.0 does not import")


def test_a_file_named_jax_on_pythonpath(jax_env, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/jax.py").touch()
    found = doctor(jax_env(), "versions,backend", PYTHONPATH=str(tmp_path / "notes"))
    assert "imported from PYTHONPATH" in found["versions"]["summary"]
    assert f"Take {tmp_path}/notes out of PYTHONPATH" in causes(found["backend"])


@pytest.mark.integration
def test_the_remedy_is_a_command_that_cures_it(tmp_path):
    environment = venv(tmp_path / "with space").pip("install", "jax==0.7.1")
    environment.pip("install", "--no-deps", "ml_dtypes==0.3.2")
    ((_, _, remedy),) = problems(environment)
    program, *words = shlex.split(remedy.split("`")[1])
    run(tool(program), *words)
    doctor(environment, "versions,backend", "--strict", status=0)


def test_a_dependent_that_needs_another_jax(stack):
    stack.record_package("flax", "0.12.0", "jax>=0.7.1", "rich", 'gone; python_version < "3.8"')
    (fail, warn) = problems(stack)
    assert fail[:2] == ("fail", "flax 0.12.0 does not go with jax 0.5.3")
    assert "pip install 'flax!=0.12.0' jax==0.5.3" in fail[2]
    assert warn[:2] == ("warn", "flax 0.12.0 needs rich, which is not installed")


def test_what_builds_on_a_dependent_is_judged_and_nothing_else(stack):
    stack.record_package("optax", "0.1.0", "jax")
    stack.record_package("trainer", "1.0", "optax>=0.2")
    stack.record_package("unrelated", "1.0", "ml_dtypes<0.1", 'jax<0.1; extra == "dev"')
    assert [case for _, case, _ in problems(stack)] == ["optax 0.1.0 does not go with trainer 1.0"]


def test_an_extra_counts_once_all_of_it_is_installed(stack):
    stack.record_package("models", "1.0", 'jax<=0.4.13; extra == "flax"', 'flax; extra == "flax"')
    assert problems(stack) == []
    stack.record_package("flax", "0.7.0")
    assert [found[:2] for found in problems(stack)] == [
        ("warn", "models 1.0 with its extra flax does not go with jax 0.5.3")
    ]


def test_a_pair_that_jaxs_own_extra_asks_for_gets_a_remedy_that_differs(env):
    extra = [
        'jaxlib==0.4.34; extra == "cuda12"',
        'jax-cuda12-plugin<=0.4.35,>=0.4.34; extra == "cuda12"',
    ]
    env.record_package("jax", "0.4.35", "jaxlib<=0.4.35,>=0.4.34", *extra)
    env.record_package("jaxlib", "0.4.34")
    env.record_package("jax-cuda12-plugin", "0.4.35")
    status, _, remedy = problems(env)[0]
    assert (status, remedy.partition(" install ")[2]) == (
        "warn",
        "jaxlib==0.4.35 jax-cuda12-plugin==0.4.35` (not tried).",
    )


def test_condas_records_are_judged_and_conda_is_the_remedy(env):
    needs = [
        "jaxlib >=0.5.1,<=0.5.2",
        "python_abi 3.12.* *_cp312",
        "__glibc >=2.17",
        "tzdata 2025b|2025c",
    ]
    conda_record(env, "jax", "0.5.2", depends=needs, constrains=["cudnn >=9", "absent <1"])
    for name, version in {"jaxlib": "0.5.2", "python_abi": "3.12", "tzdata": "2025b"}.items():
        conda_record(env, name, version)
    assert problems(env) == []
    conda_record(env, "cudnn", "8.9")
    assert problems(env) == [
        (
            "fail",
            "cudnn 8.9 does not go with jax 0.5.2",
            f"Run `conda install -p {env} 'cudnn>=9' jax==0.5.2` (not tried).",
        )
    ]


@pytest.mark.parametrize(
    ("installer", "is_condas"), [(None, True), (b"pip\n", True), (b"uv", False)]
)
def test_a_conda_package_is_known_by_its_record(stack, installer, is_condas):
    for name in ("jax", "jaxlib"):
        path = f"lib/python3.12/site-packages/{name}-0.5.3.dist-info/INSTALLER"
        built_with = {"_path": path, "sha256": hashlib.sha256(b"pip\n").hexdigest()}
        conda_record(stack, name, "0.5.3", paths_data={"paths": [built_with]})
        if installer:
            (stack.prefix / path).write_bytes(installer)
    assert (problems(stack) == []) == is_condas


def test_another_jax_in_the_user_site(stack, home):
    folder = home / ".local/lib/python3.12/site-packages/jax-0.4.38.dist-info"
    folder.mkdir(parents=True)
    (folder / "METADATA").write_text("Name: jax\nRequires-Dist: jaxlib==0.4.38\n")
    conda_record(stack, "jax", "0.5.3")
    found = problems(stack)
    assert [case for _, case, _ in found] == [
        "jax is imported from the user site, and not from the environment",
        "jaxlib 0.5.3 does not go with jax 0.4.38 (from the user site)",
    ]
    assert all("PYTHONNOUSERSITE=1" in remedy for _, _, remedy in found)


def test_pythonpath_is_no_fault_where_it_hides_nothing(stack, tmp_path):
    (tmp_path / "modules").mkdir()
    (stack.site / "jaxlib-0.5.3.dist-info").rename(tmp_path / "modules/jaxlib-0.5.3.dist-info")
    found = doctor(stack, "versions", "--strict", status=0, PYTHONPATH=str(tmp_path / "modules"))
    assert "jaxlib 0.5.3 (from PYTHONPATH)" in found["versions"]["summary"]


def test_two_records_of_one_package(stack):
    stack.record_package("ml_dtypes", "0.5.1")
    assert [case for _, case, _ in problems(stack)] == [
        "ml-dtypes has two records, so its files may be mixed"
    ]


@pytest.mark.parametrize(
    "metadata", [None, b"", b"\xff\0\xfe", b"Name: a\nRequires-Dist: jax (>=0.4.*,\n"]
)
def test_broken_metadata_is_a_finding_beside_the_others(stack, metadata):
    path = stack.record_package("a", "1.0") / "METADATA"
    path.unlink() if metadata is None else path.write_bytes(metadata)
    conda_record(stack, "b", "1.0").write_text('{"depends": ["jax')
    stack.record_package("flax", "0.12.0", "jax>=0.7.1")
    assert [case.split(",")[0] for _, case, _ in problems(stack)] == [
        "flax 0.12.0 does not go with jax 0.5.3",
        "the metadata of a is broken",
        "the metadata of b is broken",
    ]


def test_metadata_with_a_byte_order_mark_and_crlf(stack):
    text = (
        "\ufeffName: flax\r\nRequires-Dist: jax>=0.7\r\n\r\nRequires-Dist: only-in-the-readme\r\n"
    )
    (stack.record_package("flax", "0.12.0") / "METADATA").write_bytes(text.encode())
    assert [case for _, case, _ in problems(stack)] == ["flax 0.12.0 does not go with jax 0.5.3"]


@pytest.mark.parametrize(
    ("installer", "beside", "command"),
    [
        ("pip", "", "bin/python -m pip install"),
        ("uv", "", "uv pip install -p"),
        ("uv", "uv.lock", "uv add"),
        ("Poetry 2.1", "", "poetry add"),
    ],
)
def test_the_command_is_for_the_installer(stack, installer, beside, command):
    (stack.site / "jax-0.5.3.dist-info/INSTALLER").write_text(installer)
    (stack.prefix.parent / (beside or "other")).touch()
    (stack.site / "ml_dtypes-0.5.0.dist-info").rename(stack.site / "other-0.5.0.dist-info")
    ((_, _, remedy),) = problems(stack)
    assert command in remedy


def test_of_two_records_the_one_that_describes_the_files_counts(jax_env):
    environment = jax_env()
    environment.record_package("jax", "0.4.30", "jaxlib==0.4.30")
    ((status, _, remedy),) = problems(environment)
    assert (status, "jax-0.4.30.dist-info`" in remedy, "jax==0.10.2" in remedy) == (
        "warn",
        True,
        True,
    )


def test_a_package_that_has_lost_its_files_is_to_be_reinstalled(jax_env):
    environment = jax_env()
    (environment.site_packages / "opt_einsum").unlink()
    found = causes(doctor(environment, "backend", status=1)["backend"])
    assert re.search(r"opt-einsum \S+ has lost files.*--force-reinstall", found)


def test_a_script_that_hides_a_dependency_is_named_and_not_its_user(jax_env, tmp_path):
    (tmp_path / "numpy.py").touch()
    found = doctor(jax_env(), "versions,imports", status=1, PYTHONPATH=str(tmp_path))
    for check in found.values():
        assert (check["status"], "numpy is imported from PYTHONPATH" in check["summary"]) == (
            "fail",
            True,
        )


def commands_in(remedy):
    found = re.findall(r"`[^`]* install ([^`]*)`", remedy)
    return [[word for word in shlex.split(text) if word[0] not in "-/"] for text in found]


@pytest.mark.parametrize(
    ("jax", "jaxlib", "need", "wanted"),
    [
        ("0.4.29", "0.4.38", "jax", [["jaxlib==0.4.29"], ["jax==0.4.38"]]),
        ("0.4.29", "0.4.38", "jax<=0.4.31", [["jaxlib==0.4.29"]]),
        ("0.4.29", "0.4.38", "jaxlib>=0.4.35", [["jax==0.4.38"]]),
        ("0.6.2", "0.5.3", "jax", [["jaxlib==0.6.2"]]),
        ("0.6.2", "0.5.3", "jaxlib<0.6", [["jax==0.5.3"]]),
        ("0.3.25", "0.4.38", "jax", [["jax==0.4.38"]]),  # jaxlib 0.3.25 has no wheel
    ],
)
def test_jaxlib_follows_jax_unless_a_package_needs_the_other_way(env, jax, jaxlib, need, wanted):
    env.record_package("jax", jax, f"jaxlib=={jax}")
    env.record_package("jaxlib", jaxlib)
    env.record_package("orbits", "1.0", need)
    ((_, _, remedy),) = problems(env)
    assert commands_in(remedy) == wanted


@pytest.mark.parametrize(
    ("installed_too", "wanted"),
    [
        ([], ["jaxlib<=0.4.23", "numpy<2.0", "scipy<1.13"]),
        (["jaxlib"], ["numpy>=1.22,<2.0", "scipy>=1.9,<1.13", "jax==0.4.23"]),
    ],
)
def test_an_old_jax_gets_a_numpy_and_a_scipy_that_it_can_use(env, installed_too, wanted):
    env.record_package("jax", "0.4.23", "numpy>=1.22", "scipy>=1.9")
    for name in installed_too:
        env.record_package(name, "0.4.23")
    assert commands_in(problems(env)[0][2]) == [wanted]


def test_no_command_moves_a_jax_that_pip_has_laid_over_condas(stack):
    conda_record(stack, "jax", "0.6.2")
    (stack.site / "jaxlib-0.5.3.dist-info").rename(stack.site / "jaxlib-0.6.2.dist-info")
    (_, case, remedy), *_ = problems(stack)
    assert (case, remedy[:12]) == ("jaxlib 0.6.2 does not go with jax 0.5.3", "Remove these")


def test_one_command_adds_all_that_a_package_lacks(stack):
    stack.record_package("orbits", "1.0", "jax", "h5py", "pandas>=2")
    commands = [commands_in(remedy) for _, _, remedy in problems(stack)]
    assert commands == [[["h5py", "pandas>=2", "jax==0.5.3"]]] * 2


def test_a_package_that_is_required_from_a_repository_is_not_asked_of_an_index(stack):
    stack.record_package("orbits", "1.0", "jax", "h5py", "inner @ git+https://example.org/inner")
    from_an_index, from_a_repository = (remedy for _, _, remedy in problems(stack))
    assert commands_in(from_an_index) == [["h5py", "jax==0.5.3"]]
    assert from_a_repository.endswith("Install orbits again, with its requirements.")


def test_a_library_from_conda_goes_back_to_a_release_that_accepts_this_jax(env):
    """conda's record of such a library lacks the limit that its wheel has."""
    for name in ("jax", "jaxlib"):
        env.record_package(name, "0.4.38")
    (env.record_package("optax", "0.2.8", "jax>=0.5.3") / "INSTALLER").write_text("conda")
    conda_record(env, "optax", "0.2.8")
    ((_, _, remedy),) = problems(env)
    assert "'optax<=0.2.4'" in remedy


def test_conda_gets_the_lower_limits_that_pips_packages_put_on_jax(env):
    for name in ("jax", "jaxlib"):
        conda_record(env, name, "0.4.38")
        (env.record_package(name, "0.4.38") / "INSTALLER").write_text("conda")
    env.record_package("orbax-checkpoint", "0.11.5", "jax>=0.4.34")
    log = "AttributeError: 'EvalTrace' object has no attribute 'level'"
    log = f'Traceback (most recent call last):\n  File "/job/a.py", line 1, in f\n{log}'
    (cause,) = explained(env, log)
    assert " 'jax>=0.4.34,<0.4.36'" in cause["remedy"]
