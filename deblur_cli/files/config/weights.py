"""Files of data-term weights, as learn-weights writes them."""

from collections.abc import Mapping
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, Field, ValidationError

from deblur_cli.core.data_terms import DEFAULT, PAN2017, Weights
from deblur_cli.errors import SettingsError
from deblur_cli.files.config.yaml_file import CONFIGS, locate, read_mapping

BUILT_IN = {"default": DEFAULT, "pan2017": PAN2017}
HEADING = "# Data-term weights, in the order: intensity, d/dx, d/dy, d2/dx2, d2/dy2, d2/dxdy.\n"

_Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Terms = Annotated[tuple[_Weight, ...], Field(min_length=6, max_length=6)]


class _WeightsFile(BaseModel, extra="forbid"):
    version: int = Field(ge=1, le=1)
    kernel: _Terms
    image: _Terms
    made: Any = None


def read_weights(name: str) -> Weights:
    """The data-term weights (Pan et al., ICCV 2017) in a file, or the shipped set called `name`.

    `.kernel` and `.image` each hold six non-negative weights that sum to 1, for the intensity,
    d/dx, d/dy, d2/dx2, d2/dy2 and d2/dxdy.
    """
    if name.lower() in BUILT_IN:
        return BUILT_IN[name.lower()]
    path = locate(name, CONFIGS / "weights", "weights", also=BUILT_IN)
    try:
        content = _WeightsFile.model_validate(read_mapping(path))
    except ValidationError as error:
        first = error.errors()[0]
        raise SettingsError(
            f"{path}: malformed weights file: {first['loc'][0]}: {first['msg'].lower()}"
        ) from error
    for stage, terms in (("kernel", content.kernel), ("image", content.image)):
        # The published weights are rounded, and their sums miss 1 by a little.
        if abs(sum(terms) - 1) > 0.02:
            raise SettingsError(f"{path}: the {stage} weights sum to {sum(terms):g}, not 1")
    return Weights(content.kernel, content.image)


def encode_weights(weights: Weights, made: Mapping[str, Any]) -> bytes:
    """`made` records how, in plain Python values: the prior, the seed, the number of images."""
    stages = {"kernel": weights.kernel, "image": weights.image}
    content = {stage: [round(float(w), 6) for w in terms] for stage, terms in stages.items()}
    terms_text = yaml.safe_dump({"version": 1, **content}, sort_keys=False, default_flow_style=None)
    made_text = yaml.safe_dump({"made": dict(made)}, sort_keys=False, allow_unicode=True)
    return (HEADING + terms_text + made_text).encode()
