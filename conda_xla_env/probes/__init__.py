"""Standalone scripts that the target's Python runs. They import nothing else of this package."""
