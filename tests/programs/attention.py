"""`attention.py BATCH LENGTH` takes a few steps of attention whose scores fill a card."""

import sys

import jax
import jax.numpy as jnp

batch, length = map(int, sys.argv[1:3])
HEADS, WIDTH = 16, 64


def loss(weights, x):
    queries, keys, values = (jnp.einsum("btd,hde->bhte", x, w) for w in weights)
    scores = jnp.einsum("bhte,bhse->bhts", queries, keys)  # scores
    return jnp.square(jax.nn.softmax(scores) @ values).mean()


@jax.jit
def train_step(weights, x):
    return [w - 0.1 * g for w, g in zip(weights, jax.grad(loss)(weights, x), strict=True)]


weights = [jnp.ones((HEADS, WIDTH, WIDTH)) for _ in range(3)]
dataset = jnp.ones((64, batch, length, WIDTH))
for number in range(3):
    weights = train_step(weights, dataset[number])
if jax.default_backend() == "gpu":
    print("peak", jax.devices()[0].memory_stats()["peak_bytes_in_use"])
