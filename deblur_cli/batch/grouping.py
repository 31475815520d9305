"""Pairs of shots from two folders, from a list, or from one camera folder by EXIF."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PurePath

from deblur_cli.batch.plan import Job, Request, find_jobs, find_pictures
from deblur_cli.errors import SettingsError
from deblur_cli.files.config.pair_list import LIST_SUFFIXES, read_pair_list
from deblur_cli.files.disk import FileError, check_exists, is_special
from deblur_cli.files.photo.decode import read_header
from deblur_cli.files.photo.formats import RAW_SUFFIXES

log = logging.getLogger(__name__)

MAX_GAP_SECONDS = 10
MIN_EXPOSURE_RATIO = 1.9


def find_pairs(sources: Sequence[Path], to: Request) -> list[Job]:
    if len(sources) > 2:
        return _by_exif(sources, to)
    source, noisy = sources[0], sources[1] if len(sources) == 2 else None
    check_exists(source)
    if noisy:
        check_exists(noisy)
        if source.is_dir() and not noisy.is_dir():
            raise SettingsError(f"{source} is a folder, so {noisy} must be a folder too")
        return find_jobs([source], noisy, to)
    if source.is_dir():
        return _by_exif(sources, to)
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


@dataclass(frozen=True, order=True)
class _Exposure:
    start: float
    name: Path
    seconds: float
    path: Path


def _by_exif(sources: Sequence[Path], to: Request) -> list[Job]:
    from deblur_cli.files.photo.exif import exposure

    jobs = []
    # A camera that saves RAW beside JPEG shoots two series.
    series: dict[tuple[Path, bool], list[_Exposure]] = defaultdict(list)
    for job in find_pictures(sources, to.folders):
        name, path = job.name, job.inputs[0]
        try:
            found = exposure(read_header(path).exif)
        except FileError as error:
            jobs.append(Job(name, (path,), str(error)))
            continue
        if found:
            shot = _Exposure(found.taken.timestamp(), name, found.seconds, path)
            series[path.parent, name.suffix.lower() in RAW_SUFFIXES].append(shot)
        else:
            log.warning("%s: left out; its EXIF has no time or no exposure time", path)

    for shots in series.values():
        pairs = _neighbours(sorted(shots))
        jobs += [Job(long.name, (long.path, short.path)) for long, short in pairs]
        for shot in sorted(set(shots).difference(*pairs)):
            log.warning("%s: left out; no other exposure was taken with it", shot.path)
    if all(job.problem for job in jobs):
        raise FileError(f"{sources[0]}: EXIF shows no pairs; give two folders or a CSV list")
    return sorted(jobs, key=lambda job: job.name)


def _neighbours(shots: list[_Exposure]) -> list[tuple[_Exposure, _Exposure]]:
    """(long, short) among consecutive shots: as many pairs as can be, then the closest in time."""
    Choice = tuple[int, float, list[tuple[_Exposure, _Exposure]]]
    before: Choice = (0, 0.0, [])
    best = before
    for first, second in pairwise(shots):
        short, long = sorted((first, second), key=lambda shot: shot.seconds)
        gap = max(0, second.start - first.start - first.seconds)
        options = [best]
        if gap <= MAX_GAP_SECONDS and long.seconds >= MIN_EXPOSURE_RATIO * short.seconds:
            options.append((before[0] + 1, before[1] - gap, [*before[2], (long, short)]))
        before, best = best, max(options, key=lambda choice: choice[:2])
    return best[2]
