"""Curves, segments and verdicts for any scikit-learn estimator, without a selection.

`X` is a path, a frame, an Arrow table or an array. `y` is an array, or the name of a column of `X`. The options are
`metric`, `cv`, `positive`, `weight`, `group`, `time`, `seed` and `jobs`, as in `select`. No test rows are set aside.
"""

import math
import numbers
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Unpack

from foldwise.core.errors import InputError
from foldwise.core.results.diagnosis import LearningCurve, Slice, ValidationCurve
from foldwise.core.threads import one_blas_thread
from foldwise.core.words import say
from foldwise.diagnosis.curves.budget import SHARES
from foldwise.diagnosis.curves.complexity import curve_along
from foldwise.diagnosis.curves.refitting import Refitter
from foldwise.diagnosis.segments.search import search_segments
from foldwise.diagnosis.standalone.preparing import DiagnosisOptions, PreparedModels, prepare
from foldwise.diagnosis.verdict import Verdicts, is_scored, judge
from foldwise.diagnosis.worst import Errors
from foldwise.models.user.family import Search

SEARCH_SECONDS = 10.0


def learning_curve(
    model: Any, X: Any, y: Any, *, shares: Iterable[float] = SHARES, **options: Unpack[DiagnosisOptions]
) -> LearningCurve:
    """Training and validation scores at `shares` of each fold's training rows and at all, with a forecast for twice.

    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(200, 30))
    >>> curve = learning_curve(LinearRegression(), X, X.sum(axis=1) + random.normal(size=200))
    >>> curve.rows.tolist(), curve.more_data
    ([10.0, 20.0, 40.0, 80.0, 160.0], 'helps')
    """
    given = list(shares) if isinstance(shares, Iterable) else [shares]
    if not all(isinstance(share, numbers.Real) and 0 < share <= 1 for share in given) or set(given) <= {1}:
        raise InputError(say("diagnosis.alone.shares", shares=given))
    prepared = prepare(one_model(model), X, y, options)
    with prepared.running() as runner:
        smaller = tuple(sorted(set(given) - {1}, reverse=True))
        refitter = Refitter(prepared.evidence(runner), runner, None, math.inf, None, smaller)
        curve, _ = refitter.learning()
    if curve is None:
        raise InputError(refitter.failure or refitter.notes[-1])
    if refitter.failure:
        warnings.warn(refitter.failure, stacklevel=2)
    return curve


def validation_curve(
    model: Any, X: Any, y: Any, parameter: str, values: Iterable[Any], **options: Unpack[DiagnosisOptions]
) -> ValidationCurve:
    """Scores at each of a parameter's `values`, which go from the simplest model to the richest, or the other way.

    The simple end, towards which the one-se pick leans, is the one that fits the training rows worse.

    >>> import numpy as np
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> random = np.random.default_rng(0)
    >>> X = random.uniform(-1, 1, size=(400, 2))
    >>> y = 2.0 * (X[:, 0] > 0) + (X[:, 1] > 0) + random.normal(0, 0.5, 400)
    >>> curve = validation_curve(DecisionTreeRegressor(), X, y, "max_depth", [1, 2, 6, 12])
    >>> curve.values[curve.simplest]
    2
    """
    prepared = prepare(along(model, parameter, values), X, y, options)
    with prepared.running() as runner:
        candidates = [entry.candidate for entry in prepared.evidence(runner).entries]
    for candidate in candidates:
        if candidate.status != "ok":
            warnings.warn(say("diagnosis.alone.fit_failed", name=candidate.name, error=candidate.reason), stacklevel=2)
    metric = prepared.scorer.metric
    train = [metric.as_loss(candidate.train) for candidate in candidates if is_scored(candidate)]
    curve = curve_along(parameter, candidates, metric)
    if not train[-1] > train[0]:
        return curve
    return replace(curve, simplest=len(candidates) - 1 - curve_along(parameter, candidates[::-1], metric).simplest)


def weak_segments(model: Any, X: Any, y: Any, **options: Unpack[DiagnosisOptions]) -> list[Slice]:
    """Segments of one or two columns whose out-of-fold loss is really higher, strongest evidence first.

    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> random = np.random.default_rng(0)
    >>> X = {"age": random.integers(18, 80, 600), "job": random.choice(["fixed", "freelance", "partime"], 600)}
    >>> y = X["age"] + random.normal(size=600) * np.where(X["job"] == "partime", 3, 1)
    >>> [segment.rule for segment in weak_segments(LinearRegression(), X, y)]
    ['job = partime']
    """
    prepared = prepare(one_model(model), X, y, options)
    with prepared.running() as runner:
        errors = Errors.of(evidence := prepared.evidence(runner))
    segments, notes = search_segments(prepared.data, errors.losses, errors.prediction, SEARCH_SECONDS, evidence.seed)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return segments


def verdicts(
    models: Any, X: Any, y: Any, *, baseline: float | None = None, **options: Unpack[DiagnosisOptions]
) -> Verdicts:
    """A verdict and both gaps for an estimator, each setting of a `Search`, or each of a mapping of these by name.

    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> random = np.random.default_rng(0)
    >>> x = random.uniform(0, 3, size=(300, 1))
    >>> y = x[:, 0] ** 3 + random.normal(size=300)
    >>> verdicts(LinearRegression(), x, y, baseline=1.0).candidates[0].verdict
    'underfit'
    """
    named = models if isinstance(models, Mapping) else {_name_of(models): models}
    if not named:
        raise InputError(say("diagnosis.alone.no_models"))
    prepared = prepare(named, X, y, options)
    if baseline is not None:
        check_baseline(baseline, prepared)
    with prepared.running() as runner:
        evidence = prepared.evidence(runner, baseline)
    with one_blas_thread():
        return judge(evidence)


def check_baseline(baseline: float, prepared: PreparedModels) -> None:
    """Refuse a baseline that the metric cannot take."""
    low, high = prepared.scorer.metric.bounds_in(prepared.data.task)
    if not isinstance(baseline, numbers.Real) or not math.isfinite(baseline) or not low <= baseline <= high:
        facts = {"baseline": repr(baseline), "metric": prepared.scorer.name, "low": low, "high": high}
        raise InputError(say("diagnosis.alone.baseline", **facts))


def one_model(model: Any) -> dict[str, Any]:
    """An estimator under its class's name."""
    if isinstance(model, Search):
        raise InputError(say("diagnosis.alone.one_model"))
    return {_name_of(model): model}


def along(model: Any, parameter: str, values: Iterable[Any]) -> dict[str, Search]:
    """A search of an estimator along one parameter."""
    listed: Any = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else values
    return {name: Search(model, {parameter: listed}) for name in one_model(model)}


def _name_of(model: Any) -> str:
    estimator = model.estimator if isinstance(model, Search) else model
    return estimator.__name__ if isinstance(estimator, type) else type(estimator).__name__
