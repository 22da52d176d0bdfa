"""A plugin of JAX that is from another release than jaxlib."""

from conda_xla_env.common.findings import Finding
from conda_xla_env.common.releases import in_range, release_of
from conda_xla_env.diagnosis.candidates import limits_of_old_jax
from conda_xla_env.diagnosis.package_changes import with_changes
from conda_xla_env.diagnosis.results import FAIL, WARN, finding
from conda_xla_env.effective.context import Context
from conda_xla_env.effective.cuda_builds import FIRST_PLUGINS

REPORT = "https://github.com/jax-ml/jax/issues/24901"


def plugin_mismatch(context: Context) -> Finding | None:
    """The first remedy keeps jax, because packages build on jax and none builds on a plugin."""
    stack = context.stack
    jax, jaxlib = stack.installed.get("jax"), stack.installed.get("jaxlib")
    if not (jax and jaxlib):
        return None
    mismatched = [p for p in context.plugins if release_of(p.version) != release_of(jaxlib.version)]
    if not mismatched:
        return None
    # An extra of jax can itself ask for versions that differ, as jax[cuda12]==0.4.35 does.
    extras = [
        {n.extra for n in stack.needs(jax) if n.name == p.name and n.allows(p.version)}
        for p in (jaxlib, *mismatched)
        if stack.range_of(jax, p.name)
    ]
    is_as_asked = len(extras) > 1 and set.intersection(*extras) - {""}
    case = f"{mismatched[0].name} differs from jaxlib, which can crash even on the CPU"
    status, got = WARN if is_as_asked else FAIL, mismatched[0].version
    differs = finding(status, case, jaxlib.version, got, link=REPORT)
    differs = differs._replace(kind="plugin-mismatch")

    wanted = stack.range_of(jax, "jaxlib")
    choices = sorted({jaxlib.version, mismatched[0].version}, key=release_of, reverse=True)
    version = next((v for v in choices if wanted and wanted.allows(v)), jax.version)
    if (first := FIRST_PLUGINS.get(context.cuda_major or 0)) and in_range(version, f"<{first}"):
        names = " and ".join(plugin.name for plugin in context.plugins)
        remedy = (
            f"Uninstall {names}, because jax {jax.version} has no such plugin. The first release "
            f"that has one is {first}, and `doctor --with jax=={first}` shows what it would break."
        )
        return differs._replace(remedy=remedy)
    pins = [f"{package.name}=={version}" for package in (jaxlib, *context.plugins)]
    changes, own = [pins], mismatched[0].version
    # An index may get a release of jax before it gets the plugin of that release.
    may_go_back = in_range(own, f"<{version}") and not limits_of_old_jax(own)
    if may_go_back and not [*stack.excluding({"jax": own})]:
        changes.append([f"{name}=={own}" for name in ("jax", "jaxlib")])
    return with_changes(differs, context.facts, changes)
