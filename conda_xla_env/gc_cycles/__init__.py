"""`cycles`: the lines of a program whose arrays end up in reference cycles."""
