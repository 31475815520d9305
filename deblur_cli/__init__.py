"""Rescue blurred photographs on an ordinary CPU.

Pictures are float32 arrays, (H, W) or (H, W, 3) in RGB order, nominally from 0 to 1. Each name
in `__init__.pyi` is imported on first use, so that the command starts at once.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
