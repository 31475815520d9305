"""A burst from end to end: gather the shots, start from the best, then solve for them all."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from deblur_cli.burst.enlarging import EquivalentShot, enlarged_shot
from deblur_cli.burst.gathering import Gathered, gather
from deblur_cli.burst.member import Member
from deblur_cli.burst.merge import Merge
from deblur_cli.burst.rounds import Prior, compared, merged
from deblur_cli.burst.start import first_latent
from deblur_cli.core.arrays import Array, resize
from deblur_cli.core.data_terms import DEFAULT, Weights
from deblur_cli.core.progress import Progress, no_progress
from deblur_cli.core.srgb import Tone
from deblur_cli.errors import DeblurError, SettingsError
from deblur_cli.settings.nonblind import NonblindSettings

DEFAULT_SETTINGS = NonblindSettings()
# Larger shots are compared at a size of the second number of pixels.
WHOLE_PIXELS, WORKING_PIXELS = 1_000_000, 600_000
SMALLEST_SIDE = 32
ROUNDS = 3
# A shot adds nothing if it has under this share of an equal part in the result.
LEAST_PART = 0.06


@dataclass(frozen=True)
class BurstResult:
    """`reference` and the keys of `left_out` are places among the shots; its values say why."""

    image: Array
    reference: int
    left_out: dict[int, str]
    tone: Tone


def deblur_burst(
    shots: Iterable[Array],
    reference: int | None = None,
    nonblind: NonblindSettings = DEFAULT_SETTINGS,
    weights: Weights = DEFAULT,
    progress: Progress = no_progress,
) -> BurstResult:
    """One sharp picture from 2 to 30 shots, (H, W) or (H, W, 3), at any exposures.

    The result has the size, brightness and mean pose of the shot at the place `reference`: by
    default the sharpest of the best exposed. Each shot is read once, and kept packed.
    """
    if nonblind.final_prior == "poisson":
        raise SettingsError("a burst is restored with the prior learned or tv, not poisson")
    burst = gather(shots, reference)
    (reference, first), *_ = burst.guides.items()
    shape = first.pixels.shape
    del first, _
    if min(shape[:2]) < SMALLEST_SIDE:
        raise DeblurError(f"a burst needs shots of {SMALLEST_SIDE} pixels a side or more")
    latent, prior, larger = _solved(burst, shape, nonblind, weights, progress)
    burst.guides.clear()  # restoring needs their memory
    if larger:
        image = prior.restored(larger.picture, larger.blur, progress)
        for rows in np.array_split(image, 16) if larger.room > 1 else ():
            rows[:] = prior.picture(prior.light(rows) * larger.room)
    else:
        image = prior.picture(latent)
    image = burst.levels.restore(resize(image, shape))
    return BurstResult(image, reference, dict(sorted(burst.left_out.items())), prior.tone)


def _solved(
    burst: Gathered,
    shape: tuple[int, ...],
    settings: NonblindSettings,
    weights: Weights,
    progress: Progress,
) -> tuple[Array, Prior, EquivalentShot | None]:
    pixels = shape[0] * shape[1]
    factor = 1 if pixels <= WHOLE_PIXELS else math.sqrt(WORKING_PIXELS / pixels)
    size = round(shape[0] * factor), round(shape[1] * factor)
    members = [Member.of(at, guide.resized(size)) for at, guide in burst.guides.items()]
    name = "tv" if settings.final_prior == "tv" else "learned"
    # Only cameras shoot bursts, and they blur light.
    tone: Tone = "linear" if settings.tone == "auto" else settings.tone
    prior = Prior(settings.model_copy(update={"final_prior": name, "tone": tone}), weights)
    latent = prior.light(first_latent(members, prior.settings, progress))
    for round_ in range(ROUNDS):
        progress("comparing shots", round_, ROUNDS)
        latent, members, seen = compared(latent, members, tone, is_first=not round_)
        merge = Merge(members)
        idle = [
            m.index
            for m, share in zip(members[1:], merge.shares[1:], strict=True)
            if share < LEAST_PART / len(members)
        ]
        if idle and round_ == ROUNDS - 1:
            burst.left_out.update(dict.fromkeys(idle, "it adds nothing to the others"))
            seen = [shot for m, shot in zip(members, seen, strict=True) if m.index not in idle]
            merge = Merge(members := [m for m in members if m.index not in idle])
        latent = merged(latent, merge, seen, prior)
    progress("comparing shots", ROUNDS, ROUNDS)
    del seen, merge
    if factor == 1:
        return latent, prior, None
    return latent, prior, enlarged_shot(latent, members, burst.guides, prior, progress)
