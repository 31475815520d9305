"""How well a blur explains a crop, by measures that do not favour "no blur".

The energy that the search minimises is often lowest for the identity kernel, because blur makes
gradients smaller. The ratio of their 1-norm to their 2-norm does not fall with blur (Krishnan, Tay
and Fergus 2011), so it rates the latent image here, beside what that image leaves unexplained.
"""

import cv2
import numpy as np

from deblur_cli.blind.alternation import LEAST_LAMBDA_PER_VARIANCE, Canvas
from deblur_cli.blind.scene import Crop
from deblur_cli.core.arrays import Array
from deblur_cli.core.grid import gradient
from deblur_cli.core.operators.pose_blur import blur_operator
from deblur_cli.core.poses import Blur, blur_reach
from deblur_cli.settings.blind import BlindSettings

LAMBDA = 1e-3


def latent_costs(crop: Crop, blur: Blur, corner: tuple[int, int]) -> Array:
    """Logs of the latent image's norm ratio, of its gradients' 1-norm, and of its residual.

    `corner` is the crop's first row and column in the picture.
    """
    lambda_ = max(LAMBDA, LEAST_LAMBDA_PER_VARIANCE * crop.noise**2)
    canvas = Canvas(crop, tuple(2 * reach + 1 for reach in blur_reach(blur)))
    operator = blur_operator(blur, canvas.grid, origin=corner)
    latent, _, _ = canvas.sharpen(operator, BlindSettings.model_construct(lambda_=lambda_), 0)
    lengths, weights = canvas.grid.crop(cv2.magnitude(*gradient(latent))), crop.taper
    one, two, residual = (
        np.vdot(weights, values) / weights.sum() + 1e-8
        for values in (lengths, lengths**2, canvas.residual() ** 2)
    )
    costs: Array = np.log([one / two**0.5, one, residual])
    return costs
