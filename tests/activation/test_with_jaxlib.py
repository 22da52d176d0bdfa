"""Real jaxlib as the judge of what activation sets."""

import os
import signal

import pytest
from support.oracle import meanings
from support.tools import NEWEST, OLDEST, SCATTER_BUG, run

POLICY = """
    xla_flags:
      xla_gpu_enable_command_buffer: [FUSION, CUBLAS]
      xla_disable_hlo_passes: [a, b]
      xla_dump_to: '/it''s a "b" \\c'
      xla_gpu_autotune_level: 1e0
      xla_gpu_deterministic_ops: on
"""
BY_HAND = (
    "--xla_gpu_enable_command_buffer=FUSION,CUBLAS --xla_disable_hlo_passes=a,b "
    '--xla_dump_to="/it\'s a \\"b\\" \\\\c" --xla_gpu_autotune_level=1 --xla_gpu_deterministic_ops'
)
USERS = [
    "",
    "--xla_gpu_autotune_level=3\n--xla_gpu_deterministic_ops=0",
    "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1 --xla_gpu_autotune_level=3",
    "--xla_gpu_enable_command_buffer=+CUDNN,-FUSION",
    "--xla_gpu_enable_command_buffer=",
    "--xla_disable_hlo_passes=c",
    "--xla_dump_to='--xla_gpu_autotune_level=3 x",
]
CYCLE = """
import gc, jax.numpy as jnp
class Holder: pass
def leak():
    a, b = jnp.ones(2), jnp.ones(3)
    one, other = Holder(), Holder()
    one.array, one.other, other.array, other.other = a, other, b, one
leak(); gc.collect()
"""


@pytest.mark.parametrize("release", [OLDEST, SCATTER_BUG, "0.10.2", NEWEST])
def test_the_merged_text_means_the_policy_and_then_the_users_text(release, jax_env, tmp_path):
    environment = jax_env(release)
    environment.write(POLICY)
    merged, expected = [], []
    for text in USERS:
        (tmp_path / "flags").write_text(text + "\n")
        for value, content in ((text, text), (str(tmp_path / "flags"), text + "\n")):
            merged.append(environment.activate(XLA_FLAGS=value)[0]["XLA_FLAGS"])
            expected.append(f"{BY_HAND} {content}")
    understood = meanings(release, expected)
    assert None not in understood
    assert len(set(understood)) >= len(USERS)
    assert meanings(release, merged) == understood


@pytest.mark.parametrize(("level", "status"), [("FATAL", -signal.SIGABRT), ("allow", 0)])
def test_the_gc_guard_reaches_jax(level, status, jax_env):
    environment = jax_env()
    environment.write(f"gc_guard: {level}")
    environ = {**os.environ, **environment.activate()[0]}
    done = run(environment.python, "-c", CYCLE, env=environ, status=status)
    assert ("deleted by the Python garbage collector" in done.stderr) == bool(status)
