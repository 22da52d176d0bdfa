"""One tour of activation's events, in every shell under conda and in bash under the mambas."""

import sys

import pytest
from support import environments
from support.shells import SHELLS, Script, without_state
from support.tools import installed, tool

pytestmark = pytest.mark.integration

HOSTILE = """it's "q" $(touch pwned) `touch pwned` !! a\\b é日本 ‘x’ ; & | * ~ #"""
A_FLAG = "--xla_gpu_enable_command_buffer="
A = {"XLA_FLAGS": A_FLAG, "JAX_ARRAY_GARBAGE_COLLECTION_GUARD": "log", "NCCL_TEXT": HOSTILE}
B = {"XLA_FLAGS": "--xla_gpu_autotune_level=0", "JAX_ENABLE_X64": "true"}
USERS = "--xla_dump_to='/a $(touch pwned) !é'  --xla_dump_hlo_as_text"
VERSION_1_STATE = "1|/old|host;0.4.35;1f;;XLA_FLAGS,=--mine,+--old ,5;JAX_OLD,,=1,0;end"

HOSTS = [f"conda-{shell}" for shell in SHELLS] + ["mamba-bash", "micromamba-bash"]


def hook(manager, script):
    if manager == "conda":
        script.add(script.shell.conda_hook.format(tool("conda", "conda")))
    else:
        program = tool(manager, "conda" if manager == "mamba" else "tools")
        script.add(f'eval "$({program} shell hook --shell bash)"')


def make_environments(folder):
    """conda itself breaks on a prefix with quotes or $; test_shims.py covers those."""
    a = environments.empty_conda(folder / "base only é")
    a.write(f"gc_guard: log\nxla_flags: [{A_FLAG}]\nenv:\n  NCCL_TEXT: |-\n    {HOSTILE}\n")
    a.cli("init")
    b = environments.conda_with_python(folder / "own-package").with_package()
    b.write("xla_flags: {xla_gpu_autotune_level: 0}\njax: {enable_x64: true}\n")
    late = environments.empty_conda(folder / "late")
    late.write("jax: {debug_nans: true}\n")
    return a, b, late, environments.empty_conda(folder / "plain")


def tour(manager, script, a, b, late, plain):
    def go(label, *words):
        line = " ".join(word if isinstance(word, str) else f'"{word}"' for word in words)
        if script.name == "xonsh" and "--stack" in words:  # conda's alias there lacks the option
            script.add(f"execx($($CONDA_EXE shell.xonsh {line}))")
        else:
            script.add(
                f"{manager} {line.replace('--stack', '-Stack') if script.name == 'pwsh' else line}"
            )
        script.report(label)

    def cli(*words):
        script.call(sys.executable, "-m", "conda_xla_env", *words)

    hook(manager, script)
    for _ in range(2):  # conda's hook activates base, and the mambas' may
        script.add(f"{manager} deactivate")
    go("A over the user's", "activate", a)
    go("the user's again", "deactivate")
    script.set("XLA_FLAGS", "")
    script.set("JAX_ARRAY_GARBAGE_COLLECTION_GUARD", "")
    go("A over empty", "activate", a)
    go("empty again", "deactivate")
    script.unset("XLA_FLAGS")
    script.unset("JAX_ARRAY_GARBAGE_COLLECTION_GUARD")

    go("A", "activate", a)
    go("A twice", "activate", a)
    go("A then B", "activate", b)
    go("back from B", "deactivate")
    go("B stacked", "activate", "--stack", b)
    go("back from stacked B", "deactivate")
    go("plain stacked", "activate", "--stack", plain)
    go("back from stacked plain", "deactivate")
    child = Script(script.name, script.folder, "child")
    hook(manager, child)
    child.add(f'{manager} activate "{installed("conda")}"')
    child.report("child in base")
    script.call(*child.save())
    script.append("XLA_FLAGS", " --xla_dump_to=/mine")
    script.set("JAX_ARRAY_GARBAGE_COLLECTION_GUARD", "fatal")
    go("edited", "deactivate")
    script.unset("XLA_FLAGS")
    script.unset("JAX_ARRAY_GARBAGE_COLLECTION_GUARD")

    go("before the first install", "activate", late)
    cli("init", "-p", late)
    go("after the first install", "activate", late)
    script.set("CONDA_XLA_STATE", VERSION_1_STATE)
    script.unset("JAX_DEBUG_NANS")
    script.set("XLA_FLAGS", "--old --mine")
    script.set("JAX_OLD", "1")
    go("after an upgrade", "activate", late)
    cli("init", "--remove", "-p", late)
    go("after removal", "deactivate")
    go("B after removal", "activate", b)
    script.set("CONDA_XLA_DISABLE", "1")
    go("disabled", "activate", a)


@pytest.fixture(
    scope="module", params=[pytest.param(h, marks=pytest.mark.xdist_group(h)) for h in HOSTS]
)
def toured(request, tmp_path_factory):
    manager, shell = request.param.split("-")
    folder = tmp_path_factory.mktemp(request.param)
    script = Script(shell, folder)
    tour(manager, script, *make_environments(folder))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        reports, done = script.run(XLA_FLAGS=USERS, MAMBA_ROOT_PREFIX=str(installed("conda")))
    return reports, done, folder


@pytest.fixture
def seen(toured):
    return {label: without_state(variables) for label, variables in toured[0].items()}


def test_the_policy_goes_before_the_users_flags_which_come_back_exactly(toured, seen):
    assert seen["A over the user's"] == A | {"XLA_FLAGS": f"{A_FLAG} {USERS}"}
    assert toured[0]["the user's again"] == {"XLA_FLAGS": USERS}


def test_empty_is_not_unset(toured, seen):
    assert seen["A over empty"] == A | {"JAX_ARRAY_GARBAGE_COLLECTION_GUARD": ""}
    assert toured[0]["empty again"] == {"XLA_FLAGS": "", "JAX_ARRAY_GARBAGE_COLLECTION_GUARD": ""}


def test_activating_twice_equals_activating_once(toured, seen):
    assert seen["A"] == A
    assert toured[0]["A twice"] == toured[0]["A"]


def test_the_next_environment_replaces_the_policy_whole(seen):
    assert seen["A then B"] == seen["B stacked"] == B
    assert seen["back from B"] == seen["back from stacked B"] == A


def test_a_stacked_environment_without_shims_inherits(seen):
    assert seen["plain stacked"] == seen["back from stacked plain"] == A


def test_a_child_shell_that_activates_base_is_clean(toured):
    reports, _, folder = toured
    # conda's tcsh hook resets CONDA_SHLVL, so it runs no deactivate script and the child inherits.
    assert reports["child in base"] == (reports["A"] if "tcsh" in folder.name else {})


def test_edits_made_while_active_survive(toured):
    expected = {"XLA_FLAGS": "--xla_dump_to=/mine", "JAX_ARRAY_GARBAGE_COLLECTION_GUARD": "fatal"}
    assert toured[0]["edited"] == expected


def test_a_deactivate_with_no_activate_before_it_is_harmless(toured, seen):
    assert toured[0]["before the first install"] == {}
    assert seen["after the first install"] == {"JAX_DEBUG_NANS": "true"}


def test_a_version_1_state_is_undone(seen):
    assert seen["after an upgrade"] == {"XLA_FLAGS": "--mine", "JAX_DEBUG_NANS": "true"}


def test_what_a_removal_leaves_behind_goes_with_the_next_activation(seen):
    assert seen["after removal"] == seen["after an upgrade"]
    assert seen["B after removal"] == B | {"XLA_FLAGS": f"{B['XLA_FLAGS']} --mine"}


def test_disabling_stops_applying_but_not_undoing(toured):
    assert toured[0]["disabled"] == {"XLA_FLAGS": "--mine"}


def test_it_is_silent_and_runs_no_ones_text(toured):
    _, done, folder = toured
    assert "conda-xla:" not in done.stderr
    assert "XLA_FLAGS" not in done.stdout
    assert not (folder / "pwned").exists()
