"""One policy file for XLA_FLAGS and JAX settings. Only the names in __all__ are public."""

__version__ = "0.3.0"
__all__ = ["Error", "TooLateError", "__version__", "apply"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from conda_xla_env.api import apply
    from conda_xla_env.common.errors import Error, TooLateError


def __getattr__(name: str) -> object:
    # Every activation imports this module, so the API loads only when it is used.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from conda_xla_env import api

    return getattr(api, name)
