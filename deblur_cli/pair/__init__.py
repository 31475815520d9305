"""A blurred long exposure and a noisy short one give one sharp picture."""

from deblur_cli.pair.engine import PairResult, deblur_pair

__all__ = ["PairResult", "deblur_pair"]
