"""Computations whose memory on a real card is public. docs/program.md has the figures.

Each is written from the description in its source. Run this only under `doctor --compile-only`.
"""

import functools

import jax
import jax.numpy as jnp


@jax.jit
def stacked_scans(row):
    """https://github.com/openxla/xla/issues/27322"""

    def accumulate(carry, term):
        return carry + term, carry + term

    for _ in range(16):
        row, steps = jax.lax.scan(accumulate, row, jnp.ones(len(row)))
        row += steps.sum(axis=-1)
    return row


@jax.jit
def one_large_matrix():
    """From XLA's guide to debugging out-of-memory errors."""
    return jax.random.normal(jax.random.PRNGKey(1), (327_680, 327_680), jnp.bfloat16)


@functools.partial(jax.jit, donate_argnames=("layers", "means", "variances"))
def adam_step(layers, means, variances, x):
    """From JAX's notebook on host offloading: four square layers, clipping, and Adam."""

    def loss(layers):
        y = functools.reduce(lambda y, layer: jax.nn.gelu(y @ layer), layers, x)
        return jnp.square(y - x).mean() + 1e-3 * sum(jnp.square(layer).sum() for layer in layers)

    gradients = jax.grad(loss)(layers)
    norm = jnp.sqrt(sum(jnp.square(gradient).sum() for gradient in gradients))
    gradients = [gradient / jnp.maximum(norm, 1) for gradient in gradients]
    means = jax.tree.map(lambda mean, g: 0.9 * mean + 0.1 * g, means, gradients)
    variances = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, variances, gradients)
    layers = jax.tree.map(lambda w, m, v: w - 0.1 * m / (v**0.5 + 1e-8), layers, means, variances)
    return layers, means, variances


@jax.jit
def scan_gradient(up, down, x):
    """From the same notebook: the gradient through a scan over ten pairs of layers."""

    def total(layers):
        return jax.lax.scan(lambda x, pair: (x @ pair[0] @ pair[1], None), x, layers)[0].sum()

    return jax.grad(total)((up, down))


@jax.jit
def truncated_normals(keys):
    """https://github.com/jax-ml/jax/issues/12575"""
    return jax.vmap(lambda key: jax.random.truncated_normal(key, -2, 2, (50, 50)))(keys)


stacked_scans(jnp.ones(40_000))
one_large_matrix()
adam_step(*([jnp.ones((7168, 7168)) for _ in range(4)] for _ in range(3)), jnp.ones((7168, 7168)))
scan_gradient(jnp.ones((10, 256, 1024)), jnp.ones((10, 1024, 256)), jnp.ones((256, 256)))
jax.config.update("jax_threefry_partitionable", False)  # as it was at the time of the report
truncated_normals(jax.random.split(jax.random.PRNGKey(0), 10_000))
