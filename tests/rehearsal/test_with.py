"""`doctor --with`, on real resolvers. Most packages are tiny wheels from a local folder."""

import itertools
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.environments import Environment, conda_with_python, venv
from support.tools import installed, run, tool
from support.wheels import checksums

from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.stack import Stack
from conda_xla_env.rehearsal.environment_copy import changed_copy

pytestmark = pytest.mark.integration
JAX = ("jax==0.7.1", "jaxlib==0.7.1")
LIBRARY = b"\x7fELF" + bytes(2**19)
SAYS_ITS_JAX = "import jax; print('runs on', jax.__version__)"


def rehearse(environment, *arguments, status=0, **options):
    done = environment.cli("doctor", "--json", *arguments, status=status, **options)
    assert "conda-xla-copy-" not in done.stdout
    document = json.loads(done.stdout)
    document["stderr"] = done.stderr
    document["checks"] = {check["id"]: check for check in document.get("checks", [])}
    return document


def moved(document):
    return {one["name"]: one["after"] for one in document["with"]["packages"]}


def test_the_copy_is_examined_and_the_printed_command_makes_the_same_change(made, tmp_path):
    environment = made(*JAX, "jax-cuda12-plugin==0.7.1")
    environment.cli("init")
    before = checksums(environment.prefix)
    junit = tmp_path / "junit.xml"
    found = rehearse(environment, "versions,imports", "--with", "jax>0.8", "--junit", junit)
    assert checksums(environment.prefix) == before
    assert "uses the network" in found["stderr"].splitlines()[0]
    assert moved(found) == dict.fromkeys(["jax", "jax-cuda12-plugin", "jaxlib"], "0.10.2")
    assert found["environment"]["prefix"] == str(environment)
    assert found["checks"]["versions"]["summary"].startswith("jax 0.10.2, jaxlib 0.10.2")
    assert 'name="differences"' in junit.read_text()
    known = environment.json("check", "--jaxlib", "0.10.2")["changed_defaults"]
    assert found["with"]["changed_defaults"] == known != []
    run("sh", "-c", found["with"]["command"])
    assert moved(rehearse(environment, "versions", "--with", "jax==0.10.2")) == {}


def test_the_plugin_follows_a_jax_that_another_package_moves(made, wheels):
    wheels.add("flax", "2.0", "jax>=0.10")
    found = rehearse(made(*JAX, "jax-cuda12-plugin==0.7.1"), "versions", "--with", "flax")
    assert moved(found)["jax-cuda12-plugin"] == "0.10.2"


def test_the_command_leaves_out_a_new_wheel_that_another_wheel_brings_along(made, wheels):
    for name in ("brought", "optional"):
        wheels.add(name, "1.0")
    wheels.add("optax", "1.0", "jax")
    wheels.add("flax", "2.0", "jax", "optax", "brought", 'optional; extra == "all"')
    environment = made(*JAX)
    command = rehearse(environment, "versions", "--with", "flax[all]")["with"]["command"]
    assert command.endswith(" flax==2.0 optax==1.0 optional==1.0")
    run("sh", "-c", command)
    run(environment.python, "-c", "import brought")


def test_a_requirement_that_the_resolver_ignores_is_reported(made, wheels):
    for version in ("1.0", "2.0"):
        wheels.add("base", version)
    wheels.add("plots", "1.0", "base<2")
    environment = made(*JAX, "base==1.0", "plots")
    found = rehearse(environment, "versions", "--with", "base==2.0", "--strict", status=1)
    (problem,) = found["checks"]["differences"]["problems"]
    assert problem["case"].startswith("plots 1.0 needs base<2, and would get 2.0")


def test_a_remedy_for_the_copy_names_the_real_environment_and_works(made, wheels):
    wheels.add("flax", "1.0", "jax<0.8")
    environment = made(*JAX, "flax")
    found = rehearse(environment, "versions", "--with", "jax==0.10.2", status=1)
    assert found["with"]["checks"] == [{"id": "versions", "before": "pass", "after": "fail"}]
    run("sh", "-c", found["with"]["command"])
    commands = found["checks"]["versions"]["problems"][0]["remedy"].split("`")[1::2]
    run("sh", "-c", next(command for command in commands if "jax<0.8" in command))
    environment.cli("doctor", "versions")


def test_the_copy_has_the_policy_of_the_environment_its_project_and_the_profile(made):
    environment = made(*JAX)
    project = environment.prefix.parent
    (project / "pyproject.toml").touch()
    rule = "rules: [{when: {jaxlib: '>=0.10'}, env: {NCCL_NEW: '1'}}]"
    (project / "xla.yaml").write_text(f"{rule}\nprofiles: {{p: {{env: {{NCCL_PROFILE: '1'}}}}}}")
    environment.write("env: {NCCL_OWN: '1'}")
    active = {"VIRTUAL_ENV": str(environment)}
    arguments = ["policy,applied", "--with", "jax==0.10.2", "--profile", "p"]
    found = rehearse(environment, *arguments, env=active)
    assert found["environment"]["variables"].keys() == {"NCCL_NEW", "NCCL_OWN", "NCCL_PROFILE"}


@pytest.mark.parametrize(
    "command",
    [
        ["python", "train.py"],
        ["trainer"],
        [".venv/bin/trainer"],
        ["{real}/bin/python", "train.py"],
        ["sh", "-c", ". .venv/bin/activate; python train.py"],
        ["uv", "run", "train.py"],
    ],
    ids=" ".join,
)
def test_the_program_runs_today_and_then_in_the_copy(made, wheels, command):
    wheels.add("trainer", "1.0", code=f"def main(): {SAYS_ITS_JAX}", script=True)
    environment = made(*JAX, "trainer")
    project = environment.prefix.parent
    (project / "train.py").write_text(SAYS_ITS_JAX)
    # `uv run` would install this jax, if it synced.
    table = "[project]\nname = 'p'\nversion = '1'\ndependencies = ['jax==0.10.2', 'absent']\n"
    (project / "pyproject.toml").write_text(table)
    before = checksums(project)
    words = [word.format(real=environment) for word in command]
    found = rehearse(environment, "program-run", "--with", "jax==0.10.2", "--", *words, cwd=project)
    assert "your program runs twice" in found["stderr"]
    runs = [line for line in found["stderr"].splitlines() if line.startswith("runs on")]
    assert runs == ["runs on 0.7.1", "runs on 0.10.2"]
    assert checksums(project) == before


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ([sys.executable, "-c", "pass"], "did not run on the Python of the copy"),
        (
            ["sh", "-c", "exec .venv/bin/python -I -B -c pass"],
            "did not run on the Python of the copy",
        ),
        (["pixi", "run", "train"], "pixi would not run the program in the copy"),
    ],
)
def test_a_program_that_runs_elsewhere_gives_no_report(made, command, problem):
    environment = made(*JAX)
    arguments = ["program-run", "--with", "jax==0.10.2", "--", *command]
    found = rehearse(environment, *arguments, status=1, cwd=environment.prefix.parent)
    assert problem in found["error"]


def test_no_installer_writes_through_a_link_or_a_record(made, wheels, tmp_path):
    """Two wheels own one library, as two cuDNNs do. The installer here first writes over that
    library in place, as a plain copy of the file would."""
    for name, end in (("old-cudnn", b"old"), ("new-cudnn", b"new")):
        wheels.add(name, "1.0", files={"shared/libcudnn.so": LIBRARY + end})
    wheels.add("cublas", "1.0", files={"cublas/libcublas.so": LIBRARY})
    environment = made(*JAX, "old-cudnn", "cublas")
    site, outside = environment.site_packages, tmp_path / "outside"
    outside.mkdir()
    (site / "jaxlib").rename(outside / "jaxlib")
    (site / "jaxlib").symlink_to(outside / "jaxlib")
    (outside / "data.txt").write_text("mine")
    with open(site / "jax-0.7.1.dist-info/RECORD", "a") as record:
        record.write(f"{outside}/data.txt,,\n{site}/cublas/__init__.py,,\n")
    before = checksums(environment.prefix) | checksums(outside)
    installer = tmp_path / "careless-uv"
    overwrite = 'echo lost > "$(ls "$VIRTUAL_ENV"/lib/*/site-packages/shared/libcudnn.so)"'
    installer.write_text(f'#!/bin/sh\n{overwrite}\nexec {tool("uv")} "$@"\n')
    installer.chmod(0o755)
    facts = Facts(str(environment), os.environ | {"UV": str(installer)})
    with changed_copy(facts, ["new-cudnn", "jax==0.10.2"], print) as copy:
        copied = Path(copy.prefix) / site.relative_to(environment.prefix)
        assert (copied / "shared/libcudnn.so").read_bytes().endswith(b"new")
        assert (copied / "cublas/libcublas.so").samefile(site / "cublas/libcublas.so")
    assert checksums(environment.prefix) | checksums(outside) == before


def test_an_editable_package_is_still_imported_from_its_source(made, tmp_path):
    environment = made(*JAX)
    (tmp_path / "source").mkdir()
    (tmp_path / "source/mine.py").write_text(SAYS_ITS_JAX)
    (environment.site_packages / "mine.pth").write_text(f"{tmp_path}/source\n")
    arguments = ["program-run", "--with", "jax==0.10.2", "--", "python", "-m", "mine"]
    assert "runs on 0.10.2" in rehearse(environment, *arguments)["stderr"]


def test_pip_leaves_folders_outside_alone_whatever_its_settings_say(wheels, tmp_path, home):
    """Outside a venv, pip uninstalls the old release wherever it finds that release."""
    environment = conda_with_python(tmp_path / "conda").pip("install", *JAX)
    user_site = home / ".local/lib/python3.12/site-packages"
    for name, version in itertools.product(("helper", "linked"), ("1.0", "2.0")):
        wheels.add(name, version)
    run(environment.python, "-m", "pip", "install", "--user", "helper==1.0")
    linked = home / "linked"
    run(tool("uv"), "pip", "install", "-p", environment.python, "--target", linked, "linked==1.0")
    (environment.prefix / "lib/python3.12/site-packages/linked.pth").write_text(f"{linked}\n")
    before = checksums(environment.prefix) | checksums(user_site) | checksums(linked)
    elsewhere = {"PIP_TARGET": str(user_site), "PIP_USER": "1", "PIP_UPGRADE": "1"}
    arguments = ["versions", "--with", "helper==2.0", "--with", "linked==2.0"]
    found = rehearse(environment, *arguments, status=1, env=elsewhere)
    assert found["error"].startswith("helper 1.0 from the user site would hide helper==2.0")
    assert checksums(environment.prefix) | checksums(user_site) | checksums(linked) == before


def test_pip_changes_a_venv_that_sees_the_packages_of_its_base(wheels, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", tmp_path / "venv")
    environment = Environment(tmp_path / "venv")
    run(environment.python, "-m", "pip", "install", *JAX)
    found = rehearse(environment, "versions", "--with", "jax==0.10.2", env={"PATH": "/bin"})
    pins = "jax==0.10.2 jaxlib==0.10.2"
    assert found["with"]["command"] == f"{environment.python} -m pip install {pins}"


def test_conda_changes_its_own_packages(scratch, home):
    environment = Environment(installed("jax/conda-forge"))
    records = checksums(environment.prefix / "conda-meta")
    variables = {"MAMBA_EXE": tool("micromamba")}
    if "SSL_CERT_FILE" in os.environ:
        variables["MAMBA_SSL_VERIFY"] = os.environ["SSL_CERT_FILE"]
    found = rehearse(environment, "imports", "--with", "opt-einsum==3.3.0", env=variables)
    assert moved(found)["opt_einsum"] == "3.3.0"
    assert found["checks"]["imports"]["status"] == "pass"
    assert f"micromamba install -p {environment} -c conda-forge " in found["with"]["command"]
    assert checksums(environment.prefix / "conda-meta") == records
    known = home / ".conda/environments.txt"
    assert not known.exists() or "conda-xla-copy" not in known.read_text()
    error = rehearse(environment, "imports", "--with", "opt-einsum==3.3.0", status=1)["error"]
    assert "there is no conda, mamba or micromamba" in error


def test_an_upgrade_of_real_jax_is_rehearsed_with_the_programs_memory(jax_env, scratch, tmp_path):
    environment = jax_env("cuda-0.10.2")
    installed("jax/cuda-0.12.1")  # fills uv's cache
    os.environ["PATH"] += f":{Path(tool('uv')).parent}"
    program = "import jax; print('runs on', jax.__version__); jax.numpy.ones((4096, 4096)).sum()"
    arguments = ["program-memory", "--card", "t4", "--with", "jax==0.12.1"]
    found = rehearse(environment, *arguments, "--", "python", "-c", program)
    parts = {"jax", "jaxlib", "jax-cuda12-plugin", "jax-cuda12-pjrt"}
    assert {name for name, version in moved(found).items() if version == "0.12.1"} == parts
    assert not any(name.startswith("nvidia") for name in moved(found))
    assert found["stderr"].index("runs on 0.10.2") < found["stderr"].index("runs on 0.12.1")
    assert all(2**26 <= peak < 2**27 for peak in found["with"]["peak_bytes"].values())


@pytest.mark.parametrize("spec", ["--pre", "-r x.txt", "jax=0.7.1", "", "./a.whl", "a; os_name"])
def test_a_spec_that_is_no_requirement_is_wrong_usage(env, spec):
    done = env.cli("doctor", f"--with={spec}", status=2)
    assert "is not a requirement; write" in done.stderr


def test_no_solution_and_no_resolver_are_named(made):
    environment = made(*JAX)
    error = rehearse(environment, "--with", "jax==99", status=1)["error"]
    assert error.startswith("uv finds no solution for jax==99: ")
    # The doctor's own Python has no pip either, if it is this bare venv.
    paths = os.pathsep.join(path for path in sys.path if "site-packages" not in path)
    for name in ("packaging", "platformdirs", "yaml", "filelock", "pynvml"):
        source = Path(__import__(name).__file__)
        source = source.parent if source.name == "__init__.py" else source
        (environment.site_packages / source.name).symlink_to(source)
    command = [environment.python, "-m", "conda_xla_env", "doctor", "--with", "jax==0.10.2"]
    done = run(*command, status=1, env=os.environ | {"PATH": "/bin", "PYTHONPATH": paths})
    assert "there is no resolver" in done.stderr


@pytest.mark.parametrize("resolver", ["uv", "pip"])
def test_offline_is_named_and_the_password_of_the_index_is_hidden(scratch, tmp_path, resolver):
    with socket.socket() as unused:  # bound and not listening, so it refuses every connection
        unused.bind(("127.0.0.1", 0))
        index = f"http://me:hunter2secret@127.0.0.1:{unused.getsockname()[1]}/simple"
        variables = {"UV_DEFAULT_INDEX": index, "UV_HTTP_RETRIES": "0", "UV": tool("uv")}
        if resolver == "pip":
            variables = {"PIP_INDEX_URL": index, "PIP_RETRIES": "1"}
        found = rehearse(venv(tmp_path / "venv"), "--with", "jax", status=1, env=variables)
    assert found["error"].startswith(f"{resolver} is offline, or cannot reach its package index")
    assert "hunter2secret" not in json.dumps(found)


def test_a_copy_that_does_not_fit_is_removed(made):
    environment = made(*JAX)
    (environment.prefix / "weights.bin").write_bytes(bytes(2**21))

    def limit_the_size_of_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    arguments = ["--with", "jax==0.10.2"]
    found = rehearse(environment, *arguments, status=1, preexec_fn=limit_the_size_of_files)
    assert "cannot make a copy" in found["error"]
    assert "set TMPDIR to a folder on another disk" in found["error"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_copy_is_removed_and_the_resolver_ends_when_the_doctor_is_stopped(made, scratch, number):
    environment = made(*JAX)
    with socket.create_server(("127.0.0.1", 0)) as silent_index:
        del os.environ["UV_CONFIG_FILE"]
        os.environ["UV_DEFAULT_INDEX"] = f"http://127.0.0.1:{silent_index.getsockname()[1]}/simple"
        command = [tool("conda-xla"), "doctor", "-p", environment.prefix]
        with subprocess.Popen([*command, "--with", "jax>1"], stderr=subprocess.DEVNULL) as doctor:
            connection, _ = silent_index.accept()
            assert list(scratch.glob("conda-xla-copy-*/environment"))
            doctor.send_signal(number)
        with connection:
            while connection.recv(2**16):  # it ends when the resolver has ended
                pass
    assert doctor.returncode == (-number if number == signal.SIGKILL else 130)
    while list(scratch.glob("conda-xla-copy-*")):
        time.sleep(0.05)


@pytest.mark.parametrize("installer", ["uv", "pip"])
@pytest.mark.parametrize(
    ("asked", "expected"),
    [("jaxlib==0.4.25+cuda12.cudnn89", "jaxlib-with-a-suffix"), ("jaxlib==0.3.14", "no-wheel-of-jaxlib"), ("jax[cuda13]", "unknown-extra")],
)  # fmt: skip
def test_what_a_real_installer_says_of_jaxs_packages_is_explained(made, installer, asked, expected):
    environment = made("jaxlib")
    place = ["--python", environment.python]
    with_uv = ["uv", "pip", "install", *place]
    done = run(
        *(with_uv if installer == "uv" else [tool("python"), "-m", "pip", *place, "install"]),
        asked,
        status=None,
    )
    causes = environment.json("explain", "--log", "-", input=done.stderr)["causes"]
    assert [cause["id"] for cause in causes] == [expected]


@pytest.mark.parametrize(("name", "status"), [("Own_Model", 0), ("another-project", 1)])
def test_only_the_projects_own_pin_gives_way(made, name, status):
    environment = made(*JAX)
    folder = environment.add_library("own_model", "", "jax==0.7.1")
    (folder / "direct_url.json").write_text('{"url": "file:///project", "dir_info": {}}')
    (folder / "INSTALLER").write_text("uv")
    project = environment.prefix.parent
    (project / "uv.lock").touch()
    (project / "pyproject.toml").write_text(f'[project]\nname = "{name}"\nversion = "1"')
    found = rehearse(environment, "versions", "--with", "jax==0.10.2", status=status)
    assert "--with own-model" not in json.dumps(found)
    assert ("change its requirement there" in json.dumps(found)) == bool(status)
    excluding = Stack(Facts(str(environment), {})).excluding({"jax": "0.10.2"})
    assert len([*excluding]) == status
