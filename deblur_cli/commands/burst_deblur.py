"""deblur burst-deblur"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from deblur_cli.batch.plan import Request
from deblur_cli.batch.pool import Workers
from deblur_cli.commands.deblurring import RESTORING_FLAGS, output_options, run
from deblur_cli.commands.options import PATH, settings_options, worker_options
from deblur_cli.settings.model import Settings


@click.command()
@click.argument("shots", type=PATH, nargs=-1, required=True, metavar="SHOT...")
@output_options
@click.option(
    "--reference",
    type=PATH,
    metavar="SHOT",
    help="Gives the view, brightness and metadata (default: the best-exposed, sharpest shot).",
)
@settings_options(["nonblind"], RESTORING_FLAGS)
@worker_options(cluster=True)
def command(
    shots: tuple[Path, ...],
    reference: Path | None,
    request: Request,
    settings: Settings,
    workers: Workers,
) -> None:
    """Make one sharp picture from 2 to 30 blurred or noisy SHOTs of a scene.

    Give the files, in any order and at any exposures; or a camera folder, whose shots are grouped
    into bursts by EXIF time and by content. A shot that does not belong is named and left out.

    \b
    Examples:
      deblur burst-deblur IMG_041*.jpg -o sharp.jpg
      deblur burst-deblur 1.jpg 2.jpg 3.jpg --reference 2.jpg -o sharp.jpg
      deblur burst-deblur DCIM/ -o sharp/ --dry-run
    """
    from deblur_cli.batch.grouping import find_bursts
    from deblur_cli.files.config.weights import read_weights
    from deblur_cli.workflows.restore import restore_burst

    request = replace(request, takes_pages=False, is_batch=any(path.is_dir() for path in shots))
    jobs = find_bursts(shots, reference, request, settings.max_megapixels)
    engine = partial(restore_burst, settings, read_weights(settings.weights))
    run(engine, jobs, shots, request, settings, workers, ["nonblind", "weights"])
