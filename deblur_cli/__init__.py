"""Rescue blurred photographs on an ordinary CPU.

Pictures are float32 arrays, (H, W) or (H, W, 3) in RGB order, nominally from 0 to 1. Each name
is imported on first use, so that the command starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deblur_cli.blind import deblur_blind
    from deblur_cli.errors import DeblurError, NoCredibleKernelError, SettingsError
    from deblur_cli.files.decode import read_photo
    from deblur_cli.files.encode import write_photo
    from deblur_cli.files.kernel_file import read_kernel
    from deblur_cli.files.photo import Photo
    from deblur_cli.files.weights_file import read_weights
    from deblur_cli.nonblind import deconvolve
    from deblur_cli.pair import deblur_pair
    from deblur_cli.settings.blind import BlindSettings
    from deblur_cli.settings.nonblind import NonblindSettings
    from deblur_cli.settings.ogmm import OgmmSettings
    from deblur_cli.settings.pair import PairSettings
else:
    _HOMES = {
        "blind": ["deblur_blind"],
        "errors": ["DeblurError", "NoCredibleKernelError", "SettingsError"],
        "files.decode": ["read_photo"],
        "files.encode": ["write_photo"],
        "files.kernel_file": ["read_kernel"],
        "files.photo": ["Photo"],
        "files.weights_file": ["read_weights"],
        "nonblind": ["deconvolve"],
        "pair": ["deblur_pair"],
        "settings.blind": ["BlindSettings"],
        "settings.nonblind": ["NonblindSettings"],
        "settings.ogmm": ["OgmmSettings"],
        "settings.pair": ["PairSettings"],
    }

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "BlindSettings",
    "DeblurError",
    "NoCredibleKernelError",
    "NonblindSettings",
    "OgmmSettings",
    "PairSettings",
    "Photo",
    "SettingsError",
    "deblur_blind",
    "deblur_pair",
    "deconvolve",
    "read_kernel",
    "read_photo",
    "read_weights",
    "write_photo",
]
