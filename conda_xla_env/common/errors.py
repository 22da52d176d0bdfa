class Mistake(ValueError):
    """Bad input, raised by code that does not know which file, line or option it came from."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem}; {remedy}")
        self.problem, self.remedy = problem, remedy


class Error(Exception):
    """A failure whose message names the cause and the remedy."""

    code = "error"
    exit_status = 1

    def __init__(
        self, problem: str = "", remedy: str = "", *, origin: str = "", setting: str = ""
    ) -> None:
        super().__init__(sentence(origin, problem, remedy))
        self.problem, self.remedy, self.origin, self.setting = problem, remedy, origin, setting


class UsageError(Error):
    code = "usage"
    exit_status = 2


class TooLateError(Error, RuntimeError):
    """JAX has already read the setting."""


def remedy_for(error: OSError, otherwise: str) -> str:
    import errno

    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    return "free some space there, as the disk or your quota is full" if is_full else otherwise


def cannot_write(path: str, error: OSError, remedy: str) -> Error:
    return Error(f"cannot write {path} ({error.strerror})", remedy_for(error, remedy))


def sentence(origin: str, problem: str, remedy: str) -> str:
    return (f"{origin}: " if origin else "") + str(problem) + (f"; {remedy}" if remedy else "")
