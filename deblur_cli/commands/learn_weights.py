"""deblur learn-weights"""

from pathlib import Path

import click

from deblur_cli.batch.plan import Request
from deblur_cli.batch.pool import Workers
from deblur_cli.commands.options import (
    PATH,
    overwrite_option,
    settings_files,
    settings_options,
    worker_options,
)
from deblur_cli.errors import SettingsError
from deblur_cli.files.disk import PIPE
from deblur_cli.settings.model import Settings

FLAGS = ("learning.stage", "blind.prior", "learning.steps", "learning.seed", "weights")


@click.command()
@click.argument("sharp", type=PATH, nargs=-1, required=True)
@click.option("-o", "--output", type=PATH, required=True, metavar="FILE.yaml",
              help="The weights. FILE.loss.png is written beside them.")  # fmt: skip
@click.option("--blurred", type=PATH, metavar="FOLDER", help="Your own blurred shots, by name.")
@click.option("--kernels", type=PATH, metavar="FOLDER", help="Their true kernels, by name.")
@click.option("--resume", is_flag=True, help="Go on from FILE.checkpoint.json, if it is there.")
@overwrite_option
@settings_options(["learning", "blind"], FLAGS)
@worker_options(cluster=True)
def command(
    sharp: tuple[Path, ...],
    output: Path,
    blurred: Path | None,
    kernels: Path | None,
    resume: bool,
    overwrite: bool,
    settings: Settings,
    workers: Workers,
) -> None:
    """Learn data-term weights from SHARP, pictures or folders.

    They are blurred by synthetic camera shake, unless you give --blurred and --kernels. A stage
    that is not learned keeps the values of --weights.

    \b
    Examples:
      deblur learn-weights scans/ -o scans.yaml --prior text
      deblur blind-deblur page.jpg -o sharp.png --prior text --weights scans.yaml
    """
    if (blurred is None) != (kernels is None):
        raise SettingsError("--blurred and --kernels must be given together")
    if output == PIPE or not output.name:
        raise SettingsError("-o must name a file, since a checkpoint is kept beside it")
    from deblur_cli.workflows.learn import learn_weights

    folders = [folder for folder in (blurred, kernels) if folder]
    request = Request(output, overwrite=overwrite, protected=settings_files(settings))
    raise SystemExit(learn_weights(sharp, folders, request, resume, settings, workers))
