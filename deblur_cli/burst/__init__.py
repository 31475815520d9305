"""One sharp picture from many poor shots of a scene."""

from deblur_cli.burst.engine import BurstResult, deblur_burst

__all__ = ["BurstResult", "deblur_burst"]
