"""The command that changes a package in this environment, using the tool that installed it."""

import os
import re
import shlex
import shutil

from conda_xla_env.environment import packages, target
from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.provenance import installer_of


def install_command(facts: Facts, *requirements: str) -> str:
    """Uses the tool that installed the first requirement. If that package is not installed, it uses
    the tool that installed JAX."""
    prefix, words = shlex.quote(facts.prefix), shlex.join(requirements)
    name = packages.normalized(re.split(r"[^\w.-]", requirements[0])[0])
    package = facts.packages.get(name) or facts.packages.get("jax")
    is_conda = target.is_conda(facts.prefix)
    installer = installer_of(package, facts.prefix) if package else "conda" if is_conda else ""
    if target.is_pixi(facts.prefix):
        return f"pixi add {words}" if installer == "conda" else f"pixi add --pypi {words}"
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
    no_deps = " --no-deps" if " pip install " in command else ""
    return command if command.startswith("poetry") else f"{command} --force-reinstall{no_deps}"
