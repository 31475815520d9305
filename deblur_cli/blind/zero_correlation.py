"""Does a blur fit every part of the frame?"""

import math

from deblur_cli.analysis.crops import spread_windows
from deblur_cli.analysis.spectral_zeros import LONGEST_REACH, SIDE, SpectralZeros
from deblur_cli.blind.scene import Scene
from deblur_cli.core.poses import PoseWeights, kernels_across
from deblur_cli.core.pyramid import STEP

LEAST_NOISE = 0.002


def level_where(scene: Scene, blur: PoseWeights, reach: float) -> int:
    """The finest level at which `blur` reaches no further than `reach` pixels."""
    now = max(blur.reach) * scene.shape[0] / blur.shape[0]
    return max(0, math.ceil(math.log(now / reach, STEP)))


class FrameZeros:
    """Compares blurs no wider than `sample`, on nine crops spread over the frame."""

    def __init__(self, scene: Scene, sample: PoseWeights, finest: int = 0) -> None:
        level = min(level_where(scene, sample, LONGEST_REACH), scene.level_of(SIDE))
        whole = scene.crop(max(level, finest))
        self._shape = whole.grey.shape
        self._windows = spread_windows(self._shape, min(SIDE, min(self._shape) * 2 // 3))
        self._zeros = SpectralZeros(
            [whole.grey[window] for window in self._windows],
            [whole.clipped[window] for window in self._windows],
            max(whole.noise, LEAST_NOISE),
        )

    def correlation(self, blur: PoseWeights) -> float:
        """Above 0.5 for a good estimate, and near 0 for a wrong one or a sharp picture."""
        blur = blur.scaled(self._shape)
        return self._zeros.correlation([kernels_across(blur, window) for window in self._windows])
