"""The one score of a candidate: the gain in dB that removing it is expected to bring.

"No blur" scores 0. The model is fitted on simulated shots by `deblur_cli.learning.calibration`.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from deblur_cli.analysis.crops import spread_windows
from deblur_cli.analysis.spectral_zeros import SIDE, SpectralZeros
from deblur_cli.blind.candidate import Candidate
from deblur_cli.blind.cost import latent_costs
from deblur_cli.blind.scene import Scene
from deblur_cli.core.arrays import Array
from deblur_cli.core.kernels import covariance, identity_kernel
from deblur_cli.core.parallel import thread_map
from deblur_cli.core.poses import Blur, kernels_across
from deblur_cli.core.pyramid import STEP
from deblur_cli.networks.calibration import Features, predict

# Candidates are compared at a level where their deviation is at most this many pixels.
WIDEST_SPREAD = 9.0
LEAST_NOISE = 0.002
# Gains beyond this many dB are fitted on a log scale: what matters most is their sign.
GAIN_KNEE = 3.0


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
        self._crops = [
            (scene.crop(self._level, (rows, columns)), (rows.start, columns.start))
            for rows, columns in windows or [np.s_[0:, 0:]]
        ]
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
        return self._of_zeros(candidate.at(self._level).blur)["zeros"]

    def features(self, candidate: Candidate) -> Features:
        if candidate not in self._features:
            blur = candidate.at(self._level).blur
            self._features[candidate] = {
                "is_poses": candidate.kind == "poses",
                "is_disk": candidate.kind == "disk",
                "is_line": candidate.kind == "line",
                **self._of_picture(),
                **self._of_shape(candidate),
                **self._of_zeros(blur),
                **self._of_latent(blur),
            }
        return self._features[candidate]

    def _of_picture(self) -> Features:
        analysis = self._scene.analysis
        places = analysis.blur_map.merged
        return {
            "blurred": math.asinh(analysis.blur_map.blurred_log_odds),
            "blurred_share": analysis.blur_map.blurred_share,
            "motion": places.mean(places.motion),
            "size": places.mean(places.long),
            "size_range": float(np.ptp(places.quantiles(places.long, (0.05, 0.6)))),
            "clipped": analysis.log_clipped_share,
            "noise": math.log(self._scene.noise / STEP**self._level + LEAST_NOISE),
            "is_linear": self._scene.tone == "linear",
        }

    def _of_shape(self, candidate: Candidate) -> Features:
        """The kernel's own shape, and how far it is from the map's."""
        blur_map = self._scene.analysis.blur_map
        places, kernel = blur_map.merged, candidate.at(self._level).kernel
        xx, xy, yy = covariance(candidate.kernel) * (STEP**candidate.level / blur_map.unit) ** 2
        gap = math.hypot((xx - yy) / 2, xy)
        long, short = (math.log1p(math.sqrt(max((xx + yy) / 2 + s * gap, 0))) for s in (1, -1))
        heading = (places.cos * (xx - yy) / 2 + places.sin * xy) / (gap + 1e-6)
        excess = long - float(places.quantiles(places.long, (0.5,))[0])
        return {
            "long": long,
            "short": short,
            "area": -math.log(np.vdot(kernel, kernel)),
            "longer": max(excess, 0),
            "shorter": max(-excess, 0),
            "wider": short - places.mean(places.short),
            "aligned": places.mean(heading) * (long - short),
        }

    def _of_zeros(self, blur: Blur) -> Features:
        found = self._zeros.correlations([kernels_across(blur, w) for w in self._spread])
        mean = float(np.average(found, weights=self._zeros.weights))
        scatter = np.average(np.abs(found - mean), weights=self._zeros.weights)
        return {"zeros": mean, "best_zeros": float(found.max()), "zeros_scatter": float(scatter)}

    def _of_latent(self, blur: Blur) -> Features:
        changes = self._costs(blur) - self._unblurred_costs
        weights = self._unblurred_costs[:, 1]  # a crop counts by its edges
        weights = np.exp(weights - weights.max())
        means = np.average(changes, axis=0, weights=weights)
        worst = ((changes - means) * weights[:, None]).max(axis=0)
        names = ("sparsity", "variation", "residual")
        return dict(zip(names, means.tolist(), strict=True)) | {
            f"worst_{name}": float(value) for name, value in zip(names, worst, strict=True)
        }

    def _costs(self, blur: Blur) -> Array:
        return np.array([latent_costs(crop, blur, corner) for crop, corner in self._crops])

    @cached_property
    def _unblurred_costs(self) -> Array:
        return self._costs(identity_kernel())
