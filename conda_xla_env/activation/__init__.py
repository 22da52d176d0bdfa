"""Applying a policy to an environment's variables, and taking it back.

But for compile.py, all here is on the hot path, and imports only os and compiled-in modules.
"""
