"""A learn-weights run: from folders to examples, through the stages, to a weights file."""

import hashlib
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from deblur_cli.analysis.levels import Levels
from deblur_cli.batch.memory import BYTES_PER_WORKER, worker_bytes
from deblur_cli.batch.pool import Workers
from deblur_cli.core.arrays import Array, to_grey
from deblur_cli.core.data_terms import Weights
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.progress import Progress
from deblur_cli.core.srgb import to_linear
from deblur_cli.errors import DeblurError
from deblur_cli.files.config.checkpoint import Histories, read_checkpoint, write_checkpoint
from deblur_cli.files.config.weights import encode_weights
from deblur_cli.files.disk import FileError, write_bytes
from deblur_cli.files.folders import NameIndex, list_files
from deblur_cli.files.kernel.saved import KERNEL_SUFFIXES, read_kernel
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.learning.weights.descent import (
    STARTS,
    Objective,
    best_step,
    held_back_count,
    next_terms,
    summarise,
)
from deblur_cli.learning.weights.examples import Example, given_example, synthetic_example
from deblur_cli.learning.weights.image_stage import image_stage
from deblur_cli.learning.weights.kernel_stage import kernel_stage
from deblur_cli.report.plots import line_chart, png
from deblur_cli.settings.model import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """A sharp file and, if the user has them, its blurred shot and kernel."""

    name: Path
    paths: tuple[Path, ...]


def find_sources(sharp: Path, partners: tuple[Path, Path] | None, curve: Path) -> list[Source]:
    """A missing partner is refused here, before any work. An earlier loss `curve` is no example."""
    indexes = [NameIndex(partners[0]), NameIndex(partners[1], KERNEL_SUFFIXES)] if partners else []
    names = list_files(sharp, leave_out=partners or ())
    return [
        Source(name, (sharp / name, *(index.find(name) for index in indexes)))
        for name in names
        if (sharp / name).resolve() != curve.resolve()
    ]


def _example(settings: Settings, source: Source) -> Example | FileError:
    learning = settings.learning
    rng = np.random.default_rng([learning.seed, *os.fsencode(source.name.with_suffix(""))])

    def grey(path: Path) -> Array:
        return to_grey(read_photo(path, settings.max_megapixels).pixels)

    try:
        sharp = grey(source.paths[0])
        levels = Levels.of(sharp)
        if len(source.paths) == 1:
            return synthetic_example(levels.normalise(sharp), learning.crop, learning.noise, rng)
        saved = read_kernel(source.paths[2])
        if isinstance(saved.blur, PoseWeights):
            raise FileError(f"{source.paths[2]}: holds camera poses; learning needs a kernel")
        sharp, blurred = levels.normalise(sharp), levels.normalise(grey(source.paths[1]))
        if saved.tone == "linear":
            sharp, blurred = to_linear(sharp), to_linear(blurred)
        return given_example(sharp, blurred, saved.blur, learning.crop, rng)
    except DeblurError as error:
        return error if isinstance(error, FileError) else FileError(f"{source.paths[0]}: {error}")


def load_examples(
    sources: Sequence[Source], settings: Settings, workers: Workers, progress: Progress
) -> list[Example]:
    """Read on this machine, so that a cluster needs no files. Bad files are reported."""
    memory = worker_bytes((source.paths[0] for source in sources), settings.max_megapixels)
    local = Workers(workers.jobs)
    loaded = local.map(partial(_example, settings), sources, memory, progress, "reading")
    for problem in loaded:
        if isinstance(problem, FileError):
            log.error("error: %s", problem)
    return [example for example in loaded if isinstance(example, Example)]


def _fingerprint(examples: Sequence[Example], settings: Settings) -> str:
    # A resumed run may take more steps, or add the other stage.
    learning = settings.learning.model_dump_json(exclude={"steps", "stage"})
    digest = hashlib.sha256((learning + settings.blind.model_dump_json()).encode())
    for example in examples:
        for array in (example.sharp, example.blurred, example.kernel):
            digest.update(array.tobytes())
    return digest.hexdigest()


def train(
    examples: Sequence[Example],
    settings: Settings,
    workers: Workers,
    progress: Progress,
    checkpoint: Path,
    resume: bool,
) -> Histories:
    """The steps of each wanted stage. The checkpoint is written after every one."""
    fingerprint = _fingerprint(examples, settings)
    histories = read_checkpoint(checkpoint, fingerprint) if resume and checkpoint.exists() else {}
    objectives: dict[str, Objective] = {
        "kernel": partial(kernel_stage, settings.blind),
        "image": image_stage,
    }
    stages = [stage for stage in objectives if settings.learning.stage in (stage, "both")]
    passes = len(STARTS) + settings.learning.steps
    for stage in stages:
        history = histories.setdefault(stage, [])
        while len(history) < passes:
            label = f"{stage} stage, pass {len(history) + 1} of {passes}"
            terms = next_terms(history, settings.learning.rate)
            work = partial(objectives[stage], terms)
            results = workers.map(work, examples, BYTES_PER_WORKER, progress, label)
            history.append(summarise(terms, results, settings.learning))
            write_checkpoint(checkpoint, fingerprint, histories)
            log.info("%s: loss %.5g at %s", label, history[-1].loss, np.round(terms, 3))
    return {stage: histories[stage] for stage in stages}


def describe(
    settings: Settings, examples: int, own_blur: bool, histories: Histories
) -> dict[str, Any]:
    """How the weights were made, for their file."""
    made: dict[str, Any] = {
        "by": f"deblur {version('deblur-cli')} learn-weights",
        "pictures": examples,
        "held_back": held_back_count(examples, settings.learning),
        "blur": "given" if own_blur else "synthetic shake",
        "blind": settings.blind.model_dump(by_alias=True, exclude_none=True, exclude={"motion"}),
        "learning": settings.learning.model_dump(),
    }
    for stage in ("kernel", "image"):
        if stage not in histories:
            made[f"{stage}_stage"] = f"kept from {settings.weights}"
            continue
        history = histories[stage]
        ends = {"start": best_step(history[: len(STARTS)]), "chosen": best_step(history)}
        made[f"{stage}_stage"] = {
            f"{end}_{name}": float(f"{loss:.5g}")
            for end, step in ends.items()
            for name, loss in (("loss", step.loss), ("held_back_loss", step.held_back_loss))
            if loss is not None
        }
    return made


def write_weights(path: Path, kept: Weights, histories: Histories, made: dict[str, Any]) -> None:
    learned = {stage: best_step(history).terms for stage, history in histories.items()}
    write_bytes(path, encode_weights(replace(kept, **learned), made))


def write_loss_curve(path: Path, histories: Histories) -> None:
    charts = []
    for stage, history in histories.items():
        descent = [best_step(history[: len(STARTS)]), *history[len(STARTS) :]]
        curves = {"training": [step.loss for step in descent]}
        if held_back := [s.held_back_loss for s in descent if s.held_back_loss is not None]:
            curves["held back"] = held_back
        charts.append(line_chart(f"Loss of the {stage} stage", "step", curves))
    write_bytes(path, png(np.hstack(charts)))
