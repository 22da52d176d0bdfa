"""What XLA and JAX accept: the grammar of XLA_FLAGS, values, and the catalog of releases.

The types that every activation needs are defined here, because each extra module costs time.
"""

from conda_xla_env.common import Record

XLA_FLAGS, LIBTPU_FLAGS = "XLA_FLAGS", "LIBTPU_INIT_ARGS"
FLAG_VARIABLES = (XLA_FLAGS, LIBTPU_FLAGS)  # these hold flags, and are merged flag by flag
TPU_PREFIXES = ("xla_tpu_", "xla_jf_", "xla_sc_", "megascale_")
FLAG, VARIABLE = "flag", "variable"

# Linux refuses to start a program that has a longer NAME=value in its environment.
MAX_VARIABLE_BYTES = 128 * 1024 - 1

# Two names for one setting: jaxlib raises an error if both are set.
SYNONYMS = {
    "XLA_CLIENT_MEM_FRACTION": "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "XLA_PYTHON_CLIENT_MEM_FRACTION": "XLA_CLIENT_MEM_FRACTION",
}


class SettingKey(Record):
    """Which setting is meant."""

    kind: str  # FLAG or VARIABLE
    name: str
    variable: str  # the variable that carries the setting: `name`, or one of FLAG_VARIABLES

    @property
    def is_flag(self) -> bool:
        return self.kind == FLAG

    @property
    def is_xla_flag(self) -> bool:
        """Only the flags of XLA_FLAGS are in jaxlib's catalog."""
        return self.kind == FLAG and self.variable == XLA_FLAGS

    @property
    def identity(self) -> "SettingKey":
        """A key that is the same for both names in a pair of SYNONYMS."""
        return variable_key(min(self.name, SYNONYMS[self.name])) if self.name in SYNONYMS else self


def flag_key(name: str, variable: str = XLA_FLAGS) -> SettingKey:
    return SettingKey(FLAG, name, variable)


def variable_key(name: str) -> SettingKey:
    return SettingKey(VARIABLE, name, name)


class Spec(Record):
    """Which values a setting takes. values.py lists the types and traits."""

    type: str
    members: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()
