"""The part of conda-xla-env that runs in the target environment's Python. All of it is private.

Only this package imports jax. It needs nothing but JAX and the standard library, since the target
may not have conda-xla-env. start.py loads it there.
"""
