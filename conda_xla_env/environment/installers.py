"""The command that changes a package here, with the tool that put it there."""

import os
import re
import shlex
import shutil

from conda_xla_env.environment import packages, target
from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.provenance import installer_of


def install_command(facts: Facts, *requirements: str) -> str:
    """The first requirement chooses the tool, or JAX does if that package is not installed."""
    prefix, words = shlex.quote(facts.prefix), shlex.join(requirements)
    name = packages.normalized(re.split(r"[^\w.-]", requirements[0])[0])
    package = facts.packages.get(name) or facts.packages.get("jax")
    is_conda = target.is_conda(facts.prefix)
    installer = installer_of(package, facts.prefix) if package else "conda" if is_conda else ""
    if target.is_pixi(facts.prefix):
        return f"pixi add {'--pypi ' * (installer != 'conda')}{words}"
    if installer == "conda":
        return f"{target.conda_program(facts.environ)} install -p {prefix} {words}"
    if installer == "uv" and os.path.exists(f"{os.path.dirname(facts.prefix)}/uv.lock"):
        return f"uv add {words}"
    if installer == "poetry":
        return f"poetry add {words}"
    has_uv = shutil.which("uv", path=facts.environ.get("PATH"))
    if installer == "uv" or (has_uv and "pip" not in facts.packages):
        return f"uv pip install -p {prefix} {words}"
    return f"{shlex.quote(facts.python)} -m pip install {words}"


def reinstall_command(facts: Facts, package: packages.Package) -> str:
    command = install_command(facts, f"{package.name}=={package.version}")
    if command.startswith("pixi"):
        return f"pixi reinstall {package.name}"
    if command.startswith("uv add"):
        return f"uv sync --reinstall-package {package.name}"
    no_deps = " --no-deps" * (" pip install " in command)
    return command if command.startswith("poetry") else f"{command} --force-reinstall{no_deps}"
