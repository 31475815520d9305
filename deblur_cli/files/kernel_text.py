"""Kernels as rows of numbers, with any usual separator."""

import re
from pathlib import Path

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.files.disk import FileError


def parse_rows(text: str, path: Path) -> Array:
    """Skips comments, empty rows and title lines, and refuses anything else but numbers."""
    lines = {
        number: line
        for number, raw in enumerate(text.splitlines(), 1)
        if (line := _bare(raw)) and (_is_numeric(line) or not _is_title(line))
    }
    body = "\n".join(lines.values())
    # Where something else parts the columns, a comma between digits is a decimal comma.
    if "." not in body and re.search(r"\d *[;\t|] *[-+\d]|\d,\d+ +[-+]?\d", body):
        lines = {number: re.sub(r"(?<=\d),(?=\d)", ".", line) for number, line in lines.items()}

    rows: list[list[float]] = []
    for number, line in lines.items():
        cells = re.split(r" *[,;\t|]\s*| +", line)
        if bad := [cell for cell in cells if not _is_number(cell)]:
            cause = f"'{bad[0][:20]}' is not a number" if bad[0] else "a cell is empty"
            raise FileError(f"{path}, line {number}: {cause}")
        if rows and len(cells) != len(rows[0]):
            raise FileError(
                f"{path}, line {number}: {len(cells)} values, but the first row has {len(rows[0])}"
            )
        rows.append([float(cell) for cell in cells])
    return _without_labels(np.array(rows, ndmin=2))


def _bare(line: str) -> str:
    line = re.sub(r"#.*|^\s*%.*|^sep=.*", "", line)
    line = re.sub(r'"([-+]?\d+),(\d+(?:[eE][-+]?\d+)?)"', r"\1.\2", line)
    line = re.sub(r"""["'\[\]]""", "", line).replace("\N{MINUS SIGN}", "-")
    return line.replace("\N{NO-BREAK SPACE}", " ").strip(" \t,;|\x1a")


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _is_numeric(line: str) -> bool:
    return all(map(_is_number, re.split(r"[\s,;|]+", line)))


def _is_title(line: str) -> bool:
    """Mostly words. A row with a stray word in it is a mistake to report, not a title."""
    cells = re.split(r"[\s,;|]+", line)
    return not _is_number(cells[0]) and 2 * sum(map(_is_number, cells)) <= len(cells)


def _without_labels(table: Array) -> Array:
    """Drop the row, and column, of 0, 1, 2... that a data frame writes around its values."""
    for _ in range(2):
        counts = table.shape[1] > 2 and np.array_equal(table[0], np.arange(table.shape[1]))
        table = (table[1:] if counts and table[1:].max(initial=0) <= 1 else table).T
    return table


def format_rows(kernel: Array, separator: str) -> str:
    """Nine digits, which hold a float32 exactly."""
    return "".join(separator.join(f"{tap:.9g}" for tap in row) + "\n" for row in kernel.tolist())
