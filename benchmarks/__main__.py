"""python -m benchmarks, from the repository's root."""

from fnmatch import fnmatch
from pathlib import Path

import click

from benchmarks import quality, speed, targets, versus
from benchmarks.ablation import ablation
from benchmarks.cases import CASES
from deblur_cli.files.config.weights import read_weights


def _selection(names):
    def select(ctx, param, patterns):
        for pattern in patterns:
            if not any(fnmatch(name, pattern) for name in names):
                raise click.BadParameter(f"{pattern} matches none of {', '.join(names)}")
        return [name for name in names if any(fnmatch(name, p) for p in patterns or ["*"])]

    return click.option(
        "--case", "names", multiple=True, callback=select, help=f"Or a glob: {', '.join(names)}."
    )


def _choices(flag, choices):
    return click.option(flag, multiple=True, type=click.Choice(choices), default=choices)


FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
scenes_argument = click.argument("folder", required=False, type=FOLDER)
seed_option = click.option("--seed", default=0)


@click.group(invoke_without_command=True)
@click.pass_context
def main(ctx):
    """Print Markdown tables. With no command, run all of `speed`."""
    if not ctx.invoked_subcommand:
        speed_command.main([])


@main.command("speed")
@_selection(list(CASES))
@_choices("--size", tuple(speed.SIZES))
@_choices("--route", speed.ROUTES)
def speed_command(names, size, route):
    """Seconds a picture and peak memory of every command and baseline."""
    raise SystemExit(int(not speed.speed(names, size, route)))


@main.command("versus")
@click.argument("baseline", type=click.Path(exists=True, dir_okay=False, executable=True))
@_selection(list(versus.WORK))
@click.option("--repeats", type=click.IntRange(min=1), default=1)
@click.option("--photographs", type=FOLDER, help="Real blurred ones, in place of the cases.")
def versus_command(baseline, names, repeats, photographs):
    """Whole commands beside BASELINE, the `deblur` of another installed version."""
    if photographs:
        return versus.versus_on_photographs(baseline, photographs)
    raise SystemExit(int(not versus.versus(baseline, names, repeats)))


@main.command("targets")
@_selection(list(targets.TARGETS))
def targets_command(names):
    """Each limit on time and memory, beside its measurement."""
    raise SystemExit(int(not targets.targets(names)))


@main.command()
@scenes_argument
@seed_option
def table1(folder, seed):
    """Table I of Gu et al., on built-in scenes or those in FOLDER."""
    quality.table_one(quality.read_scenes(folder), seed)


@main.command()
@scenes_argument
@seed_option
def sweep(folder, seed):
    """OGMM's quality and time against s1, s2, omega and the EM rounds."""
    quality.sweep(quality.read_scenes(folder), seed)


@main.command("ablation")
@click.argument("blurred", type=FOLDER)
@click.argument("sharp", type=FOLDER)
@click.option("--weights", default="bsds", help="The learned weights to compare.")
@click.option("--prior", default="gradient")
def ablation_command(blurred, sharp, weights, prior):
    """The data-term ablation of Pan et al., on two folders matched by name."""
    ablation(blurred, sharp, read_weights(weights), prior)


if __name__ == "__main__":
    main()
