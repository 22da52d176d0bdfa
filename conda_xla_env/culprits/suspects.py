"""The settings that `bisect` may leave out, and how to take one out for good."""

import shlex
from collections.abc import Iterable

from conda_xla_env import locations
from conda_xla_env.activation import state
from conda_xla_env.environment.description import stack_variables
from conda_xla_env.flags import XLA_FLAGS, grammar
from conda_xla_env.survey import Survey

# Without these a trial could take a GPU that belongs to another job, or lose its place in its own.
FIXED = ("VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "JAX_COORDINATOR_", "JAX_LOCAL_DEVICE_IDS")
CACHE_SWITCH = "JAX_ENABLE_COMPILATION_CACHE"


def _flags_by_name(text: str) -> list[tuple[str, str]]:
    text = grammar.inlined(text)
    if grammar.names_a_file(text):
        return [(XLA_FLAGS, text)]
    return [(token.name or token.raw, token.raw) for token in grammar.tokenize(text) if token.live]


class Suspects:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.environ = survey, survey.child_environ()
        self.flags = _flags_by_name(self.environ.pop(XLA_FLAGS, ""))
        self.variables = {
            name: self.environ.pop(name)
            for name in stack_variables(self.environ)
            if name != CACHE_SWITCH and not any(word in name for word in FIXED)
        }
        self.names = list(dict.fromkeys([*(name for name, _ in self.flags), *self.variables]))

    def environ_with(self, names: Iterable[str]) -> dict[str, str]:
        chosen = set(names)
        environ = self.environ | {n: value for n, value in self.variables.items() if n in chosen}
        if flags := [raw for name, raw in self.flags if name in chosen]:
            environ[XLA_FLAGS] = " ".join(flags)
        return environ | {
            state.VARIABLE: state.pin(self.survey.prefix),
            "CONDA_XLA_DISABLE": "1",  # the command may activate the environment itself
            CACHE_SWITCH: "false",
        }

    def text_of(self, name: str) -> str:
        if name in self.variables:
            return f"{name}={self.variables[name]}"
        return " ".join(raw for known, raw in self.flags if known == name)

    def origin_of(self, name: str) -> str:
        origins = [
            str(r.choice.setting.origin)
            for r in self.survey.resolution.settings
            if r.words and r.choice.setting.name == name and name not in self.survey.plan.yielded
        ]
        if name in self.survey.own or name in dict(self._own_flags()):
            origins.append(f"your own {'variable' if name in self.variables else XLA_FLAGS}")
        return " and ".join(origins)

    def removal(self, names: list[str], program: str, target: str) -> list[str]:
        """Shell commands. `target` is the option that names the environment, if one was given."""
        commands = []
        for resolved in self.survey.resolution.settings:
            setting = resolved.choice.setting
            if setting.name not in names or not resolved.words:
                continue
            is_ours = setting.layer == locations.ENVIRONMENT
            if (
                setting.layer == locations.JOB
                or (is_ours and setting.in_rule and not setting.preset)
                or (resolved.choice.enforced_at and not is_ours)
            ):
                commands.append(f"# delete {setting.name} at {setting.origin}")
            elif is_ours and not setting.preset and not resolved.choice.overrode:
                commands.append(f"{program} unset {target}{setting.name}")
            else:
                commands.append(f"{program} set {target}{setting.name}=null")
        own = self._own_flags()
        if any(name in names for name, _ in own):
            rest = " ".join(raw for name, raw in own if name not in names)
            commands.append(
                f"export {XLA_FLAGS}={shlex.quote(rest)}" if rest else f"unset {XLA_FLAGS}"
            )
        commands += [f"unset {n}" for n in names if n in self.variables and n in self.survey.own]
        return commands

    def _own_flags(self) -> list[tuple[str, str]]:
        return _flags_by_name(self.survey.own.get(XLA_FLAGS, ""))
