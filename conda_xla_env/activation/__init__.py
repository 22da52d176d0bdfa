"""Applying a policy to an environment's variables, and undoing it.

Every module here except compile.py is on the hot path, and imports only os and modules that are
built into Python. Each module adds about 2% to the start-up time of a bare interpreter, so the
modules for rarer cases are imported only when they are needed.
"""
