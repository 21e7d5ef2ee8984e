"""Why a model errs, and what to do next. `select` runs all of it; each part also works alone, on any estimator."""

from foldwise.diagnosis.alone import learning_curve, validation_curve, verdicts, weak_segments
from foldwise.diagnosis.judging import Verdicts
from foldwise.diagnosis.terms import bias_variance, bias_variance_curve
from foldwise.results.diagnosis import BiasVariance, BiasVarianceCurve, Forecast, LearningCurve, Slice, ValidationCurve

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
