"""The jobs of pairs and bursts: from files, two folders, a list, or one camera folder."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from deblur_cli.batch.camera import brackets, camera_bursts
from deblur_cli.batch.plan import Job, Request, find_jobs
from deblur_cli.errors import SettingsError
from deblur_cli.files.config.pair_list import LIST_SUFFIXES, read_pair_list
from deblur_cli.files.disk import PIPE, FileError, check_exists, is_special, real_path
from deblur_cli.settings.burst import check_count

log = logging.getLogger(__name__)

MIN_EXPOSURE_RATIO = 1.9


def find_pairs(sources: Sequence[Path], to: Request, max_megapixels: float) -> list[Job]:
    if len(sources) > 2:
        return _by_exif(sources, to, max_megapixels)
    source, noisy = sources[0], sources[1] if len(sources) == 2 else None
    check_exists(source)
    if noisy:
        check_exists(noisy)
        if source.is_dir() and not noisy.is_dir():
            raise SettingsError(f"{source} is a folder, so {noisy} must be a folder too")
        return find_jobs([source], noisy, to)
    if source.is_dir():
        return _by_exif(sources, to, max_megapixels)
    if source.suffix.lower() in LIST_SUFFIXES:
        return _from_list(source)
    raise SettingsError("give the noisy shot too; alone, BLURRED must be a folder or a CSV list")


def _from_list(path: Path) -> list[Job]:
    jobs = []
    for pair in read_pair_list(path):
        name = pair.output or pair.blurred
        name = Path(name.name) if leaves_folder(name) else name
        name = name if name.suffix else name.with_suffix(pair.blurred.suffix)
        shots = (path.parent / pair.blurred, path.parent / pair.noisy)
        missing = [f"{shot}: no such file" for shot in shots if not shot.exists()]
        missing += [f"{shot}: a pipe or a device, not a file" for shot in shots if is_special(shot)]
        jobs.append(Job(name, shots, "; ".join(missing)))
    return jobs


def leaves_folder(name: PurePath) -> bool:
    """On Windows, /x/a.jpg and C:a.jpg are not absolute, yet they too replace a folder's path."""
    return bool(name.anchor) or ".." in name.parts


def find_bursts(
    sources: Sequence[Path], reference: Path | None, to: Request, max_megapixels: float
) -> list[Job]:
    """The files are one burst. Folders are grouped."""
    if PIPE in (*sources, reference):
        raise SettingsError("the shots of a burst must be files, not a pipe")
    for path in (*sources, *filter(None, [reference])):
        check_exists(path)
    if any(path.is_dir() for path in sources):
        bursts, jobs = camera_bursts(sources, to, max_megapixels)
        jobs += [Job(burst[0].name, tuple(shot.path for shot in burst)) for burst in bursts]
        if not bursts:
            raise FileError(f"{sources[0]}: EXIF shows no bursts; name the shots of one as files")
    else:
        shots = tuple({real_path(path): path for path in sources}.values())
        check_count(len(shots))
        jobs = [Job(Path(shots[0].name), shots)]
    return _referred(jobs, reference) if reference else sorted(jobs, key=lambda job: job.name)


def _referred(jobs: list[Job], reference: Path) -> list[Job]:
    """With the `reference` first in its burst."""
    for at, job in enumerate(jobs):
        shots = sorted(job.inputs, key=lambda path: real_path(path) != real_path(reference))
        if real_path(shots[0]) == real_path(reference):
            name = job.name.with_name(shots[0].name)
            jobs[at] = replace(job, name=name, inputs=tuple(shots), has_reference=True)
            return jobs
    raise SettingsError(f"--reference {reference} is not one of the shots")


def _by_exif(sources: Sequence[Path], to: Request, max_megapixels: float) -> list[Job]:
    """The longest and the shortest exposure of each bracket."""
    bursts, jobs = camera_bursts(sources, to, max_megapixels)
    for bracket in (bracket for burst in bursts for bracket in brackets(burst)):
        long = max(bracket, key=lambda shot: shot.seconds)
        short = min(bracket, key=lambda shot: (shot.seconds, abs(shot.start - long.start)))
        is_pair = long.seconds >= MIN_EXPOSURE_RATIO * short.seconds
        jobs += [Job(long.name, (long.path, short.path))] * is_pair
        reason = "no other exposure was taken with it"
        for shot in bracket:
            if not (is_pair and shot in (long, short)):
                log.warning(
                    "%s: left out; %s", shot.path, "burst-deblur can use it" if is_pair else reason
                )
    if all(job.problem for job in jobs):
        raise FileError(f"{sources[0]}: EXIF shows no pairs; give two folders or a CSV list")
    return sorted(jobs, key=lambda job: job.name)
