"""One module for each reproducer. Its `run(probe)` returns what to say if all was well."""
