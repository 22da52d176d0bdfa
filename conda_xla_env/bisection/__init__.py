"""`bisect`: the smallest set of settings under which a command or check fails."""
