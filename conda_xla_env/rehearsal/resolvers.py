"""Has conda, uv or pip change the packages of a copy."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from typing import NamedTuple

from conda_xla_env.common import state
from conda_xla_env.common.errors import Error
from conda_xla_env.common.masking import masked_text
from conda_xla_env.environment import packages, target
from conda_xla_env.environment.children import Settings, child_environment
from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.installers import pretended_cuda, wheel_installer
from conda_xla_env.environment.package_requests import Request, read_requirement
from conda_xla_env.rehearsal.relocation import Relocation
from conda_xla_env.trials.job import running

MOST_QUOTED = 600  # characters of a resolver's own words
FULL_DISK_REMEDY = "free some space, or set TMPDIR to a folder on another disk"
_FULL_DISK = re.compile(r"No space left on device|quota exceeded|File too large", re.IGNORECASE)
_OFFLINE = re.compile(
    r"network (connectivity is|was) disabled|offline mode|error sending request|Failed to fetch"
    r"|connection broken by|Connection(Error| refused| failed)|Download error|Could not connect"
    r"|CondaHTTPError|CondaSSLError|ProxyError|OfflineError|Subdir \S+ not loaded",
    re.IGNORECASE,
)
_NO_SOLUTION = re.compile(
    r"No solution found|No matching distribution|The conflict is caused by|ResolutionImpossible"
    r"|Could not solve|Unsatisfiable|PackagesNotFound|nothing provides"
)
_NOT_BUILT = re.compile(r"Failed to (?:download and )?build `([^`]+)`")
_ADVICE = re.compile(r"\n\s*(?:To fix this|hint:|To search for|If you run into|critical libmamba)")
_DECORATION = re.compile(
    r"[×─-╿▶]|\b(ERROR|WARNING|error):|\w+ +libmamba|No solution found when resolving \w+:?"
)
# These would make pip install into, or uninstall from, a folder outside the copy.
_OTHER_PLACES = ("PYTHONPATH", "PYTHONHOME", "PIP_PYTHON", "PIP_ROOT", "PIP_REQUIRE_VIRTUALENV")
_QUIET_AND_CONTAINED = {
    "PYTHONNOUSERSITE": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PIP_NO_INPUT": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "NO_COLOR": "1",
    "UV_NO_WRAP": "1",
    "CONDA_REGISTER_ENVS": "false",
    "CONDA_AUTO_UPDATE_CONDA": "false",
    "CONDA_NOTIFY_OUTDATED_CONDA": "false",
}


class CopyError(Error):
    """No copy can be made now, whatever packages it is to have."""

    code = "no-copy"


class NoSolutionError(Error):
    """These packages cannot be installed, but other packages might be."""

    code = "no-solution"


class Step(NamedTuple):
    tool: str
    command: list[str]
    asked: list[str]


def steps_for(request: Request, facts: Facts, copy: str) -> list[Step]:
    """`facts` are those of the real environment."""
    steps = []
    if request.for_conda:
        tool, program = _conda(facts.environ)
        command = [*program, "install", "--yes", "-p", copy, *request.conda_arguments]
        steps.append(Step(tool, command, request.for_conda))
    if request.for_pip:
        tool, command = _pip_or_uv(facts, read_requirement(request.for_pip[0]).name, copy)
        steps.append(Step(tool, [*command, "--", *request.for_pip], request.for_pip))
    return steps


def run_step(step: Step, facts: Facts, relocation: Relocation) -> None:
    environ = child_environment(relocation.copy, facts.environ, Settings.NONE)
    environ = {name: value for name, value in environ.items() if name not in _OTHER_PLACES}
    environ.setdefault("PIP_RETRIES", "2")
    environ |= _QUIET_AND_CONTAINED | pretended_cuda(facts, step.asked)
    environ["TMPDIR"] = os.path.dirname(relocation.copy)  # so that nothing is left behind
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with running(step.command, environ, is_interactive=False, **streams) as job:
        output = job.process.communicate()[0].decode(errors="replace")
    if job.received:
        raise KeyboardInterrupt
    if job.process.returncode:
        raise _failure(step, masked_text(relocation.undone(output), environ), environ)


def _conda(environ: Mapping[str, str]) -> tuple[str, list[str]]:
    if path := target.conda_executable(environ):
        return os.path.basename(path), [path]
    if os.path.exists(own := f"{sys.prefix}/condabin/conda"):
        return "conda", [own]
    # pixi itself changes only the environments of a project, together with the project's files.
    if pixi := shutil.which(environ.get("PIXI_EXE") or "pixi", path=environ.get("PATH")):
        return "micromamba", [pixi, "exec", "--", "micromamba"]
    problem = "conda installed these packages, but there is no conda, mamba or micromamba here"
    raise CopyError(problem, "put one of them on PATH")


def find_uv(facts: Facts) -> str | None:
    path = f"{facts.environ.get('PATH', os.defpath)}:{facts.prefix}/bin"
    return shutil.which(facts.environ.get("UV") or "uv", path=path)


def _pip_or_uv(facts: Facts, name: str, copy: str) -> tuple[str, list[str]]:
    """The environment's own installer comes first, because each has its own settings of indexes."""
    python = f"{copy}/bin/{os.path.basename(facts.python)}"
    uv, own_pip = find_uv(facts), facts.packages.get("pip")
    has_pip = own_pip and own_pip.metadata.startswith(f"{packages.site_packages(facts.prefix)}/")
    if uv and not (has_pip and wheel_installer(facts, name).endswith("-m pip install")):
        return "uv", [uv, "pip", "install", "--python", python]
    # These options overrule a pip.conf that names another place.
    install = ["install", "--no-user", "--target", "", "--prefix", copy, "--no-compile"]
    if has_pip or (own_pip and target.is_venv(facts.prefix)):
        return "pip", [python, "-m", "pip", *install]
    if find_spec("pip"):
        return "pip", [sys.executable, "-m", "pip", "--python", python, *install]
    problem = "there is no resolver: the environment has no pip, and uv is not on PATH"
    raise CopyError(problem, "install uv, or install pip into the environment")


def _failure(step: Step, output: str, environ: Mapping[str, str]) -> Error:
    """pip also reports a missing release when it cannot reach its index, so the order matters."""
    asked = masked_text(shlex.join(step.asked))
    if found := _FULL_DISK.search(output):
        problem = f"{step.tool} ran out of disk space for {asked} ({found[0]})"
        return CopyError(problem, FULL_DISK_REMEDY)
    if found := _OFFLINE.search(output):
        said = _words_from(output, found.start())
        problem = f"{step.tool} is offline, or cannot reach its package index. It says: {said}"
        return CopyError(problem, f"check the network and the settings of {step.tool}")
    # With its own switch on, conda only says that the package does not exist.
    for switch in ("CONDA_OFFLINE", "MAMBA_OFFLINE") if step.tool not in ("pip", "uv") else ():
        if state.is_on(environ, switch):
            problem = f"{step.tool} is offline, and its cache does not have {asked}"
            return CopyError(problem, f"unset {switch}")
    if found := _NO_SOLUTION.search(output):
        problem = f"{step.tool} finds no solution for {asked}: {_words_from(output, found.start())}"
        return NoSolutionError(problem, "choose releases that exist and that go together")
    if found := _NOT_BUILT.search(output):
        problem = (
            f"{step.tool} cannot install {asked}, because it fails to build {found[1]} from source"
        )
        return NoSolutionError(problem, "choose releases that have wheels for this Python")
    said = _words_from(output, max(len(output) - MOST_QUOTED // 2, 0))
    return NoSolutionError(f"{step.tool} cannot install {asked}: {said}", "choose another release")


def _words_from(output: str, at: int) -> str:
    """The resolver's words from that line on, as one line without drawings or general advice."""
    text = _ADVICE.split(output[output.rfind("\n", 0, at) + 1 :])[0]
    text = _DECORATION.sub("", text)
    words = " ".join(text.split()).removeprefix("cause: ").rstrip(".")
    return words if len(words) <= MOST_QUOTED else words[:MOST_QUOTED].rpartition(" ")[0] + " ..."
