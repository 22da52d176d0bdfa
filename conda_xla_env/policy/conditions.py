"""The `when` of a rule. Readers check and normalize a condition, or raise a Mistake."""

import re
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase

from conda_xla_env.common.errors import Mistake
from conda_xla_env.common.releases import in_range, read_range
from conda_xla_env.common.wildcards import HOST, Question, answer
from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.packages import normalized
from conda_xla_env.flags import values

_SYSTEMS = ("linux", "darwin", "osx", "macos", "win")


def read_switch(text: str) -> str:
    word = values.respell(values.SWITCH, text)
    if word not in ("true", "false"):
        raise Mistake(f"{text!r} is neither true nor false", "write true or false")
    return word


def read_package(text: str) -> str:
    if not re.fullmatch(r"[\w.*?\[\]-]+", text):
        raise Mistake(f"{text!r} is not a package name", "write a name or a glob, with no version")
    return normalized(text)


def read_platform(text: str) -> str:
    if not text.lower().startswith((*_SYSTEMS, "*")):
        raise Mistake(
            f"{text!r} is not a platform", "write linux, osx, or a platform such as linux-aarch64"
        )
    return text.lower()


def read_wildcards(text: str) -> str:
    if re.search(r"\[.+\]", text):
        raise Mistake(
            f"{text!r} has a [range], which is not supported", "write a list, or use * and ?"
        )
    return text


def read_variable(name: str) -> str:
    """A condition on a variable is stored under the key $NAME."""
    if not (name.isascii() and name.isidentifier()):
        raise Mistake(
            f"{name!r} is not a variable name", "write a name such as SLURM_JOB_PARTITION"
        )
    return f"${name}"


# The cheapest conditions come first, so the GPU is looked up only if all earlier conditions hold.
READERS: dict[str, Callable[[str], str]] = {
    "platform": read_platform,
    "hostname": lambda text: read_wildcards(text.lower()),
    "jaxlib": read_range,
    "jax": read_range,
    "package": read_package,
    "gpu": read_switch,
    "compute_capability": read_range,
    "device": lambda text: read_wildcards(text.lower()),
}
HARDWARE_CONDITIONS = {"gpu", "compute_capability", "device"}


def hold(when: Mapping[str, tuple[str, ...]], facts: Facts) -> bool:
    return all(
        any(_holds(name, wanted, facts) for wanted in when[name])
        for name in (*(name for name in when if name not in READERS), *READERS)
        if name in when
    )


def questions_in(when: Mapping[str, tuple[str, ...]]) -> list[Question]:
    return [
        (HOST if name == "hostname" else name.removeprefix("$"), pattern)
        for name, patterns in when.items()
        if name == "hostname" or name not in READERS
        for pattern in patterns
    ]


def describe(when: Mapping[str, tuple[str, ...]]) -> str:
    return " and ".join(f"{name} {' or '.join(wanted)}" for name, wanted in when.items())


def _holds(name: str, wanted: str, facts: Facts) -> bool:
    if asked := questions_in({name: (wanted,)}):
        return answer(asked[0], facts.environ)
    if name == "platform":
        return any(fnmatchcase(platform, wanted) for platform in facts.platform_names)
    if name == "package":
        return any(fnmatchcase(package, wanted) for package in facts.packages)
    if name in ("jax", "jaxlib"):
        return in_range(facts.version(name), wanted)
    if name == "device":
        return any(fnmatchcase(device.lower(), wanted) for device in facts.device_names)
    if name == "gpu":
        return bool(facts.compute_capabilities) == (wanted == "true")
    return any(in_range(capability, wanted) for capability in facts.compute_capabilities)
