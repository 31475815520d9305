"""deblur inspect"""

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
from deblur_cli.settings.model import Settings

output_options = bundle(
    "outputs",
    listing_outputs,
    click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each picture."),
    click.option("--csv", type=PATH, metavar="FILE", help="Write CSV; - for standard output."),
    click.option("--report", type=PATH, metavar="FILE.html", help="Write a page of blur maps."),
)


@click.command()
@click.argument("picture", type=PATH, nargs=-1, required=True)
@click.option("--fail-on", type=click.Choice(["blurred", "partly-blurred"], case_sensitive=False),
              help="Exit 3 if any picture is this bad, or worse.")  # fmt: skip
@output_options
@overwrite_option
@settings_options([])
@worker_options()
def command(
    picture: tuple[Path, ...],
    fail_on: str | None,
    outputs: dict[str, Path],
    overwrite: bool,
    settings: Settings,
    workers: Workers,
) -> None:
    """Say whether each PICTURE, or each in a folder, is sharp, partly blurred or blurred.

    Nothing is restored. The worst come first, with the blur's kind, its size in pixels, its share
    of the frame, and the command to try.

    \b
    Examples:
      deblur inspect shoot/ --report blur.html
      deblur inspect scan.png --fail-on blurred
    """
    from deblur_cli.workflows.inspect import inspect_files

    limit = settings.max_megapixels
    raise SystemExit(inspect_files(picture, fail_on, outputs, overwrite, limit, workers))
