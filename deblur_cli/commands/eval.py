"""deblur eval"""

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
from deblur_cli.files.disk import PIPE, real_path
from deblur_cli.settings.model import Settings

DEFAULT_MARGIN = 20


def _outputs(as_json: bool, **named: Path | None) -> dict[str, Path]:
    """Where each form goes. The table takes standard output unless another form does."""
    outputs = {form: path for form, path in named.items() if path}
    if as_json:
        outputs["json"] = PIPE
    if len({real_path(path) for path in outputs.values()}) < len(outputs):
        raise SettingsError(f"--{' and --'.join(outputs)} cannot share an output")
    return outputs if PIPE in outputs.values() else outputs | {"table": PIPE}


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
@click.option("--align", is_flag=True, help="Forgive a shift, as blind results need.")
@click.option("--max-shift", type=click.IntRange(1, 1000), metavar="N",
              help=f"Align and crop up to N pixels.  [default: {DEFAULT_MARGIN}]")  # fmt: skip
@click.option("--known-kernel-result", "known", type=PATH,
              help="True-kernel results, for the error ratio. Implies --align.")  # fmt: skip
@click.option("--kernels", is_flag=True, help="The inputs are kernels, not photographs.")
@click.option("--data-range", type=click.FloatRange(1e-12, 1e12), metavar="X",
              help="The reference's value for white (default: from its data).")  # fmt: skip
@click.option("--min-psnr", "psnr", type=float, metavar="X",
              help="Exit 3 if any picture is below X dB.")  # fmt: skip
@click.option("--min-ssim", "ssim", type=click.FloatRange(-1, 1), metavar="X",
              help="Exit 3 if any picture's SSIM is below X.")  # fmt: skip
@output_options
@overwrite_option
@settings_options([])
@worker_options()
def command(
    result: Path,
    reference: Path,
    align: bool,
    max_shift: int | None,
    known: Path | None,
    kernels: bool,
    data_range: float | None,
    outputs: dict[str, Path],
    overwrite: bool,
    settings: Settings,
    workers: Workers,
    **limits: float | None,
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
    from deblur_cli.workflows.evaluate import Scorer, evaluate

    margin = max_shift or (DEFAULT_MARGIN if align or known else 0)
    thresholds = {key: limit for key, limit in limits.items() if limit is not None}
    protocol = (margin, data_range, settings.max_megapixels, "report" in outputs)
    scorer = Scorer(*protocol, kernels, thresholds)
    paths = [path for path in (result, reference, known) if path]
    raise SystemExit(evaluate(paths, scorer, outputs, overwrite, workers))
