"""`doctor --distributed`: every rank examines its own host, and rank 0 compares them."""
