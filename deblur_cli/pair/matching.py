"""Bringing a second shot to the size, the view and the exposure of a first."""

import numpy as np

from deblur_cli.analysis.levels import Levels
from deblur_cli.core.arrays import Array, resize, to_colour, to_grey
from deblur_cli.errors import DeblurError
from deblur_cli.pair.exposure import manual_curves, match_exposure
from deblur_cli.pair.guide import Guide
from deblur_cli.pair.lighting import relit
from deblur_cli.pair.registration import register
from deblur_cli.settings.pair import PairSettings

AUTOMATIC = PairSettings()
# Shots whose proportions differ by more than this are not the same frame at two sizes.
ASPECT_TOLERANCE = 0.02
# A shot whose peak is under this share of the first one's white is stored on another scale.
DIMMEST = 0.004


def turned_like(shape: tuple[int, ...], shot: Array) -> Array:
    """A camera that points up or down tags its shots as upright or level by chance."""
    for turned in (shot, np.rot90(shot)):
        if abs(np.log(shape[0] * turned.shape[1] / (shape[1] * len(turned)))) <= ASPECT_TOLERANCE:
            return np.ascontiguousarray(turned)
    sizes = f"{shape[1]}x{shape[0]} and {shot.shape[1]}x{len(shot)}"
    raise DeblurError(f"the shots differ in shape ({sizes}); give two uncropped frames")


def show_one_scene(first: Array, second: Array) -> bool:
    """Of two small grey shots."""
    try:
        register(first, resize(turned_like(first.shape, second), first.shape))
    except DeblurError:
        return False
    return True


def guide_for(
    first: Array, levels: Levels, second: Array, settings: PairSettings = AUTOMATIC
) -> Guide:
    """`first` has white at 1, which took these `levels`. `second` has its own range."""
    second = turned_like(first.shape, second)
    # On the first shot's scale a short one stays dark, as its tone curve needs.
    low, high = levels.normalise(np.array([second.min(), second.max()]))
    own = levels if low >= -0.1 and DIMMEST < high <= 1.1 else Levels.of(second)
    second = own.normalise(to_grey(second) if first.ndim == 2 else to_colour(second))
    second = resize(second, first.shape)
    guide = Guide(second, register(first, second), manual_curves(settings, own, levels))
    return relit(first, match_exposure(first, guide)) if guide.curves is None else guide
