"""The plugin, the installs that the contract names, and the hosts' `run` commands."""

import json
import os
import shutil

import pytest
from support import environments
from support.tools import DEV, ROOT, installed, run, tool, wheel

pytestmark = pytest.mark.integration

TRANSCRIPT = """
set -euo pipefail
eval "$("$CONDA" shell.bash hook)"
$XLA init -n train >&2
$XLA set -n train xla_gpu_enable_command_buffer= gc_guard=log >&2
export XLA_FLAGS=--xla_dump_hlo_as_text; conda activate train
echo $XLA_FLAGS
python -c 'import jax; print(jax.config.jax_array_garbage_collection_guard)'
conda deactivate; echo $XLA_FLAGS
"""
PRINTED = "--xla_gpu_enable_command_buffer= --xla_dump_hlo_as_text\nlog\n--xla_dump_hlo_as_text\n"
POLICY = "xla_flags: [--xla_gpu_autotune_level=0]\n"


@pytest.fixture
def train(tmp_path):
    os.environ["CONDA_ENVS_PATH"] = str(tmp_path / "envs")
    environment = environments.conda_with_python(tmp_path / "envs/train")
    (jax,) = installed("jax/0.10.2").glob("lib/*/site-packages")
    for entry in jax.glob("[!_]*"):
        (environment.prefix / "lib/python3.12/site-packages" / entry.name).symlink_to(entry)
    return environment


def transcript(base, command):
    environ = {**os.environ, "CONDA": tool("conda", base), "XLA": command}
    done = run(tool("bash"), "-c", TRANSCRIPT, env=environ)
    assert "warning" not in done.stderr
    return done.stdout


@pytest.mark.parametrize("base", ["conda-plugin", "conda-oldest"])
def test_the_main_job_with_the_wheel_in_base_only(base, train):
    assert transcript(base, "conda xla") == PRINTED
    assert not list(train.prefix.glob("lib/*/site-packages/conda_xla_env*"))


def test_the_main_job_from_a_git_url_in_the_environment_only(train, git_url):
    train.pip("install", git_url)
    assert transcript("conda", f"{train}/bin/conda-xla") == PRINTED
    assert not list(train.prefix.glob("etc/conda/*/*-init.*"))


def test_installed_in_both_with_different_versions_the_policy_applies_once(train):
    run(tool("conda", "conda-plugin"), "xla", "init", "-n", "train")
    train.with_package()
    version = train.prefix / "lib/python3.12/site-packages/conda_xla_env/__init__.py"
    changed = version.read_text().replace('__version__ = "', '__version__ = "9')
    version.unlink()  # it is a hard link into uv's cache
    version.write_text(changed)
    train.write("xla_flags: [--xla_gpu_graph_level=0, --xla_disable_hlo_passes=a]\n")
    done = run(tool("conda", "conda-plugin"), "run", "-n", "train", "printenv", "XLA_FLAGS")
    assert done.stdout.strip() == "--xla_disable_hlo_passes=a"
    assert done.stderr.count("is withheld") == 1


@pytest.mark.parametrize(
    ("manager", "home"), [("conda", "conda"), ("mamba", "conda"), ("micromamba", "tools")]
)
def test_run_commands_apply_it_and_keep_stdout_clean(manager, home, env):
    env.write(POLICY)
    env.cli("init")
    environ = {**os.environ, "XLA_FLAGS": "--mine"}
    done = run(tool(manager, home), "run", "-p", env, "printenv", "XLA_FLAGS", env=environ)
    assert done.stdout.strip() == "--xla_gpu_autotune_level=0 --mine"


def test_pixi_run_applies_it_and_loses_no_line_of_the_users_flags(tmp_path):
    platform = json.loads(run(tool("pixi"), "info", "--json").stdout)["platform"]
    manifest = tmp_path / "pixi.toml"
    manifest.write_text(f'[workspace]\nname = "t"\nchannels = []\nplatforms = ["{platform}"]\n')
    run(tool("pixi"), "install", cwd=tmp_path)
    environment = environments.Environment(tmp_path / ".pixi/envs/default")
    environment.write(POLICY + """env: {NCCL_TEXT: 'it''s "q" $(touch pwned) ! é'}""")
    environment.cli("init")
    command = [tool("pixi"), "run", "printenv", "XLA_FLAGS", "NCCL_TEXT"]
    for theirs, merged in (("", ""), ("--a='x y'", " --a='x y'"), ("--a\n  --b\n", " --a --b")):
        done = run(*command, cwd=tmp_path, env={**os.environ, "XLA_FLAGS": theirs})
        assert (
            done.stdout == f"""--xla_gpu_autotune_level=0{merged}\nit's "q" $(touch pwned) ! é\n"""
        )


def test_a_clone_applies_its_own_policy(env, tmp_path):
    env.write("xla_flags: [--xla_dump_to=$CONDA_PREFIX]\n")
    env.cli("init")
    conda, clone = tool("conda", "conda"), tmp_path / "clone"
    run(conda, "create", "--yes", "--offline", "--clone", env, "-p", clone)
    shutil.rmtree(env.prefix)
    assert (
        run(conda, "run", "-p", clone, "printenv", "XLA_FLAGS").stdout.strip()
        == f"--xla_dump_to={clone}"
    )


@pytest.mark.parametrize("base", ["conda-plugin", "conda-oldest"])
def test_the_plugin_passes_arguments_and_status_through(base, env):
    conda = tool("conda", base)
    done = run(
        conda,
        "xla",
        "run",
        "-p",
        env,
        "--",
        "sh",
        "-c",
        'echo "$@"; exit 7',
        "",
        "--json",
        "-n",
        status=7,
    )
    assert done.stdout == "--json -n\n"
    assert json.loads(run(conda, "xla", "show", "-n", "base", "--json").stdout)["prefix"] == str(
        DEV / base
    )
    assert "did you mean base?" in run(conda, "xla", "show", "-n", "bsae", status=2).stderr


@pytest.mark.parametrize("base", ["conda-plugin", "conda-oldest"])
def test_conda_doctor_reports_on_the_policy(base, env):
    env.write("gc_gaurd: log\n")
    assert "did you mean gc_guard?" in run(tool("conda", base), "doctor", "-p", env).stdout
    env.write("gc_guard: log\n")
    assert f"run `conda xla init -p {env}`" in run(tool("conda", base), "doctor", "-p", env).stdout
    env.cli("init")
    assert "The XLA policy is valid" in run(tool("conda", base), "doctor", "-p", env).stdout


def test_other_conda_commands_import_only_the_plugin_module():
    python = tool("python", "conda-plugin")
    log = run(python, "-v", "-m", "conda", "info").stderr
    imported = {
        line.split("'")[1] for line in log.splitlines() if line.startswith("import 'conda_xla")
    }
    assert imported == {"conda_xla_env", "conda_xla_env.plugin"}


def test_the_wheel_ships_every_shim():
    listing = run(tool("python"), "-m", "zipfile", "-l", wheel()).stdout
    for shim in ROOT.glob("activate.d/*/*"):
        assert f"data/etc/conda/{shim.parent.name}.d/{shim.name}" in listing
