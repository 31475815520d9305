"""`python -m deblur_cli.learning.networks`: train the shipped networks further, or anew."""

import logging
from pathlib import Path

import click
import torch

from deblur_cli.errors import DeblurError
from deblur_cli.learning.networks.blur_map import BlurMapTask
from deblur_cli.learning.networks.critic import CriticTask
from deblur_cli.learning.networks.depth import DepthTask
from deblur_cli.learning.networks.image_prior import PriorTask
from deblur_cli.learning.networks.kernel_refiner import RefinerTask
from deblur_cli.learning.networks.matte import MatteTask
from deblur_cli.learning.networks.onnx_files import SHIPPED, load_networks, save_networks
from deblur_cli.learning.networks.pair_fusion import FusionTask
from deblur_cli.learning.networks.stamps import StampTask
from deblur_cli.learning.networks.task import TrainingTask
from deblur_cli.learning.networks.trainer import train
from deblur_cli.learning.sources import read_sources

TASKS: dict[str, type[TrainingTask]] = {
    "prior": PriorTask,
    "refiner": RefinerTask,
    "fusion": FusionTask,
    "blur-map": BlurMapTask,
    "critic": CriticTask,
    "matte": MatteTask,
    "stamps": StampTask,
    "depth": DepthTask,
}
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)
# The full learning rate would undo what the networks have learned.
RESUMING_RATE = 0.01


@click.command(context_settings={"show_default": True})
@click.argument("name", type=click.Choice(list(TASKS)))
@click.option("--photos", type=FOLDER, required=True, help="Sharp photographs, at any depth.")
@click.option("--fonts", type=FOLDER, help="TrueType fonts for lettering, besides Pillow's own.")
@click.option("--steps", type=COUNT, default=1000)
@click.option("--batch", type=COUNT, default=4, help="Samples in a step.")
@click.option("--seed", type=click.IntRange(min=0), default=0)
@click.option("--start", type=FOLDER, help="ONNX files to resume from, if not the shipped ones.")
@click.option("--from-scratch", is_flag=True, help="Start from random weights.")
@click.option(
    "--rate",
    type=click.FloatRange(min=0),
    show_default=f"{RESUMING_RATE}, or 1 from scratch",
    help="Factor on the learning rate.",
)
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="build/networks",
    help="For the ONNX files.",
)
def main(
    name: str,
    photos: Path,
    fonts: Path | None,
    steps: int,
    batch: int,
    seed: int,
    start: Path | None,
    from_scratch: bool,
    rate: float | None,
    output: Path,
) -> None:
    """Train one task's networks, and write them as ONNX files."""
    if start and from_scratch:
        raise click.UsageError("give --start or --from-scratch, not both")
    if rate is None:
        rate = 1.0 if from_scratch else RESUMING_RATE
    logging.basicConfig(format=f"%(asctime)s {name} %(message)s")
    logging.getLogger("deblur_cli").setLevel(logging.INFO)
    torch.manual_seed(seed)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        task = TASKS[name]()
        try:
            if not from_scratch:
                load_networks(task, start or SHIPPED)
            output.mkdir(parents=True, exist_ok=True)
            sources = read_sources(photos, fonts)
        except (DeblurError, OSError) as error:
            raise click.ClickException(str(error)) from error
        task.prepare(sources, batch, steps, seed)
        train(task, steps, rate, lambda: save_networks(task, output))


if __name__ == "__main__":
    main()
