class Error(Exception):
    """A failure whose message names the cause and the way out."""

    code = "error"
    exit_status = 1


class UsageError(Error):
    code = "usage"
    exit_status = 2


class TooLateError(Error, RuntimeError):
    """JAX has already read the setting."""
