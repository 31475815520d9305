"""Alternating between the shots' blurs and the picture, at a size where frames are read whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from deblur_cli.analysis.layers import Layers
from deblur_cli.analysis.levels import Levels
from deblur_cli.analysis.picture import Analysis
from deblur_cli.blind.poses.lattice import without_strays
from deblur_cli.burst.member import Member, Observation, grey_plane
from deblur_cli.burst.merge import Merge, residual_of
from deblur_cli.burst.motion import conformed, shift_onto, warped_planes
from deblur_cli.burst.shake import Sample, first_poses, fitted_poses
from deblur_cli.core.arrays import Array
from deblur_cli.core.blur import Blur
from deblur_cli.core.data_terms import Weights
from deblur_cli.core.filling import softened
from deblur_cli.core.grid import from_planes, to_planes
from deblur_cli.core.operators.varying import WindowBlur
from deblur_cli.core.parallel import thread_map
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.progress import Progress, no_progress
from deblur_cli.core.srgb import Tone, to_encoded, to_linear
from deblur_cli.nonblind.photographic import restore_layers
from deblur_cli.pair.guide import pixel_positions, whole
from deblur_cli.settings.nonblind import NonblindSettings

# A place with this many times a shot's usual error is trusted by half.
TOLERANCE, CROSS_TOLERANCE = 16.0, 36.0
OWN_TOLERANCE = 100.0
LEAST_ERROR = 2e-7
FIRST_REACH = 36
# The latent image leans towards the sharpest shot, whose residual then flatters it.
VARIANCE_FLOOR = 0.5
# Brightness that is wider than this deviation comes from the reference alone.
LIGHTING = 16.0
BRIGHTEST_LIGHT = 12.0
BLOWN_WIDTH = 10.0


@dataclass(frozen=True)
class Prior:
    """How an equivalent shot is restored."""

    settings: NonblindSettings
    weights: Weights

    @property
    def tone(self) -> Tone:
        return "encoded" if self.settings.tone == "encoded" else "linear"

    def light(self, picture: Array) -> Array:
        return to_planes(to_linear(picture) if self.tone == "linear" else picture)

    def picture(self, light: Array) -> Array:
        picture = np.ascontiguousarray(from_planes(light))
        return to_encoded(picture) if self.tone == "linear" else picture

    def restored(self, shot: Array, blur: Blur, progress: Progress = no_progress) -> Array:
        """From a picture to a picture."""
        analysis = Analysis(shot, levels=Levels())
        return restore_layers(
            analysis, blur, Layers(), self.settings, self.weights, progress, denoises=True
        ).image


def headroom(latent: Array, members: Sequence[Member]) -> float:
    """The priors take light beyond white for clipped. Where darker shots have measured it, all
    light is divided by this for them."""
    if not any(member.is_darker for member in members):
        return 1.0
    peak = float(np.quantile(latent[:, ::2, ::2], 0.999))
    return 1.1 * min(peak, BRIGHTEST_LIGHT) if peak > 1.05 else 1.0


def compared(
    latent: Array, members: Sequence[Member], tone: Tone, is_first: bool
) -> tuple[Array, list[Member], list[Observation]]:
    """Fit each member to the stack `latent`, and that to the first, which is the reference."""
    reference, window = members[0], whole(latent.shape[1:])
    anchor = reference.observed(window, tone)
    blur = reference.blur
    if is_first:
        blur = first_poses(Sample(grey_plane(latent), anchor, anchor.valid), FIRST_REACH, 3)
    for _ in range(2 if is_first else 1):
        latent = conformed(latent, WindowBlur(blur, window), anchor)
        blur = _refitted(blur, grey_plane(latent), anchor, 2)
    latent, blur = warped_planes(latent, _positions_before(blur)), blur.centred()
    members = [replace(reference, blur=blur), *members[1:]]
    fits = list(thread_map(partial(_fitted, grey_plane(latent), tone, is_first), members[1:]))
    members, seen = [members[0], *(m for m, _ in fits)], [anchor, *(s for _, s in fits)]
    return latent, _weighed(latent, members, seen), seen


def merged(latent: Array, merge: Merge, seen: Sequence[Observation], prior: Prior) -> Array:
    room = headroom(latent, merge.members)
    shot = merge.shot(latent, seen, [0.0, *[LIGHTING] * (len(seen) - 1)])
    sharp = prior.light(prior.restored(prior.picture(shot / room), merge.blur)) * room
    # One equivalent shot cannot hold the lower bounds of many, and rings around blown areas.
    blown = softened(seen[0].clipped.mean(axis=0, dtype=np.float32), BLOWN_WIDTH)
    return np.asarray(sharp + (latent - sharp) * np.clip(8 * blown - 0.3, 0, 1))


def _positions_before(blur: PoseWeights) -> Array:
    """Where each pixel was before the mean pose, which is small, moved it."""
    right, down, roll = (blur.weights @ blur.poses).astype(np.float32)
    positions = pixel_positions(whole(blur.shape))
    x, y = np.moveaxis(positions - (np.array(blur.shape[::-1], "f4") - 1) / 2, 2, 0)
    return np.asarray(positions - np.dstack([right - roll * y, down + roll * x]))


def _refitted(blur: PoseWeights, grey: Array, seen: Observation, rounds: int) -> PoseWeights:
    error = seen.error(seen.grey - WindowBlur(blur, seen.window).forward(grey))
    trust = np.sqrt(_trust(error / (TOLERANCE * (seen.usual(error) + LEAST_ERROR))))
    return without_strays(fitted_poses(blur, [Sample(grey, seen, trust)], rounds))


def _fitted(grey: Array, tone: Tone, is_first: bool, member: Member) -> tuple[Member, Observation]:
    window = whole(grey.shape)
    seen = replace(member, shift=0 * member.shift).observed(window, tone)
    blur = first_poses(Sample(grey, seen, seen.valid), FIRST_REACH, 3) if is_first else member.blur
    shift = shift_onto(WindowBlur(blur, window).forward(grey), seen, dense=not is_first)
    member = replace(member, shift=shift)
    seen = member.observed(window, tone)
    return replace(member, blur=_refitted(blur, grey, seen, 3)), seen


def _trust(excess: Array) -> Array:
    return np.asarray(1 / (1 + np.minimum(excess, 1e6) ** 2), np.float32)


def _weighed(latent: Array, members: list[Member], seen: list[Observation]) -> list[Member]:
    """With their trust and variance.

    Two shots of the same thing agree once each is given the other's blur, whatever the latent
    image. That keeps out ghosts. Finer errors show only against the latent image, and count
    where the reference has none.
    """
    blurs = [WindowBlur(member.blur, seen[0].window) for member in members]

    def residual(at: int) -> Array:
        grey = grey_plane(residual_of(seen[at], blurs[at].forward(latent))) * seen[at].valid
        return np.asarray(grey - softened(grey, 2 * LIGHTING))

    def relative(at: int, residual: Array) -> Array:
        error = seen[at].error(residual)
        return np.asarray(error / (seen[at].usual(error) + LEAST_ERROR))

    def trusts(at: int) -> tuple[Array, Array]:
        cross = blurs[0].forward(residuals[at]) - blurs[at].forward(residuals[0])
        agrees = _trust(relative(at, cross) / CROSS_TOLERANCE)
        fits = _trust(relative(at, residuals[at]) / (TOLERANCE + shared))
        return agrees, agrees * fits * seen[at].valid

    residuals = list(thread_map(residual, range(len(members))))
    shared = relative(0, residuals[0])
    agreements, others = zip(*thread_map(trusts, range(1, len(members))), strict=True)
    # What moved during the reference is blurred as no pose explains. It stays as it was fused.
    own = np.maximum(np.max(agreements, axis=0), _trust(shared / OWN_TOLERANCE))
    variances = np.array([s.usual(s.error(r, 0.7)) for s, r in zip(seen, residuals, strict=True)])
    variances += VARIANCE_FLOOR * np.median(variances) + LEAST_ERROR
    return [
        replace(member, trust=trust, variance=float(variance))
        for member, trust, variance in zip(members, [own, *others], variances, strict=True)
    ]
