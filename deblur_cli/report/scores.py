"""The scores of `deblur eval`, as a table, JSON, CSV or JUnit XML."""

import csv
import json
import math
from collections.abc import Mapping, Sequence
from io import StringIO
from statistics import fmean
from xml.etree import ElementTree

from deblur_cli.report.logs import printable
from deblur_cli.report.outcome import Outcome

DECIMALS = {"psnr": 2, "ssim": 4, "mse": 2, "shift_x": 2, "shift_y": 2, "error_ratio": 2,
            "endpoint_error": 3, "angular_error": 2, "kernel_similarity": 4}  # fmt: skip
COLUMNS = (*DECIMALS, "data_range")
SUCCESS_RATIOS = (2, 3, 5)
# What is said of the protocol when a figure is present.
PROTOCOLS = {
    "psnr": "PSNR in dB and MSE on a scale of 0 to 255, over all colour channels as stored; "
    "SSIM with an 11x11 Gaussian window (sigma 1.5), averaged over channels.",
    "data_range": "Data range: the reference's stored value that counts as white. Transparent "
    "pictures are scored over black and over white, and the worse figures stand.",
    "shift_x": "Aligned at the best quarter-pixel shift, with the search margin cropped.",
    "error_ratio": "Error ratio: MSE over the MSE of the result with the known kernel.",
    "endpoint_error": "Endpoint error in pixels and angular error in degrees, where known.",
    "kernel_similarity": "Kernel similarity: the highest normalised cross-correlation.",
}


def format_figure(key: str, value: object) -> str:
    if value is None:
        return ""
    if key == "data_range":
        return f"{value:g}"
    return f"{value:.{DECIMALS[key]}f}" if key in DECIMALS else str(value)


def _columns(scores: Sequence[Outcome]) -> list[str]:
    return [key for key in COLUMNS if any(key in score.facts for score in scores)]


def _values(scores: Sequence[Outcome], key: str) -> list[float]:
    return [score.facts[key] for score in scores if key in score.facts]


def by_folder(scores: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    """One folder of results has no name here."""
    folders = dict.fromkeys(score.group for score in scores)
    return {folder: [score for score in scores if score.group == folder] for folder in folders}


def means(scores: Sequence[Outcome]) -> dict[str, float]:
    """One perfect result would make a mean PSNR infinite, so infinite figures are left out."""
    columns = {key: _values(scores, key) for key in _columns(scores) if key in DECIMALS}
    return {k: fmean([*filter(math.isfinite, v)] or v) for k, v in columns.items()}


def success_rates(
    scores: Sequence[Outcome], limits: Sequence[float] = SUCCESS_RATIOS
) -> dict[float, float]:
    """The share of all pictures, failed ones included, with an error ratio under each limit."""
    ratios = _values(scores, "error_ratio")
    limits = limits if ratios else ()
    return {limit: sum(ratio < limit for ratio in ratios) / len(scores) for limit in limits}


def protocol(scores: Sequence[Outcome]) -> list[str]:
    return [PROTOCOLS[key] for key in _columns(scores) if key in PROTOCOLS]


def notes(scores: Sequence[Outcome]) -> list[str]:
    """The success rates, if any, and the protocol."""
    lines = []
    for folder, each in by_folder(scores).items():
        rates = ", ".join(f"under {n}: {rate:.1%}" for n, rate in success_rates(each).items())
        lines += [
            f"Success rate{folder and ' of '}{printable(folder)}, by error ratio {rates}"
        ] * bool(rates)
    return lines + protocol(scores)


def as_table(scores: Sequence[Outcome]) -> bytes:
    keys = _columns(scores)

    def row(name: str, figures: Mapping[str, float], status: str) -> list[str]:
        return [printable(name), *(format_figure(key, figures.get(key)) for key in keys), status]

    rows = [["name", *keys, "status"], *(row(s.name, s.facts, s.status) for s in scores)]
    if len(sets := by_folder(scores)) > 1:
        rows = _side_by_side(sets)
    elif len(scores) > 1:
        rows.append(row("mean", means(scores), ""))
    return "\n".join([*aligned(rows), "", *notes(scores), ""]).encode()


def _side_by_side(sets: Mapping[str, Sequence[Outcome]]) -> list[list[str]]:
    """A column for each folder: every picture's first figure, then the means of all figures."""
    keys = [key for key in _columns([s for each in sets.values() for s in each]) if key in DECIMALS]
    first = keys[0] if keys else ""
    rows = [[first, *map(printable, sets)]]
    for line in zip(*sets.values(), strict=True):
        cells = (format_figure(first, s.facts.get(first)) or s.status for s in line)
        rows.append([printable(line[0].name.removeprefix(f"{line[0].group}/")), *cells])
    figures = [means(each) for each in sets.values()]
    return rows + [[f"mean {k}", *(format_figure(k, f.get(k)) for f in figures)] for k in keys]


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            [name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=False)]
        ).rstrip()
        for name, *cells in rows
    ]


def as_json(scores: Sequence[Outcome]) -> bytes:
    """The means at the top level, then each result. JSON has no infinity, so that is null."""

    def finite(figures: Mapping[str, float]) -> dict[str, float | None]:
        return {key: value if math.isfinite(value) else None for key, value in figures.items()}

    results = [
        {"name": s.name, "status": s.status, **finite(s.facts)}
        | ({"error": s.error or s.message} if s.status != "ok" else {})
        for s in scores
    ]

    def summary(each: Sequence[Outcome]) -> dict[str, object]:
        rates = {"success_rates": rates_} if (rates_ := success_rates(each)) else {}
        return {**finite(means(each)), **rates}

    sets = {folder: summary(each) for folder, each in by_folder(scores).items()}
    head = {"folders": sets} if len(sets) > 1 else summary(scores)
    document = {**head, "results": results, "protocol": protocol(scores)}
    return (json.dumps(document) + "\n").encode()


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + printable(text)


def as_csv(scores: Sequence[Outcome]) -> bytes:
    keys, text = _columns(scores), StringIO()
    writer = csv.writer(text)
    writer.writerow(["name", *keys, "status", "error"])
    for s in scores:
        writer.writerow(
            [
                spreadsheet_text(s.name),
                *map(s.facts.get, keys),
                s.status,
                spreadsheet_text(s.error or s.message),
            ]
        )
    return text.getvalue().encode()


def as_junit(scores: Sequence[Outcome]) -> bytes:
    """A missed threshold and a result that could not be scored both fail their test."""
    failures = sum(score.status != "ok" for score in scores)
    root = ElementTree.Element("testsuites")
    counts = {"tests": str(len(scores)), "failures": str(failures), "errors": "0"}
    suite = ElementTree.SubElement(root, "testsuite", counts, name="deblur eval")
    for s in scores:
        case = ElementTree.SubElement(suite, "testcase", classname="deblur", name=printable(s.name))
        if s.status != "ok":
            ElementTree.SubElement(case, "failure", message=printable(s.error or s.message))
        figures = (f"{key} {format_figure(key, value)}" for key, value in s.facts.items())
        ElementTree.SubElement(case, "system-out").text = ", ".join(figures)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return document + b"\n"
