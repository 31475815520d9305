"""A photograph as an engine needs it, and the way back to the file's own values."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from deblur_cli.analysis.emission import is_emission
from deblur_cli.analysis.levels import Levels
from deblur_cli.core.arrays import Array
from deblur_cli.core.srgb import to_encoded, to_linear
from deblur_cli.core.tiling import Window
from deblur_cli.files.photo.metadata import colour, stack
from deblur_cli.files.photo.model import Photo
from deblur_cli.settings.nonblind import NonblindSettings

# Beyond black and white, a curve is continued by a straight line this far.
FARTHEST = 1e3


@dataclass(frozen=True)
class Shot:
    """A preview is a `window` of the whole `frame`. `pixels` have sRGB's curve, which the priors
    expect, unless the file's own values are wanted `as_stored`."""

    photo: Photo
    frame: tuple[int, ...]
    window: Window | None = None
    as_stored: bool = False

    @classmethod
    def of(cls, photo: Photo, window: Window | None = None) -> Shot:
        return cls(photo.cropped(window) if window else photo, photo.pixels.shape[:2], window)

    def under(self, settings: NonblindSettings) -> tuple[Shot, NonblindSettings]:
        """The values and the settings in which the engine restores what `settings` ask for."""
        tone, prior, as_stored = settings.tone, settings.final_prior, settings.tone == "encoded"
        if self.photo.is_linear:
            is_measured = stack.is_measurement(self.photo.metadata) or is_emission(
                self.photo.pixels
            )
            as_stored = prior == "poisson" or (prior == "auto" and is_measured)
            tone, prior = ("encoded", "poisson") if as_stored else ("linear", prior)
        prior = "learned" if prior == "auto" else prior
        chosen = settings.model_copy(update={"tone": tone, "final_prior": prior})
        return replace(self, as_stored=as_stored), chosen

    @cached_property
    def _levels(self) -> Levels:
        """Linear counts have no white of their own."""
        is_counts = not colour.states_curve(self.photo.metadata)
        return Levels.of(self.photo.visible) if is_counts else Levels()

    @cached_property
    def _curve(self) -> tuple[Array, Array] | None:
        """Matching values of the file and of sRGB."""
        if (light := colour.light_curve(self.photo.metadata)) is None:
            return None
        encoded = to_encoded(light)
        ends = (encoded[0] - FARTHEST, encoded[-1] + FARTHEST)
        return np.r_[-FARTHEST, colour.SIGNAL, 1 + FARTHEST], np.r_[ends[0], encoded, ends[1]]

    @property
    def is_recoded(self) -> bool:
        return not self.as_stored and (self.photo.is_linear or self._curve is not None)

    @cached_property
    def pixels(self) -> Array:
        """With what is not known filled in."""
        pixels = self.photo.visible
        if self.as_stored:
            return pixels
        if self.photo.is_linear:
            return to_encoded(self._levels.normalise(pixels))
        return pixels if self._curve is None else _mapped(pixels, *self._curve)

    def stored(self, image: Array) -> Array:
        """The inverse of `pixels`. What was not known stays as the file had it."""
        if self.photo.is_linear and not self.as_stored:
            image = self._levels.restore(to_linear(image))
        elif not self.as_stored and self._curve is not None:
            image = _mapped(image, *self._curve[::-1])
        if (known := self.photo.known) is None:
            return image
        return np.where(known if image.ndim == 2 else known[..., None], image, self.photo.pixels)

    def extra_shots(self) -> list[Shot]:
        """Each extra channel as a grey picture."""
        if (extra := self.photo.extra_channels) is None:
            return []
        planes = map(np.ascontiguousarray, extra.transpose(2, 0, 1))
        photos = (replace(self.photo, pixels=plane, extra_channels=None) for plane in planes)
        return [Shot(photo, self.frame, self.window) for photo in photos]


def _mapped(image: Array, given: Array, wanted: Array) -> Array:
    """Row by row, since interpolation works in doubles."""
    return np.array([np.interp(row, given, wanted).astype(np.float32) for row in image])
