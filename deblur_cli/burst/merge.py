"""Many shots as one. For shots b_i = K_i x with weights w_i that sum to 1, all that they say of x
is in one equivalent shot, with the zero-phase blur E = sqrt(sum w_i |K_i|^2) and white noise:

    b = E x0 + E^-1 sum K_i' w_i (b_i - K_i x0)

This holds for any x0, so the shipped priors restore a burst at the price of one picture. Where a
shot is not trusted, its residual is dropped and x0 stands in for it.
"""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from deblur_cli.blind.local.lattice import lattice
from deblur_cli.burst.member import Member, Observation
from deblur_cli.core.arrays import Array, resize, resized_part
from deblur_cli.core.filling import softened
from deblur_cli.core.fourier import fast_size, frequencies, kernel_spectrum, power, spectrum_kernel
from deblur_cli.core.kernels import identity_kernel, normalised
from deblur_cli.core.operators.uniform import Penalty
from deblur_cli.core.operators.varying import WindowBlur

# A cell's side, in pixels of the size at which trust was found, and the deviation of its weights.
SPACING, SMOOTHING = 96, 20
LEAST_TRUST = 0.02
# E reaches further than the blurs that it is made of.
REACH_FACTOR = 1.3
INVERSE = Penalty(0, 2e-5)
# A shot's share is taken up to this frequency, beyond which it holds little but noise.
USEFUL_BAND = 0.25


class Merge:
    """The equivalent `blur` of some members. `shares` are their parts in it, and sum to 1."""

    def __init__(self, members: Sequence[Member]) -> None:
        weights = np.array(
            [(softened(m.trust, SMOOTHING) + LEAST_TRUST) / m.variance for m in members], "f4"
        )
        weights /= weights.sum(axis=0)
        self.members, self._shape = members, members[0].blur.shape
        self._weights = [m.trust * weight for m, weight in zip(members, weights, strict=True)]
        cells = lattice(self._shape, round(SPACING * self._shape[0] / weights.shape[1]))
        per_cell = np.array([resize(w, cells.kernels.shape).ravel().clip(0) for w in weights]).T

        reach = round(REACH_FACTOR * np.median([max(m.blur.reach) for m in members]))
        shape = (fast_size(2 * max(reach, *(max(m.blur.reach) for m in members)) + reach),) * 2
        outwards = np.hypot(*(np.indices((2 * reach + 1,) * 2) - reach)) / (reach + 1)
        taper = np.sin(np.pi * np.clip(1 - outwards, 0, 0.5)) ** 2
        impulse = kernel_spectrum(identity_kernel(), shape)
        useful = np.hypot(*frequencies(shape)) < USEFUL_BAND
        kernels, shares = [], []
        for (y, x), weight in zip(product(*cells.middles), per_cell, strict=True):
            powers = [power(kernel_spectrum(m.blur.local_kernel(x, y), shape)) for m in members]
            parts = np.array(powers) * weight[:, None, None] + np.float32(1e-9)
            total = parts.sum(axis=0)
            kernel = spectrum_kernel(np.sqrt(total) * impulse, taper.shape)
            kernels.append(normalised(kernel * taper))
            shares.append((parts[:, useful] / total[useful]).mean(axis=1))
        self.blur, self.shares = cells.with_kernels(kernels), np.mean(shares, axis=0)

    def shot(self, latent: Array, seen: Iterable[Observation], coarse: Sequence[float]) -> Array:
        """The stack b in the members' window, for the stack x0 there.

        In each shot, what is wider than its `coarse` deviation is left to x0 and the others.
        """
        back = np.zeros_like(latent)
        for member, shot, weight, width in zip(
            self.members, seen, self._weights, coarse, strict=True
        ):
            blur = WindowBlur(member.blur, window := shot.window)
            residual = residual_of(shot, blur.forward(latent))
            weight = resized_part(weight, self._shape, window) * shot.valid
            if width:
                plain = weight * shot.plain
                around = softened(plain, width)
                around += 0.05 * around.max() + 1e-9
                residual -= np.array([softened(p * plain, width) for p in residual]) / around
            back += blur.adjoint(residual * weight)
        equivalent = WindowBlur(self.blur, window)
        return np.asarray(equivalent.forward(latent) + equivalent.wiener(back, INVERSE))


def residual_of(shot: Observation, predicted: Array) -> Array:
    """Clipped pixels are lower bounds."""
    residual: Array = shot.light - predicted
    return np.maximum(residual, 0, out=residual, where=shot.clipped)
