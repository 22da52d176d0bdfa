"""Settings in other tools' formats: read by `import`, and written by `export` and `show`."""
