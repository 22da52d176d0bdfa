"""The way out for a flag or variable that a release does not know."""

import functools
import os
from typing import Any, NamedTuple

import yaml

from conda_xla_env.findings import Finding
from conda_xla_env.flags.catalog import DATA
from conda_xla_env.flags.knowledge import Knowledge
from conda_xla_env.releases import in_range
from conda_xla_env.spelling import nearest

_HOMES = (
    (("xla_tpu_", "xla_jf_", "xla_sc_", "megascale_"), "tpu-flag", "LIBTPU_INIT_ARGS", "a TPU"),
    (("tf_xla_", "tf_mlir_"), "tensorflow-flag", "TF_XLA_FLAGS", "a TensorFlow"),
)


@functools.cache
def read_data(name: str) -> Any:
    with open(os.path.join(DATA, name), encoding="utf-8") as file:
        return yaml.load(file, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def retired(name: str) -> dict[str, str] | None:
    record: dict[str, str] | None = read_data("retired.yaml").get(name)
    return record


class Advice(NamedTuple):
    code: str  # of the finding
    remedy: str


def for_unknown_flag(name: str, jaxlib: Knowledge) -> Advice:
    for beginnings, code, variable, owner in _HOMES:
        if name.startswith(beginnings):
            return Advice(code, f"it is {owner} flag, so move it to {variable}")
    spans = jaxlib.catalog.spans(name)
    lifetime = f"it is in {jaxlib.catalog.lifetime(name)}: " if spans else ""
    if record := retired(name):
        return Advice("removed-flag", lifetime + record["advice"])
    if spans:
        is_yet_to_come = in_range(jaxlib.version, f"<{spans[0].first}")
        remedy = f"{lifetime}delete it, or keep it in a rule with `when: {{jaxlib: ...}}`"
        return Advice("unknown-flag" if is_yet_to_come else "removed-flag", remedy)
    close = nearest(name.replace("-", "_"), jaxlib.entries or jaxlib.catalog.names)
    return Advice("unknown-flag", f"did you mean --{close}?" if close else "delete it")


def for_unknown_variable(name: str, jax: Knowledge) -> str:
    if jax.catalog.spans(name):
        lifetime = jax.catalog.lifetime(name)
        return f"it is in {lifetime}: delete it, or keep it in a rule with `when: {{jax: ...}}`"
    close = nearest(name, jax.entries or jax.catalog.names)
    return f"did you mean {close}?" if close else "delete it"


def ignored_option(name: str) -> Finding:
    problem = f"JAX never reads {name} from the environment"
    remedy = f'call jax.config.update("{name.lower()}", ...) in the program'
    return Finding("ignored-variable", "warning", problem, remedy, name)
