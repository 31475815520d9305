"""Deblurring when the blur is unknown."""

from deblur_cli.blind.engine import BlindResult, deblur_blind

__all__ = ["BlindResult", "deblur_blind"]
