"""One OGMM round over a whole picture: match patches, fit them in bands, average overlaps."""

import math

import numpy as np

from deblur_cli.core.arrays import Array
from deblur_cli.core.parallel import thread_map
from deblur_cli.core.progress import Progress, no_progress
from deblur_cli.pair.ogmm.em import STEP, Model, fit_patches
from deblur_cli.settings.ogmm import OgmmSettings

BAND_HEIGHT = 48


def _model(settings: OgmmSettings, depth: int) -> Model:
    share = (1 - settings.omega) / settings.s1**2
    return Model(
        settings.s1,
        settings.s2,
        settings.em_rounds,
        settings.descent_steps,
        variance=np.float32(settings.variance),
        component_prior=np.float32(share / (2 * math.pi) ** (depth / 2)),
        outlier_density=np.float32(settings.omega / 256**depth),
        data_step=np.float32(STEP * settings.lambda_),
        smooth_step=np.float32(STEP * settings.mu * math.exp(-0.5 / settings.sigma_d**2)),
        range_decay=np.float32(0.5 / settings.sigma_l**2),
    )


def _centres(length: int, settings: OgmmSettings) -> Array:
    """Patch centres along one axis, such that every pixel is covered."""
    return np.append(np.arange(0, length - 1, min(settings.stride, settings.s1)), length - 1)


def _matches(rows: Array, columns: Array, flow: Array) -> Array:
    """Each centre and where it lands, as (4, N), less those that leave the noisy shot's frame."""
    rows, columns = np.repeat(rows, columns.size), np.tile(columns, rows.size)
    across, down = np.rint(flow[rows, columns]).astype(np.int64).T
    matches = np.stack([rows, columns, rows + down, columns + across])
    inside = (matches[2:] >= 0) & (matches[2:] < np.reshape(flow.shape[:2], (2, 1)))
    return matches.compress(inside.all(axis=0), axis=1)


def patch_em(
    image: Array,
    guide: Array,
    flow: Array,
    settings: OgmmSettings,
    progress: Progress = no_progress,
    measure_energy: bool = False,
) -> tuple[Array, Array]:
    """Lines 4 to 11 of Algorithm 2. Pixels that no matched patch covers stay as they are.

    Returns the new picture and, if asked, the mean energy of a patch (Eq. 2) before each EM round
    and after the last.
    """
    source, samples = (np.ascontiguousarray(np.atleast_3d(x), np.float32) for x in (image, guide))
    height, width, depth = source.shape
    model, reach = _model(settings, depth), settings.s1 // 2
    rows, columns = _centres(height, settings), _centres(width, settings)
    result = np.empty_like(source)

    def fit_band(top: int) -> tuple[Array, int]:
        # Patches that straddle two bands are fitted by both, so bands never share output.
        bottom = top + BAND_HEIGHT
        first = max(0, top - 2 * reach)
        band = source[first : bottom + 2 * reach]
        matches = _matches(rows[(rows >= top - reach) & (rows < bottom + reach)], columns, flow)
        matches[0] -= first
        energy = np.zeros(settings.em_rounds + 1 if measure_energy else 0)
        sums = fit_patches(band, samples, matches, model, tuple(range(depth)), energy)
        total, count = np.split(sums[top - first : bottom - first], [depth], axis=2)
        result[top:bottom] = source[top:bottom]
        np.divide(total, count, out=result[top:bottom], where=count > 0)
        return energy, matches.shape[1]

    tops = range(0, height, BAND_HEIGHT)
    energies, counts = zip(*thread_map(fit_band, tops, progress, "patch EM"), strict=True)
    return result.reshape(image.shape), np.sum(energies, axis=0) / max(1, sum(counts))
