class Mistake(ValueError):
    """Bad input, raised by code that does not know which file, line or option it came from."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem}; {remedy}")
        self.problem, self.remedy = problem, remedy


class Error(Exception):
    """A failure whose message names the cause and the way out."""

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


def sentence(origin: str, problem: str, remedy: str) -> str:
    return (f"{origin}: " if origin else "") + str(problem) + (f"; {remedy}" if remedy else "")
