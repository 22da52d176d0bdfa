"""`doctor -- CMD`: the user's own program runs once on the CPU, and is judged for a card."""
