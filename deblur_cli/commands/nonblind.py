"""deblur nonblind"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from deblur_cli.batch.plan import Request, find_jobs
from deblur_cli.batch.pool import Workers
from deblur_cli.commands.deblurring import RESTORING_FLAGS, mask_option, output_options, run
from deblur_cli.commands.options import PATH, settings_options, worker_options
from deblur_cli.settings.model import Settings


@click.command()
@click.argument("blurred", type=PATH, nargs=-1, required=True)
@click.argument("kernel", type=PATH)
@output_options
@mask_option
@settings_options(["nonblind"], RESTORING_FLAGS)
@worker_options(cluster=True)
def command(
    blurred: tuple[Path, ...],
    kernel: Path,
    mask: Path | None,
    request: Request,
    settings: Settings,
    workers: Workers,
) -> None:
    """Remove the known blur KERNEL from BLURRED, pictures or folders.

    KERNEL is a picture, a text or CSV table, a .npy or .mat file, a folder of those matched by
    name, or one of motion:LENGTH,ANGLE, disk:RADIUS and gaussian:SIGMA, in pixels and degrees
    anticlockwise.

    \b
    Examples:
      deblur nonblind plate.jpg motion:25,10 -o sharp.jpg
      deblur nonblind cells/ psf.tif -o sharp/
    """
    from deblur_cli.files.config.weights import read_weights
    from deblur_cli.files.kernel.saved import KERNEL_SUFFIXES, read_kernel
    from deblur_cli.workflows.restore import restore_nonblind

    request = replace(request, mask=mask)
    jobs = find_jobs(blurred, kernel, request, KERNEL_SUFFIXES)
    shared = None if kernel.is_dir() else read_kernel(kernel)
    engine = partial(restore_nonblind, settings, read_weights(settings.weights), shared)
    run(engine, jobs, blurred, request, settings, workers, ["nonblind", "weights"])
