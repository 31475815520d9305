"""Lists of pairs, as spreadsheets save them: blurred, noisy and, if wanted, an output name."""

import csv
import re
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from deblur_cli.files.disk import FileError, read_text
from deblur_cli.files.photo.formats import PHOTO_SUFFIXES, UNREAD_IMAGE_SUFFIXES

LIST_SUFFIXES = (".csv", ".tsv", ".txt")
IMAGE_SUFFIXES = PHOTO_SUFFIXES | UNREAD_IMAGE_SUFFIXES
HEADINGS = (r"blur|long", r"nois|short", r"out(?:put|file|name|path|\b)|result|deblurred")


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
    rows = max(tables, key=lambda table: sum(_is_image(c) for _, row in table for c in row))

    columns: list[int | None] = []
    pairs: list[ListedPair] = []
    for number, row in rows:
        try:
            if not any(map(_is_image, row)):
                if headed := _columns(row):
                    columns = headed
                    continue
                if _is_remark(row, is_in_table=bool(pairs or columns)):
                    continue
            pairs.append(_pair(row, columns))
        except ValueError as error:
            raise FileError(f"{path}, line {number}: {error}") from error
    if not pairs:
        raise FileError(f"{path}: lists no pairs; expected lines such as long.jpg,short.jpg")
    return pairs


def _rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip().strip("\x1a") for cell in row]) for row in reader)
    return [(number, row) for number, row in rows if row and not row[0].startswith("# ")]


def _is_image(cell: str) -> bool:
    return Path(cell).suffix.lower() in IMAGE_SUFFIXES


def _may_be_file(cell: str) -> bool:
    """One word with a digit, a folder or an ending, such as IMG_0411."""
    return " " not in cell and bool(re.search(r"\d|\w[./\\]\w", cell))


def _is_remark(row: list[str], is_in_table: bool) -> bool:
    """A title above the table, or a lone note inside it."""
    filled = [cell for cell in row if cell]
    if is_in_table:
        return len(filled) < 2 and not any(map(_may_be_file, filled))
    return sum(map(_may_be_file, filled)) < 2


def _columns(row: list[str]) -> list[int | None]:
    """Where the blurred, noisy and output columns are, if `row` holds headings."""
    words = [re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", cell).lower() for cell in row]
    found = [
        [at for at, cell in enumerate(words) if re.search(rf"\b({start})", cell)]
        for start in HEADINGS
    ]
    # "blurred" wins over "blur level", and a name such as long_2 is no heading.
    places = [
        min(
            (at for at in each if not _may_be_file(row[at])),
            key=lambda at: _rank(words[at]),
            default=None,
        )
        for each in found
    ]
    if None in places[:2] or places[0] == places[1]:
        return []
    return [*places[:2], None if places[2] in places[:2] else places[2]]


def _rank(heading: str) -> tuple[bool, int]:
    return not re.search(r"file|name|path|image|photo|shot", heading), len(heading.split())


def _pair(row: list[str], columns: list[int | None]) -> ListedPair:
    if not columns:  # the pictures stand side by side, with or without numbers and notes
        first = next((at for at, cell in enumerate(row) if _is_image(cell)), 0)
        has_output = any(map(_is_image, row[first + 2 : first + 3]))
        columns = [first, first + 1, first + 2 if has_output else None]
    cells = [
        row[at].replace("\\", "/") if at is not None and at < len(row) else "" for at in columns
    ]
    if any("\0" in cell for cell in cells):
        raise ValueError("a name holds a null character")
    for cell in cells[:2]:
        if Path(cell).suffix.lower() not in PHOTO_SUFFIXES:
            fault = (
                "is in a format that is not read" if _is_image(cell) else "has no image's ending"
            )
            cause = f"; '{cell[:60]}' {fault}" if cell else ""
            raise ValueError(f"expected a blurred and a noisy image's name{cause}")
    blurred, noisy, name = Path(cells[0]), Path(cells[1]), cells[2]
    if name.endswith("/"):
        name += blurred.name
    elif name and not Path(name).name.strip(". "):
        raise ValueError(f"'{name}' is no name for an output")
    elif name and not _is_image(name):  # a dot, as in St. Ives, starts no ending
        name += blurred.suffix
    return ListedPair(blurred, noisy, Path(name) if name else None)
