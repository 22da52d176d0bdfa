"""Facts about a target environment and its host, found without running its Python."""
