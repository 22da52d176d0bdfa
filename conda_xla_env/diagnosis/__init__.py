"""Finds the cause of a failure, from the results of checks, the known messages in a log and the
installed packages. The doctor and `explain` both use this package."""
