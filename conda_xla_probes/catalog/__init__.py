"""Scripts that ask a jaxlib or a jax which settings it accepts."""
