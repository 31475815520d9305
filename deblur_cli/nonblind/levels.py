"""Bringing any range of values to the 0 to 1 that priors and thresholds assume."""

from dataclasses import dataclass

from deblur_cli.core.arrays import Array

# A picture whose peak is below this uses only part of its file's range, as 12 bits in 16 do.
DIMMEST_PEAK = 0.3


@dataclass(frozen=True)
class Levels:
    black: float
    span: float

    @classmethod
    def of(cls, image: Array) -> "Levels":
        """(0, 1) for an ordinary photograph, whose black and white the tone curve needs."""
        low, high = float(image.min()), float(image.max())
        signed, on_pedestal = low < -0.25 * high, low > 0.75 * high
        if signed or on_pedestal:
            return cls(low, (high - low) or 1.0)
        return cls(0.0, 1.0 if DIMMEST_PEAK <= high <= 1 else high or 1.0)

    def normalise(self, image: Array) -> Array:
        return image if self == Levels(0, 1) else (image - self.black) / self.span

    def restore(self, image: Array) -> Array:
        return image if self == Levels(0, 1) else image * self.span + self.black
