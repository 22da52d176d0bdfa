"""Flags of LIBTPU_INIT_ARGS that the installed libtpu lacks."""

from conda_xla_env.common.findings import Finding
from conda_xla_env.common.spelling import nearest
from conda_xla_env.effective.policy import EffectivePolicy
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags import LIBTPU_FLAGS, flag_key, grammar


def check_tpu_flags(effective: EffectivePolicy) -> list[Finding]:
    findings = []
    for token in grammar.tokenize(effective.plan.environ.get(LIBTPU_FLAGS, ""), LIBTPU_FLAGS):
        if found := judge_tpu_flag(token, effective.facts):
            origin = effective.origin_of(flag_key(token.name or token.raw, LIBTPU_FLAGS))
            findings.append(found._replace(origin=origin, setting=token.name))
    return findings


def judge_tpu_flag(token: grammar.Token, facts: Facts) -> Finding | None:
    """The finding is never an error, because it is based on libtpu's symbol table and not on an
    answer from libtpu itself."""
    if not token.name:
        problem = f"{token.raw} in {LIBTPU_FLAGS} is not a flag"
        return Finding("malformed-flag", "warning", problem, "write --name=value")
    libtpu, name = facts.libtpu, token.name
    if libtpu is None or {name, name.removeprefix("no")} & libtpu.flags:
        return None
    title = f"libtpu {facts.version('libtpu') or facts.version('libtpu-nightly') or ''}".strip()
    if name in libtpu.retired:
        return Finding("dead-flag", "warning", f"--{name} has no effect on {title}", "delete it")
    if facts.jaxlib.spec(name):
        remedy = "it is one of XLA's own, so move it to XLA_FLAGS"
    else:
        close = nearest(name, libtpu.flags)
        remedy = f"did you mean --{close}?" if close else "delete it"
    problem = f"{title} has no flag --{name}, and exits on a flag that it does not know"
    return Finding("unknown-flag", "warning", problem, remedy)
