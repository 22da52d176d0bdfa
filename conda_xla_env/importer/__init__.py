"""`import`: finds the settings in other tools' files, and turns them into policy settings."""
