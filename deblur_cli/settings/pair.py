"""Settings of pair-deblur that both methods share."""

from typing import Literal

from pydantic import Field

from deblur_cli.settings.section import Section


class PairSettings(Section):
    method: Literal["fusion", "ogmm"] = Field("fusion", description="How the shots are combined.")
    gain: float | None = Field(
        None, gt=0, le=1000, description="Multiplies the short shot; default: matched."
    )
    bias: float | None = Field(
        None, ge=-255, le=255, description="Added after the gain, 0 to 255; default: matched."
    )
    gamma: float | None = Field(
        None, ge=0.1, le=10, description="Then raised to 1 / gamma; default: matched."
    )
