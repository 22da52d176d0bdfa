"""How a probe and the doctor talk to each other."""
