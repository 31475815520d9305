"""Small fitted models from named measurements to a decision's score. See docs/networks.md."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import numpy as np

ModelName = Literal["blurred", "linear", "gain", "improves", "poses"]
Features = Mapping[str, float]
# A measurement counts as at most this many deviations from its mean in the fit.
FARTHEST = 3.5


def predict(name: ModelName, features: Features) -> float:
    return evaluate(shipped_models()[name], features)


def evaluate(model: Any, features: Features) -> float:
    """A linear term plus one hidden layer, on standardised measurements."""
    values = np.array([features[key] for key in model["features"]])
    standard = ((values - model["mean"]) / model["deviation"]).clip(-FARTHEST, FARTHEST)
    hidden = np.tanh(standard @ model["hidden"] + model["hidden_bias"])
    return float(standard @ model["linear"] + hidden @ model["output"] + model["bias"])


@cache
def shipped_models() -> Any:
    return json.loads((files("deblur_cli") / "networks" / "calibration.json").read_bytes())
