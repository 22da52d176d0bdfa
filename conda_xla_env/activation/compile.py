"""The cold path: resolves a policy into the form that the planner takes, and caches it."""

from collections.abc import Iterable, Mapping

from conda_xla_env.activation.cache import CacheEntry, CompiledPolicy, CompiledSetting, PolicyCache
from conda_xla_env.common import locations
from conda_xla_env.common.cache_files import stat
from conda_xla_env.common.findings import PROGRAM, Finding
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags import Spec, advice
from conda_xla_env.policy.resolve import Resolution, resolve, troubles


def compile_policy(resolution: Resolution) -> CompiledPolicy:
    settings = [
        CompiledSetting(
            r.setting.key, r.words, r.spec, str(r.setting.origin), str(r.choice.enforced_at or "")
        )
        for r in resolution.settings
        if not r.withheld and (r.words or r.choice.enforced_at)
    ]
    facts = resolution.facts
    known_flags: dict[Spec, str] = {}
    for name, spec in ((facts.jaxlib.specs if settings else None) or {}).items():
        known_flags[spec] = f"{known_flags.get(spec, ' ')}{name} "
    findings = resolution.findings + troubles(facts) + _unchecked_flags(settings, facts)
    return CompiledPolicy(
        settings, findings, facts.version("jaxlib") or "", known_flags, resolution.program_flags
    )


def _unchecked_flags(settings: list[CompiledSetting], facts: Facts) -> list[Finding]:
    """If jaxlib was not asked, every flag is applied. A warning at each start is worth its noise
    only for the flags that the newest known release would refuse."""
    if not (facts.was_used("jaxlib") and facts.jaxlib.was_not_asked) or facts.jaxlib.entries:
        return []
    catalog = facts.jaxlib.catalog
    newest = catalog.release(catalog.releases[-1]) or {}
    flags = [s.key.name for s in settings if s.key.is_xla_flag and s.words]
    if not (doubtful := [f"--{name}" for name in flags if name not in newest]):
        return []
    problem = (
        f"{facts.jaxlib} may refuse {', '.join(doubtful)}, but was not asked, because the cache "
        "cannot be written"
    )
    remedy = f"run `{PROGRAM} check`, or set XDG_CACHE_HOME to a folder that you can write to"
    return [Finding("no-answer", "warning", problem, remedy)]


def remedies_for(flags: Iterable[str], prefix: str, environ: Mapping[str, str]) -> dict[str, str]:
    jaxlib = Facts(prefix, environ, is_starting=True).jaxlib
    return {name: advice.for_unknown_flag(name, jaxlib).remedy for name in flags}


def compile_and_cache(cache: PolicyCache) -> CompiledPolicy:
    prefix, folders = cache.prefix, locations.config_folders()
    facts = Facts(prefix, cache.environ, is_starting=True)
    # The stats are taken before the policy is resolved. If an install is running now, the entry
    # then becomes stale instead of wrong.
    installs = [f"{prefix}/lib", f"{prefix}/conda-meta", f"{prefix}/pyvenv.cfg"]
    watched = {path: stat(path) for path in installs + facts.import_folders}
    sources = locations.policy_sources(prefix, cache.environ, folders)
    resolution = resolve(facts, sources)
    policy = compile_policy(resolution)
    # If a package did not answer, the entry remembers that until `check` saves an answer.
    for name in ("jaxlib", "jax"):
        if facts.was_used(name) and (path := getattr(facts, name).answer_path):
            watched[path] = stat(path)
    if not facts.driver_trouble:
        is_per_host = resolution.asks_about_gpus
        cache.write(
            CacheEntry(folders, sources, watched, policy, is_per_host, resolution.questions)
        )
    return policy
