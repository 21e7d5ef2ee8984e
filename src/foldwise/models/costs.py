"""A rough cost of predicting. It is a formula, so that plans never vary."""

import math
from dataclasses import fields, is_dataclass
from typing import Any

from foldwise.models.additive.predictor import Additive
from foldwise.models.linear.predictor import Linear
from foldwise.models.network.predictor import Network
from foldwise.models.predictor import Predictor
from foldwise.models.scorecard.predictor import Scorecard
from foldwise.models.trees.predictor import Trees
from foldwise.models.user.predictor import UserPredictor

CELL_SECONDS, TERM_SECONDS, BINNING_SECONDS, STEP_SECONDS = 1e-8, 1e-7, 4e-8, 3e-9
INPUT_SECONDS, WEIGHT_SECONDS = 1.5e-8, 1.5e-10
# Nothing is known of a user's estimator. This is a forest's cost.
USER_SECONDS = 1e-5


def seconds_a_row(part: Any) -> float:
    """Of a predictor, with all those inside it."""
    if isinstance(part, tuple):
        return sum(map(seconds_a_row, part))
    if isinstance(part, Linear):
        return CELL_SECONDS * part.design.width
    if isinstance(part, Additive):
        return TERM_SECONDS * len(part.terms)
    if isinstance(part, Scorecard):
        return BINNING_SECONDS * len(part.columns)
    if isinstance(part, Network):
        return INPUT_SECONDS * len(part.weights[0]) + WEIGHT_SECONDS * sum(weights.size for weights in part.weights)
    if isinstance(part, UserPredictor):
        return USER_SECONDS
    if isinstance(part, Trees):
        steps = len(part.roots) * math.log2(2 + len(part.feature) / max(len(part.roots), 1))
        return BINNING_SECONDS * len(part.binning.source) + STEP_SECONDS * steps + seconds_a_row(part.start)
    if isinstance(part, Predictor) and is_dataclass(part):
        return sum(seconds_a_row(getattr(part, field.name)) for field in fields(part))
    return 0.0
