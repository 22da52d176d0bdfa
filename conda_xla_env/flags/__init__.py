"""What XLA and JAX accept: the grammar of XLA_FLAGS, values, and the catalog of releases."""

XLA_FLAGS = "XLA_FLAGS"

# Linux refuses to start a program that has a longer NAME=value in its environment.
MAX_VARIABLE_BYTES = 128 * 1024 - 1

# Two names for one setting: jaxlib raises if both are set.
TWINS = {
    "XLA_CLIENT_MEM_FRACTION": "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "XLA_PYTHON_CLIENT_MEM_FRACTION": "XLA_CLIENT_MEM_FRACTION",
}
