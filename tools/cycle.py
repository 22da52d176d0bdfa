"""A program whose arrays end up in a reference cycle, to give the benchmark real reports."""

import gc

import jax.numpy as jnp

for _ in range(10):
    weights, gradient = jnp.ones(2), jnp.ones(3)
    weights.partner, gradient.partner = gradient, weights
del weights, gradient
gc.collect()
