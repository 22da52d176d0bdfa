"""`libraries.py NAME` trains a small healthy model with that library. The benchmark runs it too."""

import sys

import jax
import jax.numpy as jnp
import numpy as np

random = np.random.default_rng(0)
WORDS, WIDTH, CLASSES = 300, 48, 7


def batches():
    for _ in range(20):
        yield random.integers(0, WORDS, (32, 64)), random.integers(0, CLASSES, 32)


def error(logits, labels):
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()


def linen():
    import flax.linen as nn
    import optax

    class Classifier(nn.Module):
        @nn.compact
        def __call__(self, words):
            x = nn.Embed(WORDS, WIDTH)(words)  # embedding
            x = nn.max_pool(nn.gelu(nn.Conv(WIDTH, (5,))(x)), (2,), (2,))
            x = nn.LayerNorm()(x + nn.MultiHeadDotProductAttention(4)(x))
            return nn.Dense(CLASSES)(x.mean(1))

    model, optimiser = Classifier(), optax.adam(1e-3)
    weights = jax.jit(model.init)(jax.random.key(0), next(batches())[0])
    state = jax.jit(optimiser.init)(weights)

    @jax.jit
    def train_step(weights, state, words, labels):
        loss, gradient = jax.value_and_grad(lambda w: error(model.apply(w, words), labels))(weights)
        updates, state = optimiser.update(gradient, state)
        return optax.apply_updates(weights, updates), state, loss

    for batch in batches():
        weights, state, loss = train_step(weights, state, *batch)
    return loss


def nnx():
    import optax
    from flax import nnx

    rngs = nnx.Rngs(0)
    embed, dense = nnx.Embed(WORDS, WIDTH, rngs=rngs), nnx.Linear(WIDTH, CLASSES, rngs=rngs)
    model = nnx.Sequential(embed, nnx.Dropout(0.1, rngs=rngs), dense)
    optimiser = nnx.Optimizer(model, optax.sgd(0.1), wrt=nnx.Param)

    @nnx.jit
    def train_step(model, optimiser, words, labels):
        loss, gradient = nnx.value_and_grad(lambda m: error(m(words).mean(1), labels))(model)
        optimiser.update(model, gradient)
        return loss

    return [train_step(model, optimiser, *batch) for batch in batches()][-1]


def equinox():
    import equinox as eqx

    keys = jax.random.split(jax.random.key(0))
    table = jax.random.normal(keys[0], (WORDS, WIDTH), jnp.bfloat16)
    model = eqx.nn.Embedding(weight=table), eqx.nn.MLP(WIDTH, CLASSES, 16, 1, key=keys[1])

    @eqx.filter_jit
    def train_step(model, words, labels):
        def error_of(model):
            embedded = jax.vmap(jax.vmap(model[0]))(words).astype(jnp.float32)
            return error(jax.vmap(model[1])(embedded.mean(1)), labels)

        loss, gradient = eqx.filter_value_and_grad(error_of)(model)
        return eqx.apply_updates(model, jax.tree.map(lambda g: -0.1 * g, gradient)), loss

    for batch in batches():
        model, loss = train_step(model, *batch)
    return loss


def nuts():
    import numpyro
    from numpyro import distributions
    from numpyro.infer import MCMC, NUTS

    school = random.integers(0, 12, 300)
    marks = random.normal(size=12)[school] + random.normal(size=300)

    def model():
        spread = numpyro.sample("spread", distributions.Exponential())
        with numpyro.plate("schools", 12):
            level = numpyro.sample("level", distributions.Normal(0, spread))
        numpyro.sample("marks", distributions.Normal(level[school]), obs=marks)

    sampler = MCMC(NUTS(model, dense_mass=True), num_warmup=50, num_samples=50, progress_bar=False)
    sampler.run(jax.random.key(0))
    return sampler.get_samples()["spread"].mean()


print({run.__name__: run for run in (linen, nnx, equinox, nuts)}[sys.argv[1]]())
