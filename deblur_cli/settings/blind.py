"""Settings of `blind-deblur`."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from deblur_cli.settings.section import Section

PriorName = Literal["gradient", "text", "dark-channel", "normalized-sparsity"]


class BlindSettings(Section):
    """How the blur is estimated. The symbols are those of Pan et al."""

    kernel_size: int | None = Field(
        None, ge=3, le=1001, description="Widest blur to look for, in pixels (default: find it)."
    )
    motion: Literal["auto", "uniform", "nonuniform", "local"] = Field(
        "auto", description="One kernel, camera poses with roll, local kernels, or by the evidence."
    )
    force: bool = Field(False, description="Write the best attempt, whatever the verdict.")
    prior: PriorName = Field(
        "gradient", description="What a sharp picture is taken to look like while estimating."
    )
    estimator: Literal["learned", "l0"] = Field(
        "learned", description="Let a network rival and polish the L0 estimate, or use L0 alone."
    )
    lambda_: float = Field(
        0.002, alias="lambda", gt=0, le=1, description="Weight of the prior on the latent image."
    )
    gamma: float = Field(
        5.0, gt=0, le=1e4, description="Weight of the kernel's squared norm, in % of the edges'."
    )
    beta_max: float = Field(
        8.0, gt=0, le=1e8, description="Penalty at which half-quadratic splitting stops."
    )
    region: tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None = Field(
        None, description="Estimate from this x, y, width, height (default: the best crops)."
    )
    focal_length: float | None = Field(
        None, gt=0, description="Focal length in pixels, for camera poses (default: from EXIF)."
    )
