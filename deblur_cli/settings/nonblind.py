"""Settings for restoring a picture whose blur is known."""

from typing import Literal

from pydantic import Field

from deblur_cli.settings.section import Section


class NonblindSettings(Section):
    final_prior: Literal["auto", "learned", "tv", "poisson"] = Field(
        default="auto",
        description="Image prior: a small network, total variation, or for measured light, such as"
        " stars, photons above a background; auto takes the first or the last.",
    )
    tone: Literal["auto", "linear", "encoded"] = Field(
        default="auto",
        description="Whether the blur happened in linear light (cameras) or on the stored values.",
    )
    mu: float | None = Field(
        default=None,
        ge=1e-7,
        le=10,
        description="Weight of total variation, for values from 0 to 1. Unset: follows the noise.",
    )
    smoothness: float = Field(
        default=1.0,
        ge=0.1,
        le=10,
        description="Above 1 is smoother; below 1 keeps more detail and more grain.",
    )
