"""`import`: finds the settings in other tools' files, and turns them into a policy's."""
