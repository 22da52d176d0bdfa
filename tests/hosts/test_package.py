"""The conda package, built by rattler-build and installed from a local channel, and the QA suite."""

import json
import os
import shutil
from xml.etree import ElementTree

import pytest
import yaml
from support import environments
from support.projects import DEBUG, PLAIN, fresh_clone, jax_path, seen_by_jax
from support.tools import DEV, NEWEST, ROOT, SCATTER_BUG, run, tool

from conda_xla_env import __version__

pytestmark = pytest.mark.integration

GRAPHS_OFF = "--xla_gpu_enable_command_buffer="


def bash(script, conda, **variables):
    prologue = f'set -euo pipefail; eval "$({conda} shell.bash hook)"\n'
    done = run(
        tool("bash"),
        "-c",
        prologue + script,
        env=os.environ | {n: str(v) for n, v in variables.items()},
    )
    return [line[2:] for line in done.stdout.splitlines() if line.startswith("> ")], done


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("channel")
    environ = os.environ | {"RATTLER_CACHE_DIR": str(DEV / "rattler")}
    for recipe in ("recipe", "recipe/example-policy"):
        options = ["--channel", "conda-forge", "--output-dir", folder]
        run(
            tool("rattler-build"),
            "build",
            "--recipe",
            ROOT / recipe / "recipe.yaml",
            *options,
            env=environ,
        )
    return f"--yes --quiet --override-channels -c file://{folder} -c conda-forge"


def test_the_recipe_has_the_packages_version():
    assert (
        yaml.safe_load((ROOT / "recipe/recipe.yaml").read_text())["context"]["version"]
        == __version__
    )


@pytest.mark.xdist_group("package")
def test_in_a_plain_environment_through_install_policy_packages_and_removal(channel, tmp_path):
    environment = environments.conda_with_python(tmp_path / "env")
    environment.write("gc_guard: log")
    script = f"""
        say() {{ echo "> $XLA_FLAGS ${{JAX_ARRAY_GARBAGE_COLLECTION_GUARD-unset}}"; }}
        export XLA_FLAGS=--mine; conda activate {environment}; say
        conda install {channel} conda-xla-env; say
        conda install {channel} example-xla-policy; say
        conda remove {channel} example-xla-policy; say
        conda deactivate; say
        conda activate {environment}; conda remove {channel} conda-xla-env; conda deactivate; say
    """
    said, _ = bash(script, tool("conda", "conda"))
    assert said == [
        "--mine unset",
        "--mine log",
        f"{GRAPHS_OFF} --mine log",
        "--mine log",
        "--mine unset",
        "--mine log",
    ]


@pytest.mark.xdist_group("package")
def test_in_base_it_runs_the_main_job_and_warns_after_an_install(channel, tmp_path):
    run(
        tool("micromamba"),
        "create",
        *channel.split(),
        "-p",
        tmp_path / "base",
        "python=3.12",
        "conda",
        "conda-xla-env",
    )
    script = f"""
        conda create {channel} -n train python=3.12
        conda xla init -n train
        conda xla set -n train xla_gpu_enable_command_buffer= gc_guard=log xla_gpu_graph_level=0
        conda install {channel} -n train 'jaxlib=0.7.2=cpu*' jax
        export XLA_FLAGS=--xla_dump_hlo_as_text; conda activate train 2>/dev/null
        echo "> $XLA_FLAGS"
        python -c 'import jax; print(">", jax.config.jax_array_garbage_collection_guard)'
        conda xla doctor versions flags >/dev/null
        conda deactivate; echo "> $XLA_FLAGS"
    """
    said, done = bash(script, tmp_path / "base/bin/conda")
    assert said == [f"{GRAPHS_OFF} --xla_dump_hlo_as_text", "log", "--xla_dump_hlo_as_text"]
    assert done.stderr.count("xla_gpu_graph_level is withheld: jaxlib 0.7.2") == 1


@pytest.mark.timeout(600)
@pytest.mark.xdist_group("qa")
def test_the_qa_suite_passes_and_leaves_the_shell_as_it_found_it(tmp_path):
    environment = environments.conda_with_python(tmp_path / "env")
    environment.pip(
        "install", "--compile-bytecode", "nbconvert", "ipykernel", f"jax=={SCATTER_BUG}"
    )
    environment.pip("uninstall", "jax", "jaxlib")  # the suite's own pip then has little to fetch
    script = """
        set +u
        snapshot() { env | grep -E '^(XLA_|JAX_|CONDA_XLA|LD_LIBRARY_PATH|CONDA_PREFIX=|PATH=)' | sort; }
        suite() { before=$(snapshot); . "$SUITE" "$@"; set +x; diff <(echo "$before") <(snapshot); }
        suite "$PREFIX" $RELEASES
        export XLA_FLAGS=--xla_gpu_autotune_level=0 REPORTS=$REPORTS/own
        suite "$PREFIX" "${RELEASES##* }"
    """
    variables = {
        "SUITE": ROOT / "qa/test.sh",
        "PREFIX": environment,
        "REPORTS": tmp_path,
        "PIP_CACHE_DIR": DEV / "pip",
    }
    bash(script, tool("conda", "conda-plugin"), RELEASES=f"{SCATTER_BUG} {NEWEST}", **variables)
    notebooks = [
        (tmp_path / f"{name}.ipynb").read_text()
        for name in (f"indexing-{SCATTER_BUG}", f"indexing-{NEWEST}", f"own/indexing-{NEWEST}")
    ]
    assert [text.count("scatter_determinism_expander=false") for text in notebooks] == [1, 0, 0]
    assert [text.count("--xla_gpu_autotune_level=0") for text in notebooks] == [0, 0, 1]
    suite = ElementTree.parse(tmp_path / f"doctor-{SCATTER_BUG}.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("24", "0")


@pytest.mark.xdist_group("package")
def test_a_pixi_project_whose_environments_choose_their_profiles(channel, tmp_path):
    platform = json.loads(run(tool("pixi"), "info", "--json").stdout)["platform"]
    local = next(word for word in channel.split() if word.startswith("file:"))
    manifest = f"""
        [workspace]
        channels = ["{local}", "conda-forge"]
        platforms = ["{platform}"]
        [dependencies]
        python = "3.12.*"
        conda-xla-env = "*"
        [feature.debug.activation.env]
        CONDA_XLA_PROFILE = "debug"
        CONDA_XLA_POLICY = "$PIXI_PROJECT_ROOT/job.yaml"
        [environments]
        debug = ["debug"]
    """
    clone = fresh_clone(tmp_path, {"pixi.toml": manifest, "job.yaml": "env: {NCCL_A: job}"})
    os.environ["PIXI_CACHE_DIR"] = str(DEV / "rattler")
    pixi = [tool("pixi"), "run", "--manifest-path", clone / "pixi.toml"]
    for _ in range(2):
        shutil.rmtree(clone / ".pixi", ignore_errors=True)
        assert seen_by_jax(*pixi, "python", clone / "train.py", **jax_path()) == PLAIN
        assert (
            seen_by_jax(*pixi, "-e", "debug", "python", clone / "train.py", **jax_path()) == DEBUG
        )
    assert seen_by_jax(*pixi, "-e", "debug", "printenv", "NCCL_A", "JAX_DEBUG_NANS") == "job\ntrue"
