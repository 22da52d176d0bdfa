summary: Leave GPU memory for other processes
rules:
  - reason: JAX otherwise takes 75% of the card's memory when it starts
    source: https://docs.jax.dev/en/latest/gpu_memory_allocation.html
    env: {XLA_PYTHON_CLIENT_PREALLOCATE: false}
