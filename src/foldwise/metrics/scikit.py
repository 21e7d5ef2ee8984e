"""Any metric as a scorer for scikit-learn."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.metrics.classes import binary_classes
from foldwise.metrics.functions import computed
from foldwise.metrics.inputs import Given
from foldwise.metrics.registry import METRICS, find_metric
from foldwise.metrics.settings import checked_settings


@dataclass(frozen=True)
class MetricScorer:
    """What `scorer` returns. It holds the metric by name, so that it travels to other processes."""

    name: str
    positive: object = None
    threshold: float | None = None
    beta: float | None = None
    n_features: int | None = None

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        metric = METRICS[self.name]
        given = Given(y, None, sample_weight, self.positive, threshold=self.threshold, beta=self.beta)
        if metric.needs == "values":
            width = np.shape(X)[1:2] or (None,)
            features = width[0] if self.n_features is None else self.n_features
            given = replace(given, prediction=estimator.predict(X), n_features=features)
        elif metric.needs == "labels" and self.threshold is None:
            given = replace(given, prediction=estimator.predict(X))
        elif hasattr(estimator, "predict_proba") or metric.needs == "probabilities":
            given = replace(given, prediction=estimator.predict_proba(X), classes=list(estimator.classes_))
        else:
            # A decision function scores the last class.
            names = [str(label) for label in estimator.classes_]
            either = self.positive is None and not metric.sided and self.threshold is None
            positive = binary_classes(names, names[-1] if either else self.positive).positive
            margin = np.asarray(estimator.decision_function(X))
            given = replace(given, prediction=margin if positive == names[-1] else -margin, positive=positive)
        return -metric.as_loss(computed(self.name, given))

    def _accept_sample_weight(self) -> bool:
        """Searches ask this of each scorer in a dict before they pass it weights."""
        return True


def scorer(
    name: str,
    *,
    positive: object = None,
    threshold: float | None = None,
    beta: float | None = None,
    n_features: int | None = None,
) -> MetricScorer:
    """A metric for `scoring=`. Higher is always better there, so a loss comes negated.

    Label metrics use the estimator's `predict`, unless `threshold` is given. Adjusted R² counts the columns of X,
    unless `n_features` is given.

    >>> from sklearn.dummy import DummyRegressor
    >>> X, y = [[0], [1]], [1.0, 5.0]
    >>> scorer("mse")(DummyRegressor().fit(X, y), X, y)
    -4.0
    """
    metric = find_metric(name)
    if metric.needs_groups:
        raise InputError(say("metrics.no_group_scorer"))
    applies = {
        "positive": (positive, metric.needs != "values"),
        "threshold": (threshold, metric.needs == "labels"),
        "beta": (beta, "beta" in metric.parameters),
        "n_features": (n_features, "n_features" in metric.parameters),
    }
    for option, (value, fits) in applies.items():
        if value is not None and not fits:
            raise InputError(say("metrics.unused", option=option, found=metric.name))
    return MetricScorer(
        metric.name, positive, **checked_settings(threshold=threshold, beta=beta, n_features=n_features)
    )
