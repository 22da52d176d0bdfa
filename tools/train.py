"""The flax model of docs/tune.md."""

import time
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

model = nn.Sequential([nn.Dense(128), nn.gelu, nn.LayerNorm(), nn.Dense(128), nn.gelu, nn.Dense(1)])
optimiser = optax.adam(1e-3)


@jax.jit
def step(weights: Any, state: Any, x: jax.Array) -> tuple[Any, Any, jax.Array]:
    def error(weights: Any) -> jax.Array:
        return jnp.mean((model.apply(weights, x)[:, 0] - jnp.sin(x).sum(1)) ** 2)

    loss, gradients = jax.value_and_grad(error)(weights)
    updates, state = optimiser.update(gradients, state)
    return optax.apply_updates(weights, updates), state, loss


x = jnp.cos(jnp.arange(512 * 16.0) ** 2).reshape(512, 16)
weights = jax.jit(model.init)(jax.random.key(0), x)
weights, state, loss = jax.block_until_ready(step(weights, jax.jit(optimiser.init)(weights), x))
start = time.perf_counter()
for _ in range(100):
    weights, state, loss = step(weights, state, x)
print(f"loss {loss:.8g}")
print(f"step_ms {(time.perf_counter() - start) * 10:.3f}")
