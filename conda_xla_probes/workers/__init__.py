"""The processes that the doctor starts, and then sends requests to."""
