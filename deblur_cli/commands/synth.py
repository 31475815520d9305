"""deblur synth"""

import logging
from functools import partial
from pathlib import Path

import click

from deblur_cli.batch.pool import Workers
from deblur_cli.commands.options import PATH, overwrite_option, settings_options, worker_options
from deblur_cli.errors import DeblurError
from deblur_cli.files.disk import check_outputs, write_bytes
from deblur_cli.files.photo.formats import FORMATS
from deblur_cli.report.logs import progress_bar
from deblur_cli.settings.model import Settings
from deblur_cli.settings.synth import SynthSettings

log = logging.getLogger(__name__)


@click.command()
@click.argument("sharp", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, metavar="FOLDER",
              help="Receives blurred/, noisy/ and, for camera shake, kernels/.")  # fmt: skip
@click.option("--format", "format_name", type=click.Choice(list(FORMATS), case_sensitive=False),
              help="Format of the shots (default: PNG, or TIFF for a TIFF).")  # fmt: skip
@overwrite_option
@settings_options(["synth"], [f"synth.{key}" for key in SynthSettings.model_fields])
@worker_options()
def command(
    sharp: Path,
    output: Path,
    format_name: str | None,
    overwrite: bool,
    settings: Settings,
    workers: Workers,
) -> None:
    """Make a blurred and a noisy shot of SHARP, a picture or a folder.

    The blurs type1 to type6 are those of Gu et al.: linear, circular, then four mixes by region
    of linear, circular, zoom and Gaussian blur.

    \b
    Examples:
      deblur synth photo.jpg -o shots --size 31 --seed 7
      deblur synth photos/ -o night --blur roll --stops 4 --format jpeg
      deblur synth photos/ -o paper --blur type5 --noise 10
    """
    from deblur_cli.batch.memory import worker_bytes
    from deblur_cli.workflows.synthesise import degrade_scene, find_scenes

    scenes = find_scenes(sharp, output, format_name, settings.synth.blur)
    sources = [scene.source for scene in scenes]
    check_outputs((path for scene in scenes for path in scene.outputs), sources, overwrite)
    work = partial(degrade_scene, settings.synth, settings.max_megapixels)
    results = workers.as_completed(work, scenes, worker_bytes(sources, settings.max_megapixels))
    failures = 0
    with progress_bar() as progress:
        for done, (_, files) in enumerate(results, 1):
            if isinstance(files, DeblurError):
                log.error("error: %s", files)
                failures += 1
                continue
            for path, data in files.items():
                write_bytes(path, data)
                click.echo(click.format_filename(path))
            progress("pictures", done, len(scenes))
    raise SystemExit(int(failures > 0))
