"""`python -m deblur_cli.learning.networks`: rebuild the shipped networks."""

import logging
from pathlib import Path

import click
import torch

from deblur_cli.learning.networks.export import write_onnx
from deblur_cli.learning.networks.image_prior import Prior
from deblur_cli.learning.networks.kernel_refiner import Refiner
from deblur_cli.learning.networks.pair_fusion import Fusion
from deblur_cli.learning.networks.scenes import paint_scenes
from deblur_cli.learning.networks.sources import gather_sources
from deblur_cli.learning.networks.task import Task
from deblur_cli.learning.networks.trainer import train

TASKS: dict[str, type[Task]] = {"prior": Prior, "refiner": Refiner, "fusion": Fusion}
FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command(context_settings={"show_default": True})
@click.argument("name", type=click.Choice(list(TASKS)))
@click.option("--minutes", default=10.0, help="Training time; 0 only exports the checkpoint.")
@click.option("--rate", default=1.0, help="Factor on the learning rate.")
@click.option("--batch", default=16, help="Samples in a step.")
@click.option("--scenes", default=8000, help="Scenes to paint.")
@click.option("--seed", default=0)
@click.option("--compile", "compiled", is_flag=True, help="Use torch.compile.")
@click.option("--work", type=FOLDER, default="build/training", help="Sources and checkpoints.")
@click.option("--output", type=FOLDER, default="deblur_cli/networks", help="For the ONNX files.")
def main(
    name: str,
    minutes: float,
    rate: float,
    batch: int,
    scenes: int,
    seed: int,
    compiled: bool,
    work: Path,
    output: Path,
) -> None:
    """Train one network, from its checkpoint if there is one, and export it."""
    logging.basicConfig(format=f"%(asctime)s {name} %(message)s")
    logging.getLogger("deblur_cli").setLevel(logging.INFO)
    checkpoint = work / f"{name}.pt"
    if minutes:
        if not (work / "sources").exists():
            gather_sources(work / "sources")
        bank = paint_scenes(work / "sources", scenes, seed)
        torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True
        torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
        torch.manual_seed(seed)
        task = TASKS[name]()
        if checkpoint.exists():
            task.load_state_dict(torch.load(checkpoint))
        pictures, masks = map(torch.as_tensor, bank)
        task.prepare(pictures, masks, batch)
        if compiled:
            for module in task.networks():
                module.compile(dynamic=False)
        train(task, minutes, rate, checkpoint)
        torch.set_default_device("cpu")
    task = TASKS[name]()
    task.load_state_dict(torch.load(checkpoint))
    for file_name, export in task.exports().items():
        write_onnx(export, output / f"{file_name}.onnx")


if __name__ == "__main__":
    main()
