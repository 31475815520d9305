"""Taking in a burst: the reference, and every other shot's view and exposure."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from deblur_cli.analysis.blur_map import BlurMap
from deblur_cli.analysis.levels import Levels
from deblur_cli.core.arrays import Array, checked_image, packed, shrunk, to_grey, unpacked
from deblur_cli.errors import DeblurError, SettingsError
from deblur_cli.pair.guide import Guide
from deblur_cli.pair.matching import guide_for, show_one_scene
from deblur_cli.settings.burst import check_count

MAPPED_SIDE = 800
# How well a pixel is exposed, by its value: best between the shadows and the shoulder.
TONES, MERITS = (0.0, 0.45, 0.85, 1.0), (0.0, 1.0, 1.0, 0.0)
# Shots with this share of the best measure count as equally well exposed.
WELL_EXPOSED = 0.9


@dataclass(frozen=True)
class _Kept:
    """`pixels` are packed, with white at 1."""

    pixels: Array
    levels: Levels
    small: Array  # grey, in the shot's own range

    @classmethod
    def of(cls, shot: Array) -> _Kept:
        shot = checked_image(shot, "shot")
        levels = Levels.of(shot)
        return cls(packed(levels.normalise(shot)), levels, shrunk(to_grey(shot), MAPPED_SIDE))


@dataclass(frozen=True)
class Gathered:
    """`guides` are by the shots' places, the reference first. `levels` are the reference's."""

    guides: dict[int, Guide]
    levels: Levels
    left_out: dict[int, str]


def gather(shots: Iterable[Array], reference: int | None) -> Gathered:
    kept = {}
    for index, shot in enumerate(shots):
        check_count(max(index + 1, 2))
        kept[index] = _Kept.of(shot)
    check_count(len(kept))
    if reference is None:
        reference = _best(list(kept.values()))
    elif reference not in kept:
        raise SettingsError(f"the reference must be a shot's place, from 0 to {len(kept) - 1}")
    first, left_out = kept.pop(reference), {}
    guides, picture = {reference: Guide(first.pixels, np.eye(3))}, unpacked(first.pixels)
    seen = [first.small]
    for index in list(kept):
        other = kept.pop(index)
        if any(np.array_equal(other.small, small) for small in seen):
            left_out[index] = "it is a copy of another shot"
            continue
        seen.append(other.small)
        try:
            guide = guide_for(picture, first.levels, other.levels.restore(unpacked(other.pixels)))
            guides[index] = replace(guide, pixels=packed(guide.pixels))
        except DeblurError:
            left_out[index] = "it does not show the reference's scene and frame"
    if len(guides) == 1:
        raise DeblurError(f"no other shot can be used: {next(iter(left_out.values()))}")
    return Gathered(guides, first.levels, left_out)


def _best(shots: list[_Kept]) -> int:
    """The sharpest of the best exposed, among those that show what most of the others do."""
    white = max(shot.levels.black + shot.levels.span for shot in shots)
    exposures = np.array([np.interp(shot.small / white, TONES, MERITS).mean() for shot in shots])
    spreads = [BlurMap(shot.levels.normalise(shot.small)).spread(0.5) for shot in shots]
    rest, groups = list(range(len(shots))), list[list[int]]()
    while len(rest) > max(map(len, groups), default=0):
        first = min(rest, key=spreads.__getitem__)
        ours = shots[first].small
        groups.append([at for at in rest if at == first or show_one_scene(ours, shots[at].small)])
        rest = [at for at in rest if at not in groups[-1]]
    group = max(groups, key=len)
    good = [at for at in group if exposures[at] >= WELL_EXPOSED * exposures[group].max()]
    return min(good, key=spreads.__getitem__)
