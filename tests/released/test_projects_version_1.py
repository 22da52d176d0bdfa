"""What commit bcddbec stored for a project keeps working. That commit made samples/bcddbec/.

Never regenerate a sample. @NAME@ stands for what differs between machines.
"""

import json
import os
import sys
from pathlib import Path

import pytest
from support import environments
from support.shells import without_state
from support.tools import ROOT, run, tool

from conda_xla_env.environment.facts import Facts

SAMPLES = Path(__file__).with_name("samples") / "bcddbec"
SHELLS = json.loads((SAMPLES / "shells.json").read_text())
ASSIGNS = """
import os
os.environ["XLA_FLAGS"] = "--xla_dump_hlo_as_text"
__import__("jax_plugins._conda_xla_env_init", fromlist="*").initialize()
print(os.environ["XLA_FLAGS"])
"""


class Project:
    def __init__(self, folder):
        self.venv = environments.venv(folder / "envs/far/from/it")
        self.site = self.venv.record_package("jaxlib", "0.10.2").parent
        self.file = folder / "project/xla.yaml"
        self.fields = {
            "@PREFIX@": self.venv,
            "@PROJECT@": self.file.parent,
            "@PYTHON@": sys.executable,
            "@PACKAGE_HOME@": ROOT,
            "@HOST@": os.uname().nodename,
            "@CPU@": Facts(str(self.venv), {}).processor,
        }
        self.install("project", self.file.parent)
        self.install("prefix", self.venv.prefix)
        os.environ.update(XDG_CACHE_HOME=os.environ["HOME"], HOME="/home/me")

    def filled(self, text):
        for mark, value in self.fields.items():
            text = text.replace(mark, str(value))
        return text

    def install(self, name, destination):
        for sample in filter(Path.is_file, (SAMPLES / name).rglob("*")):
            path = destination / str(sample.relative_to(SAMPLES / name)).removesuffix(".txt")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(self.filled(sample.read_text()))

    def shell(self, profile, kind):
        variables = {name: self.filled(value) for name, value in SHELLS[profile][kind].items()}
        return variables | {"CONDA_XLA_PROFILE": profile}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize("profile", SHELLS)
def test_the_linked_file_gives_the_same_variables_and_can_be_edited(project, profile):
    before, expected = project.shell(profile, "before"), without_state(SHELLS[profile]["active"])
    assert project.venv.json("show", env=before)["variables"] == expected
    text = project.file.read_text()
    project.venv.cli("set", "--profile", profile, "NCCL_NEW=1")
    assert project.venv.json("show", env=before)["variables"] == expected | {"NCCL_NEW": "1"}
    assert set(text.splitlines()) <= set(project.file.read_text().splitlines())


@pytest.mark.parametrize("profile", SHELLS)
def test_an_open_shell_is_still_current_and_its_hook_undoes_it_exactly(project, profile):
    project.install("hook-of-init", project.site)
    shell = project.shell(profile, "active") | {"VIRTUAL_ENV": str(project.venv)}
    codes = [finding["code"] for finding in project.venv.json("check", env=shell)["findings"]]
    assert "stale-state" not in codes
    script = '. "$VIRTUAL_ENV/etc/xla/hooks/leave.sh"; env'
    lines = run(tool("dash"), "-c", script, env=os.environ | shell).stdout.splitlines()
    after = dict(line.split("=", 1) for line in lines)
    assert {name: after[name] for name in SHELLS[profile]["active"] if name in after} == (
        SHELLS[profile]["before"]
    )


def test_the_hook_of_init_merges_for_a_job_that_the_old_run_started(project):
    project.install("hook-of-init", project.site)
    shell = project.shell("fast", "under run")
    printed = run(project.venv.python, "-c", ASSIGNS, env=os.environ | shell).stdout
    ours = shell["XLA_FLAGS"].removesuffix(SHELLS["fast"]["before"]["XLA_FLAGS"])
    assert "--xla_gpu_enable_command_buffer= " in ours
    assert printed == f"{ours}--xla_dump_hlo_as_text\n"


def test_the_packages_own_hook_applies_the_linked_file_cold_and_warm(project):
    project.install("hook-of-the-package", project.site)
    (project.site / "0-package.pth").write_text("\n".join([str(ROOT), *sys.path]))
    code, shell = "import os; print(os.environ['XLA_FLAGS'])", project.shell("fast", "before")
    for _ in range(2):
        printed = run(project.venv.python, "-c", code, env=os.environ | shell).stdout
        assert printed == SHELLS["fast"]["active"]["XLA_FLAGS"] + "\n"
