"""A learn-weights run: from folders to examples, and from their training to a weights file."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from deblur_cli.analysis.levels import Levels
from deblur_cli.batch.memory import BYTES_PER_WORKER, worker_bytes
from deblur_cli.batch.plan import Job, Request, find_pictures
from deblur_cli.batch.pool import Workers
from deblur_cli.core.arrays import Array, to_grey
from deblur_cli.core.blur import VaryingBlur
from deblur_cli.core.srgb import to_linear
from deblur_cli.errors import DeblurError, SettingsError
from deblur_cli.files.config.checkpoint import read_checkpoint, write_checkpoint
from deblur_cli.files.config.weights import encode_weights, read_weights
from deblur_cli.files.disk import FileError, check_outputs, real_path, write_bytes
from deblur_cli.files.folders import NameIndex
from deblur_cli.files.kernel.saved import KERNEL_SUFFIXES, read_kernel
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.learning.weights.descent import STARTS, best, chosen, held_back_count
from deblur_cli.learning.weights.examples import Example, given_example, synthetic_example
from deblur_cli.learning.weights.training import Histories, fingerprint, stages, train
from deblur_cli.report.logs import print_line, progress_bar
from deblur_cli.report.plots import line_charts
from deblur_cli.settings.model import Settings

log = logging.getLogger(__name__)


def learn_weights(
    sharp: Sequence[Path],
    partners: list[Path],
    to: Request,
    resume: bool,
    settings: Settings,
    workers: Workers,
) -> int:
    """`partners`: any folders of blurred shots and kernels. Gives the exit code."""
    curve, checkpoint = (to.output.with_suffix(end) for end in (".loss.png", ".checkpoint.json"))
    kept, jobs = read_weights(settings.weights), _find_examples(sharp, partners, curve)
    inputs = [*to.protected, *(path for job in jobs for path in job.inputs)]
    check_outputs([to.output, curve], inputs, to.overwrite)
    if checkpoint.exists() and not (resume or to.overwrite):
        raise SettingsError(f"{checkpoint} holds an unfinished run; pass --resume or --overwrite")

    with progress_bar() as progress:
        need = worker_bytes((job.inputs[0] for job in jobs), settings.max_megapixels)
        local = Workers(workers.jobs)  # so that a cluster needs no files
        loaded = local.map(partial(_example, settings), jobs, need, progress, "reading")
        for problem in (each for each in loaded if isinstance(each, FileError)):
            log.error("error: %s", problem)
        if not (examples := [each for each in loaded if isinstance(each, Example)]):
            raise DeblurError(f"{sharp[0]}: no picture in it can be learned from")
        run = fingerprint(examples, settings)
        histories = read_checkpoint(checkpoint, run) if resume and checkpoint.exists() else {}
        is_ours = resume or to.overwrite  # or another run may have started the checkpoint
        for _ in train(
            histories,
            settings,
            lambda loss, label: workers.map(loss, examples, BYTES_PER_WORKER, progress, label),
        ):
            write_checkpoint(checkpoint, run, histories, is_ours)
            is_ours = True

    histories = {stage: histories[stage] for stage in stages(settings)}
    learned = replace(kept, **{stage: chosen(histories[stage]).terms for stage in histories})
    made = _describe(settings, len(examples), bool(partners), histories)
    write_bytes(to.output, encode_weights(learned, made), to.overwrite)
    write_bytes(curve, _loss_curves(histories), to.overwrite)
    checkpoint.unlink(missing_ok=True)
    for stage in histories:
        log.warning("%s", _summary(stage, settings, made[f"{stage}_stage"]))
    print_line(to.output)
    return int(len(examples) < len(jobs))


def _find_examples(sharp: Sequence[Path], partners: list[Path], curve: Path) -> list[Job]:
    """A missing partner is refused here, before any work. An earlier loss `curve` is no example."""
    indexes = [NameIndex(partners[0]), NameIndex(partners[1], KERNEL_SUFFIXES)] if partners else []
    return [
        Job(job.name, (*job.inputs, *(index.find(job.name) for index in indexes)))
        for job in find_pictures(sharp, partners)
        if real_path(job.inputs[0]) != real_path(curve)
    ]


def _example(settings: Settings, job: Job) -> Example | FileError:
    learning = settings.learning
    rng = np.random.default_rng([learning.seed, *os.fsencode(job.name.with_suffix(""))])

    def grey(path: Path) -> Array:
        return to_grey(read_photo(path, settings.max_megapixels).visible)

    try:
        sharp = grey(job.inputs[0])
        levels = Levels.of(sharp)
        if len(job.inputs) == 1:
            return synthetic_example(levels.normalise(sharp), learning.crop, learning.noise, rng)
        saved = read_kernel(job.inputs[2])
        if isinstance(saved.blur, VaryingBlur):
            raise FileError(f"{job.inputs[2]}: holds a blur that varies; learning needs a kernel")
        sharp, blurred = levels.normalise(sharp), levels.normalise(grey(job.inputs[1]))
        if saved.tone == "linear":
            sharp, blurred = to_linear(sharp), to_linear(blurred)
        return given_example(sharp, blurred, np.atleast_3d(saved.blur).mean(axis=2), learning.crop)
    except DeblurError as error:
        return error if isinstance(error, FileError) else FileError(f"{job.inputs[0]}: {error}")


def _describe(
    settings: Settings, examples: int, own_blur: bool, histories: Histories
) -> dict[str, Any]:
    """How the weights were made, for their file."""
    blind = settings.blind.model_dump(by_alias=True, exclude_none=True, exclude={"motion"})
    made: dict[str, Any] = {
        "by": f"deblur {version('deblur-cli')} learn-weights",
        "pictures": examples,
        "held_back": held_back_count(examples, settings.learning),
        "blur": "given" if own_blur else "synthetic shake",
        "blind": blind | {"estimator": "l0"},  # the networks have no data-term weights to learn
        "learning": settings.learning.model_dump(),
        **dict.fromkeys(("kernel_stage", "image_stage"), f"kept from {settings.weights}"),
    }
    for stage, history in histories.items():
        ends = {"start": best(history[: len(STARTS)]), "chosen": chosen(history)}
        made[f"{stage}_stage"] = {
            f"{end}_{name}": float(f"{loss:.5g}")
            for end, iterate in ends.items()
            for name, loss in (("loss", iterate.loss), ("held_back_loss", iterate.held_back_loss))
            if loss is not None
        }
    return made


def _summary(stage: str, settings: Settings, losses: dict[str, float]) -> str:
    kernel = f"the l0 estimator with the {settings.blind.prior} prior"
    changes = [
        f"{words} {losses[f'start_{key}']:g} -> {losses[f'chosen_{key}']:g}"
        if f"start_{key}" in losses
        else "no picture held back"
        for key, words in (("loss", "training loss"), ("held_back_loss", "held-back loss"))
    ]
    trained = kernel if stage == "kernel" else "the tv final prior"
    return f"{stage} stage, trained on {trained}: {', '.join(changes)}"


def _loss_curves(histories: Histories) -> bytes:
    charts = {}
    for stage, history in histories.items():
        charts[f"Loss of the {stage} stage"] = {
            "training": [each.loss for each in history],
            "held back": [each.held_back_loss for each in history if each.held_back_loss],
        }
    return line_charts(f"pass; the first {len(STARTS)} try the starts", charts)
