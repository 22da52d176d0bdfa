"""The shims themselves, sourced as a host would, where the hosts' own quoting would get in the way."""

import os
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import environments
from support.shells import SHELLS, Script, without_state
from support.tools import run, tool

from conda_xla_env.activation.shells import render

pytestmark = pytest.mark.integration

AWKWARD = """it's "a" $(touch pwned) `x` !b é日本 \\ [c]*"""
NATIVE = [name for name in SHELLS if name != "xonsh"]  # xonsh has bash source the shims
DIALECTS = {"sh": "sh", "fish": "fish", "csh": "csh", "ps1": "powershell"}
POLICY = "xla_flags: [--xla_dump_to=$CONDA_PREFIX]\njax: {enable_x64: true}\n"


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """One environment that has the package, and one that it has wired, both with awkward paths."""
    folder = tmp_path_factory.mktemp("awkward")
    environments.venv(folder / "plain").with_package()
    own = environments.Environment(shutil.move(folder / "plain", folder / f"own {AWKWARD}"))
    wired = environments.empty_conda(folder / f"wired {AWKWARD}")
    for environment in (own, wired):
        environment.write(POLICY)
    run(own.python, "-m", "conda_xla_env", "init", "-p", wired)
    return {"conda-xla-env": own, "conda-xla-env-init": wired}


def there_and_back(shell, folder, environment, name, between=None, **variables):
    script = Script(shell, folder)
    script.source_path_in("ENTER")
    script.report("active")
    if between:
        between(script)
    script.source_path_in("LEAVE")
    script.report("after")
    for variable, step in (("ENTER", "activate"), ("LEAVE", "deactivate")):
        path = environment.prefix / f"etc/conda/{step}.d/{name}.{SHELLS[shell].extension}"
        variables[variable] = str(shutil.copy(path, folder / f"{step}{path.suffix}"))
    return script.run(CONDA_PREFIX=str(environment), **variables)


@pytest.mark.parametrize("name", ["conda-xla-env", "conda-xla-env-init"])
@pytest.mark.parametrize("shell", NATIVE)
def test_an_awkward_prefix_stays_text(shell, name, awkward, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    theirs = "--a=1\n  --b='x y'\n"
    seen, done = there_and_back(shell, tmp_path, awkward[name], name, XLA_FLAGS=theirs)
    quoted = str(awkward[name]).replace("\\", "\\\\").replace('"', '\\"')
    assert seen["active"]["XLA_FLAGS"] == f'--xla_dump_to="{quoted}" {theirs}'
    assert seen["after"] == {"XLA_FLAGS": theirs}
    assert (done.stdout, done.stderr) == ("", "")
    assert not (tmp_path / "pwned").exists()


@pytest.mark.parametrize("shell", ["bash", "dash", "zsh", "fish", "pwsh"])
def test_undo_works_where_the_host_resets_the_prefix_first(shell, awkward, tmp_path):
    own = awkward["conda-xla-env"]
    seen, _ = there_and_back(
        shell, tmp_path, own, "conda-xla-env", lambda s: s.set("CONDA_PREFIX", "")
    )
    assert "JAX_ENABLE_X64" in seen["active"]
    assert seen["after"] == {}


@pytest.mark.parametrize("name", ["conda-xla-env", "conda-xla-env-init"])
@pytest.mark.parametrize("shell", NATIVE)
def test_a_deleted_interpreter_gets_one_warning(shell, name, awkward, tmp_path):
    python = awkward["conda-xla-env"].python
    aside = python.rename(python.with_name("aside"))
    try:
        seen, done = there_and_back(shell, tmp_path, awkward[name], name, XLA_FLAGS="--mine")
    finally:
        aside.rename(python)
    assert seen["active"] == seen["after"] == {"XLA_FLAGS": "--mine"}
    assert done.stderr.count("conda-xla: warning") == 1
    assert f"{python} is gone, so no policy is applied" in done.stderr


@pytest.mark.parametrize("shell", NATIVE)
def test_a_broken_policy_and_a_damaged_state_leave_the_shell_alive(shell, env, tmp_path):
    env.cli("init")
    env.write("xla_flags: [unclosed\n")
    variables = {"XLA_FLAGS": "--mine", "CONDA_XLA_STATE": "1|/x|cut sho"}
    seen, done = there_and_back(shell, tmp_path, env, "conda-xla-env-init", **variables)
    assert seen["active"] == seen["after"] == {"XLA_FLAGS": "--mine"}
    damaged, broken = done.stderr.splitlines()
    assert "CONDA_XLA_STATE is damaged" in damaged
    assert f"{env.policy}:1:12: invalid YAML" in broken


@pytest.mark.parametrize("name", ["conda-xla-env", "conda-xla-env-init"])
def test_no_variable_function_or_argument_is_left_changed(name, awkward):
    script = """
        snapshot() { compgen -v -A function | grep -v -e '^BASH_' -e PIPESTATUS; }
        before=; before=$(snapshot)
        . "$CONDA_PREFIX/etc/conda/activate.d/$0.sh"; . "$CONDA_PREFIX/etc/conda/deactivate.d/$0.sh"
        diff <(echo "$before") <(snapshot); echo "$@"
    """
    environ = {**os.environ, "CONDA_PREFIX": str(awkward[name])}
    assert run(tool("bash"), "-euc", script, name, "one", "two", env=environ).stdout == "one two\n"


@pytest.mark.parametrize("shell", NATIVE)
@settings(max_examples=3)
@given(data=st.data())
def test_any_string_survives_the_shells_quoting(shell, data, tmp_path):
    special = st.sampled_from("'\"\\$`!\n\r\t #%^&*(){}[]<>|;~‘’“”")
    last = 0xFFFF if shell == "tcsh" else None  # its own setenv truncates the rest, and we warn
    ordinary = st.characters(exclude_characters="\0", exclude_categories=["Cs"], max_codepoint=last)
    texts = data.draw(st.lists(st.text(special | ordinary), min_size=150, max_size=150))
    variables = {
        f"XLA_{index}": text for index, text in enumerate([*texts, AWKWARD, "\\\n", "a\n"])
    }
    script = Script(shell, tmp_path)
    script.add(render(DIALECTS[script.shell.extension], variables))
    script.report("after")
    assert without_state(script.run()[0]["after"]) == variables
