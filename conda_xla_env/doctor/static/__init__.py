"""Checks that compute nothing. Each takes a Context and returns an Observation."""
