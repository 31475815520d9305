"""From a table's text to its cells: separators, quotes, and the two meanings of a comma."""

import re

Rows = dict[int, list[str]]  # by line number

CELL_END = re.compile(r" *[,;|][ \t]*| *\t *| +")
# A spreadsheet's #N/A or #DIV/0! is a bad cell, not the start of a comment.
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*|^\s*%.*|^sep=.*")
QUOTED = re.compile(r'"([^"]*)"')
# Stand in for a comma and a space inside a cell while a line is split.
COMMA, SPACE = "\ue000", "\ue001"
GROUPED = r"[-+]?[1-9]\d{0,2}(?:%s\d{3})+"
DASHES = ("-", "\N{EN DASH}", "\N{EM DASH}")  # how accounting formats show 0


class TableError(Exception):
    """The line's number, and the cause."""


def number(cell: str) -> float | None:
    """Also 1/16, 25% and a dash."""
    above, slash, below = cell.replace("%", "/100").partition("/")
    try:
        return float(above) / float(below) if slash else float(cell)
    except ValueError, ZeroDivisionError:
        return 0.0 if cell in DASHES else None


def split_cells(text: str) -> Rows:
    """The rows that hold anything, with a point as the decimal mark."""
    is_literal = text.lstrip().startswith("[")
    if is_literal:  # typed as in MATLAB or Python, maybe on one line
        text = re.sub(r";|\],", "\n", text)
    numbered = enumerate(map(_bare, text.splitlines()), 1)
    lines = {at: line for at, line in numbered if line.strip(" \t,;|")}
    body = {at: line for at, line in lines.items() if not re.search(r"[^\W\d_]{2}", line)}
    if not is_literal and _has_inner_commas(body):
        lines = {at: re.sub(r"(?<=\d),(?=\d)", COMMA, line) for at, line in lines.items()}
    if any(re.search(r"\d *[;\t] *\d", line) for line in body.values()):
        lines = {
            at: re.sub(r"(?<![\d.])(\d{1,3}) (?=\d{3}\b)", rf"\1{SPACE}", line)
            for at, line in lines.items()
        }
    return _with_decimal_points({at: CELL_END.split(line) for at, line in lines.items()})


def _bare(line: str) -> str:
    line = COMMENT.sub("", line).replace("\N{MINUS SIGN}", "-")
    line = re.sub(r"(?<=\d)[\xa0\u202f'\u2019](?=\d{3}\b)", SPACE, line).replace("\xa0", " ")
    line = QUOTED.sub(lambda cell: _protected(cell[1].strip()), line)
    return re.sub(r"""["'\[\]\x1a]""", "", line).strip(" ")


def _protected(cell: str) -> str:
    return cell.replace(",", COMMA).replace(" ", SPACE)


def _has_inner_commas(body: dict[int, str]) -> bool:
    """Where something else parts the columns, a comma between digits belongs to the number."""
    text = "\n".join(body.values())
    if re.search(r"[\d%] *[;\t|] *[-+\d]|\d,\d+%? +[-+]?\d", text):
        return True
    lines = [line.strip(" \t;|") for line in body.values()]
    if (
        len(lines) < 3
        or "," not in text
        or not all(re.fullmatch(r"\d+(,\d+([eE]-?\d+)?)?", line) for line in lines)
    ):
        return False
    if abs(sum(float(line.replace(",", ".")) for line in lines) - 1) < 0.02:
        return True
    at = next(at for at, line in body.items() if "," in line)
    raise TableError(
        at,
        f"'{body[at][:20]}' may be one number with a decimal comma, or two; "
        "use a decimal point, or part the columns with spaces",
    )


def _with_decimal_points(rows: Rows) -> Rows:
    """One cell that can be read in only one way settles a mark's meaning for all."""
    numeric = re.compile(rf"[-+]?\d[\d.{COMMA}{SPACE}]*([eE][-+]?\d+)?%?")
    cells = {
        cell: at for at, row in reversed(rows.items()) for cell in row if numeric.fullmatch(cell)
    }
    grouping = [mark for mark in (COMMA, ".") if _groups_thousands(mark, cells)]

    def plain(cell: str) -> str:
        if cell not in cells:
            return cell.replace(COMMA, ",").replace(SPACE, " ")
        for mark in (SPACE, *grouping):
            cell = cell.replace(mark, "")
        return cell.replace(COMMA, ".")

    return {at: [plain(cell) for cell in row] for at, row in rows.items()}


def _groups_thousands(mark: str, cells: dict[str, int]) -> bool:
    other = "." if mark == COMMA else COMMA
    marked = [cell for cell in cells if mark in cell]
    pattern = re.compile(GROUPED % re.escape(mark) + rf"({re.escape(other)}\d+)?")
    if not marked or not all(map(pattern.fullmatch, marked)):
        return False
    if any(cell.count(mark) > 1 for cell in marked) or any(other in cell for cell in cells):
        return True
    # 1.125 is a common value, and looks like thousands only beside whole hundreds.
    whole = [abs(number(cell) or 0) for cell in cells if mark not in cell]
    if max(whole, default=0) < (100 if mark == "." else 1):
        return False  # or else both readings give one kernel, as it is normalised
    cell = min(marked, key=cells.__getitem__)
    shown = cell.replace(COMMA, ",")
    raise TableError(
        cells[cell],
        f"'{shown}' may be {cell.replace(mark, '')} or a fraction; "
        "save the numbers without thousands separators, or with another count of decimals",
    )
