"""`python -m deblur_cli.learning.calibration`: refit the models in networks/calibration.json."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import click
from joblib import Memory, Parallel, delayed

from deblur_cli.core.parallel import set_thread_budget
from deblur_cli.learning.calibration import examples
from deblur_cli.learning.calibration.fitting import Row, fit
from deblur_cli.learning.sources import read_sources
from deblur_cli.networks.calibration import evaluate, shipped_models

# Each model's hidden units, weight decay and measurements (all, if none are named), chosen by the
# held-back figures that a run prints. Searches are slow to make, so their models have to be small.
SHAPES = {
    "blurred": (4, 2.0, ""),
    "linear": (4, 3.0, ""),
    "gain": (0, 5.0, "gain zeros longer aligned follows is_poses roll is_field is_simple"),
    "improves": (0, 1.0, "gain split tone_fits zeros blurred motion longer"),
    "poses": (0, 1.0, "trial_roll zeros gain shortfall blurred motion shorter"),
}
# A choice counts as right if its score is this close to the best.
CLOSE_ENOUGH = 0.3
FOLDS = 4
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def _rows(stage: str, photos: Path, fonts: Path | None, seed: int, cache: Path, index: int) -> Any:
    set_thread_budget(1)
    sources = read_sources(photos, fonts)
    if stage == "analysis":
        return examples.analysis_rows(sources, seed, index)
    keep, shot = Memory(cache, verbose=0).cache, (sources, seed, index)
    if not (found := keep(examples.run_search, ignore=["sources"])(*shot)):
        return {}
    field = keep(examples.run_field_search, ignore=["sources", "found"])(*shot, found)
    return examples.search_rows(*shot, found, field)


def _fit(name: str, rows: Sequence[Row], seed: int) -> dict[str, Any]:
    width, decay, names = SHAPES[name]
    if names:
        rows = [replace(r, features={key: r.features[key] for key in names.split()}) for r in rows]
    return fit(rows, name != "gain", width, decay, seed)


def held_back_scores(name: str, rows: Sequence[Row], seed: int) -> list[float]:
    """Each row's score under a model that never saw its shot."""
    models = [_fit(name, [r for r in rows if r.shot % FOLDS != n], seed) for n in range(FOLDS)]
    return [evaluate(models[row.shot % FOLDS], row.features) for row in rows]


def fit_models(tables: dict[str, list[Row]], seed: int) -> dict[str, Any]:
    models = {}
    for name, rows in tables.items():
        models[name] = _fit(name, rows, seed)
        scored = list(zip(held_back_scores(name, rows, seed), rows, strict=True))
        if name == "gain":
            chosen = {row.shot: row.target for _, row in sorted(scored, key=lambda pair: pair[0])}
            best = {row.shot: row.target for row in sorted(rows, key=lambda row: row.target)}
            right = fmean(best[shot] - gain < CLOSE_ENOUGH for shot, gain in chosen.items())
        else:
            right = fmean((score > 0) == row.target for score, row in scored)
        shots = len({row.shot for row in rows})
        click.echo(f"{name}: {right:.1%} right on {shots} held-back shots")
    return models


@click.command(context_settings={"show_default": True})
@click.argument("stage", type=click.Choice(["analysis", "search"]))
@click.option("--photos", type=FOLDER, required=True, help="Sharp photographs, at any depth.")
@click.option("--fonts", type=FOLDER, help="TrueType fonts for lettering, besides Pillow's own.")
@click.option("--shots", type=click.IntRange(min=20), default=1000)
@click.option("--seed", type=click.IntRange(min=0), default=0)
@click.option("--cache", type=Path, default="build/searches", help="Keeps each finished search.")
@click.option("--output", type=Path, default="build/networks/calibration.json")
def main(
    stage: str, photos: Path, fonts: Path | None, shots: int, seed: int, cache: Path, output: Path
) -> None:
    """Fit one stage's models on simulated shots, and keep the other stage's as shipped."""
    jobs = (delayed(_rows)(stage, photos, fonts, seed, cache, index) for index in range(shots))
    tables: dict[str, list[Row]] = defaultdict(list)
    for found in Parallel(-1)(jobs):
        for name, rows in found.items():
            tables[name] += rows
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(json.dumps(shipped_models() | fit_models(tables, seed)) + "\n")


if __name__ == "__main__":
    main()
