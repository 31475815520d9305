"""The `synth` section: how test pictures are degraded."""

from typing import Literal

from pydantic import Field

from deblur_cli.settings.burst import MOST_SHOTS
from deblur_cli.settings.section import Section

BlurKind = Literal[
    "shake", "roll", "linear", "circular", "zoom", "gaussian",
    "type1", "type2", "type3", "type4", "type5", "type6",
]  # fmt: skip


class SynthSettings(Section):
    """Blur, change of view and noise."""

    blur: BlurKind = Field(
        default="shake", description="Shake, shake with roll, a simple blur, or a type of Gu et al."
    )
    size: int = Field(default=21, ge=3, le=501, description="Extent of the blur in pixels.")
    roll: float = Field(default=2, ge=0, le=20, description="Degrees of roll, for the blur `roll`.")
    view: float = Field(
        default=0.01,
        ge=0,
        le=0.3,
        description="Change of view in the noisy shot, as a share of the frame.",
    )
    noise: float = Field(
        default=10, ge=0, le=255, description="Sigma in the noisy shot, out of 255."
    )
    blurred_noise: float = Field(
        default=1, ge=0, le=255, description="Sigma in the blurred shot, out of 255."
    )
    stops: float = Field(
        default=0,
        ge=0,
        le=10,
        description="Underexpose the noisy shot; sensor noise then replaces both Gaussian noises.",
    )
    burst: int = Field(
        default=0,
        ge=0,
        le=MOST_SHOTS,
        description="Make this many shots instead of a pair; with stops, a bracket.",
    )
    seed: int = Field(
        default=0, ge=0, description="With the file's name, fixes every random choice."
    )
