"""A committed xla.yaml under real uv and conda, and a module file under real Lmod."""

import os
import re
import shutil
import sys

import pytest
from support import environments
from support.projects import DEBUG, PLAIN, fresh_clone, jax_path, seen_by_jax
from support.tools import ROOT, installed, run, tool, wheel

pytestmark = pytest.mark.integration


def test_uv(tmp_path):
    manifest = f'[project]\nname = "m"\nversion = "1"\nrequires-python = ">=3.12"\ndependencies = ["conda-xla-env @ file://{wheel()}", "jax==0.10.2"]\n'
    clone = fresh_clone(tmp_path, {"pyproject.toml": manifest})
    uv = [tool("uv"), "run", "--python", sys.executable, "--project", clone]
    for _ in range(2):
        shutil.rmtree(clone / ".venv", ignore_errors=True)
        assert seen_by_jax(*uv, "python", clone / "train.py") == PLAIN
        assert seen_by_jax(*uv, "python", clone / "train.py", CONDA_XLA_PROFILE="debug") == DEBUG
    assert "No problems" in seen_by_jax(*uv, "conda-xla", "check", "--strict")
    by_call = "import conda_xla_env; conda_xla_env.apply(profile='debug'); import jax; print(len(jax.devices()))"
    assert seen_by_jax(*uv, "python", "-c", by_call) == "5"

    flags = [clone / ".venv/bin/python", "-c", "import os; print('XLA_FLAGS' in os.environ)"]
    for option, is_on in (
        ("--remove", False),
        (None, True),
        ("--no-startup-hook", False),
        ("--startup-hook", True),
    ):
        run(*uv, "conda-xla", "init", *filter(None, [option]))
        assert seen_by_jax(*flags) == str(is_on)
    (clone / "xla.yaml").write_text("xla_flags: [")
    done = run(*flags)
    assert (done.stdout, done.stderr.count("\n")) == ("False\n", 1)


def test_with_no_project_the_packages_hook_loads_nothing(tmp_path):
    environment = environments.venv(tmp_path / "venv").with_package()
    environment.write("presets: [dali]")
    code = "import os, sys; print('XLA_FLAGS' in os.environ, 'conda_xla_env' in sys.modules)"
    assert run(environment.python, "-c", code).stdout == "False False\n"


def test_conda_env_create_and_update_link_the_project(tmp_path):
    specification = "name: train\nchannels: [conda-forge]\ndependencies: [python=3.12]\n"
    clone = fresh_clone(tmp_path, {"environment.yml": specification})
    os.environ["CONDA_ENVS_PATH"] = str(tmp_path / "envs")
    conda, prefix = tool("conda", "conda-plugin"), tmp_path / "envs/train"
    for verb, is_deleted in (("create", True), ("create", False), ("update", False)):
        said = run(conda, "env", verb, "--quiet", cwd=clone).stderr
        assert f"this environment runs under {clone}/xla.yaml" in said
        assert not installed("conda-plugin").joinpath("etc/xla").exists()
        assert (
            seen_by_jax(conda, "run", "-n", "train", "python", clone / "train.py", **jax_path())
            == PLAIN
        )
        python = [prefix / "bin/python", clone / "train.py"]
        assert seen_by_jax(*python, CONDA_XLA_PROFILE="debug", **jax_path()) == DEBUG
        if is_deleted:
            shutil.rmtree(prefix)
        else:
            (prefix / "etc/xla/project").unlink()


def test_the_how_tos_module_file_under_lmod(tmp_path):
    environment = environments.venv(tmp_path / "envs/jax")
    environment.record_package("jaxlib", "0.10.2")
    environment.cli("init")
    how_to = (ROOT / "docs/how-to.md").read_text().partition("## Module files")[2]
    module, policy = re.findall(r"```(?:lua|yaml)\n(.*?)```", how_to, re.DOTALL)[:2]
    (tmp_path / "modules").mkdir()
    (tmp_path / "modules/jax.lua").write_text(module.replace("/shared", str(tmp_path)))
    (tmp_path / "xla-policy.yaml").write_text(policy)
    report = (
        "python -c \"import os; print(*map(os.environ.get, ['FI_PROVIDER', 'GPU_MAX_HW_QUEUES']))\""
    )
    script = f"""
        . {next(installed("lmod").glob("lmod/lmod/init/bash"))}; module use {tmp_path}/modules
        module load jax; {report}; SLURM_JOB_PARTITION=mi300 {report}
        module unload jax; echo "${{CONDA_XLA_SITE_POLICY-unset}} ${{FI_PROVIDER-unset}}"
    """
    assert run(tool("bash"), "-c", script).stdout == "cxi None\ncxi 2\nunset unset\n"
