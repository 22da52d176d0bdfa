"""The commands that print JSON, and the fields of what they print."""

import json

POLICY = """
    presets: [dali]
    xla_flags: {xla_gpu_enable_command_buffer: FUSION, xla_gpu_graph_level: 0}
    rules: [{reason: why, gc_guard: log}]
"""
REPORT = "RuntimeError: `jax.Array` was deleted by the Python garbage collector\n{}/a.py:1 (f)\n/b.py:2 (g)\n"
CYCLES = REPORT.format("") + REPORT.format("/site-packages")
# These need only the metadata of a jaxlib.
STATIC = {
    "init": ["init"],
    "init --remove": ["init", "--remove"],
    "set": ["set", "NCCL_A=1"],
    "unset": ["unset", "xla_gpu_graph_level"],
    "preset list": ["preset", "list"],
    "preset show": ["preset", "show", "multi-gpu"],
    "preset add": ["preset", "add", "debug"],
    "show": ["show"],
    "show --format markdown": ["show", "--format", "markdown"],
    "check": ["check", "--jaxlib", "0.5.3", "--flags=--xla_nope"],
    "explain": ["explain", "xla_gpu_enable_command_buffer"],
    "explain, retired": ["explain", "xla_gpu_graph_level"],
    "explain, a search": ["explain", "determin"],
    "import": ["import", "--flags=--xla_dump_to=/a stray"],
    "export": ["export"],
    "export --format sh": ["export", "--format", "sh"],
    "completion": ["completion", "bash"],
    "run --record": ["run", "--record", "/dev/stdout", "--", "true"],
    "doctor --list": ["doctor", "--list"],
    "doctor": ["doctor", "policy", "versions"],
    "bisect": ["bisect", "--", "sh", "-c", 'test -z "$XLA_FLAGS"'],
    "cycles": ["cycles", "--", "sh", "-c", 'printf %s "$0" >&2', CYCLES],
    "an error": ["set", "nope"],
}
WITH_JAX = {
    "doctor, with a cure": ["doctor", "precision"],
    "doctor --distributed": ["doctor", "--distributed", "--rank=0", "--size=1", "backend"],
}
FAST_MATH = "--xla_cpu_enable_fast_math=true --xla_cpu_fast_math_honor_nans=false"


def fields(value, path=""):
    """Each value's path and type. All items of a list have one path."""
    if isinstance(value, dict) and value:
        return {field for key in value for field in fields(value[key], f"{path}.{key}")}
    if isinstance(value, list) and value:
        return {field for item in value for field in fields(item, f"{path}[]")}
    return {f"{path}: {type(value).__name__}"}


def printed_by(environment, verb, *arguments, **variables):
    done = environment.cli(verb, "--json", *arguments, status=None, env=variables)
    return {"status": done.returncode, "fields": sorted(fields(json.loads(done.stdout)))}
