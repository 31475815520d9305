"""deblur synth"""

from pathlib import Path

import click

from deblur_cli.batch.plan import Request
from deblur_cli.batch.pool import Workers
from deblur_cli.commands.options import PATH, overwrite_option, settings_options, worker_options
from deblur_cli.files.photo.formats import FORMATS
from deblur_cli.settings.model import Settings
from deblur_cli.settings.synth import SynthSettings


@click.command()
@click.argument("sharp", type=PATH, nargs=-1, required=True)
@click.option("-o", "--output", type=PATH, required=True, metavar="FOLDER",
              help="Receives blurred/, noisy/ and, for shake, kernels/; or bursts/.")  # fmt: skip
@click.option("--format", "format_name", type=click.Choice(list(FORMATS), case_sensitive=False),
              help="Format of the shots (default: PNG, or TIFF for a TIFF).")  # fmt: skip
@overwrite_option
@settings_options(["synth"], [f"synth.{key}" for key in SynthSettings.model_fields])
@worker_options()
def command(
    sharp: tuple[Path, ...],
    output: Path,
    format_name: str | None,
    overwrite: bool,
    settings: Settings,
    workers: Workers,
) -> None:
    """Make a blurred and a noisy shot of SHARP, pictures or folders; or a burst.

    The blurs type1 to type6 are those of Gu et al.: linear, circular, then four mixes by region
    of linear, circular, zoom and Gaussian blur.

    \b
    Examples:
      deblur synth photo.jpg -o shots --size 31 --seed 7
      deblur synth photos/ -o night --blur roll --stops 4 --format jpeg
      deblur synth photos/ -o paper --blur type5 --noise 10
      deblur synth photo.jpg -o shots --burst 6 --blur roll
    """
    from deblur_cli.workflows.synthesise import synthesise_files

    request = Request(output, format_name=format_name, overwrite=overwrite)
    raise SystemExit(synthesise_files(sharp, request, settings, workers))
