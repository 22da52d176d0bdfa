"""The cold path: resolves a policy into the form that the planner takes, and caches it."""

from conda_xla_env.activation.cache import CacheEntry, CompiledPolicy, CompiledSetting, PolicyCache
from conda_xla_env.common import locations
from conda_xla_env.common.cache_files import stat
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags import Spec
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
    findings = resolution.findings + troubles(facts)
    return CompiledPolicy(
        settings, findings, facts.version("jaxlib") or "", known_flags, resolution.program_flags
    )


def compile_and_cache(cache: PolicyCache) -> CompiledPolicy:
    prefix, folders = cache.prefix, locations.config_folders()
    facts = Facts(prefix, cache.environ)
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
