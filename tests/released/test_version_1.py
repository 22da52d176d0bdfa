"""What commit 9d88f54 stored and printed keeps working. That commit made samples/, except
for samples/bcddbec/.

Never regenerate a sample. @NAME@ stands for what differs between machines.
"""

import json
import os
import socket
import sys
from pathlib import Path

import pytest
from support import documents, environments
from support.shells import SHELLS, Script, without_state
from support.tools import ROOT, run

SAMPLES = Path(__file__).with_name("samples")
OPEN_SHELLS = json.loads((SAMPLES / "shells.json").read_text())
DOCUMENTS = json.loads((SAMPLES / "json-fields.json").read_text())
BLOCKS = json.loads((SAMPLES / "venv-blocks.json").read_text())
FLAG = "--xla_gpu_autotune_level=0"
PRINT_FLAGS = "import os; print(os.environ.get('XLA_FLAGS'))"
DIALECTS = [
    "dash",
    *(pytest.param(name, marks=pytest.mark.integration) for name in ("fish", "tcsh", "pwsh")),
]


def install(folder, destination):
    for sample in (SAMPLES / folder).rglob("*.*"):
        if sample.is_file():
            path = destination / str(sample.relative_to(SAMPLES / folder)).removesuffix(".txt")
            path.parent.mkdir(parents=True, exist_ok=True)
            text = sample.read_text().replace("@PYTHON@", sys.executable)
            path.write_text(text.replace("@PACKAGE_HOME@", str(ROOT)))


def open_shell(environment, name):
    environment.record_package("jaxlib", "0.10.2")
    environment.write((SAMPLES / "policies" / name).read_bytes())
    active = dict(OPEN_SHELLS[name]["active"])
    record = active["CONDA_XLA_STATE"].replace("@PREFIX@", str(environment))
    return active | {"CONDA_XLA_STATE": record.replace("@HOST@", os.uname().nodename)}


@pytest.mark.parametrize("name", OPEN_SHELLS)
def test_a_policy_gives_the_same_variables_and_can_be_edited(env, name, home):
    active = open_shell(env, name)
    own = OPEN_SHELLS[name]["before"] | {"HOME": "/home/me", "XDG_CACHE_HOME": str(home)}
    assert env.json("show", env=own)["variables"] == without_state(active)
    env.cli("set", "NCCL_NEW=1")
    assert env.json("show", env=own)["variables"] == without_state(active) | {"NCCL_NEW": "1"}


@pytest.mark.parametrize("name", OPEN_SHELLS)
def test_an_open_shell_is_still_current_and_is_undone_exactly(env, name, home):
    active = open_shell(env, name)
    install("conda", env.prefix)
    shell = active | {"CONDA_PREFIX": str(env), "HOME": "/home/me", "XDG_CACHE_HOME": str(home)}
    assert "stale-state" not in [f["code"] for f in env.json("check", env=shell)["findings"]]
    assert env.activate(**shell, CONDA_XLA_DISABLE="1") == (OPEN_SHELLS[name]["before"], "")


@pytest.mark.parametrize("shell", DIALECTS)
def test_the_shims_of_a_conda_environment(env, shell, tmp_path):
    install("conda", env.prefix)
    env.write(f"xla_flags: [{FLAG}]")
    script = Script(shell, tmp_path)
    for step in ("activate", "deactivate"):
        shim = f"{env}/etc/conda/{step}.d/conda-xla-env-init.{SHELLS[shell].extension}"
        script.add(f"{script.shell.source} {shim}")
        script.report(step)
    seen, done = script.run(CONDA_PREFIX=str(env), XLA_FLAGS="--mine")
    assert without_state(seen["activate"]) == {"XLA_FLAGS": f"{FLAG} --mine"}
    assert (seen["deactivate"], done.stderr) == ({"XLA_FLAGS": "--mine"}, "")
    assert len(env.json("init", "--remove")["changed"]) == 8


@pytest.fixture
def venv(tmp_path):
    environment = environments.venv(tmp_path / "venv")
    environment.write(f"xla_flags: [{FLAG}]")
    environment.scripts = {path: path.read_text() for path in tmp_path.glob("venv/bin/*ctivate*")}
    for path, text in environment.scripts.items():
        leave, enter = BLOCKS[path.name.lower()]
        lines = text.removesuffix("\n").split("\n")
        opening = ("deactivate ()", "function deactivate", "function global:deactivate")
        at = next((n for n, line in enumerate(lines) if line.startswith(opening)), -1)
        lines[at] += leave
        path.write_text("\n".join(lines) + enter + "\n" * text.endswith("\n"))
    install("venv", environment.prefix)
    install("site-packages", next(environment.prefix.glob("lib/*/site-packages")))
    return environment


@pytest.mark.parametrize("shell", DIALECTS)
def test_the_blocks_of_a_venv(venv, shell, tmp_path):
    name = f"activate.{SHELLS[shell].extension}".removesuffix(".sh")
    script = Script(shell, tmp_path)
    script.source_path_in("ACTIVATE")
    script.report("active")
    script.add("deactivate")
    script.report("after")
    (path,) = (path for path in venv.scripts if path.name.lower() == name)
    seen, done = script.run(ACTIVATE=str(path))
    assert without_state(seen["active"]) == {"XLA_FLAGS": FLAG}
    assert (seen["after"], done.stderr) == ({}, "")


def test_the_start_up_hook_cold_and_warm(venv):
    for _ in range(2):
        done = run(venv.python, "-c", PRINT_FLAGS)
        assert (done.stdout, done.stderr) == (f"{FLAG}\n", "")


def test_init_upgrades_a_venv_and_takes_everything_out(venv):
    venv.cli("init")
    assert run(venv.python, "-c", PRINT_FLAGS).stdout == f"{FLAG}\n"
    venv.cli("init", "--remove")
    assert {path: path.read_text() for path in venv.scripts} == venv.scripts
    assert run(venv.python, "-c", PRINT_FLAGS).stdout == "None\n"


def assert_keeps_its_fields(title, printed):
    assert printed["status"] == DOCUMENTS[title]["status"]
    assert set(DOCUMENTS[title]["fields"]) - set(printed["fields"]) == set()


@pytest.mark.parametrize("title", documents.STATIC)
def test_a_json_document_keeps_its_fields(env, title):
    env.record_package("jaxlib", "0.10.2")
    env.write(documents.POLICY)
    assert_keeps_its_fields(title, documents.printed_by(env, *documents.STATIC[title]))


@pytest.mark.parametrize("title", documents.WITH_JAX)
def test_a_report_of_the_reproducers_keeps_its_fields(jax_env, title):
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    variables = {"XLA_FLAGS": documents.FAST_MATH, "JAX_COORDINATOR_ADDRESS": address}
    printed = documents.printed_by(jax_env("0.10.2"), *documents.WITH_JAX[title], **variables)
    assert_keeps_its_fields(title, printed)
