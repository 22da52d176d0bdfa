"""Reads the frames of a traceback, as Python, IPython, pytest, rich and faulthandler print them."""

import re
from collections.abc import Mapping
from itertools import takewhile
from typing import NamedTuple

from conda_xla_env.environment.packages import Package, normalized
from conda_xla_env.environment.provenance import owner_of

# The line of an exception has one of these words.
KEYWORDS = (
    "Error:",
    "Exception:",
    "AssertionError",
    "NotImplementedError",
    "StopIteration",
    "DeprecationWarning:",
    "FutureWarning:",
    "' has no attribute '",
    "cannot import name '",
)
_EXCEPTION = re.compile(
    r"(?<![\w.])(?<!except )(?<!raise )(?:\w{1,99}\.){0,9}_?[A-Z]\w{0,99}(?:Error|Exception)"
    r"(?=: +\S|(?<=AssertionError):?$|(?<=NotImplementedError)$)"
    r"|^StopIteration$"
    # A warning that is only printed has its place before it. A raised one has only an indent.
    r"|(?:^|(?<=  ))(?:Deprecation|Future)Warning(?=: +\S)"
    # A program that catches an error may print only its message. JAX logs such words in harmless
    # lines too, so they count only at the start of a line.
    r"|^module '[\w.]+' has no attribute '|^cannot import name '\w+' from '"
)
_FRAME = re.compile(
    r"""File "(?P<quoted>[^"\n]{1,999})", line (?P<line>\d+)(?:,? in (?P<function>\S+))?"""
    r"""|(?<!\S)(?P<bare>[^\s"(]{1,999}\.py|<ipython-input-\S+>)"""
    r"(?::(?P<line2>\d+)(?:[,:]? in (?P<function2>[^\s(]+)|:? *$)| in (?P<function3>[^\s(]+))"
    r"|(?P<cell>Cell In ?\[\d+\]), line (?P<line3>\d+)",
    re.MULTILINE,
)
# Text that is copied from JupyterLab has each path as a Markdown link.
_LINK_TO_A_FILE = re.compile(r"(?<=File )\[([^\s\]]{1,999})\]\([^\s)]{1,999}\)")
# rich draws a frame in a box, and wraps its first line anywhere, even within the path.
_HEADER_IN_A_BOX = re.compile(r"^│ /.*\n(?:│ [^ ❱].*\n){0,3}", re.MULTILINE)
# Python prints an error of __del__ or of an exit handler, and goes on.
IGNORED_ERROR = re.compile(r"^Exception ignored .*\n(?:Traceback .*\n(?:  .*\n)*)?", re.MULTILINE)
# Containers often have JAX as a checkout, outside any site-packages.
_IN_A_PACKAGE = re.compile(r".*(?:site|dist)-packages/(.*)|.*/(jax/(?:_src|experimental)/.*)")
# Cython gives the path that a file had when its package was built, which shows no owner.
_OF_PYTHON_OR_CYTHON = re.compile(
    r"^<(frozen|string)|/lib(64)?/python3[\d.t]*/(?!site-packages|dist-packages)|\.(pyx|pxi)$"
)
_NAMED_BY_TEMPFILE = re.compile(r"/tmp\w{8}$")
_LAST_OF_PYTEST = re.compile(r"(?:\nE .*)*\s+(\S+\.py:\d+): \w+[ \t]*$", re.MULTILINE)
# A native frame, as gdb, the C library's backtrace and Python 3.14 print it.
_NATIVE_FRAME = re.compile(
    r'(?:\) from |Binary file ")(/[^\s"]{1,999})|(?<!\S)(/[^\s(]{1,999})\(\S*\+0x'
)
_OF_A_RUNTIME = re.compile(
    r"/(lib(c|m|dl|ffi|gcc_s|pthread|stdc\+\+|python[\d.t]*)[.-]|ld-|python)[^/]*$"
)
HEADER, HEADER_OF_A_CRASH = "Traceback (most recent call last)", "(most recent call first)"
LINES_OF_A_MESSAGE = 8
BEFORE_TRANSFORMATION = "JaxStackTraceBeforeTransformation"


class Frame(NamedTuple):
    path: str  # within site-packages, if the file belongs to a package
    line: str
    function: str
    code: str  # the source text that the traceback shows
    library: str  # the package's name, or its top module if it is not installed; "" for own code
    package: Package | None  # None if the code is the user's own, or is not installed here

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path

    @property
    def is_importing(self) -> bool:
        return self.function == "<module>"

    @property
    def owner(self) -> str:
        if self.package:
            return f"{self.package.name} {self.package.version}"
        return self.library or ("the code" if self is UNKNOWN_FRAME else "your own code")


UNKNOWN_FRAME = Frame("It", "", "", "", "", None)  # its path reads well in "PATH uses NAME"


def exception_in(line: str) -> str:
    """The exception with its message, without what a logger has put before it."""
    found = _EXCEPTION.search(line.rstrip())
    return line[found.start() :].strip() if found else ""


def whole_exception(line: str, after: str) -> str:
    """The exception with the further lines of its message, on one line. A log does not show where
    a message ends, so this takes a few lines at most."""
    further = re.split(rf"{re.escape(HEADER)}|\n-{{20}}", after)[0].splitlines()
    own = takewhile(lambda text: not _ends_a_traceback(text), further[:LINES_OF_A_MESSAGE])
    return " ".join([exception_in(line), *own])


def hides_frames_of_jax(text: str) -> bool:
    """JAX says this in a traceback that it has shortened. The second wording is for IPython."""
    return "JAX has removed its internal frames" in text or "[... skipping hidden" in text


def frame_after_the_error(line: str, after: str) -> str:
    """pytest's long form gives the last frame after its exception. This is empty for any other."""
    found = line.startswith("E   ") and _LAST_OF_PYTEST.match(after)
    return f"{found[1]}\n" if found else ""


def frames_before(text: str, installed: Mapping[str, Package], tracebacks: int = 1) -> list[Frame]:
    """The frames of the traceback at the end of the text, with the innermost frame last. The paths
    may be another machine's. The frames of Python, of generated code and of the doctor's probes
    are left out."""
    lines = HEADER.join(text.split(HEADER)[-tracebacks:]).splitlines()
    ends = [at for at, line in enumerate(lines) if _ends_a_traceback(line) and tracebacks == 1]
    return frames_in("\n".join(lines[ends[-1] + 1 if ends else 0 :]), installed)


def frames_after(text: str, installed: Mapping[str, Package]) -> list[Frame]:
    """The frames that faulthandler prints after a fatal signal, with the innermost frame last."""
    thread = text[max(text.find("Current thread"), 0) :].partition(HEADER_OF_A_CRASH)[2]
    return frames_in(thread.partition(HEADER_OF_A_CRASH)[0], installed)[::-1]


def crashed_library(text: str) -> str:
    """The file of the first native frame in the text, apart from those of C, C++ and Python."""
    paths = (found[1] or found[2] for found in _NATIVE_FRAME.finditer(text))
    return next((path for path in paths if not _OF_A_RUNTIME.search(path)), "")


def _ends_a_traceback(line: str) -> bool:
    """Source text may mention an exception too, but it is indented or has a line number."""
    found = _EXCEPTION.search(line.rstrip())
    return bool(found and not re.search(r"\s\s|[#\"']", line[: found.start()]))


def frames_in(text: str, installed: Mapping[str, Package]) -> list[Frame]:
    """Every frame of the text, in its order."""
    frames: list[Frame] = []
    text = _HEADER_IN_A_BOX.sub(_on_one_line, _LINK_TO_A_FILE.sub(r"\1", text))
    matches = [*_FRAME.finditer(text)]
    owners: dict[str, Package | None] = {}  # a search for an owner may read every package's RECORD
    for found, following in zip(matches, [*matches[1:], None], strict=False):
        path = found["quoted"] or found["bare"] or found["cell"]
        in_a_package = _IN_A_PACKAGE.match(path)
        has_no_owner = _OF_PYTHON_OR_CYTHON.search(path) or _is_generated(path, frames)
        if "/conda_xla_probes/" in path or (has_no_owner and not in_a_package):
            continue
        within = (in_a_package[1] or in_a_package[2]) if in_a_package else ""
        folder = "/".join(within.split("/")[:2])  # orbax and others are namespaces
        if within and folder not in owners:
            owners[folder] = owner_of(folder, installed)
        package = owners.get(folder)
        frames.append(
            Frame(
                within or path,
                found["line"] or found["line2"] or found["line3"] or "",
                found["function"] or found["function2"] or found["function3"] or _unnamed(found),
                text[found.end() : following.start() if following else None],
                package.name if package else normalized(within.split("/")[0].removesuffix(".py")),
                package,
            )
        )
    return frames


def _on_one_line(header: re.Match[str]) -> str:
    joined = "".join(line.strip("│ \t") for line in header[0].splitlines())
    return re.sub(r"(\.py:\d+) ?in ?", r"\1 in ", joined) + "\n"


def quotes_own_code(before: str, line: str) -> bool:
    """Whether the line is the user's source text in a traceback, which may mention any message."""
    above = before[:-1].rpartition("\n")[2]
    return line.startswith("    ") and above.startswith('  File "') and "-packages/" not in above


def is_ignored(before: str) -> bool:
    """Whether the text ends with the traceback of an error that Python has ignored."""
    return any(found.end() == len(before) for found in IGNORED_ERROR.finditer(before))


def _is_generated(path: str, outer: list[Frame]) -> bool:
    """A library such as PyTensor writes code into a temporary file, and calls that code. The
    user's script may be a temporary file too, but then the traceback starts in that file."""
    return bool(_NAMED_BY_TEMPFILE.search(path) and outer and outer[0].path != path)


def _unnamed(found: re.Match[str]) -> str:
    """IPython names no function for the top level of a module."""
    return "<module>" if found.string[: found.start()].endswith("File ") else ""
