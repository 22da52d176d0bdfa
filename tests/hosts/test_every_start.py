"""Every supported way to start Python either applies the policy or tells the user why not.

test_scenario.py covers activation in each shell. JAX is a stand-in here, which prints the flags
that the real one would read.
"""

import os
import re
import shutil
import sys

import pytest
from support import environments
from support.tools import DEV, ROOT, run, tool, wheel

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("every-start")]

PLAIN, CI, OLD_JAXLIB = "--xla_dump_to=/plain", "--xla_dump_to=/ci", "--xla_dump_to=/old"
POLICY = """\
xla_flags: {xla_dump_to: /plain}
rules: [{when: {jaxlib: "<0.6"}, xla_flags: {xla_dump_to: /old}}]
profiles: {ci: {xla_flags: {xla_dump_to: /ci}}}
"""
FILES = {
    "jax.py": "import os; print(os.environ.get('XLA_FLAGS'))",
    "train.py": "import jax",
    "child.py": "import subprocess, sys; subprocess.run([sys.executable, 'train.py'])",
    "spawn.py": "import multiprocessing as m\nif __name__ == '__main__':\n m.get_context('spawn').Process(target=exec, args=['import jax']).start()",
    "notebook.py": """if True:
        import nbclient, nbformat, os, sys
        for name in ("XLA_FLAGS", "CONDA_XLA_STATE"):  # a server that has no hook of its own
            os.environ.pop(name, None)
        cells = [nbformat.v4.new_code_cell(code) for code in sys.argv[1:]]
        print(nbclient.execute(nbformat.v4.new_notebook(cells=cells)).cells[-1].outputs[0].text)
    """,
}
CONDA = 'eval "$(conda shell.bash hook)"; conda activate ./env'
MICROMAMBA = 'eval "$(micromamba shell hook -s bash)"; micromamba activate ./env'
STRICT_TYPO = "export CONDA_XLA_STRICT=1 CONDA_XLA_PROFILE=typo"
STOPPED = "CONDA_XLA_STRICT is set, and the policy is not in force"
# The project, a script for `bash -e`, and either the flags that JAX sees or what the user is told.
STARTS = [
    ("uv", ".venv/bin/python train.py", PLAIN),
    ("uv", ".venv/bin/python -m train", PLAIN),
    ("uv", ".venv/bin/python -I jax.py", PLAIN),
    ("uv", ".venv/bin/python train.py /runs/conda-xla", PLAIN),
    ("uv", ".venv/bin/python child.py", PLAIN),
    ("uv", ".venv/bin/python spawn.py", PLAIN),
    ("uv", ". .venv/bin/activate; python train.py", PLAIN),
    ("uv", ".venv/bin/conda-xla run -- python -S train.py", PLAIN),
    ("uv", 'eval "$(.venv/bin/conda-xla export --format sh)"; /bin/env python3 train.py', PLAIN),
    ("uv", "uv run python train.py", PLAIN),
    ("uv", "uv run train.py", PLAIN),
    ("uv", "CONDA_XLA_PROFILE=ci uv run train.py", CI),
    ("uv", "CONDA_XLA_PROFILE=typo uv run train.py", "there is no profile 'typo'"),
    ("uv", "uv run --with six python train.py", PLAIN),
    ("uv", "uv run --with six python child.py", PLAIN),
    ("uv", "uv run --with six conda-xla run -- python -S train.py", PLAIN),
    ("uv", "uv run --with ../jaxlib-0.5.3-py3-none-any.whl python train.py", OLD_JAXLIB),
    (
        "uv",
        "uv run --with nbclient,ipykernel notebook.py '%env CONDA_XLA_PROFILE=ci' 'import jax'",
        CI,
    ),
    ("uv", "CONDA_XLA_STRICT=1 uv run --isolated train.py", "has no policy file"),
    ("uv", f"{STRICT_TYPO}; uv run train.py", STOPPED),
    ("linked", ". .venv/bin/activate; python train.py", PLAIN),
    ("linked", "uv run train", PLAIN),
    ("linked", "uv run --with six python train.py", PLAIN),
    ("linked", "../scratch/bin/python train.py", PLAIN),
    ("conda", "env/bin/python train.py", PLAIN),
    ("conda", f"{CONDA}; python -S train.py", PLAIN),
    ("conda", "conda run -p ./env python train.py", PLAIN),
    ("conda", f"{MICROMAMBA}; python -S train.py", PLAIN),
    ("conda", "micromamba run -p ./env python train.py", PLAIN),
    ("conda", f"{STRICT_TYPO}; {CONDA}; echo went on", STOPPED),
    ("conda", f"{STRICT_TYPO}; {MICROMAMBA}; echo went on", STOPPED),
    ("conda", f"{STRICT_TYPO}; conda run -p ./env python train.py", STOPPED),
    ("pixi", "pixi run python train.py", PLAIN),
    ("pixi", f"{STRICT_TYPO}; pixi run python train.py", STOPPED),
]


def bash(script, folder, status=0, **variables):
    folders = dict.fromkeys(map(os.path.dirname, (tool("uv"), tool("git"), tool("conda", "conda"))))
    environ = {"PATH": ":".join(folders), "UV_PYTHON": sys.executable, **variables}
    environ["PIXI_CACHE_DIR"] = str(DEV / "rattler")
    return run(tool("bash"), "-ec", script, cwd=folder, env=os.environ | environ, status=status)


def manifest(*dependencies):
    return f'[project]\nname = "m"\nversion = "1"\nrequires-python = ">=3.12"\ndependencies = {[*dependencies]}\n'


def make_project(folder, kind):
    folder.mkdir()
    files = {"xla.yaml": POLICY, "pyproject.toml": manifest(f"conda-xla-env @ file://{wheel()}")}
    for name, text in (files | FILES).items():
        (folder / name).write_text(text)
    if kind == "conda":
        environments.conda_with_python(folder / "env").with_package()
    elif kind == "pixi":
        (folder / "pyproject.toml").unlink()
        bash("pixi init -c conda-forge; pixi add python=3.12", folder)
        environments.Environment(folder / ".pixi/envs/default").with_package()
    elif kind == "linked":
        bash("uv venv ../scratch; ln -s ../scratch .venv; uv sync", folder)
        command = folder / ".venv/bin/train"  # as pip writes it when it runs by the real path
        command.write_text(f"#!{folder.parent}/scratch/bin/python\n{FILES['jax.py']}")
        command.chmod(0o755)
    else:
        bash("uv sync", folder)
        make_empty_wheel(folder.parent, "jaxlib", "0.5.3")


def make_empty_wheel(folder, name, version):
    record = folder / f"contents/{name}-{version}.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    (record / "WHEEL").write_text("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    (record / "RECORD").touch()
    archive = shutil.make_archive(folder / name, "zip", record.parent)
    os.rename(archive, folder / f"{name}-{version}-py3-none-any.whl")


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    return tmp_path_factory.mktemp("projects")


@pytest.mark.parametrize(("kind", "script", "expected"), STARTS)
def test_the_policy_applies_or_the_user_is_told(projects, kind, script, expected):
    if not (projects / kind).exists():
        make_project(projects / kind, kind)
    done = bash(script, projects / kind, status=None)
    if expected.startswith("--"):
        assert (done.stdout.strip(), "conda-xla:" in done.stderr) == (expected, False), done.stderr
    else:
        assert expected in done.stderr
        assert (done.returncode != 0 and not done.stdout.strip()) == ("STRICT" in script)


@pytest.mark.parametrize("way", ["git", "wheel"])
def test_the_tutorials_install_works_in_a_colleagues_clone(tmp_path, home, git_url, way):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    add, init = blocks[0].splitlines()
    url, mine = git_url.removeprefix("git+"), tmp_path / "mine"
    mine.mkdir()
    for name, text in {"pyproject.toml": manifest(), "xla.yaml": POLICY, **FILES}.items():
        (mine / name).write_text(text)
    script = f"""
        git clone -q "$URL" ~/conda-xla-env
        {add if way == "git" else blocks[1]}
        {init}
        git init -q; git add .; git -c user.name=a -c user.email=a@example.invalid commit -qm Test
        mkdir ../far; git clone -q . ../far/theirs
    """
    bash(script, mine, URL=url)
    for folder in (mine, home / "conda-xla-env"):
        shutil.rmtree(folder)
    assert bash("uv run --locked train.py", tmp_path / "far/theirs").stdout == f"{PLAIN}\n"
