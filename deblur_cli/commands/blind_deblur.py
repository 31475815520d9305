"""deblur blind-deblur"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from deblur_cli.batch.plan import Request, find_jobs
from deblur_cli.batch.pool import Workers
from deblur_cli.commands.deblurring import RESTORING_FLAGS, mask_option, output_options, run
from deblur_cli.commands.options import PATH, settings_options, worker_options
from deblur_cli.settings.model import Settings

ESTIMATING_FLAGS = [f"blind.{key}" for key in ("force", "kernel_size", "motion", "prior", "region")]


@click.command()
@click.argument("blurred", type=PATH, nargs=-1, required=True)
@output_options
@mask_option
@click.option("--only-changed", is_flag=True, help="Write nothing for a sharp picture.")
@click.option(
    "--save-kernel",
    type=PATH,
    help="Save the blur for nonblind: .png, .tif, .csv, .txt, .npy or .mat; for a batch, a folder.",
)
@settings_options(["blind", "nonblind"], [*ESTIMATING_FLAGS, *RESTORING_FLAGS])
@worker_options(cluster=True)
def command(
    blurred: tuple[Path, ...],
    save_kernel: Path | None,
    mask: Path | None,
    only_changed: bool,
    request: Request,
    settings: Settings,
    workers: Workers,
) -> None:
    """Find the blur in BLURRED, pictures or folders, and remove it.

    A picture with a sharp subject comes back unchanged. If nothing is expected to improve a blurred
    one, nothing is written and the exit code is 4. --force writes the best attempt in both cases.

    \b
    Examples:
      deblur blind-deblur shaken.jpg -o sharp.jpg
      deblur blind-deblur page.png -o sharp.png --prior text --save-kernel kernel.png
      deblur blind-deblur child.jpg -o sharp.jpg --mask child-mask.png
      deblur blind-deblur shoot/ -o sharp/ --skip-existing --report shoot.html
    """
    from deblur_cli.files.config.weights import read_weights
    from deblur_cli.files.kernel.saved import check_kernel_output
    from deblur_cli.workflows.restore import restore_blind

    if save_kernel and len(blurred) == 1 and not blurred[0].is_dir():
        check_kernel_output(save_kernel)
    request = replace(request, kernel=save_kernel, mask=mask, only_changed=only_changed)
    if settings.blind.region and not request.preview_at:
        x, y, width, height = settings.blind.region
        request = replace(request, preview_at=(x + width // 2, y + height // 2))
    engine = partial(restore_blind, settings, read_weights(settings.weights))
    run(
        engine,
        find_jobs(blurred, None, request),
        blurred,
        request,
        settings,
        workers,
        ["blind", "nonblind", "weights"],
    )
