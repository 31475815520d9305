"""The one score of a candidate: the gain in dB that removing it should bring to a blurred picture.

The same measurements give the odds that it beats "no blur". Both models are fitted on simulated
shots by `deblur_cli.learning.calibration`.
"""

import math
from collections.abc import Sequence

import numpy as np

from deblur_cli.analysis.critic import Ratings
from deblur_cli.analysis.crops import spread_windows
from deblur_cli.analysis.spectral_zeros import SIDE, SpectralZeros
from deblur_cli.blind.candidate import Candidate
from deblur_cli.blind.scene import Scene
from deblur_cli.core.blur import Blur, kernels_across
from deblur_cli.core.kernels import principal_deviations
from deblur_cli.core.parallel import thread_map
from deblur_cli.core.pyramid import STEP
from deblur_cli.networks.calibration import Features, predict

# Candidates are compared at a level where their deviation is at most this many pixels.
WIDEST_SPREAD = 9.0
LEAST_NOISE = 0.002
LOG_CLIPPED_SHARES = (-8, -5)


class Scorer:
    """Scores blurs like those of `sample`, on crops from all over the frame."""

    def __init__(self, scene: Scene, sample: Sequence[Candidate]) -> None:
        spread = max(float(np.median([candidate.spread for candidate in sample])), 1)
        resolving = min(math.ceil(math.log(spread / WIDEST_SPREAD, STEP)), scene.level_of(SIDE))
        self._scene, self._level = scene, max(resolving, min(c.level for c in sample))
        shape, picker = scene.shape_at(self._level), scene.analysis.crops
        self._spread = spread_windows(shape, min(SIDE, min(shape) * 2 // 3))
        crops = [scene.crop(self._level, window) for window in self._spread]
        noise = max(crops[0].noise, LEAST_NOISE)
        self._zeros = SpectralZeros([c.grey for c in crops], [c.clipped for c in crops], noise)
        corners = (None, *range(4)) if math.prod(shape) > 2.5 * SIDE**2 else ()
        windows = [picker.windows(shape, SIDE, corner=corner)[0] for corner in corners]
        self._windows = windows or [np.s_[0:, 0:]]
        self._features: dict[Candidate, Features] = {}

    def ranked(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Best first."""
        if len(candidates) < 2:
            return list(candidates)
        scores = dict(zip(candidates, thread_map(self.score, candidates), strict=True))
        return sorted(candidates, key=lambda candidate: -scores[candidate])

    def score(self, candidate: Candidate) -> float:
        return predict("gain", self.features(candidate))

    def zero_correlation(self, candidate: Candidate) -> float:
        """The one measurement that needs no deconvolution."""
        blur = candidate.at(self._level).blur
        return self._zeros.correlation([kernels_across(blur, w) for w in self._spread])

    def features(self, candidate: Candidate) -> Features:
        if candidate not in self._features:
            blur = candidate.at(self._level).blur
            self._features[candidate] = {
                "is_poses": candidate.kind == "poses",
                "is_field": candidate.kind == "field",
                "is_simple": candidate.kind in ("disk", "line"),
                "roll": candidate.log_roll,
                "zeros": self.zero_correlation(candidate),
                **self._of_map(candidate),
                **self._of_critic(blur),
            }
        return self._features[candidate]

    def _of_map(self, candidate: Candidate) -> Features:
        """What the map shows, and how the blur's size and direction compare, place by place."""
        blur_map = self._scene.analysis.blur_map
        xx, xy, yy = candidate.covariances(blur_map.rows, blur_map.columns) / blur_map.unit**2
        places, (long, short) = blur_map.merged, np.log1p(principal_deviations(xx, xy, yy))
        excess, heading = long - places.long, np.arctan2(2 * xy, xx - yy)
        aligned = (np.cos(heading) * places.cos + np.sin(heading) * places.sin) * (long - short)
        return {
            "blurred": math.asinh(blur_map.blurred_log_odds),
            "motion": math.tanh(places.mean(places.motion) / 3),
            "longer": places.mean(excess.clip(0)),
            "shorter": places.mean((-excess).clip(0)),
            "aligned": math.asinh(5 * places.mean(aligned)),
            "follows": math.asinh(50 * places.mean((long - places.mean(long)) * places.long)),
        }

    def _of_critic(self, blur: Blur) -> Features:
        cells = Ratings.joined([self._scene.ratings(self._level, w, blur) for w in self._windows])
        gain = cells.mean(cells.gain)
        # Around clipped lights, even the true blur rings in the critic's quick deconvolution.
        unlit = np.interp(self._scene.analysis.log_clipped_share, LOG_CLIPPED_SHARES, (1, 0))
        return {
            "gain": gain,
            "split": float(unlit * (gain - np.quantile(cells.gain, 0.1))),
            "shortfall": cells.mean(cells.shortfall),
            "tone_fits": cells.mean(cells.tone_fits),
        }
