"""Reading what a program printed: known messages, and who raised an exception."""
