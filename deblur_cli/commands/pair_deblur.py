"""deblur pair-deblur"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from deblur_cli.batch.plan import Request
from deblur_cli.batch.pool import Workers
from deblur_cli.commands.deblurring import output_options, run
from deblur_cli.commands.options import PATH, settings_options, worker_options
from deblur_cli.settings.model import Settings


@click.command()
@click.argument("shots", type=PATH, nargs=-1, required=True, metavar="BLURRED [NOISY]...")
@output_options
@click.option(
    "--debug-dir", type=PATH, help="Write each step's pictures and flow into this folder."
)
@settings_options(["pair", "ogmm"], ["pair.method", "pair.gain", "pair.bias", "pair.gamma"])
@worker_options(cluster=True)
def command(
    shots: tuple[Path, ...],
    debug_dir: Path | None,
    request: Request,
    settings: Settings,
    workers: Workers,
) -> None:
    """Fuse a BLURRED long exposure with a NOISY short one of the same scene.

    Give two files, two folders matched by name, one CSV list of pairs, or a camera folder or more
    than two files, to be paired by EXIF time and exposure.

    \b
    Examples:
      deblur pair-deblur long.jpg short.jpg -o sharp.jpg
      deblur pair-deblur long.png short.png -o sharp.png --method ogmm --set ogmm.s2=7
      deblur pair-deblur DCIM/ -o sharp/ --dry-run
    """
    from deblur_cli.batch.grouping import find_pairs
    from deblur_cli.workflows.restore import restore_pair

    request = replace(request, debug_dir=debug_dir, takes_pages=False, is_batch=len(shots) > 2)
    jobs = find_pairs(shots, request, settings.max_megapixels)
    run(
        partial(restore_pair, settings),
        jobs,
        shots,
        request,
        settings,
        workers,
        ["pair", *["ogmm"] * (settings.pair.method == "ogmm")],
    )
