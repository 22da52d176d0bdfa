"""The cold path: resolves a policy into the form that the planner takes, and caches it."""

from contextlib import suppress

from conda_xla_env import files
from conda_xla_env.activation import cache
from conda_xla_env.activation.cache import Compiled, Item
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags.values import Spec
from conda_xla_env.locations import Source
from conda_xla_env.policy.resolve import Resolution, resolve, troubles


def compile_policy(resolution: Resolution) -> Compiled:
    items: list[Item] = [
        (c.setting.name, words, spec, str(c.setting.origin), str(c.enforced_at or ""))
        for c, spec, words, withheld in resolution.settings
        if not withheld and (words or c.enforced_at)
    ]
    facts = resolution.facts
    flags: dict[Spec, str] = {}
    for name, known in ((facts.jaxlib.specs if items else None) or {}).items():
        flags[known] = f"{flags.get(known, ' ')}{name} "
    notes = [
        (code, str(level), text) for code, level, text in resolution.findings + troubles(facts)
    ]
    return Compiled(items, notes, facts.version("jaxlib") or "", flags)


def compile_and_cache(prefix: str, sources: list[Source], slot: cache.Slot) -> Compiled:
    facts = Facts(prefix, slot.environ)
    # Taken first, so that an install that is under way makes the entry stale rather than wrong.
    folders = [f"{prefix}/lib", f"{prefix}/conda-meta", f"{prefix}/pyvenv.cfg"]
    watched = {path: cache.stat(path) for path in folders + facts.import_folders}
    policy = compile_policy(resolve(facts, sources))
    for name in ("jaxlib", "jax"):  # a failure to answer is remembered until `check` gets one
        if facts.was_used(name) and (path := getattr(facts, name).answer_path):
            watched[path] = cache.stat(path)

    per_host = facts.was_used("driver")
    entries = {slot.path(per_host=per_host): policy}
    with suppress(OSError):
        for path, held in ({slot.path(per_host=False): None} | entries).items():
            if not facts.driver_trouble:
                files.write_atomically(path, slot.entry(watched, held), durable=False, mode=0o600)
    return policy
