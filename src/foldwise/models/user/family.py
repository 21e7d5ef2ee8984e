"""Users' own estimators and pipelines as candidates."""

import inspect
import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.core.errors import InputError
from foldwise.core.threads import one_openmp_thread
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.splits.kfold import kfold
from foldwise.data.splits.scheme import DEFAULT_FOLDS
from foldwise.models.grid import Grid, Setting
from foldwise.models.user.predictor import Feed, Foreign, Form, UserPredictor

MOST_SEARCH_SETTINGS = 2000
PROBE_ROWS = 200


@dataclass(frozen=True)
class Search:
    """An estimator, and the values to try for its parameters: every combination is a candidate.

    List each parameter's values from the simplest model to the richest, as the one-se rule and the verdicts take that
    order for granted. A list of such dicts tries each in turn.

    >>> from sklearn.tree import DecisionTreeRegressor
    >>> len(Search(DecisionTreeRegressor(), {"max_depth": [2, 4, 8], "splitter": ["best", "random"]}).combinations())
    6
    """

    estimator: Any
    grid: Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]]

    def combinations(self) -> list[tuple[dict[str, Any], tuple[int, ...]]]:
        """Each combination of values, with their places in the user's lists."""
        found: list[tuple[dict[str, Any], tuple[int, ...]]] = []
        for part, grid in enumerate([self.grid] if isinstance(self.grid, Mapping) else self.grid):
            for name, values in grid.items():
                if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray) or len(values) == 0:
                    raise InputError(say("families.search_values", name=name))
            shape = [len(values) for values in grid.values()]
            if (count := len(found) + math.prod(shape)) > MOST_SEARCH_SETTINGS:
                raise InputError(say("families.search_size", count=count, most=MOST_SEARCH_SETTINGS))
            for places in np.ndindex(*shape):
                found.append(({name: grid[name][i] for name, i in zip(grid, places, strict=True)}, (part, *places)))
        return found


@dataclass(frozen=True)
class UserContext:
    """What users' estimators need to know of the table. `labels` holds the user's own value for each class of ours."""

    labels: tuple[Any, ...]
    frames: Form
    needs_probabilities: bool
    seed: int


@dataclass(frozen=True)
class UserGrid(Grid):
    estimator: Any
    form: Form
    context: UserContext

    def fit(self, data: Dataset, setting: int) -> UserPredictor:
        from sklearn.base import clone

        estimator, labels = clone(self.estimator), self.context.labels
        feed = Feed(data.schema, self.form, _fill(estimator, data))
        y = np.array(labels)[data.y.astype(np.int64)] if data.n_classes else data.y
        _keep_groups_whole(_last_step(estimator)[1], data, y, self.context.seed)
        with one_openmp_thread():
            estimator.fit(feed(data.X), y, **_fit_arguments(estimator, data))
        if self.context.needs_probabilities and not hasattr(estimator, "predict_proba"):
            raise InputError(say("families.no_probabilities"))
        classes = [labels.index(label) for label in estimator.classes_] if data.n_classes else []
        return UserPredictor(Foreign(estimator), feed, np.array(classes, dtype=np.int64), data.n_classes)

    def seconds(self, rows: int, data: Dataset) -> float:
        return 0.01 + 2e-6 * rows * len(data.schema.features)


def user_grids(name: str, given: Any, data: Dataset, context: UserContext) -> list[Grid]:
    """A grid for each setting of an estimator or a `Search`, under the user's name for it."""
    from sklearn.base import clone

    search = given if isinstance(given, Search) else Search(given, {})
    _check_kind(name, search.estimator, data)
    form = _form(name, search.estimator, data, context)
    grids: dict[str, Grid] = {}
    for values, places in search.combinations():
        try:
            estimator = _tamed(clone(search.estimator).set_params(**clone(values, safe=False)), context.seed)
        except ValueError as error:
            raise InputError(say("families.search_parameter", name=name, error=str(error))) from error
        params = {key: _plain_value(value) for key, value in values.items()}
        label = f"{name}({', '.join(f'{key}={value}' for key, value in params.items())})" if params else name
        label = f"{label} #{len(grids) + 1}" if label in grids else label
        setting = Setting(label, params, places)
        grids[label] = UserGrid(name, next(iter(params), ""), (setting,), estimator, form, context)
    if not grids:
        raise InputError(say("families.search_empty", name=name))
    return list(grids.values())


def _check_kind(name: str, estimator: Any, data: Dataset) -> None:
    from sklearn.base import is_classifier, is_regressor

    if isinstance(estimator, type) or not all(hasattr(estimator, m) for m in ("fit", "get_params", "__sklearn_tags__")):
        raise InputError(say("families.not_an_estimator", name=name))
    if is_regressor(estimator) if data.n_classes else is_classifier(estimator):
        raise InputError(say("families.needs_classifier" if data.n_classes else "families.needs_regressor", name=name))


def _tamed(estimator: Any, seed: int) -> Any:
    """Seeded where the user left it to chance, and on one thread, since fits run side by side."""
    params = estimator.get_params()
    changes = {key: 1 for key in params if key.rpartition("__")[2] == "n_jobs"}
    changes |= {key: seed for key in params if key.rpartition("__")[2] == "random_state" and params[key] is None}
    return estimator.set_params(**changes)


def _form(name: str, estimator: Any, data: Dataset, context: UserContext) -> Form:
    """A pipeline gets the user's own columns if it can take them. Nothing but a trial can tell."""
    from sklearn.base import clone
    from sklearn.pipeline import Pipeline

    parts = [estimator, *estimator.get_params().values()]
    pipeline = next((part for part in parts if isinstance(part, Pipeline)), None)
    if pipeline is None:
        return "matrix"
    # The trial holds a row of each class, and a missing value of each column that has one.
    firsts = [np.isnan(data.X).argmax(axis=0), np.unique(data.y, return_index=True)[1][: data.n_classes]]
    trial = data.take(np.union1d(np.arange(0, len(data), 1 + len(data) // PROBE_ROWS), np.concatenate(firsts)))
    forms: tuple[Form, ...] = (context.frames, "matrix")
    if context.frames != "matrix" and not np.isnan(trial.X).any() and all(not f.levels for f in data.schema.features):
        return context.frames
    for form in forms:
        try:
            with warnings.catch_warnings(action="ignore"):
                UserGrid(name, "", (), _tamed(clone(pipeline), context.seed), form, context).fit(trial, 0)
        except Exception:
            continue
        return form
    return context.frames


def _fill(estimator: Any, data: Dataset) -> Any:
    from sklearn.pipeline import Pipeline
    from sklearn.utils import get_tags

    steps = [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else [estimator]
    steps = [step for step in steps if hasattr(step, "__sklearn_tags__")]
    imputes = any("Imputer" in type(step).__name__ for step in steps)
    if imputes or all(get_tags(step).input_tags.allow_nan for step in steps):
        return np.full(data.X.shape[1], np.nan)
    return np.ma.filled(np.ma.average(np.ma.masked_invalid(data.X), axis=0, weights=data.weight), 0.0)


def _fit_arguments(estimator: Any, data: Dataset) -> dict[str, Any]:
    """Weights and groups, addressed to the step that takes them."""
    prefix, last = _last_step(estimator)
    accepted = inspect.signature(last.fit).parameters
    # scikit-learn's searches and wrappers pass on whatever they are given.
    passes_on = any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values())
    arguments: dict[str, Any] = {}
    if data.weight is not None:
        if "sample_weight" not in accepted and not passes_on:
            raise InputError(say("families.no_weights", estimator=type(last).__name__))
        wrapped = getattr(last, "estimator", getattr(last, "regressor", None))
        inner = "" if "sample_weight" in accepted else _last_step(wrapped)[0]
        arguments[f"{prefix}{inner}sample_weight"] = data.weight / data.weight.mean()
    if data.group is not None and "groups" in accepted:
        arguments[f"{prefix}groups"] = data.group
    return arguments


def _keep_groups_whole(estimator: Any, data: Dataset, y: Any, seed: int) -> None:
    """Give an estimator that cross-validates inside its folds as lists, since few of them can be told of groups."""
    cv: Any = getattr(estimator, "cv", "none")
    if data.group is None:
        return
    if cv is None or isinstance(cv, int):
        count = min(cv or DEFAULT_FOLDS, len(np.unique(data.group)))
        strata = data.y.astype(np.int64) if data.n_classes else None
        folds = kfold(len(data), max(count, 2), seed, strata=strata, group=data.group)
        estimator.cv = [(fold.train, fold.validation) for fold in folds]
    elif hasattr(cv, "get_n_splits"):
        estimator.cv = list(cv.split(data.X, y, data.group))


def _last_step(estimator: Any) -> tuple[str, Any]:
    prefix = ""
    while hasattr(estimator, "steps"):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def _plain_value(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return getattr(value, "__name__", None) or repr(value)
