"""The remedy for a flag or variable that a release does not know."""

from typing import NamedTuple

from conda_xla_env.common.findings import Finding
from conda_xla_env.common.releases import in_range
from conda_xla_env.common.spelling import nearest
from conda_xla_env.flags import LIBTPU_FLAGS, TPU_PREFIXES, values, variables
from conda_xla_env.flags.catalog import catalog
from conda_xla_env.flags.data_files import read_data
from conda_xla_env.flags.knowledge import Knowledge

_FLAGS_OF_OTHER_VARIABLES = (
    (TPU_PREFIXES, "tpu-flag", f"{LIBTPU_FLAGS}, which in a policy is libtpu_flags:", "a TPU"),
    (("tf_xla_", "tf_mlir_"), "tensorflow-flag", "TF_XLA_FLAGS", "a TensorFlow"),
)


THREAD_LIMITS = (
    "NPROC=N or PJRT_NPROC=N sizes XLA's thread pools, and `taskset` limits the cores that all its "
    "threads use"
)
_ADJECTIVES = {"experimental", "unsupported", "gpu", "enable"}


def retired(name: str) -> dict[str, str] | None:
    """What to write in place of a flag, from data/retired.yaml or else from the catalog."""
    record: dict[str, str] | None = read_data("retired.yaml").get(name)
    if record is None and (successor := _renamed_to(name)):
        advice = (
            f"--{successor} took its place, so write that; `explain` shows which values it accepts"
        )
        return {"replacement": successor, "advice": advice}
    return record


def _renamed_to(name: str) -> str | None:
    """Finds a flag that was added in the release that removed `name`, and whose name differs only
    in words like `experimental`."""
    flags = catalog("jaxlib")
    if name not in flags.names:
        return None
    gone = flags.releases.index(flags.names[name][-1]["to"]) + 1
    words = set(name.split("_")) - _ADJECTIVES
    for other, spans in flags.names.items():
        came = flags.releases.index(spans[0]["from"])
        if came == gone and set(other.split("_")) - _ADJECTIVES == words:
            return other
    return None


class Advice(NamedTuple):
    code: str  # of the finding
    remedy: str


def for_unknown_flag(name: str, jaxlib: Knowledge) -> Advice:
    for beginnings, code, variable, owner in _FLAGS_OF_OTHER_VARIABLES:
        if name.startswith(beginnings):
            return Advice(code, f"it is {owner} flag, so move it to {variable}")
    if "parallelism_threads" in name:
        return Advice("unknown-flag", f"delete it, as it is not an XLA flag; {THREAD_LIMITS}")
    if variables.described(name.upper()) or name.upper() in catalog("jax").names:
        return Advice(
            "unknown-flag", f"it is not a flag, so set the variable {name.upper()} instead"
        )
    spans = jaxlib.catalog.spans(name)
    lifetime = f"it is in {jaxlib.catalog.lifetime(name)}: " if spans else ""
    if (record := retired(name)) and not (spans and in_range(jaxlib.version, f"<{spans[0].first}")):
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


def for_crashing_flag(name: str, jaxlib: Knowledge) -> Finding | None:
    """The catalog decides, because the installed jaxlib survives such a flag now and then."""
    spec = jaxlib.spec(name)
    if not (spec and "crashes" in spec.traits):
        return None
    remedy = "delete it"
    for span in jaxlib.catalog.spans(name):
        if in_range(jaxlib.version, f"<{span.first}") and "crashes" not in span.entry.spec.traits:
            remedy += f", or upgrade to jaxlib {span.first}, where the flag works"
            break
    problem = values.crash_problem(str(jaxlib), name)
    return Finding("bad-value", "error", problem, remedy, name, kind="crashing-flag")


def for_dead_flag(name: str, jaxlib: Knowledge) -> Finding | None:
    """A finding if the release has the flag, but crashes on it, ignores it or has deprecated it."""
    if crash := for_crashing_flag(name, jaxlib):
        return crash
    traits, record = (jaxlib.entries or {})[name].spec.traits, retired(name) or {}
    is_unread = "ignored_in" in record and in_range(jaxlib.version, record["ignored_in"])
    if "no-effect" in traits or is_unread:
        problem = f"--{name} has no effect on {jaxlib}"
        if "warned-of" in traits:
            problem += ", and XLA logs a warning about it"
        return Finding("dead-flag", "warning", problem, record.get("advice", "delete it"), name)
    if "deprecated" in traits or "warned-of" in traits:
        problem = f"{jaxlib} calls --{name} deprecated"
        problem = problem if "deprecated" in traits else f"{jaxlib} logs a warning about --{name}"
        remedy = record.get("advice", "it may already have no effect, so try without it")
        return Finding("deprecated-flag", "warning", problem, remedy, name)
    return None
