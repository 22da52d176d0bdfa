"""The code cells of a notebook, read as one program."""

from bisect import bisect_left

from conda_xla_env.common.errors import Error
from conda_xla_env.importer.found import Found
from conda_xla_env.importer.readers.listings import parse_json
from conda_xla_env.importer.readers.python_code import Program

_PYTHON_CELL_MAGICS = ("%%time", "%%capture")


def read_notebook(found: Found) -> None:
    try:
        cells = {
            number: "".join(cell["source"]).replace("\r\n", "\n")
            for number, cell in enumerate(parse_json(found)["cells"], 1)
            if cell["cell_type"] == "code"
        }
    except (KeyError, TypeError):
        problem = f"{found.label} is not a notebook of format 4"
        raise Error(problem, "save it again with Jupyter") from None
    numbers, lines_before = list(cells), [0]
    for code in cells.values():
        lines_before.append(lines_before[-1] + code.count("\n") + 1)

    def place_of(line: int) -> str:
        at = min(bisect_left(lines_before, line), len(numbers)) - 1
        return f"{found.label} (cell {numbers[at]}):{line - lines_before[at]}"

    found.text, found.place_of = "\n".join(cells.values()), place_of
    program = Program(found)
    for code, offset in zip(cells.values(), lines_before, strict=False):
        if not code.startswith("%%") or code.startswith(_PYTHON_CELL_MAGICS):
            program.follow(code, offset)
