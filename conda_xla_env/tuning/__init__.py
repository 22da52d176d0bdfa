"""`tune`: the settings that make a command faster, and leave its results alone."""
