"""A project as a team commits it, and what real JAX sees in a clone."""

import os

from support.tools import installed, run, tool

POLICY = """\
xla_flags: {xla_force_host_platform_device_count: 3}
program_flags: merge
profiles:
  debug: {presets: [debug], xla_flags: {xla_force_host_platform_device_count: 5}}
"""
PROGRAM = "import os; os.environ['XLA_FLAGS'] = ''; import jax; print(len(jax.devices()), jax.config.jax_debug_nans)"
PLAIN, DEBUG = "3 False", "5 True"


def fresh_clone(folder, files):
    (folder / "origin").mkdir()
    for name, text in {"xla.yaml": POLICY, "train.py": PROGRAM, **files}.items():
        (folder / "origin" / name).write_text(text)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Test"]):
        run(tool("git"), *arguments, cwd=folder / "origin")
    run(tool("git"), "clone", "-q", folder / "origin", folder / "clone")
    return folder / "clone"


def jax_path():
    return {"PYTHONPATH": str(next(installed("jax/0.10.2").glob("lib/*/site-packages")))}


def seen_by_jax(*command, **variables):
    """From a folder that has nothing to do with the project."""
    done = run(*command, cwd="/", env=os.environ | variables)
    assert "conda-xla:" not in done.stderr
    return done.stdout.strip()
