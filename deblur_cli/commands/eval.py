"""deblur eval"""

from pathlib import Path

import click

from deblur_cli.batch.pool import Workers
from deblur_cli.commands.options import (
    PATH,
    bundle,
    listing_outputs,
    overwrite_option,
    settings_options,
    worker_options,
)
from deblur_cli.errors import SettingsError
from deblur_cli.settings import DEFAULT_MARGIN
from deblur_cli.settings.model import Settings

DEFAULT_DROP = 0.1


output_options = bundle(
    "outputs",
    listing_outputs,
    click.option("--json", "as_json", is_flag=True, help="Print JSON instead of the table."),
    click.option("--csv", type=PATH, metavar="FILE", help="Write CSV; - for standard output."),
    click.option("--junit", type=PATH, metavar="FILE", help="Write JUnit XML, for a CI server."),
    click.option("--report", type=PATH, metavar="FILE.html", help="Write a page with sliders."),
)


@click.command()
@click.argument("result", type=PATH, nargs=-1, required=True)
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
@click.option("--max-error-ratio", "error_ratio", type=click.FloatRange(0), metavar="X",
              help="Exit 3 if any picture's error ratio is above X.")  # fmt: skip
@click.option(
    "--min-mean-psnr", "mean_psnr", type=float, metavar="X", help="The same, for the mean."
)
@click.option(
    "--min-mean-ssim", "mean_ssim", type=click.FloatRange(-1, 1), metavar="X", help="Likewise."
)
@click.option(
    "--max-mean-error-ratio",
    "mean_error_ratio",
    type=click.FloatRange(0),
    metavar="X",
    help="Likewise.",
)
@click.option("--baseline", type=PATH, metavar="FILE.json",
              help="An earlier --json. Exit 3 if a picture's PSNR has dropped since.")  # fmt: skip
@click.option("--max-drop", type=click.FloatRange(0), metavar="X",
              help=f"The drop in dB that is allowed.  [default: {DEFAULT_DROP}]")  # fmt: skip
@output_options
@overwrite_option
@settings_options([])
@worker_options()
def command(
    result: tuple[Path, ...],
    reference: Path,
    align: bool,
    max_shift: int | None,
    known: Path | None,
    kernels: bool,
    data_range: float | None,
    baseline: Path | None,
    max_drop: float | None,
    outputs: dict[str, Path],
    overwrite: bool,
    settings: Settings,
    workers: Workers,
    **limits: float | None,
) -> None:
    """Score RESULT against REFERENCE: files, or folders matched by name.

    Pictures get PSNR, SSIM and MSE; .flo files get endpoint and angular error; kernels get their
    similarity. A reference with no result is a failure (exit 1). Several folders of results are
    compared in one table.

    \b
    Examples:
      deblur eval out.png sharp.png --align
      deblur eval results/ sharp/ --min-psnr 28 --junit scores.xml --report scores.html
      deblur eval ours/ theirs/ sharp/ --align
      deblur eval found.png true.png --kernels
    """
    from deblur_cli.workflows.evaluate import Scorer, evaluate
    from deblur_cli.workflows.gates import Gates, read_earlier

    given = {key: limit for key, limit in limits.items() if limit is not None}
    if not known and {"error_ratio", "mean_error_ratio"} & {*given}:
        raise SettingsError("a limit on the error ratio needs --known-kernel-result")
    if max_drop is not None and not baseline:
        raise SettingsError("--max-drop needs --baseline")
    each = {key: limit for key, limit in given.items() if not key.startswith("mean_")}
    mean = {key.removeprefix("mean_"): limit for key, limit in given.items() if key not in each}
    earlier = read_earlier(baseline) if baseline else None
    gates = Gates(each, mean, earlier, DEFAULT_DROP if max_drop is None else max_drop)
    margin = max_shift or (DEFAULT_MARGIN if align or known else 0)
    protocol = (margin, data_range, settings.max_megapixels, "report" in outputs, 1)
    scorer = Scorer(*protocol, kernels, gates, [baseline] if baseline else [])
    others = [path for path in (reference, known) if path]
    raise SystemExit(evaluate(result, others, scorer, outputs, overwrite, workers))
