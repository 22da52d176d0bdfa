"""Small programs with their right results, which several reproducers share."""
