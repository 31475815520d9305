"""From files to the verdicts of `deblur inspect`, worst first."""

import csv
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from io import StringIO
from pathlib import Path

import numpy as np

from deblur_cli.batch.plan import Job, find_pictures
from deblur_cli.batch.pool import Workers
from deblur_cli.batch.run import exit_code, run_jobs
from deblur_cli.blind.inspection import Inspection, inspect_picture
from deblur_cli.core.arrays import masked, resize, shrunk, to_colour
from deblur_cli.core.progress import Progress
from deblur_cli.files.disk import check_outputs, write_bytes
from deblur_cli.files.photo.decode import read_pages
from deblur_cli.files.photo.model import Photo
from deblur_cli.report.logs import printable
from deblur_cli.report.outcome import Outcome, Pictures
from deblur_cli.report.page import render_page
from deblur_cli.report.pictures import compare_photos
from deblur_cli.report.scores import aligned, format_figure, spreadsheet_text
from deblur_cli.workflows.gates import THRESHOLD_MISSED
from deblur_cli.workflows.provenance import software
from deblur_cli.workflows.shot import Shot

WORST_FIRST = ("failed", "blurred", "partly-blurred", "sharp")
COLUMNS = ("kind", "size", "blurred_share", "confidence", "advice")
TINT, TINT_OPACITY, TINTED_SIDE = (1.0, 0.1, 0.6), 0.35, 1100


def inspect_files(
    sources: Sequence[Path],
    fail_on: str | None,
    outputs: dict[str, Path],
    overwrite: bool,
    max_megapixels: float,
    workers: Workers,
) -> int:
    """Write each form in `outputs`. Gives the exit code."""
    jobs = [replace(job, name=job.inputs[0]) for job in find_pictures(sources)]
    check_outputs(outputs.values(), (job.inputs[0] for job in jobs), overwrite)
    work = partial(_inspect, fail_on, len(jobs) * ("report" in outputs), max_megapixels)
    # Threads, since starting a process takes longer than inspecting most pictures.
    outcomes = run_jobs(work, jobs, replace(workers, threads=True), max_megapixels)
    outcomes.sort(key=_rank)
    writers = {"table": _as_table, "json": _as_json, "csv": _as_csv, "report": _as_page}
    for form, path in outputs.items():
        if form != "table" or not all(outcome.error for outcome in outcomes):
            write_bytes(path, writers[form](outcomes), overwrite)
    return exit_code(outcomes)


def _rank(outcome: Outcome) -> tuple[int, float, float]:
    share, size = (outcome.facts.get(key) or 0 for key in ("blurred_share", "size"))
    return WORST_FIRST.index(outcome.status), -share * size, -share


def _inspect(
    fail_on: str | None, shown: int, max_megapixels: float, job: Job, _: Progress
) -> Outcome:
    """A file's worst page speaks for it. `shown` counts the pictures of the report, if any."""
    pages = read_pages(job.inputs[0], max_megapixels)
    outcomes = [_of_page(photo, shown) for photo in pages]
    worst = min(outcomes, key=_rank)
    if len(pages) > 1:
        worst = replace(worst, facts={**worst.facts, "page": outcomes.index(worst) + 1})
    fails = fail_on and WORST_FIRST.index(worst.status) <= WORST_FIRST.index(fail_on)
    return replace(worst, exit_code=THRESHOLD_MISSED) if fails else worst


def _of_page(photo: Photo, shown: int) -> Outcome:
    pixels = Shot.of(photo).pixels
    found = inspect_picture(pixels)
    facts = {
        "kind": found.kind,
        "size": found.size and round(found.size, 1),
        "blurred_share": round(found.blurred_share, 3),
        "confidence": round(found.confidence, 3),
        "advice": _advice(found),
    }
    pictures = Pictures()
    if shown:
        plain = to_colour(shrunk(pixels, TINTED_SIDE))
        opacity = TINT_OPACITY * resize(found.blur_map, plain.shape).clip(0, 1)
        tinted = plain + masked(np.array(TINT, "f4") - plain, opacity)
        pictures = compare_photos(Photo(plain), Photo(tinted), shown, with_crops=False)
    return Outcome(found.verdict, facts, pictures=pictures)


def _advice(found: Inspection) -> str | None:
    if found.verdict == "blurred" or found.kind == "subject":
        return "deblur blind-deblur"
    return "deblur blind-deblur --mask, or --force" if found.kind else None


def _as_table(outcomes: Sequence[Outcome]) -> bytes:
    rows = [
        [printable(o.name), o.status, *(format_figure(key, o.facts.get(key)) for key in COLUMNS)]
        for o in outcomes
    ]
    lines = aligned([["name", "verdict", *COLUMNS[:-1]], *(row[:-1] for row in rows)])
    advice = ["try", *(row[-1] for row in rows)]
    return "".join(
        f"{line}  {text}".rstrip() + "\n" for line, text in zip(lines, advice, strict=True)
    ).encode()


def _as_json(outcomes: Sequence[Outcome]) -> bytes:
    records = (
        {"input": o.name}
        | ({"verdict": None, "error": o.error} if o.error else {"verdict": o.status, **o.facts})
        for o in outcomes
    )
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def _as_csv(outcomes: Sequence[Outcome]) -> bytes:
    text = StringIO()
    writer = csv.writer(text)
    writer.writerow(["name", "verdict", *COLUMNS, "error"])
    for o in outcomes:
        figures = map(o.facts.get, COLUMNS)
        writer.writerow([spreadsheet_text(o.name), o.status, *figures, spreadsheet_text(o.error)])
    return text.getvalue().encode()


def _as_page(outcomes: Sequence[Outcome]) -> bytes:
    notes = ["Pink marks what is blurred. Size is the blur's length or diameter in pixels."]
    more = {"labels": ("Picture", "Blur map"), "notes": notes, "is_sorted": True}
    return render_page("deblur inspect", outcomes, software(), {}, **more)
