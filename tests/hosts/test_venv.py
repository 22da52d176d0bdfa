"""venvs, the start-up hook and the Python API."""

import json
import os
import shutil
import sys

import pytest
from support import environments
from support.shells import SHELLS, Script, without_state
from support.tools import ROOT, SCATTER_BUG, run, tool

FLAG = "--xla_gpu_autotune_level=0"
POLICY = f"xla_flags: [{FLAG}]\n"
PRINT_FLAGS = "import os; print(os.environ.get('XLA_FLAGS'))"
MAKERS = {
    "venv": lambda path: [sys.executable, "-m", "venv", "--without-pip", path],
    "uv": lambda path: [tool("uv"), "venv", "-p", sys.executable, path],
    "virtualenv": lambda path: [sys.executable, "-m", "virtualenv", "--no-seed", path],
}


def flags_seen_by(environment, code=PRINT_FLAGS, **variables):
    done = run(environment.python, "-c", code, env=os.environ | variables)
    assert done.stderr == ""
    return done.stdout.strip()


def contents(environment):
    return {
        path: path.read_bytes()
        for path in environment.prefix.rglob("*")
        if path.is_file() and not path.is_symlink()
    }


@pytest.fixture
def venv(tmp_path):
    """It is wired by another installation, and has no copy of the package."""
    environment = environments.venv(tmp_path / "venv")
    environment.write(POLICY)
    environment.cli("init")
    return environment


@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.integration
def test_activation_applies_deactivate_restores_and_remove_gives_the_files_back(maker, tmp_path):
    run(*MAKERS[maker](tmp_path / "a venv"))
    environment = environments.Environment(tmp_path / "a venv")
    environment.write(POLICY)
    original = contents(environment)
    environment.cli("init")
    assert environment.json("init")["changed"] == []
    scripts = {path.name.lower(): path for path in (environment.prefix / "bin").iterdir()}
    for shell in ("bash", "dash", "zsh", "fish", "tcsh", "pwsh"):
        script = Script(shell, tmp_path)
        script.add(
            "set +u" * (SHELLS[shell].extension == "sh" and maker != "venv")
        )  # their own scripts need it
        for label in ("once", "twice"):
            script.source_path_in("ACTIVATE")
            script.report(label)
        script.add("deactivate")
        script.report("after")
        name = f"activate.{SHELLS[shell].extension}".removesuffix(".sh")
        seen, done = script.run(ACTIVATE=str(scripts[name]), XLA_FLAGS="--mine")
        assert without_state(seen["once"]) == {"XLA_FLAGS": f"{FLAG} --mine"}, shell
        assert (seen["twice"], seen["after"], done.stderr) == (
            seen["once"],
            {"XLA_FLAGS": "--mine"},
            "",
        ), shell
    environment.cli("init", "--remove")
    assert contents(environment) == original


@pytest.mark.integration
def test_leaving_a_venv_brings_back_the_conda_environment_around_it(venv, env, tmp_path):
    env.write("jax: {enable_x64: true}")
    env.cli("init")
    script = Script("bash", tmp_path)
    script.add(
        script.shell.conda_hook.format(tool("conda", "conda")),
        f"conda activate {env}",
        f". {venv}/bin/activate",
    )
    script.report("venv")
    script.add("deactivate")
    script.report("conda")
    seen = script.run()[0]
    assert without_state(seen["venv"]) == {"XLA_FLAGS": FLAG}
    assert without_state(seen["conda"]) == {"JAX_ENABLE_X64": "true"}


@pytest.mark.parametrize("arguments", [[], ["--remove"]])
def test_a_block_that_was_edited_by_hand_is_refused(venv, arguments):
    path = venv.prefix / "bin/activate.fish"
    path.write_text(
        path.read_text().replace("# <<< conda-xla-env", "echo mine\n# <<< conda-xla-env")
    )
    before = contents(venv)
    assert "edited by hand" in venv.cli("init", *arguments, status=1).stderr
    assert contents(venv) == before


def test_a_system_python_is_refused(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").symlink_to(sys.executable)
    assert "is a system Python" in environments.Environment(tmp_path).cli("init", status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["bin"]


@pytest.mark.integration
def test_every_way_to_start_python_sees_the_flags_once(tmp_path, git_url):
    environment = environments.venv(tmp_path / "my project/.venv").pip(
        "install", git_url, "nbclient", "ipykernel"
    )
    environment.write(POLICY)
    run(environment.prefix / "bin/conda-xla", "init")
    kernel = f"""if True:
        import nbclient, nbformat, os
        for name in ("XLA_FLAGS", "CONDA_XLA_STATE"):  # a server that has no hook of its own
            del os.environ[name]
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell({PRINT_FLAGS!r})])
        print(nbclient.execute(notebook).cells[0].outputs[0].text, end="")
    """
    child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {PRINT_FLAGS!r}])"
    for command in (
        [environment.python, "-c", PRINT_FLAGS],
        [environment.python, "-c", child],
        [environment.python, "-c", kernel],
        [tool("uv"), "run", "python", "-c", PRINT_FLAGS],
        ["bash", "-c", '. .venv/bin/activate; python -c "$0"', PRINT_FLAGS],
    ):
        assert run(*command, cwd=tmp_path / "my project").stdout == f"{FLAG}\n"

    environment.pip("uninstall", "conda-xla-env")
    done = run(
        "bash",
        "-euc",
        '. .venv/bin/activate; python -c "$0"; deactivate',
        PRINT_FLAGS,
        cwd=tmp_path / "my project",
    )
    assert (done.stdout, done.stderr) == ("None\n", "")


@pytest.mark.parametrize("home_of_python", ["conda-oldest", "python-newest"])
@pytest.mark.integration
def test_the_oldest_and_newest_python(home_of_python, tmp_path):
    environment = environments.venv(
        tmp_path / "venv", tool("python", home_of_python)
    ).with_package()
    for arguments in (["init"], ["set", FLAG], ["check", "--strict"], ["doctor", "policy"]):
        run(environment.prefix / "bin/conda-xla", *arguments)
    assert flags_seen_by(environment) == FLAG
    assert run("bash", "-c", f". {environment}/bin/activate; echo $XLA_FLAGS").stdout == f"{FLAG}\n"


@pytest.mark.integration
def test_jax_installed_after_activation_gets_its_workaround(venv):
    venv.write("presets: [deterministic]")
    active = venv.activate()[0]
    venv.pip("install", "--no-deps", f"jaxlib=={SCATTER_BUG}")
    assert (
        flags_seen_by(venv, **active)
        == f"{active['XLA_FLAGS']} --xla_gpu_enable_scatter_determinism_expander=false"
    )


def test_a_child_of_another_environment_gets_that_ones_policy(venv, tmp_path):
    other = environments.venv(tmp_path / "other")
    other.write("xla_flags: [--xla_dump_to=other]")
    other.cli("init")
    code = f"import subprocess; subprocess.run([{str(other.python)!r}, '-c', {PRINT_FLAGS!r}])"
    assert (
        flags_seen_by(venv, code, XLA_FLAGS="--xla_dump_hlo_as_text")
        == "--xla_dump_to=other --xla_dump_hlo_as_text"
    )


def test_the_hook_respects_a_current_state_a_pin_and_the_off_switch(venv):
    active = venv.activate()[0]
    assert flags_seen_by(venv, **active | {"XLA_FLAGS": "--edited"}) == "--edited"
    assert flags_seen_by(venv, **active, CONDA_XLA_DISABLE="1") == "None"
    pinned = venv.cli("run", "--preset", "dali", "--", "python", "-c", PRINT_FLAGS).stdout
    assert pinned == f"{FLAG} --xla_gpu_enable_command_buffer=\n"


def test_the_hook_leaves_no_trace_in_the_program_cold_or_warm(venv):
    code = "import sys; print(sys.path, [m for m in sys.modules if m.startswith(('yaml', 'jax', 'conda'))])"
    cold, warm = flags_seen_by(venv, code), flags_seen_by(venv, code)
    venv.cli("init", "--no-startup-hook")
    assert cold == warm == flags_seen_by(venv, code)
    assert flags_seen_by(venv) == "None"


def test_nothing_stops_python_from_starting(venv, home):
    flags_seen_by(venv)
    for entry in (home / ".cache/conda-xla-env").iterdir():
        entry.write_bytes(b"\xff" * 99)
    assert flags_seen_by(venv) == FLAG
    venv.write("xla_flags: [")
    done = run(venv.python, "-c", PRINT_FLAGS)
    assert (done.stdout, done.stderr.count("\n")) == ("None\n", 1)


def test_hooks_and_state_of_release_0_1_keep_working(venv):
    """These are written out here, so that a change to the templates cannot change the test."""
    hook = f"import sys; sys.path.append({str(ROOT)!r}); from conda_xla_env.activation import startup; startup.run({str(venv)!r}, {sys.executable!r}); {PRINT_FLAGS}"
    assert run(venv.python, "-S", "-c", hook).stdout == f"{FLAG}\n"
    old = {"XLA_FLAGS": "--old", "CONDA_XLA_STATE": "1|/p|host;;0;;XLA_FLAGS,,=--old,5;end"}
    for action in ("deactivate", "leave"):
        done = run(
            sys.executable,
            "-I",
            "-S",
            ROOT / "conda_xla_env/launch.py",
            action,
            "sh",
            "",
            env=os.environ | old,
        )
        assert sorted(done.stdout.splitlines()) == ["unset CONDA_XLA_STATE", "unset XLA_FLAGS"]


@pytest.fixture
def notebook(jax_env):
    environment = jax_env().with_package()
    environment.write(POLICY)
    return environment


def test_apply_merges_and_adds_up_and_reaches_jax(notebook):
    code = """if True:
        import conda_xla_env, json, os
        conda_xla_env.apply(presets="dali", jax={"enable_x64": True})
        settings = {"xla_force_host_platform_device_count": 3}
        first = conda_xla_env.apply(xla_flags=settings)
        import jax
        devices = len(jax.devices())
        assert conda_xla_env.apply(presets="dali", xla_flags=settings) == first  # the cell is run again
        print(json.dumps([os.environ["XLA_FLAGS"], devices, jax.config.jax_enable_x64]))
    """
    flags = f"{FLAG} --xla_gpu_enable_command_buffer= --xla_force_host_platform_device_count=3 --xla_dump_to="
    assert json.loads(flags_seen_by(notebook, code, XLA_FLAGS="--xla_dump_to=")) == [flags, 3, True]


def test_apply_says_when_it_is_too_late_and_changes_nothing(notebook):
    code = """if True:
        import conda_xla_env, jax, os
        def attempt(**settings):
            before = dict(os.environ)
            try:
                conda_xla_env.apply(**settings)
            except conda_xla_env.Error as error:
                assert os.environ == before
                print(type(error).__name__, str(error)[:45])
        attempt(gc_guard="log")
        attempt(presets=["dlai"])
        attempt(xla_flags={"xla_nope": 1})
        attempt(xla_flags="--xla_force_host_platform_device_count=2")
        print(len(jax.devices()))
        attempt(presets=["dali"])
    """
    assert flags_seen_by(notebook, code).splitlines() == [
        "TooLateError JAX has already read JAX_ARRAY_GARBAGE_COLLEC",
        "Error apply(): no preset is named 'dlai'; did you m",
        "Error apply(): cannot set xla_nope: jaxlib 0.10.2 h",
        "2",
        "TooLateError JAX has already read XLA_FLAGS, so this call",
    ]


def test_a_moved_installation_is_reported_not_ignored(venv):
    (stub,) = venv.prefix.glob("lib/*/site-packages/_conda_xla_env_startup.py")
    stub.write_text(stub.read_text().replace(f"HOME = {str(ROOT)!r}", "HOME = '/gone'"))
    shutil.rmtree(stub.with_name("__pycache__"))
    assert "run `conda-xla init` again" in run(venv.python, "-c", "pass").stderr


def test_the_hook_repeats_its_last_result_without_the_planner(venv):
    for _ in range(3):
        log = run(venv.python, "-v", "-c", PRINT_FLAGS)
    assert log.stdout == f"{FLAG}\n"
    assert "conda_xla_env.activation.startup'" in log.stderr
    assert "conda_xla_env.activation.plan'" not in log.stderr


def test_a_repeated_result_never_outlives_what_it_depends_on(venv, home, tmp_path):
    code = "import os; print(os.environ.get('XLA_FLAGS'), os.environ.get('NCCL_A'))"

    def seen(folder=None, **variables):
        runs = [run(venv.python, "-c", code, env=os.environ | variables, cwd=folder) for _ in "abc"]
        (printed,) = {done.stdout.strip() for done in runs}
        return printed

    venv.write("env: {NCCL_A: '${A:-${B:-b}}'}\nrules: [{when: {package: x}, env: {NCCL_A: x}}]")
    assert [seen(), seen(A="1"), seen(B="2"), seen(NCCL_A="3")] == [
        "None b",
        "None 1",
        "None 2",
        "None 3",
    ]
    before = venv.policy.stat()
    venv.policy.write_text(venv.policy.read_text().replace("-b}", "-c}"))
    os.utime(venv.policy, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert seen() == "None c"
    venv.record_package("x", "1")
    assert seen() == "None x"
    (home / ".config/conda-xla-env").mkdir(parents=True)
    (home / ".config/conda-xla-env/policy.yml").write_text(POLICY)
    assert (seen(), seen(CONDA_XLA_DISABLE="1")) == (f"{FLAG} x", "None None")
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "job.yaml").write_text(f"env: {{NCCL_A: {name}}}")
        (tmp_path / "flags").write_text(f"--{name}")
        assert seen(tmp_path / name, CONDA_XLA_POLICY="job.yaml") == f"{FLAG} {name}"
        assert seen(XLA_FLAGS=str(tmp_path / "flags")) == f"{FLAG} --{name} x"
