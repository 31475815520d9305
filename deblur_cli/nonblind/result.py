"""What restoring gives."""

from dataclasses import dataclass

from deblur_cli.core.arrays import Array
from deblur_cli.core.srgb import Tone


@dataclass(frozen=True)
class NonblindResult:
    """The sharp picture, with the tone, the deviation of the noise and the prior that were used."""

    image: Array
    tone: Tone
    noise: float
    final_prior: str
