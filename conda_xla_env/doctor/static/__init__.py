"""Checks that compute nothing. Each takes a Patient and returns a Result."""
