"""Why a model errs, and what to do next. `select` runs all of it; each part also works alone, on any estimator."""

from foldwise.core.results.diagnosis import (
    BiasVariance,
    BiasVarianceCurve,
    Forecast,
    LearningCurve,
    Slice,
    ValidationCurve,
)
from foldwise.diagnosis.standalone.bias_variance import bias_variance, bias_variance_curve
from foldwise.diagnosis.standalone.functions import learning_curve, validation_curve, verdicts, weak_segments
from foldwise.diagnosis.verdict import Verdicts

__all__ = [
    "BiasVariance",
    "BiasVarianceCurve",
    "Forecast",
    "LearningCurve",
    "Slice",
    "ValidationCurve",
    "Verdicts",
    "bias_variance",
    "bias_variance_curve",
    "learning_curve",
    "validation_curve",
    "verdicts",
    "weak_segments",
]
