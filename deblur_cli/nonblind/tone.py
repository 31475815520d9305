"""Did the blur happen in linear light, or on the stored values?"""

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.data_terms import INTENSITY_ONLY
from deblur_cli.core.grid import gradient
from deblur_cli.core.poses import Blur, kernel_at
from deblur_cli.core.tiling import Window
from deblur_cli.core.tone import to_encoded
from deblur_cli.nonblind.highlights import recover_highlights
from deblur_cli.nonblind.probes import probe_plane, probe_windows
from deblur_cli.nonblind.tile import Tile, Tone
from deblur_cli.nonblind.tv import minimise_tv, noise_matched_mu

ROUNDS = 20
MOST_PROBES = 3
# Evidence after which no more crops are tried.
DECISIVE = 0.2
# Strong enough that ringing, the sign of the wrong tone, is not fitted for free.
FIRMNESS = 3.0


def choose_tone(blurred: Array, blur: Blur, noise: float) -> Tone:
    """The tone under which a sharp picture explains a few crops at the lower cost.

    `blurred` has white at 1, and `noise` is its `effective_noise`.
    """
    return "linear" if tone_evidence(blurred, blur, noise) > 0 else "encoded"


def tone_evidence(blurred: Array, blur: Blur, noise: float) -> float:
    """The log of the ratio of the two costs: positive for linear light."""
    plane = probe_plane(blurred)

    def cost(window: Window, tone: Tone) -> float:
        tile = Tile.cut(plane[window], window, kernel_at(blur, window), INTENSITY_ONLY, noise, tone)
        return _encoded_cost(tile)

    evidence = 0.0
    for window in probe_windows(plane, blur, MOST_PROBES):
        evidence += float(np.log(cost(window, "encoded") / cost(window, "linear")))
        if abs(evidence) > DECISIVE:
            break
    return evidence


def _encoded_cost(tile: Tile) -> float:
    """Misfit plus variation, both on encoded values, so that the two tones can be compared."""
    mu = FIRMNESS * noise_matched_mu(tile)
    sharp = minimise_tv(tile, mu, ROUNDS, recover_highlights(tile))
    reblurred = tile.operator.forward(sharp)
    if tile.tone == "linear":
        sharp, reblurred = to_encoded(np.maximum(sharp, 0)), to_encoded(reblurred)
    misfit = np.minimum(reblurred, 1) - tile.blurred
    cost = misfit**2 + mu * np.sqrt(np.hypot(*gradient(np.minimum(sharp, 1))) * 0.05)
    return float(tile.operator.grid.crop(cost).sum()) + 1e-9
