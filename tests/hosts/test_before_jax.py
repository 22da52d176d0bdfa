"""What the start-up hook does up to `import jax`, which is a stand-in that prints the flags."""

import os
import sys

import pytest
from support import environments
from support.tools import ROOT, run, tool

from conda_xla_env.environment.children import Settings, child_environment

PLAIN, CI = "--xla_dump_to=/plain", "--xla_dump_to=/ci"
POLICY = "xla_flags: {xla_dump_to: /plain}\nprofiles: {ci: {xla_flags: {xla_dump_to: /ci}}}\n"
STOPPED = "CONDA_XLA_STRICT is set, and the policy is not in force"
CHOOSE = "os.environ['CONDA_XLA_PROFILE'] = 'ci'"
CHILD = "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import jax'])"
START = "import conda_xla_env.jax_plugin as plugin; plugin.initialize()"
STRICT = {"CONDA_XLA_STRICT": "1"}


def make_venv(prefix):
    """It has the package's own hook, as after an editable install."""
    venv = environments.venv(prefix)
    venv.site = venv.record_package("jaxlib", "0.10.2").parent
    (venv.site / "0-package.pth").write_text("\n".join([str(ROOT), *sys.path]))
    for hook in (ROOT / "site-packages").iterdir():
        (venv.site / hook.name).write_text(hook.read_text())
    (venv.site / "jax.py").write_text("import os; print(os.environ.get('XLA_FLAGS'))")
    return venv


def make_project(folder, policy=POLICY):
    folder.mkdir(exist_ok=True)
    (folder / "pyproject.toml").touch()
    (folder / "xla.yaml").write_text(policy)
    return folder


@pytest.fixture(params=["the package's hook", "the hook of init"])
def venv(request, tmp_path):
    venv = make_venv(make_project(tmp_path) / ".venv")
    venv.file = tmp_path / "xla.yaml"
    if request.param == "the hook of init":
        venv.cli("init")
    return venv


def python(venv, code, *arguments, status=0, **variables):
    command = [venv.python, "-c", f"import os\n{code}", *arguments]
    done = run(*command, env=os.environ | variables, status=status, cwd="/")
    return done.stdout.strip(), done.stderr


def test_a_choice_made_before_the_import_counts(venv, tmp_path):
    for _ in range(4):  # the last start repeats a cached result
        assert python(venv, f"{CHOOSE}\nimport jax\n{START}\n{CHILD}") == (f"{CI}\n{CI}", "")
    undo = "del os.environ['CONDA_XLA_PROFILE']; import jax"
    assert python(venv, undo, CONDA_XLA_PROFILE="ci") == (PLAIN, "")
    (job := tmp_path / "job.yaml").write_text("xla_flags: {xla_dump_to: /ci}")
    assert python(venv, f"os.environ['CONDA_XLA_POLICY'] = '{job}'; import jax") == (CI, "")
    assert python(venv, "os.environ['CONDA_XLA_DISABLE'] = '1'; import jax") == ("None", "")


def test_a_choice_that_has_no_effect_is_reported(venv):
    printed, warned = python(venv, f"import jax\n{CHOOSE}")
    assert (printed, warned.count("\n")) == (PLAIN, 1)
    assert "<string>:3: CONDA_XLA_PROFILE was changed after JAX was imported" in warned
    done = venv.cli("run", "--", "python", "-c", f"import os; {CHOOSE}; import jax")
    assert (done.stdout, "has no effect" in done.stderr) == (f"{PLAIN}\n", True)
    assert "no profile 'cj'" in python(venv, f"{CHOOSE.replace('ci', 'cj')}; import jax")[1]
    assert "no profile 'cj'" in python(venv, "", **venv.activate()[0], CONDA_XLA_PROFILE="cj")[1]


def test_a_deleted_file_is_undone_in_children(venv):
    assert python(venv, f"os.remove('{venv.file}'); {CHILD}; import jax")[0] == f"None\n{PLAIN}"


def test_a_repeated_result_needs_no_search_and_does_not_outlive_the_off_switch(venv):
    code = "import sys; print('conda_xla_env.common.project' in sys.modules); import jax"
    assert [python(venv, code)[0] for _ in range(4)][-1] == f"False\n{PLAIN}"
    venv.cli("init", "--no-startup-hook")
    assert python(venv, "import jax") == ("None", "")


def test_only_our_own_command_skips_the_hook(venv, tmp_path):
    (script := tmp_path / "train.py").write_text("import jax")
    for arguments in (
        [script, "/runs/conda-xla"],
        ["-m", "jax", "conda_xla_env"],
        ["-c", "import jax, conda_xla_env"],
    ):
        assert run(venv.python, *arguments).stdout == f"{PLAIN}\n"
    command = script.rename(tmp_path / "conda-xla")
    assert run(venv.python, "-X", "utf8", command).stdout == "None\n"


@pytest.mark.parametrize(
    ("policy", "variables", "reason"),
    [
        (POLICY, {"CONDA_XLA_PROFILE": "cj"}, "no profile 'cj'"),
        (POLICY, {"CONDA_XLA_SITE_POLICY": "/gone.yaml"}, "names this missing file"),
        (POLICY, {"CONDA_XLA_DISABLE": "1"}, "CONDA_XLA_DISABLE is set"),
        ("xla_flags: [", {}, "invalid YAML"),
        ("xla_flags: {xla_gpu_graph_level: 0}", {}, "is withheld"),
        ("env: {NCCL_A: $UNSET}", {}, "$UNSET is not set"),
        (None, {}, "has no policy file"),
    ],
)
def test_strict_stops_the_import_and_nothing_else(venv, policy, variables, reason):
    venv.file.write_text(policy) if policy else venv.file.unlink()
    code = "import importlib.util; print(bool(importlib.util.find_spec('jax'))); import jax"
    printed, error = python(venv, code, status=1, **STRICT, **variables)
    assert printed == "True"
    assert STOPPED in error.splitlines()[-1]
    assert reason in error.splitlines()[-1]


def test_strict_lets_a_sound_job_and_our_own_children_run(venv):
    assert python(venv, f"{CHOOSE}; import jax", **STRICT) == (CI, "")
    wrong = {"CONDA_XLA_PROFILE": "cj"}
    assert python(venv, "import jax", CONDA_XLA_STRICT="0", **wrong)[0] == PLAIN
    trial = child_environment(str(venv), os.environ | STRICT | wrong, Settings.EXACT)
    assert python(venv, "import jax", **trial | STRICT) == ("None", "")
    late = "os.environ['CONDA_XLA_STRICT'] = '1'; import jax"
    assert STOPPED in python(venv, late, status=1, **wrong)[1]


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_strict_stops_a_script_at_activation(tmp_path, shell):
    venv = make_venv(make_project(tmp_path) / ".venv")
    venv.cli("init")

    def goes_on(options, **variables):
        script = f'. {venv}/bin/activate; echo "went on"'
        done = run(tool(shell), options, script, env=os.environ | variables, status=None)
        return done.stdout == "went on\n"

    assert goes_on("-ec", **STRICT)
    assert goes_on("-ec", CONDA_XLA_PROFILE="cj")
    assert goes_on("-c", CONDA_XLA_PROFILE="cj", **STRICT)
    assert not goes_on("-ec", CONDA_XLA_PROFILE="cj", **STRICT)


def test_strict_stops_the_import_if_the_package_has_moved(tmp_path):
    venv = environments.venv(tmp_path / "venv")
    venv.cli("init")
    (stub,) = venv.prefix.glob("lib/*/site-packages/_conda_xla_env_startup.py")
    stub.write_text(stub.read_text().replace(repr(str(ROOT)), "'/gone'"))
    stub.with_name("jax.py").touch()
    assert "run `conda-xla init` again" in python(venv, "import jax", status=1, **STRICT)[1]


def test_an_environment_behind_a_link_finds_its_project(tmp_path):
    venv = make_venv(tmp_path / "scratch/venv")
    link, other = make_project(tmp_path / "a") / ".venv", make_project(tmp_path / "b") / ".venv"
    link.symlink_to(venv.prefix)
    other.symlink_to(venv.prefix)
    assert python(venv, "import jax") == ("None", "")
    assert python(venv, "import jax", VIRTUAL_ENV=str(link)) == (PLAIN, "")
    assert python(venv, "import jax") == (PLAIN, "")
    assert venv.json("show")["variables"] == {"XLA_FLAGS": PLAIN}

    assert run(other / "bin/python", "-c", "import jax").stdout == f"{PLAIN}\n"
    assert "several projects link to this environment" in python(venv, "")[1]
    assert [finding["code"] for finding in venv.json("check")["findings"]] == ["unread-policy"]
    environments.Environment(link).cli("init")
    assert venv.activate()[0]["XLA_FLAGS"] == PLAIN


def test_a_start_does_not_ask_jaxlib_if_it_cannot_keep_the_answer(venv, tmp_path):
    (venv.site / "jaxlib-0.10.2.dist-info").rename(venv.site / "jaxlib-9.0.dist-info")
    (venv.site / "jaxlib.py").write_text(f"open('{tmp_path}/asked', 'w')")
    no_cache = {"XDG_CACHE_HOME": os.devnull}
    assert python(venv, "import jax", **no_cache) == (PLAIN, "")
    assert venv.activate(**no_cache)[0]["XLA_FLAGS"] == PLAIN
    venv.file.write_text("xla_flags: {xla_gpu_graph_level: 0}")
    assert "jaxlib 9.0 may refuse --xla_gpu_graph_level" in python(venv, "", **no_cache)[1]
    assert not (tmp_path / "asked").exists()
    python(venv, "")
    assert (tmp_path / "asked").exists()


@pytest.mark.parametrize("mode", ["warn", "merge"])
def test_the_warning_about_an_assigned_stale_flag_has_the_remedy(venv, mode):
    venv.file.write_text(f"{POLICY}program_flags: {mode}")
    code = f"os.environ['XLA_FLAGS'] = '--xla_dump_to=/a --xla_gpu_graph_level=0'; {START}"
    (warning,) = python(venv, code)[1].splitlines()
    assert "<string>:2: " in warning
    assert "jaxlib 0.10.2 has no flag --xla_gpu_graph_level" in warning
    assert "write --xla_gpu_enable_command_buffer= for level 0" in warning
