"""The bursts in a camera's folder: shots that follow each other closely and show one scene."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from deblur_cli.batch.plan import Job, Request, find_pictures
from deblur_cli.core.arrays import Array, shrunk, to_grey
from deblur_cli.files.disk import FileError
from deblur_cli.files.photo.decode import read_header, read_photo
from deblur_cli.files.photo.formats import RAW_SUFFIXES
from deblur_cli.settings.burst import MOST_SHOTS

log = logging.getLogger(__name__)

LONGEST_PAUSE = 10
# A pause of this many seconds more than the usual one is a new press of the shutter.
NEW_PRESS = 3
THUMBNAIL_SIDE = 400


@dataclass(frozen=True, order=True)
class Exposure:
    start: float
    name: Path
    seconds: float
    path: Path


Burst = list[Exposure]


def camera_bursts(
    sources: Sequence[Path], to: Request, max_megapixels: float
) -> tuple[list[Burst], list[Job]]:
    """Bursts of two shots or more, and a failed job for each file that cannot be read."""
    from deblur_cli.files.photo.exif import exposure
    from deblur_cli.pair.matching import show_one_scene

    @lru_cache(maxsize=2)
    def thumbnail(shot: Exposure) -> Array:
        return shrunk(to_grey(read_photo(shot.path, max_megapixels).visible), THUMBNAIL_SIDE)

    def follows(first: Exposure, second: Exposure) -> bool:
        if _pause(first, second) > LONGEST_PAUSE:
            return False
        with suppress(FileError):  # its job will name the damage
            return show_one_scene(thumbnail(first), thumbnail(second))
        return True

    failed = []
    # A camera that saves RAW beside JPEG shoots two series.
    series: dict[tuple[Path, bool], Burst] = defaultdict(list)
    for job in find_pictures(sources, to.folders):
        name, path = job.name, job.inputs[0]
        try:
            found = exposure(read_header(path).exif)
        except FileError as error:
            failed.append(Job(name, (path,), str(error)))
            continue
        if found:
            shot = Exposure(found.taken.timestamp(), name, found.seconds, path)
            series[path.parent, name.suffix.lower() in RAW_SUFFIXES].append(shot)
        else:
            log.warning("%s: left out; its EXIF has no time or no exposure time", path)

    runs = []
    for shots in map(sorted, series.values()):
        runs.append(shots[:1])
        for first, second in pairwise(shots):
            runs += [] if follows(first, second) else [[]]
            runs[-1].append(second)
    bursts = [burst for run in runs for burst in _presses(run)]
    for lone, *others in bursts:
        if not others:
            log.warning("%s: left out; no other exposure was taken with it", lone.path)
    return [burst for burst in bursts if len(burst) > 1], failed


def brackets(burst: Burst) -> list[Burst]:
    """A bracket is over when one of its exposure times comes again."""
    found: list[Burst] = [[]]
    for shot in burst:
        times = {other.seconds for other in found[-1]}
        found += [[]] if shot.seconds in times and len(times) > 1 else []
        found[-1].append(shot)
    if len(found) > 1 and len({shot.seconds for shot in found[-1]}) == 1:
        found[-2:] = [found[-2] + found[-1]]
    return found


def _pause(first: Exposure, second: Exposure) -> float:
    return max(0, second.start - first.start - first.seconds)


def _presses(run: Burst) -> list[Burst]:
    """Split at the longest pause, while that stands out or the run is too long for one burst."""
    cuts = range(2, len(run) - 1)
    if not cuts:
        return [run]
    pauses = [_pause(*pair) for pair in pairwise(run)]
    cut = max(cuts, key=lambda at: (pauses[at - 1], -abs(2 * at - len(run))))
    usual = sorted(pauses)[(len(pauses) - 1) // 2]
    if pauses[cut - 1] < usual + NEW_PRESS and len(run) <= MOST_SHOTS:
        return [run]
    return _presses(run[:cut]) + _presses(run[cut:])
