"""Applying a policy to an environment's variables, and taking it back.

But for compile.py, all here is on the hot path, and imports only os and compiled-in modules.
Each module costs about 2% of a bare interpreter's start, so those for rarer cases load on demand.
"""
