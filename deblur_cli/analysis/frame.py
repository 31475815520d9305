"""The photograph within what an engine was given."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from deblur_cli.analysis.borders import inside_borders
from deblur_cli.core.arrays import Array, checked_image
from deblur_cli.core.filling import filled
from deblur_cli.core.tiling import Window
from deblur_cli.errors import DeblurError


@dataclass(frozen=True)
class Frame:
    """`image` is the part `window` of `whole` inside any borders, with unknown pixels filled in.

    `mask` and `known` are planes of 0 to 1 over `image`, or None for 1 everywhere.
    """

    whole: Array
    window: Window
    image: Array
    mask: Array | None
    known: Array | None

    @classmethod
    def of(cls, whole: Array, mask: Array | None = None, known: Array | None = None) -> Self:
        known = _checked_plane(known, np.shape(whole), "known")
        whole = checked_image(whole if known is None else filled(np.asarray(whole, "f4"), known))
        mask, window = _checked_plane(mask, whole.shape, "mask"), inside_borders(whole)
        mask, known = (None if plane is None else plane[window] for plane in (mask, known))
        if mask is not None and mask.max() <= 0.5:
            raise DeblurError("the mask marks nothing: paint the part to restore in white")
        return cls(whole, window, np.ascontiguousarray(whole[window]), mask, known)

    def with_stamps(self, seen: Array | None) -> Self:
        """What they cover, where `seen` is 0, is unknown too."""
        if seen is None:
            return self
        return replace(self, known=seen if self.known is None else np.minimum(seen, self.known))

    def channel(self, index: int) -> Self:
        image = np.ascontiguousarray(self.image[..., index])
        return replace(self, whole=self.whole[..., index], image=image)

    def pasted(self, image: Array) -> Array:
        """The whole, with another `image` inside its borders."""
        if image.shape == self.whole.shape:
            return image
        whole = self.whole.copy()
        whole[self.window] = image
        return whole


def _checked_plane(plane: Array | None, shape: tuple[int, ...], name: str) -> Array | None:
    if plane is None:
        return None
    plane = np.asarray(plane, np.float32)
    if plane.shape != shape[:2] or not 0 <= plane.min() <= plane.max() <= 1:
        raise DeblurError(f"`{name}` must have the shape {shape[:2]}, and values from 0 to 1")
    return None if plane.min() == 1 else plane
