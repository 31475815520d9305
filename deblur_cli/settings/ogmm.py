"""The `ogmm` section. Keys are the symbols of Gu et al.; intensities run from 0 to 255."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from deblur_cli.settings.section import Section


class OgmmSettings(Section):
    """The optical-flow guided Gaussian mixture model."""

    s1: int = Field(default=3, ge=1, le=15, description="Side of a patch in the blurred shot; odd.")
    s2: int = Field(
        default=5, ge=1, le=31, description="Side of a patch in the noisy shot; odd, >= s1."
    )
    omega: float = Field(
        default=0.02, ge=0, lt=1, description="Share of noisy pixels that are outliers."
    )
    lambda_: float = Field(
        default=0.75,
        gt=0,
        le=1,
        alias="lambda",
        description="Weight of the data term; 1 drops smoothing.",
    )
    mu: float = Field(default=0.1, ge=0, le=2, description="Strength of the bilateral term.")
    tau: float = Field(
        default=10, ge=0, le=1020, description="Laplacian size that counts as detail."
    )
    eta: float = Field(
        default=0.5, ge=0, le=1, description="Weight of the detail layer; 0 turns it off."
    )
    variance: float = Field(
        default=1500, ge=1, le=65_025, description="Starting variance of a component."
    )
    sigma_d: float = Field(default=1, ge=0.1, le=100, description="Bilateral reach in pixels.")
    sigma_l: float = Field(default=10, ge=0.1, le=1000, description="Bilateral reach in intensity.")
    rounds: int = Field(default=2, ge=1, le=50, description="T, the rounds of flow update and EM.")
    em_rounds: int = Field(default=1, ge=1, le=50, description="EM rounds for each patch.")
    descent_steps: int = Field(
        default=50, ge=1, le=1000, description="Gradient steps in each M-step."
    )
    stride: int = Field(
        default=2, ge=1, le=15, description="Pixels between patches; at most s1 is used."
    )
    keep_sharp: bool = Field(
        default=True, description="Keep the blurred shot where OGMM does not sharpen it."
    )
    keep_colour: bool = Field(
        default=True, description="Restore the blurred shot's local brightness and colour."
    )

    @field_validator("s1", "s2")
    @classmethod
    def _odd(cls, side: int) -> int:
        if side % 2 == 0:
            raise ValueError("must be odd")
        return side

    @model_validator(mode="after")
    def _enough_samples(self) -> Self:
        if self.s2 < self.s1:
            raise ValueError(f"s2 ({self.s2}) must be at least s1 ({self.s1})")
        return self
