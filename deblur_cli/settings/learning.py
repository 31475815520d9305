"""The `learning` section: how learn-weights trains."""

from typing import Literal

from pydantic import Field

from deblur_cli.settings.section import Section


class LearningSettings(Section):
    """Algorithm 2 of Pan et al."""

    stage: Literal["kernel", "image", "both"] = Field(
        default="both", description="Which six weights to learn; the others are kept."
    )
    steps: int = Field(default=7, ge=1, le=1000, description="Gradient steps in each stage.")
    rate: float = Field(
        default=0.2, gt=0, le=0.4, description="Length of the first step on the simplex."
    )
    held_back: float = Field(
        default=0.2, ge=0, le=0.9, description="Share of the pictures that only measure the loss."
    )
    crop: int = Field(default=224, ge=64, le=2048, description="Side of each picture's crop.")
    noise: float = Field(
        default=0.01, ge=0, le=0.2, description="Sigma of the noise added to synthetic blur."
    )
    seed: int = Field(default=0, ge=0, description="Fixes the crops, kernels, noise and split.")
