"""`tune`: finds the settings that make a command faster and do not change its results."""
