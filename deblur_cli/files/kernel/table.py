"""Kernels as rows of numbers, with any usual separator."""

import re
from itertools import dropwhile
from pathlib import Path

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.files.disk import FileError

SEPARATOR = re.compile(r"[ \t]*[,;|][ \t]*| *\t *| +")
# A spreadsheet's #N/A or #DIV/0! is a bad cell, not the start of a comment.
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*|^\s*%.*|^sep=.*")


def parse_rows(text: str, path: Path) -> Array:
    """Skips comments, empty rows, titles and labels, and refuses anything else but numbers."""
    rows = _cells(text)
    numbers = [[float(cell) for cell in row if _is_number(cell)] for row in rows.values()]
    if rows and _are_labels(numbers[0], numbers[1:]):
        del rows[min(rows)]
    # The table may sit anywhere on a sheet, but a hole in it is a mistake.
    filled = [at for row in rows.values() for at, cell in enumerate(row) if cell]
    start, stop = min(filled, default=0), max(filled, default=0) + 1
    table: list[list[float]] = []
    for number, row in rows.items():
        cells = row[start:stop]
        if bad := [cell for cell in cells if not _is_number(cell)]:
            cause = f"'{bad[0][:20]}' is not a number" if bad[0] else "a cell is empty"
            raise FileError(f"{path}, line {number}: {cause}")
        if table and len(cells) != len(table[0]):
            raise FileError(
                f"{path}, line {number}: {len(cells)} values, but the first row has {len(table[0])}"
            )
        table.append([float(cell) for cell in cells])
    kernel = np.array(table, ndmin=2)
    columns = kernel.T.tolist()
    return kernel[:, 1:] if columns and _are_labels(columns[0], columns[1:]) else kernel


def _cells(text: str) -> dict[int, list[str]]:
    """The rows below any title, by line number."""
    if text.lstrip().startswith("["):  # typed as in MATLAB or Python, maybe on one line
        text = re.sub(r";|\],", "\n", text)
    numbered = enumerate(map(_bare, text.splitlines()), 1)
    filled = ((number, line) for number, line in numbered if line.strip(" \t,;|"))
    lines = dict(dropwhile(lambda entry: _is_title(entry[1]), filled))
    body = "\n".join(lines.values())
    # Where something else parts the columns, a comma between digits is a decimal comma.
    if "." not in body and re.search(r"\d *[;\t|] *[-+\d]|\d,\d+ +[-+]?\d", body):
        lines = {number: re.sub(r"(?<=\d),(?=\d)", ".", line) for number, line in lines.items()}
    return {number: SEPARATOR.split(line) for number, line in lines.items()}


def _bare(line: str) -> str:
    line = re.sub(r'"([-+]?\d+),(\d+(?:[eE][-+]?\d+)?)"', r"\1.\2", COMMENT.sub("", line))
    line = re.sub(r"""["'\[\]\x1a]""", "", line).replace("\N{MINUS SIGN}", "-")
    return line.replace("\N{NO-BREAK SPACE}", " ").strip(" ")


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _is_title(line: str) -> bool:
    """Mostly words. A row with a stray word in it is a mistake to report, not a title."""
    cells = re.findall(r"[^\s,;|]+", line)
    return 2 * sum(map(_is_number, cells)) <= len(cells)


def _are_labels(first: list[float], rest: list[list[float]]) -> bool:
    """The 0, 1, 2... or 1, 2, 3... that a data frame writes beside values below 1."""
    counts = len(first) > 2 and first[0] in (0, 1) and bool((np.diff(first) == 1).all())
    return counts and any(0 < value < 1 for row in rest for value in row)


def format_rows(kernel: Array, separator: str) -> str:
    """Nine digits, which hold a float32 exactly."""
    return "".join(separator.join(f"{tap:.9g}" for tap in row) + "\n" for row in kernel.tolist())
