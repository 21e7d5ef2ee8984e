"""Any metric as a scorer for scikit-learn."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from foldwise.core.errors import InputError, UndefinedMetricWarning
from foldwise.core.words import say
from foldwise.metrics.classes import binary_classes
from foldwise.metrics.functions import computed
from foldwise.metrics.inputs import Given
from foldwise.metrics.registry import find_metric
from foldwise.metrics.settings import checked_settings


def score_of_labels(
    y_true: Any,
    y_pred: Any,
    *,
    name: str,
    pos_label: object = None,
    beta: float | None = None,
    sample_weight: Any = None,
) -> float:
    """What scikit-learn calls at each cut-off that it tries. It would pick a NaN, so undefined counts as the worst."""
    metric = find_metric(name)
    with warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning):
        value = computed(name, Given(y_true, y_pred, sample_weight, pos_label, beta=beta))
    return max(metric.bounds, key=metric.as_loss) if math.isnan(value) else value


def _is_routing() -> bool:
    from sklearn import get_config

    return bool(get_config()["enable_metadata_routing"])


@dataclass(eq=False)
class MetricScorer:
    """What `scorer` returns. It holds the metric by name, so that it travels to other processes."""

    name: str
    positive: object = None
    threshold: float | None = None
    beta: float | None = None
    n_features: int | None = None
    # What `set_score_request` was told.
    requests: dict[str, Any] | None = None

    @property
    def settings(self) -> list[str]:
        """The names of those that were given."""
        return [name for name in ("positive", "threshold", "beta", "n_features") if getattr(self, name) is not None]

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> float:
        metric = find_metric(self.name)
        if metric.needs_groups and groups is None:
            raise InputError(say("metrics.no_group_scorer", name=self.name))
        given = Given(y, None, sample_weight, self.positive, threshold=self.threshold, beta=self.beta, group=groups)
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

    def set_score_request(self, **requests: Any) -> Self:
        """Under metadata routing, decline `sample_weight` with False, or take it or `groups` under another name."""
        self.requests = (self.requests or {}) | requests
        return self

    def get_metadata_routing(self) -> Any:
        """Weights are asked for unless declined, as without routing, and groups if the metric needs them."""
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=self)
        usual = {"sample_weight": True} | ({"groups": True} if find_metric(self.name).needs_groups else {})
        for name, alias in (usual | (self.requests or {})).items():
            routing.score.add_request(param=name, alias=alias)
        return routing

    def _accept_sample_weight(self) -> bool:
        """Searches ask this of each scorer in a dict before they pass it weights."""
        return True

    # TunedThresholdClassifierCV takes a scorer apart into these three.

    @property
    def _score_func(self) -> Callable[..., float]:
        return score_of_labels

    @property
    def _sign(self) -> float:
        return -find_metric(self.name).as_loss(1.0)

    @property
    def _kwargs(self) -> dict[str, Any]:
        if find_metric(self.name).needs != "labels" or self.threshold is not None:
            raise InputError(say("metrics.cannot_tune", name=self.name))
        return {"name": self.name, "pos_label": self.positive, "beta": self.beta}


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
    if metric.signed:
        raise InputError(say("losses.signed_metric", name=metric.name))
    if metric.needs_groups and not _is_routing():
        raise InputError(say("metrics.no_group_scorer", name=metric.name))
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
