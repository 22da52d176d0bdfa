"""One module for each verb, with `configure(parser)` and `execute(call)`."""
