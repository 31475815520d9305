"""From sharp files to the files of `deblur synth`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from deblur_cli.batch.plan import Job, Request, check_claims, find_pictures
from deblur_cli.batch.pool import Workers
from deblur_cli.batch.run import exit_code, run_jobs
from deblur_cli.core.arrays import Array
from deblur_cli.core.progress import Progress
from deblur_cli.errors import SettingsError
from deblur_cli.files.disk import PIPE, FileError, check_outputs
from deblur_cli.files.kernel.note import SavedBlur
from deblur_cli.files.kernel.saved import encode_kernel
from deblur_cli.files.photo.decode import read_photo
from deblur_cli.files.photo.encode import encode_photo
from deblur_cli.files.photo.formats import FORMATS, output_format
from deblur_cli.report.logs import print_line
from deblur_cli.report.outcome import Outcome
from deblur_cli.settings.model import Settings
from deblur_cli.simulate.shots import synthesise, synthesise_burst
from deblur_cli.workflows.shot import Shot

TREES = ("blurred", "noisy", "kernels", "bursts")


def synthesise_files(
    sources: Sequence[Path], to: Request, settings: Settings, workers: Workers
) -> int:
    """Degrade the pictures and folders in `sources`. Gives the exit code."""
    if to.output == PIPE or to.output.is_file():
        raise SettingsError(f"{to.output}: synth writes several files, so -o must be a folder")
    jobs = find_pictures(sources, [to.output, *(to.output / tree for tree in TREES)])
    jobs = [replace(job, overwrite=to.overwrite) for job in jobs]
    if PIPE in sources:
        jobs = [replace(jobs[0], name=Path("piped"))]
    claims = [(path, job.inputs[0]) for job in jobs for path in _outputs(to, settings, job)]
    check_claims(claims)
    check_outputs(dict(claims), (job.inputs[0] for job in jobs), to.overwrite)
    work = partial(_degrade, to, settings)
    return exit_code(run_jobs(work, jobs, workers, settings.max_megapixels, _show))


def _outputs(to: Request, settings: Settings, job: Job) -> list[Path]:
    # Lossless unless asked otherwise. Only TIFF holds all that a TIFF can.
    lossless = "tiff" if job.name.suffix.lower() in FORMATS["tiff"].suffixes else "png"
    ends = [FORMATS[to.format_name or lossless].suffixes[0]] * 2
    if count := settings.synth.burst:
        folder = to.output / TREES[-1] / job.name.with_suffix("")
        return [folder / f"{number + 1:02}{ends[0]}" for number in range(count)]
    ends += [".png"] * (settings.synth.blur in ("shake", "roll"))
    return [to.output / t / job.name.with_suffix(end) for t, end in zip(TREES, ends, strict=False)]


def _degrade(to: Request, settings: Settings, job: Job, _: Progress) -> Outcome:
    photo = read_photo(job.inputs[0], settings.max_megapixels)
    source = Shot(
        photo, photo.pixels.shape, as_stored=not (settings.synth.stops or settings.synth.burst)
    )
    synth, (height, width) = settings.synth, photo.pixels.shape[:2]
    if synth.size >= min(height, width):
        raise FileError(
            f"{job.inputs[0]}: {width}x{height} is too small for a blur of {synth.size} "
            "pixels; lower --size"
        )
    # Seeded by name, so that a picture's shots do not depend on what lies beside it.
    rng = np.random.default_rng([synth.seed, *os.fsencode(job.name.stem)])
    outputs = _outputs(to, settings, job)

    def encoded(pictures: Iterable[Array]) -> dict[Path, bytes]:
        return {
            path: encode_photo(photo.with_pixels(source.stored(shot)), output_format(path))
            for path, shot in zip(outputs, pictures, strict=False)
        }

    if synth.burst:
        return Outcome("ok", files=encoded(synthesise_burst(source.pixels, synth, rng)))
    shots = synthesise(source.pixels, synth, rng)
    files = encoded((shots.blurred, shots.noisy))
    if shots.blur is not None:
        saved = SavedBlur(shots.blur, "linear" if synth.stops or photo.is_linear else "encoded")
        files[outputs[2]] = encode_kernel(saved, outputs[2])
    return Outcome("ok", files=files)


def _show(_: Job, outcome: Outcome) -> None:
    for path in outcome.files:
        print_line(path)
