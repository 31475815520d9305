"""A blurred subject before a still ground: K(a x) + (1 - K a) g, for the subject's opacity a.

The subject uncovers ground that the sharp picture x hides. So g is x beside the subject, and the
nearby ground's mean behind it.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.operators.uniform import Operator, Penalty, XUpdate, corrective_x_update

# The ground is continued by two passes of a box this share of the blur's reach wide, or more.
CONTINUATION = 0.8
# Where less ground than this is near, the picture stands in for it.
LEAST_GROUND = 1e-3
# The ground behind a trail is a guess, whose error would ring far into the subject. So trust in a
# pixel falls by a factor of e for each such share of ground in it.
DOUBTFUL_GROUND = 0.09


class LayeredBlur(Operator):
    """`opacity` covers the grid of `subject`, whose kernels reach `reach` pixels."""

    def __init__(self, subject: Operator, opacity: Array, reach: int) -> None:
        self.grid, self._subject, self._opacity = subject.grid, subject, opacity
        self._box = (max(5, round(CONTINUATION * reach) | 1),) * 2
        self._ground = 1 - opacity
        self.cover = subject.forward(opacity).clip(0, 1)
        self._trust = np.exp((self.cover - 1) / DOUBTFUL_GROUND)
        near = self._smoothed(self._ground) + LEAST_GROUND
        self._continued = (1 - self.cover) * opacity / near
        self._direct = (1 - self.cover) * self._ground + LEAST_GROUND * self._continued

    def forward(self, plane: Array) -> Array:
        behind = self._continued * self._smoothed(self._ground * plane)
        blurred: Array = (
            self._subject.forward(self._opacity * plane) + self._direct * plane + behind
        )
        return blurred

    def adjoint(self, plane: Array) -> Array:
        behind = self._ground * self._smoothed(self._continued * plane)
        back: Array = self._opacity * self._subject.adjoint(plane) + self._direct * plane + behind
        return back

    def wieners(self, residual: Array, penalties: Sequence[Penalty]) -> list[Array]:
        """The subject takes the residual where it hides the ground, and the ground its own."""
        changes = self._subject.wieners(residual * self._trust, penalties)
        own = self._ground * residual
        return [
            self._opacity * change + own / np.float32(1 + penalty.intensity + 4 * penalty.gradient)
            for change, penalty in zip(changes, penalties, strict=True)
        ]

    def x_update(self, blurred: Array) -> XUpdate:
        return corrective_x_update(self, blurred)

    def _smoothed(self, plane: Array) -> Array:
        """Its own adjoint, since it takes what lies outside the grid for zero."""
        if plane.ndim == 3:
            return np.array([self._smoothed(layer) for layer in plane])
        for _ in range(2):
            plane = cv2.blur(plane, self._box, borderType=cv2.BORDER_CONSTANT)
        return plane
