"""deblur eval"""

import logging
from dataclasses import dataclass
from pathlib import Path

import click

from deblur_cli.batch.pool import Workers
from deblur_cli.commands.options import (
    PATH,
    bundle,
    overwrite_option,
    settings_options,
    worker_options,
)
from deblur_cli.errors import SettingsError
from deblur_cli.files.disk import PIPE, check_outputs, write_bytes
from deblur_cli.report import scores as formats
from deblur_cli.report.logs import progress_bar
from deblur_cli.settings.model import Settings

log = logging.getLogger(__name__)

THRESHOLD_MISSED = 3
DEFAULT_MARGIN = 20
WRITERS = {
    "table": formats.as_table,
    "json": formats.as_json,
    "csv": formats.as_csv,
    "junit": formats.as_junit,
}


@dataclass(frozen=True)
class Protocol:
    known: Path | None
    kernels: bool
    margin: int
    thresholds: dict[str, float]


def _protocol(
    align: bool, max_shift: int | None, known: Path | None, kernels: bool, **limits: float | None
) -> Protocol:
    margin = max_shift or (DEFAULT_MARGIN if align or known else 0)
    return Protocol(known, kernels, margin, {k: v for k, v in limits.items() if v is not None})


def _outputs(as_json: bool, **named: Path | None) -> dict[str, Path]:
    """Where each form goes. The table takes standard output unless another form does."""
    outputs = {form: path for form, path in named.items() if path}
    if as_json:
        outputs["json"] = PIPE
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise SettingsError(f"--{' and --'.join(outputs)} cannot share an output")
    return outputs if PIPE in outputs.values() else outputs | {"table": PIPE}


protocol_options = bundle(
    "protocol",
    _protocol,
    click.option("--align", is_flag=True, help="Forgive a shift, as blind results need."),
    click.option("--max-shift", type=click.IntRange(1, 1000), metavar="N",
                 help=f"Align up to N pixels, and crop as many.  [default: {DEFAULT_MARGIN}]"),
    click.option("--known-kernel-result", "known", type=PATH,
                 help="Results made with the true kernel, for the error ratio. Implies --align."),
    click.option("--kernels", is_flag=True, help="The inputs are kernels, not photographs."),
    click.option("--min-psnr", "psnr", type=float, metavar="X",
                 help="Exit 3 if any picture is below X dB."),
    click.option("--min-ssim", "ssim", type=click.FloatRange(-1, 1), metavar="X",
                 help="Exit 3 if any picture's SSIM is below X."),
)  # fmt: skip
output_options = bundle(
    "outputs",
    _outputs,
    click.option("--json", "as_json", is_flag=True, help="Print JSON instead of the table."),
    click.option("--csv", type=PATH, metavar="FILE", help="Write CSV; - for standard output."),
    click.option("--junit", type=PATH, metavar="FILE", help="Write JUnit XML, for a CI server."),
    click.option("--report", type=PATH, metavar="FILE.html", help="Write a page with sliders."),
)


@click.command()
@click.argument("result", type=PATH)
@click.argument("reference", type=PATH)
@protocol_options
@output_options
@overwrite_option
@settings_options([])
@worker_options()
def command(
    result: Path,
    reference: Path,
    protocol: Protocol,
    outputs: dict[str, Path],
    overwrite: bool,
    settings: Settings,
    workers: Workers,
) -> None:
    """Score RESULT against REFERENCE: two files, or two folders matched by name.

    Pictures get PSNR, SSIM and MSE; .flo files get endpoint and angular error; kernels get their
    similarity. A reference with no result is a failure (exit 1).

    \b
    Examples:
      deblur eval out.png sharp.png --align
      deblur eval results/ sharp/ --min-psnr 28 --junit scores.xml --report scores.html
      deblur eval found.png true.png --kernels
    """
    from deblur_cli.report.page import Entry, render_page
    from deblur_cli.workflows.evaluate import Scorer, find_matches, score_all

    results = [result, protocol.known] if protocol.known else [result]
    matches = find_matches(results, reference, protocol.kernels)
    if (protocol.thresholds or protocol.margin) and all(m.kind != "picture" for m in matches):
        raise SettingsError("thresholds, alignment and the error ratio apply only to pictures")
    inputs = [path for match in matches for path in (match.reference, *match.results)]
    check_outputs(outputs.values(), inputs, overwrite)

    scorer = Scorer(
        settings.max_megapixels, protocol.margin, protocol.thresholds, "report" in outputs
    )
    with progress_bar() as progress:
        scored = score_all(scorer, matches, workers, progress)
    scores = [score for score, _ in scored]
    for score in scores:
        if score.status != "ok":
            log.error(
                "%s", f"error: {score.error}" if score.error else f"{score.name}: {score.miss}"
            )
    if not reference.is_dir() and scores[0].error and "junit" not in outputs:
        raise SystemExit(1)  # the one line above says it all

    for form, path in outputs.items():
        if form == "report":
            entries = [Entry(s.name, s.figures, shown, s.error or s.miss) for s, shown in scored]
            notes = formats.notes(scores)
            write_bytes(path, render_page("deblur eval", entries, notes, ("Result", "Reference")))
        else:
            write_bytes(path, WRITERS[form](scores))
    statuses = {score.status for score in scores}
    raise SystemExit(1 if "failed" in statuses else THRESHOLD_MISSED * ("missed" in statuses))
