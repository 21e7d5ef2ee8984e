"""Bias, variance and noise for any scikit-learn estimator, without a selection."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack, cast

import numpy as np

from foldwise.core.errors import InputError
from foldwise.core.options.kinds import SEED, whole
from foldwise.core.results.diagnosis import BiasVariance, BiasVarianceCurve
from foldwise.core.threads import one_blas_thread
from foldwise.core.words import say
from foldwise.diagnosis.curves.decomposition import merged_terms, simulated_terms, with_noise
from foldwise.diagnosis.curves.jobs import SomeSettings, refit_folds, wide_folds
from foldwise.diagnosis.curves.learning import halves_of
from foldwise.diagnosis.standalone.functions import along, check_baseline, one_model
from foldwise.diagnosis.standalone.preparing import DiagnosisOptions, PreparedModels, prepare
from foldwise.diagnosis.standalone.simulation import Simulator, drawn, redrawn_rounds, simulated_rounds, true_values
from foldwise.models.scorer import Scorer
from foldwise.search.execution.jobs import Failure

ROUNDS = 200
SEVERAL = whole(2)
EVALUATION_POINTS = 5_000


class TermOptions(DiagnosisOptions, total=False):
    """The usual options, and where the truth comes from."""

    baseline: float
    truth: Callable[[Any], Any]
    simulator: Simulator
    rows: int
    rounds: int


def bias_variance(model: Any, X: Any = None, y: Any = None, **options: Unpack[TermOptions]) -> BiasVariance:
    """The terms of a model's expected squared error or, for classes, Brier score.

    With a table alone, models are fitted to halves of each fold's training rows, and squared bias and noise stay
    merged unless a `baseline` stands in for the noise. With `truth(X)`, the true mean or probabilities, the table's
    targets are drawn anew in each of `rounds`. With `simulator(rows, random)`, which gives `(X, y, truth)` or `(X, y)`,
    whole tables of `rows` are.

    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> def parabola(rows, random):
    ...     x = random.uniform(-3, 3, rows)
    ...     return x[:, None], x**2 + random.normal(size=rows), x**2
    >>> terms = bias_variance(LinearRegression(), simulator=parabola, rows=500, rounds=20)
    >>> round(terms.bias2), round(terms.variance), round(terms.noise)
    (7, 0, 1)
    """
    prepared, terms = _terms(one_model(model), X, y, options)
    _warn_without_probabilities(model, prepared)
    return terms[0]


def bias_variance_curve(
    model: Any, X: Any = None, y: Any = None, *, parameter: str, values: Iterable[Any], **options: Unpack[TermOptions]
) -> BiasVarianceCurve:
    """`bias_variance` at each of a parameter's `values`, all on the same training sets.

    >>> import numpy as np
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> random = np.random.default_rng(0)
    >>> X = random.uniform(-3, 3, size=(300, 1))
    >>> y = X[:, 0] + random.normal(size=300)
    >>> stump, deep = bias_variance_curve(DecisionTreeRegressor(), X, y, parameter="max_depth", values=[1, 9]).terms
    >>> stump.variance < deep.variance, stump.bias2_plus_noise > deep.bias2_plus_noise
    (True, True)
    """
    prepared, terms = _terms(along(model, parameter, values), X, y, options)
    _warn_without_probabilities(model, prepared)
    shown = [grid.settings[0].params[parameter] for grid in prepared.grids]
    return BiasVarianceCurve(parameter, shown, terms, prepared.grids[0].family)


def _warn_without_probabilities(model: Any, prepared: PreparedModels) -> None:
    if prepared.target.classes and not hasattr(model, "predict_proba"):
        warnings.warn(say("diagnosis.alone.not_probabilities", name=prepared.grids[0].family), stacklevel=3)


def _terms(
    models: Mapping[str, Any], X: Any, y: Any, options: TermOptions
) -> tuple[PreparedModels, list[BiasVariance]]:
    given = cast(TermOptions, {name: value for name, value in options.items() if value is not None})
    if "simulator" in given:
        _allow_only(given, "simulator", ("truth", "rows", "rounds", "seed"))
        if X is not None or y is not None:
            raise InputError(say("diagnosis.alone.table_or_simulator"))
        return _simulated(models, given)
    if X is None:
        raise InputError(say("diagnosis.alone.table_or_simulator"))
    if "truth" in given:
        _allow_only(given, "truth", ("rounds", "seed"))
        return _redrawn(models, X, y, given)
    if needless := [name for name in ("rows", "rounds") if name in given]:
        raise InputError(say("diagnosis.alone.needs_truth", name=needless[0]))
    return _on_real_rows(models, X, y, given)


def _simulated(models: Mapping[str, Any], options: TermOptions) -> tuple[PreparedModels, list[BiasVariance]]:
    rows, count = SEVERAL.check("rows", options.get("rows")), SEVERAL.check("rounds", options.get("rounds", ROUNDS))
    random = np.random.default_rng(seed := SEED.check("seed", options.get("seed", 0)))
    X, y, values = drawn(options["simulator"], EVALUATION_POINTS, random)
    prepared = prepare(models, X, y, {"seed": seed})
    values = options["truth"](X) if "truth" in options else values
    truth = None if values is None else true_values(values, prepared)
    rounds = simulated_rounds(prepared, options["simulator"], rows, count, random)
    with one_blas_thread():
        return prepared, simulated_terms(rounds, truth, classes=bool(prepared.target.classes), rows=rows)


def _redrawn(
    models: Mapping[str, Any], X: Any, y: Any, options: TermOptions
) -> tuple[PreparedModels, list[BiasVariance]]:
    count = SEVERAL.check("rounds", options.get("rounds", ROUNDS))
    prepared = prepare(models, X, y, {"seed": options.get("seed", 0)})
    truth = true_values(options["truth"](X), prepared)
    rounds = redrawn_rounds(prepared, truth, count, np.random.default_rng([prepared.splitter.seed, 1]))
    with one_blas_thread():
        return prepared, simulated_terms(rounds, truth, classes=bool(prepared.target.classes), rows=len(truth))


def _on_real_rows(
    models: Mapping[str, Any], X: Any, y: Any, options: TermOptions
) -> tuple[PreparedModels, list[BiasVariance]]:
    baseline = options.pop("baseline", None)
    if baseline is None and "metric" in options:
        raise InputError(say("diagnosis.alone.metric_needs_baseline"))
    prepared, noise = prepare(models, X, y, options), None
    data, seed = prepared.data, prepared.splitter.seed
    if baseline is not None:
        if "metric" not in options:
            prepared = replace(prepared, scorer=Scorer.named("brier" if prepared.target.classes else "mse"))
        check_baseline(baseline, prepared)
        if (noise := prepared.scorer.as_squared_error(data, baseline)) is None:
            raise InputError(say("diagnosis.alone.noise_metric", metric=prepared.scorer.name))
    folds = wide_folds(data, prepared.splitter.folds(data), seed)
    trials = refit_folds(data, folds, folds.count, seed)
    if (halves := halves_of(data, trials, 0.5, seed)) is None:
        raise InputError(say("diagnosis.note.too_few_rows"))
    predict = SomeSettings(tuple((grid, (0,)) for grid in prepared.grids))
    with prepared.running() as runner:
        jobs = halves.jobs("terms", trials, predict, None, partial(predict.seconds, data=data))
        answers = runner.run(jobs, say("diagnosis.stage.complexity"))
    if failure := next((answer for answer in answers if isinstance(answer, Failure)), None):
        raise InputError(say("diagnosis.alone.fit_failed", name=prepared.grids[0].family, error=failure.error))
    terms = merged_terms(data, trials, replace(halves, answers=[a for a in answers if isinstance(a, dict)]))
    return prepared, terms if noise is None else [with_noise(term, noise) for term in terms]


def _allow_only(options: TermOptions, source: str, others: tuple[str, ...]) -> None:
    if not callable(options.get(source)) or not callable(options.get("truth", callable)):
        raise InputError(say("diagnosis.alone.not_callable"))
    if needless := [name for name in options if name != source and name not in others]:
        raise InputError(say("diagnosis.alone.not_with", name=needless[0], source=source, names=", ".join(others)))
