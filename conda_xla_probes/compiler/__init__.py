"""XLA's real GPU compiler on a machine with no card, and what its dumps say."""
