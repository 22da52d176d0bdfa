"""Makes the target's JAX give a wrong result, beneath the doctor's real comparisons."""

import textwrap

HOOK = """
import builtins, os, sys

def inject(jax):
    import jax.numpy as jnp, numpy as np
    flags = os.environ.get("XLA_FLAGS", "")
{code}

real_import = builtins.__import__

def patched(name, *arguments, **options):
    if name != "jax" or "jax" in sys.modules:
        return real_import(name, *arguments, **options)
    builtins.__import__ = real_import
    inject(jax := real_import(name, *arguments, **options))
    return jax

builtins.__import__ = patched
"""


def after_importing_jax(folder, code):
    """The variables under which every Python runs `code` once it has imported jax."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(
        HOOK.format(code=textwrap.indent(textwrap.dedent(code), "    "))
    )
    return {"PYTHONPATH": str(folder)}
