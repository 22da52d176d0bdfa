"""One module for each reproducer. Its `run(probe)` returns the summary to show if it passes."""
