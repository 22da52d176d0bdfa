"""Whether the paths that settings name can be used."""

import os

from conda_xla_env.common.findings import Finding
from conda_xla_env.effective.policy import EffectivePolicy
from conda_xla_env.flags import XLA_FLAGS, flag_key, grammar, variable_key, variables

_NOT_PATHS = ("", "-", "sponge", "test_undeclared_outputs_dir")  # XLA gives these a special meaning


def check_paths(effective: EffectivePolicy) -> list[Finding]:
    environ = effective.plan.environ
    written = {variable_key(name): environ[name] for name in environ if variables.is_allowed(name)}
    tokens = grammar.live_tokens(environ.get(XLA_FLAGS, ""))
    written |= {flag_key(token.name): token.value or "" for token in tokens}
    findings = []
    for key, path in written.items():
        kind = (variables.described(key.name) or variables.Variable()).path
        if kind and path not in _NOT_PATHS and "://" not in path and (why := _fault(path, kind)):
            problem, origin = f"{key.name} names {path}, {why[0]}", effective.origin_of(key)
            findings.append(Finding("bad-path", "warning", problem, why[1], key.name, origin))
    return findings


def _fault(path: str, kind: str) -> tuple[str, str] | None:
    if path.startswith(("~", "$")):
        return f"whose {path[0]} is not expanded", "write the whole path"
    is_output, is_folder = kind.startswith("output"), os.path.isdir(path)
    if os.path.exists(path):
        if kind != "either" and is_folder != kind.endswith("folder"):
            return f"which is {'a' if is_folder else 'not a'} folder", "correct the path"
        if not os.access(path, os.W_OK if is_output else os.R_OK):
            return f"which you cannot {'write' if is_output else 'read'}", "choose another path"
        return None
    if not is_output:
        return "which does not exist on this host", "correct the path, or take the setting out"
    parent = os.path.dirname(os.path.abspath(path))
    while kind == "output-folder" and not os.path.lexists(parent):  # missing folders get created
        parent = os.path.dirname(parent)
    if not os.path.lexists(parent):
        return "whose folder does not exist", "create it"
    is_writable = os.path.isdir(parent) and os.access(parent, os.W_OK | os.X_OK)
    if not is_writable or f"{parent}/".startswith(("/proc/", "/sys/")):  # root cannot either
        return f"which you cannot create in {parent}", "choose another path"
    return None
