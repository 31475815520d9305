"""Lists of pairs, as spreadsheets save them: blurred, noisy and, if wanted, an output name."""

import csv
import re
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from deblur_cli.files.disk import FileError, read_text
from deblur_cli.files.photo.formats import PHOTO_SUFFIXES

LIST_SUFFIXES = (".csv", ".tsv", ".txt")
HEADINGS = (r"blur|long", r"nois|short", r"out|result")


@dataclass(frozen=True)
class ListedPair:
    """Paths as written, so relative to the list unless they are absolute."""

    blurred: Path
    noisy: Path
    output: Path | None


def read_pair_list(path: Path) -> list[ListedPair]:
    text = read_text(path)
    try:
        # Names may hold any separator, so take the one that gives the most cells naming a picture.
        tables = [_rows(text, separator) for separator in ",;\t| "]
    except csv.Error as error:
        raise FileError(f"{path}: not a CSV list of pairs ({error})") from error
    rows = max(tables, key=lambda table: sum(_is_picture(c) for _, row in table for c in row))

    columns: list[int | None] = []
    pairs: list[ListedPair] = []
    for number, row in rows:
        pictures = [cell for cell in row if _is_picture(cell)]
        if not pictures and (headed := _columns(row)):
            columns = headed
        if not pictures and (headed or not (pairs or columns) or sum(map(bool, row)) < 2):
            continue  # a title, headings, an empty row or a closing remark
        if columns:
            cells = [row[at] if at is not None and at < len(row) else "" for at in columns]
        else:
            cells = [*pictures, "", "", ""]
        if not (_is_picture(cells[0]) and _is_picture(cells[1])):
            raise FileError(f"{path}, line {number}: expected a blurred and a noisy image's name")
        blurred, noisy, output = (Path(cell.replace("\\", "/")) for cell in cells[:3])
        pairs.append(ListedPair(blurred, noisy, output if cells[2] else None))
    if not pairs:
        raise FileError(f"{path}: lists no pairs; expected lines such as long.jpg,short.jpg")
    return pairs


def _rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return [(number, row) for number, row in rows if row and not row[0].startswith("# ")]


def _is_picture(cell: str) -> bool:
    return Path(cell).suffix.lower() in PHOTO_SUFFIXES


def _columns(row: list[str]) -> list[int | None]:
    """Where the blurred, noisy and output columns are, if `row` holds headings."""
    columns = [
        next((at for at, cell in enumerate(row) if re.search(rf"\b({words})", cell.lower())), None)
        for words in HEADINGS
    ]
    return columns if None not in columns[:2] and columns[0] != columns[1] else []
