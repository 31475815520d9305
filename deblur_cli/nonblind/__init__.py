"""Deblurring with a known kernel or known pose weights."""

from deblur_cli.nonblind.engine import NonblindResult, deconvolve

__all__ = ["NonblindResult", "deconvolve"]
