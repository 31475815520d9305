"""Kernels as rows of numbers. What can be read in two ways is refused, with both ways named."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.files.disk import FileError
from deblur_cli.files.kernel.cells import DASHES, Rows, TableError, number, split_cells

AS_TYPED = "or put the table in [brackets] if they are values"


def parse_rows(text: str, path: Path) -> Array:
    """Skips comments, empty rows, titles and labels, and refuses anything else but numbers."""
    try:
        rows = split_cells(text)
        if text.lstrip().startswith("["):
            return _values(_trimmed(rows))
        return _labelled_values(rows)
    except TableError as error:
        line, cause = error.args
        raise FileError(f"{path}, line {line}: {cause}") from error


def _labelled_values(rows: Rows) -> Array:
    if not rows:
        return np.empty((0, 0))
    heading, rows = _below_titles(rows)
    start = min(at for row in rows.values() for at, cell in enumerate(row) if cell)
    rows = _trimmed(rows)
    line, first = next(iter(rows.items()))
    if heading and all(cell in DASHES for cell in first):
        raise TableError(
            line, "a row of dashes may be zeros or part of the heading; write 0, or remove it"
        )
    sides = [row[0] for row in rows.values()]

    is_corner = not first[0] or _is_word(first[0])
    if len(rows) > 1 and is_corner and _is_axis(first[1:]) and _are_names(sides[1:]):
        return _values({at: row[1:] for at, row in rows.items() if at != line})
    # A heading leaves the corner empty, or out, above the names of the rows.
    has_corner = any(heading) and sum(map(bool, heading[start:])) == len(first) - 1
    if _are_names(sides) and (has_corner or (len(rows) > 1 and not _is_axis(sides))):
        return _values({at: row[1:] for at, row in rows.items()})

    values = _values(rows)
    if len(heading[start:]) < len(first) and _are_labels(values, line, "this row"):
        values = values[1:]
    return values[:, 1:] if _are_labels(values.T, line, "the first column") else values


def _below_titles(rows: Rows) -> tuple[list[str], Rows]:
    """The last title or heading, and the rows after it."""
    *_, last = rows.values()
    width = sum(map(bool, last))
    heading: list[str] = []
    for line, row in rows.items():
        filled = [cell for cell in row if cell]
        numbers = sum(number(cell) is not None for cell in filled)
        words = {cell for cell in filled if _is_word(cell)}
        # A full row with a stray word in it is a mistake to report, not a title.
        is_full = len(filled) == width or numbers > max(2, len(filled) / 2)
        if not words or (numbers and is_full and sum(len(word) > 1 for word in words) < 2):
            return heading, {at: cells for at, cells in rows.items() if at >= line}
        heading = row
    raise TableError(min(rows), "expected rows of numbers, and found only words")


def _trimmed(rows: Rows) -> Rows:
    """The table may sit anywhere on a sheet, but a hole in it is a mistake."""
    filled = [at for row in rows.values() for at, cell in enumerate(row) if cell]
    start, stop = min(filled, default=0), max(filled, default=0) + 1
    return {line: row[start:stop] for line, row in rows.items()}


def _values(rows: Rows) -> Array:
    table: list[list[float | None]] = []
    for line, row in rows.items():
        table.append([number(cell) for cell in row])
        if None in table[-1]:
            bad = row[table[-1].index(None)]
            raise TableError(line, f"'{bad[:20]}' is not a number" if bad else "a cell is empty")
        if len(row) != len(table[0]):
            raise TableError(line, f"{len(row)} values, but the first row has {len(table[0])}")
    return np.array(table, float, ndmin=2)


def _is_axis(cells: Sequence[str]) -> bool:
    values = [number(cell) for cell in cells]
    return None not in values and _counts(np.array(values, float))


def _counts(values: Array) -> bool:
    """0, 1, 2..., 1, 2, 3... or -1, 0, 1, or such offsets from the centre in falling order."""
    steps = np.arange(len(values))
    centred = steps - len(values) // 2
    return len(values) > 0 and any(
        np.array_equal(values, axis) for axis in (steps, steps + 1, centred, -centred)
    )


def _is_word(cell: str) -> bool:
    return cell.lstrip("(")[:1].isalpha() and number(cell) is None


def _are_names(cells: Sequence[str]) -> bool:
    return _is_axis(cells) or (all(map(_is_word, cells)) and len(set(cells)) == len(cells))


def _are_labels(values: Array, line: int, place: str) -> bool:
    """Whether the first row numbers the columns. The rest of the table has to show it."""
    height, width = values.shape
    if width < 3 or height < 2 or not _counts(values[0]):
        return False
    rest = values[1:, 1:] if _counts(values[1:, 0]) and height > 3 else values[1:]
    is_normalised = abs(rest.sum() - 1) < 0.02 or (
        0 < rest.max() <= 1 and len(set(rest.shape)) == 1
    )
    if values[0].min() < 0 or is_normalised:
        return True
    has_twin = height > 2 and _counts(values[:, 0])
    if height == 2 or (height == width and not has_twin):
        return False
    shown = ", ".join(f"{value:g}" for value in values[0, :3])
    raise TableError(line, f"{place} ({shown}) may be labels or values; remove them, {AS_TYPED}")


def format_rows(kernel: Array, separator: str) -> str:
    """Nine digits, which hold a float32 exactly."""
    return "".join(separator.join(f"{tap:.9g}" for tap in row) + "\n" for row in kernel.tolist())
