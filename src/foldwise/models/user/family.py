"""Users' own estimators and pipelines as candidates."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.errors import InputError
from foldwise.core.threads import one_openmp_thread
from foldwise.core.words import say
from foldwise.data.cells.labels import positions
from foldwise.data.dataset import Dataset, Inputs
from foldwise.data.splits.folds import Folds
from foldwise.models.grid import BLEND_TRAIN_FOLDS, Grid, Setting, train_sample
from foldwise.models.scorer import Scorer
from foldwise.models.user.feeds import Feed
from foldwise.models.user.needs import feeds_for
from foldwise.models.user.parts import every_part, is_a, is_frozen, tamed
from foldwise.models.user.predictor import Foreign, UserPredictor

MOST_SEARCH_SETTINGS = 2000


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
    """What users' estimators need to know of the run. `labels` holds the user's own value for each class of ours."""

    labels: tuple[Any, ...]
    needs_probabilities: bool
    seed: int
    # Whether an estimator's own cut-off stands, as it does unless the user gives a threshold.
    keeps_cut_off: bool = True


@dataclass(frozen=True)
class UserGrid(Grid):
    """One setting of a user's estimator."""

    estimator: Any
    context: UserContext
    # The caller's setting of scikit-learn, which reaches no other thread or process by itself.
    transform_output: str = "default"

    def fit(self, data: Dataset, setting: int) -> UserPredictor:
        return self._fit(data)[0]

    def cross_validate(self, data: Dataset, folds: Folds, numbers: Sequence[int], scorer: Scorer) -> Arrays:
        """The answer also holds `feed`, each fit's place among `feeds_for`, and any `error` of the first feed.

        `decided` holds the classes that the estimator itself gave the validation rows, where they matter.
        """
        train, validation, kept, feeds, decided = [], [], [], [], []
        extras: Arrays = {}
        for number in numbers:
            fold = folds[number]
            rows = data.take(fold.train)
            predictor, feed, error = self._fit(rows)
            own = predictor.predict_inputs(rows.inputs())
            unseen = predictor.predict_inputs(data.inputs(fold.validation))
            is_cut = scorer.metric.needs == "labels" and self.context.keeps_cut_off
            cut_off = predictor.own_cut_off(rows.inputs()) if is_cut else None
            score = scorer if cut_off is None else replace(scorer, threshold=cut_off)
            seen, met = score.sample(data, fold.train, own), score.sample(data, fold.validation, unseen)
            if scorer.costs is None:  # Costs overrule the estimator's own choice of class.
                met = replace(met, decided=predictor.own_decisions(data.inputs(fold.validation)))
                seen = replace(seen, decided=predictor.own_decisions(rows.inputs())) if is_cut else seen
            train.append([scorer.metric.value(seen)])
            validation.append([scorer.metric.value(met)])
            if data.n_classes > 2 or is_cut:
                decided.append(met.predicted_classes())
            kept.append(unseen)
            feeds.append(feed)
            if feed:
                extras["error"] = np.frombuffer(error.encode(), dtype=np.uint8)
            if number < BLEND_TRAIN_FOLDS:
                extras[f"fitted {number}"] = own[None, train_sample(len(own))]
        if decided:
            extras["decided"] = np.concatenate(decided)
        scores = {"train": np.array(train), "validation": np.array(validation)}
        return {**scores, "predictions": np.concatenate(kept)[None], "feed": np.array(feeds), **extras}

    def predict_inputs(self, train: Dataset, inputs: Inputs) -> Iterator[Floats]:
        yield self.fit(train, 0).predict_inputs(inputs)

    def feed_used(self, data: Dataset, answers: Sequence[Arrays]) -> tuple[Feed, str | None]:
        """The last feed that any fold fell back on, and the error that the user's own columns met, if any."""
        feeds = feeds_for(self.estimator, data)
        if len(feeds) > 1 and not any("feed" in answer for answer in answers):
            # A grid around this one keeps no such record, so it takes another fit to know.
            _, place, error = self._fit(data)
            return feeds[place], error or None
        answer = next((answer for answer in answers if "error" in answer), None)
        if answer is None:
            return feeds[0], None
        return feeds[min(int(answer["feed"].max()), len(feeds) - 1)], answer["error"].tobytes().decode()

    def seconds(self, rows: int, data: Dataset) -> float:
        return 0.01 + 2e-6 * rows * len(data.schema.features)

    @property
    def gives_estimates(self) -> bool:
        return not self.context.labels or hasattr(self.estimator, "predict_proba")

    def _fit(self, data: Dataset) -> tuple[UserPredictor, int, str]:
        """With the first feed that works: its place, and why the user's own columns did not do."""
        if data.time is not None:  # An inner TimeSeriesSplit, or a step that looks back, goes by the order of rows.
            data = data.take(np.argsort(data.time, kind="stable"))
        feeds = feeds_for(self.estimator, data)
        errors: list[Exception] = []
        for place, feed in enumerate(feeds):
            try:
                predictor = self._fit_with(feed, data)
                if len(feeds) > 1:  # Code that cannot read a feed may show it only when it predicts.
                    with_gaps = np.union1d([0, len(data) - 1], np.isnan(data.X).argmax(axis=0))
                    predictor.predict_inputs(data.inputs(with_gaps))
            except Exception as error:
                errors.append(error)
                continue
            if self.context.needs_probabilities and predictor.gives != "estimates":
                raise InputError(say("families.no_probabilities"))
            cause = errors[0].__cause__ or errors[0] if errors else None
            return predictor, place, f"{type(cause).__name__}: {cause}" if cause else ""
        raise errors[0]

    def _fit_with(self, feed: Feed, data: Dataset) -> UserPredictor:
        from sklearn import config_context

        from foldwise.models.user.routing import fitted

        labels = self._labels(data)
        y = np.array(labels)[data.y.astype(np.int64)] if data.n_classes else data.y.copy()
        with one_openmp_thread(), config_context(transform_output=self.transform_output):
            estimator = fitted(self.estimator, feed(data.inputs()), y, data, self.context.seed)
        known = list(estimator.classes_) if data.n_classes else []
        spelt = positions(list(map(str, known)), list(map(str, labels))).tolist()
        places = [labels.index(label) if label in labels else place for label, place in zip(known, spelt, strict=True)]
        if -1 in places:
            raise InputError(say("estimators.other_class", label=known[places.index(-1)]))
        return UserPredictor(
            Foreign(estimator), feed, np.array(places, dtype=np.int64), data.n_classes, self.transform_output
        )

    def _labels(self, data: Dataset) -> tuple[Any, ...]:
        """The user's own, but for XGBoost, which takes only 0, 1, 2... with none left out."""
        labels, parts = self.context.labels, list(every_part(self.estimator))
        if not labels or not any(is_a(part, "XGBModel") for part in parts) or any(map(is_frozen, parts)):
            return labels
        present = np.unique(data.y).astype(np.int64).tolist()
        if sorted(labels[code] for code in present) == list(range(len(present))):
            return labels
        return tuple(present.index(code) if code in present else -1 - code for code in range(len(labels)))


def user_grids(name: str, given: Any, data: Dataset, context: UserContext) -> list[Grid]:
    """A grid for each setting of an estimator or a `Search`, under the user's name for it."""
    from sklearn import get_config
    from sklearn.base import clone

    search = given if isinstance(given, Search) else Search(given, {})
    _check_kind(name, search.estimator, data)
    grids: dict[str, Grid] = {}
    for values, places in search.combinations():
        try:
            estimator = clone(search.estimator)
            estimator = estimator.set_params(**clone(values, safe=False)) if values else estimator
        except ValueError as error:
            raise InputError(say("families.search_parameter", name=name, error=str(error))) from error
        params = {key: _plain_value(value) for key, value in values.items()}
        label = f"{name}({', '.join(f'{key}={value}' for key, value in params.items())})" if params else name
        label = f"{label} #{len(grids) + 1}" if label in grids else label
        setting = Setting(label, params, places)
        grids[label] = UserGrid(
            name,
            next(iter(params), ""),
            (setting,),
            tamed(estimator, context.seed),
            context,
            get_config()["transform_output"],
        )
    if not grids:
        raise InputError(say("families.search_empty", name=name))
    return list(grids.values())


def _check_kind(name: str, estimator: Any, data: Dataset) -> None:
    from sklearn.base import is_classifier, is_regressor

    if isinstance(estimator, type) or not all(hasattr(estimator, m) for m in ("fit", "get_params", "__sklearn_tags__")):
        raise InputError(say("families.not_an_estimator", name=name))
    if is_regressor(estimator) if data.n_classes else is_classifier(estimator):
        raise InputError(say("families.needs_classifier" if data.n_classes else "families.needs_regressor", name=name))


def _plain_value(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return getattr(value, "__name__", None) or repr(value)
