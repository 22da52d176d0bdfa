"""Routes tokens to experts, on as many devices as there are. It meets two faults of scatter.

The tests and `./dev sweep` find the lines by the comments at their ends.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

GROUPS, TOKENS, EXPERTS = 16, 12, 4


def load_of_experts(choices, gates):
    """A padding token chooses the expert past the last one, so that it is dropped."""
    return jnp.zeros(EXPERTS).at[choices].add(gates)  # spill


@jax.jit
def step(weights, tokens, choices, quotas, order):
    hidden = jnp.tanh(tokens @ weights)
    gates = jax.nn.sigmoid(hidden.sum(-1))
    load = jax.vmap(load_of_experts)(choices, gates)
    placed = jnp.zeros_like(quotas).at[order].set(quotas)  # zeros
    factor = jnp.linalg.cholesky(weights @ weights.T + jnp.eye(8))
    # This loop is chaotic, so a difference of one rounding would grow to any size.
    mixed = jax.lax.fori_loop(0, 60, lambda _, x: 3.9 * x * (1 - x), load / (1 + load))
    return weights - 1e-3 * factor, (mixed * (1 + placed)).sum(), jnp.sort(gates)[:, -1]


random = np.random.default_rng(0)
by_group = NamedSharding(Mesh(np.array(jax.devices()), ("groups",)), PartitionSpec("groups"))
weights = random.normal(size=(8, 8)).astype(np.float32)
for number in range(3):
    tokens = random.normal(size=(GROUPS, TOKENS, 8)).astype(np.float32)
    choices = random.integers(0, EXPERTS, (GROUPS, TOKENS))
    if number == 2:  # only the last batch is padded
        choices[:, -3:] = EXPERTS
    batch = jax.device_put((tokens, choices), by_group)
    updated, total, _ = step(weights, *batch, np.array([3, 1, 0, 0]), np.arange(EXPERTS))
    weights = np.asarray(updated)
print("total", total)
