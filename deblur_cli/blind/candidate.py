"""A blur that may be the picture's."""

from dataclasses import dataclass
from typing import Literal

from deblur_cli.core.arrays import Array
from deblur_cli.core.kernels import pruned, recentred, rescaled, spread
from deblur_cli.core.poses import Blur, PoseWeights
from deblur_cli.core.pyramid import STEP

Kind = Literal["disk", "line", "kernel", "poses"]


@dataclass(frozen=True, eq=False)
class Candidate:
    """`blur` is in the pixels of one level of the pyramid."""

    blur: Blur
    level: int
    kind: Kind = "kernel"

    @property
    def kernel(self) -> Array:
        """The one in the middle of the frame."""
        if isinstance(self.blur, PoseWeights):
            return self.blur.local_kernel(self.blur.shape[1] / 2, self.blur.shape[0] / 2)
        return self.blur

    @property
    def side(self) -> int:
        return int(max(self.kernel.shape))

    @property
    def spread(self) -> float:
        """The kernel's widest deviation, in pixels of the whole picture."""
        return float(spread(self.kernel) * STEP**self.level)

    def at(self, level: int) -> "Candidate":
        if level == self.level:
            return self
        factor = STEP ** (self.level - level)
        if isinstance(self.blur, PoseWeights):
            shape = tuple(round(side * factor) for side in self.blur.shape)
            return Candidate(self.blur.scaled(shape), level, self.kind)
        return Candidate(recentred(pruned(rescaled(self.blur, factor), 0.01, 0)), level, self.kind)
