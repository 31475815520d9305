"""From the working size to the full one: blurs are refined on crops, and shots merged in tiles."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from deblur_cli.analysis.crops import CropPicker
from deblur_cli.blind.poses.lattice import without_strays
from deblur_cli.burst.member import Member, Observation, grey_plane
from deblur_cli.burst.merge import Merge
from deblur_cli.burst.rounds import Prior, headroom
from deblur_cli.burst.shake import Sample, fitted_poses
from deblur_cli.core.arrays import Array, packed, resized_part, to_grey
from deblur_cli.core.blur import cropped
from deblur_cli.core.field import KernelField
from deblur_cli.core.parallel import thread_map
from deblur_cli.core.poses import AMPLE_REACH
from deblur_cli.core.progress import Progress
from deblur_cli.core.pyramid import Pyramid
from deblur_cli.core.tiling import Window, map_tiles
from deblur_cli.pair.guide import Guide

LARGEST_STEP = 2.5
# A shot whose blur reaches further has nothing to add to the smaller picture.
WIDEST_REACH = 1.5 * AMPLE_REACH
CROP_SIDE = 352
TILE_SIDE = 900
# The working size settles all that is wider than this deviation, in its own pixels.
SETTLED = 3.0


class EquivalentShot(NamedTuple):
    """A `picture` under `blur`, with its light divided by `room`."""

    picture: Array
    blur: KernelField
    room: float


def enlarged_shot(
    latent: Array,
    members: Sequence[Member],
    guides: Mapping[int, Guide],
    prior: Prior,
    progress: Progress,
) -> EquivalentShot | None:
    """At the size of `guides`, or the largest that holds more than the stack `latent`, if any."""
    shape, room = guides[members[0].index].pixels.shape[:2], headroom(latent, members)
    picture, ratio = prior.picture(latent), shape[0] / latent.shape[1]
    crops, steps = CropPicker(Pyramid(to_grey(picture))), math.ceil(math.log(ratio, LARGEST_STEP))

    def shot(merge: Merge, window: Window, seen: Iterable[Observation]) -> Array:
        size = merge.blur.shape
        start = prior.light(resized_part(picture, size, window, cv2.INTER_CUBIC))
        settled = [SETTLED * size[0] / len(picture)] * len(merge.members)
        return prior.picture(merge.shot(start, seen, settled) / room)

    def refined(members: list[Member]) -> list[Member]:
        merge = Merge(members)

        def sampled(window: Window) -> list[Sample]:
            seen = [member.observed(window, prior.tone) for member in members]
            sharp = prior.restored(shot(merge, window, seen), cropped(merge.blur, window))
            grey = grey_plane(prior.light(sharp)) * room
            trusts = (resized_part(m.trust, merge.blur.shape, window) for m in members)
            return [Sample(grey, s, _inner(t)) for s, t in zip(seen, trusts, strict=True)]

        windows = [crops.windows(merge.blur.shape, CROP_SIDE, corner=n)[0] for n in range(4)]
        samples = zip(*thread_map(sampled, windows), strict=True)
        return list(thread_map(_refitted, list(zip(members, samples, strict=True))))

    for remaining in reversed(range(steps)):
        size = tuple(round(side / ratio ** (remaining / steps)) for side in shape)
        useful = [
            m for m in members if max(m.blur.reach) * size[0] <= WIDEST_REACH * m.blur.shape[0]
        ]
        if not useful:
            break
        larger = (_reduced(guides[m.index], size) for m in useful)
        members = refined([m.enlarged(guide) for m, guide in zip(useful, larger, strict=True)])
    if members[0].blur.shape == picture.shape[:2]:
        return None
    merge = Merge(members)

    def tile(window: Window) -> Array:
        return shot(merge, window, (member.observed(window, prior.tone) for member in members))

    margin = 2 * max(merge.blur.reach) + 8
    whole = map_tiles(tile, merge.blur.shape, TILE_SIDE, margin, progress, "merging")
    return EquivalentShot(whole, merge.blur, room)


def _reduced(guide: Guide, shape: tuple[int, ...]) -> Guide:
    if shape == guide.pixels.shape[:2]:
        return guide
    guide = guide.resized(shape)
    return replace(guide, pixels=packed(guide.pixels))


def _inner(trust: Array) -> Array:
    """A crop's rim holds light from outside it."""
    rows, columns = (np.minimum(np.hanning(side) * 4, 1) for side in trust.shape)
    return np.asarray(trust * np.outer(rows, columns), np.float32)


def _refitted(work: tuple[Member, Sequence[Sample]]) -> Member:
    member, samples = work
    if max(member.blur.reach) > AMPLE_REACH:
        return member
    return replace(member, blur=without_strays(fitted_poses(member.blur, samples, 3)))
