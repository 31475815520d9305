"""Deblurring with a known blur."""

from deblur_cli.nonblind.engine import deconvolve
from deblur_cli.nonblind.result import NonblindResult

__all__ = ["NonblindResult", "deconvolve"]
