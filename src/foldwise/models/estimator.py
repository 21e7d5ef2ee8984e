"""The chosen model as a scikit-learn estimator that takes raw rows."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError, UnlikeTrainingWarning
from foldwise.core.threads import one_blas_thread
from foldwise.core.words import say
from foldwise.data.cells.labels import Labels, positions
from foldwise.data.dataset import Dataset, Inputs
from foldwise.data.derived import raw_names
from foldwise.data.frames import rows_of
from foldwise.data.intake.amounts import check_exposure, unexposed_rows
from foldwise.data.one_row import EncodedRow
from foldwise.data.reader import read_table
from foldwise.data.schema import Schema
from foldwise.data.table import Table
from foldwise.data.user_frame import UserFrame
from foldwise.models.calibration import calibrated_like
from foldwise.models.contributions.explainer import learn_background
from foldwise.models.inspection import Inspection
from foldwise.models.pipeline import Pipeline
from foldwise.models.predictor import Predictor
from foldwise.models.profile import relearnt
from foldwise.models.scorecard.predictor import card_of
from foldwise.models.seen import remember
from foldwise.models.user.feeds import layouts_in
from foldwise.models.user.predictor import UserPredictor

Recipe = Callable[[Dataset], Predictor]
# A predictor's output, and its own decisions if it makes any.
Answer = tuple[Floats, Ints | None]


class Model(BaseEstimator):  # type: ignore[misc]
    """Takes a path, a frame or an array with the training table's feature columns, in any order.

    It also takes one row as a dict, which is quick, or a list of dicts. Threads may share it to predict.

    `fit` fits the chosen family and setting to other rows, with the same columns, levels, calibration and cut-off.
    A model that was loaded from disk only predicts. Rows unlike the training rows are predicted, with a warning.
    """

    def __init__(self, pipeline: Pipeline, recipe: Recipe | None = None) -> None:
        self.pipeline = pipeline
        self.recipe = recipe

    @property
    def schema(self) -> Schema:
        return self.pipeline.schema

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The columns that rows must have: for a derived feature, those that it is made from."""
        return np.array(raw_names([f.name for f in self.schema.features], self.schema.derived), dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> Self:
        if self.recipe is None:
            raise InputError(say("families.loaded_cannot_fit"))
        table = self._table(X, exposure)
        target = read_table({"y": y, "weight": np.ones(len(table)) if sample_weight is None else sample_weight})
        weight = None if sample_weight is None else target.weights("weight")
        data = Dataset(self.encoded(table), self._target(target), self.schema, len(self.pipeline.classes), weight)
        if layouts := list(layouts_in(self.pipeline.predictor)):
            widest = max(layouts, key=lambda layout: len(layout.columns))
            data = replace(data, frame=UserFrame.of([table], widest, self.schema))
        used = ~np.isnan(data.y) & (target.weights("weight") > 0)
        if self.schema.exposure is not None:
            located, names = self.schema.locate(table)
            used &= ~unexposed_rows(located, names[-1], data.y, used)
        with one_blas_thread():
            train = data.take(np.flatnonzero(used))
            predictor = calibrated_like(self.pipeline.predictor, self.recipe(train))
            background = learn_background(predictor, train)
        seen = remember(self.schema, [(table.take(used), data.X[used])], {})
        self.pipeline = replace(
            self.pipeline,
            predictor=predictor,
            profile=relearnt(self.pipeline.profile, data),
            seen=seen,
            background=background,
            reference=None,
            ranges=None,  # They were the errors of another fit.
        )
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        return self._watched_output(X)[0]

    def _table(self, X: Any, exposure: Any) -> Table:
        if not len(table := read_table(X)):
            raise InputError(say("data.no_rows", source=table.title))
        if exposure is None:
            return table
        if (name := self.schema.exposure) is None:
            raise InputError(say("losses.exposure_unused"))
        values = np.full(len(table), exposure) if np.isscalar(exposure) else exposure
        return table.with_array(table.resolve(name) if table.has(name) else name, values)

    def encoded(self, table: Table) -> Floats:
        """The rows as the predictor takes them."""
        if (name := self.schema.exposure) is None:
            return self.schema.encode(table)
        is_derived = any(each.name == name for each in self.schema.derived)
        if (
            not is_derived
            and not table.has(name)
            and (table.origin != "numpy" or len(table.names) != self.n_features_in_)
        ):
            raise InputError(say("losses.exposure_absent", column=name))
        X = self.schema.encode(table)
        check_exposure(table, name, np.asarray(X[:, -1]))
        return X

    def score_table(self, table: Table, inspection: Inspection, level: float | None = None) -> dict[str, NDArray[Any]]:
        """The columns that `foldwise predict` adds, with intervals at a `level`. The `inspection` takes the rows in."""
        X = self.encoded(table)
        prediction, own = self._output(table, X, inspection)
        columns = self.pipeline.columns(prediction, own)
        if (card := card_of(self.pipeline.predictor)) is not None:
            columns["points"] = card.points(X)
        if level is not None:
            low, high = self.pipeline.ranges_for(level).bounds(X, prediction, level)
            columns |= {"prediction_low": low, "prediction_high": high}
        return columns

    def _watched_output(self, X: Any, exposure: Any = None) -> Answer:
        inspection = Inspection(self.pipeline)
        if (row := self._lone_row(X, exposure)) is not None:
            inspection.add_encoded(row.X, lambda: row.unseen)
            # BLAS starts no threads for one row.
            output = self._answer(Inputs(row.X))
        else:
            table = self._table(X, exposure)
            output = self._output(table, self.encoded(table), inspection)
        for finding in inspection.findings():
            warnings.warn(finding.message, UnlikeTrainingWarning, stacklevel=3)
        return output

    def _lone_row(self, X: Any, exposure: Any) -> EncodedRow | None:
        """One row that came as a dict. None leaves it to a table, which also words any refusal of its exposure."""
        if len(rows := rows_of(X)) != 1 or (reader := self.pipeline.row_reader) is None:
            return None
        name = self.schema.exposure
        if exposure is not None and (name is None or not np.isscalar(exposure)):
            return None
        row = reader.encode(rows[0] if exposure is None else {**rows[0], name: exposure})
        return row if row is not None and (name is None or row.X[0, -1] >= 0) else None

    def _output(self, table: Table, X: Floats, inspection: Inspection) -> Answer:
        inspection.add(table, X)
        with one_blas_thread():
            return self._answer(Inputs(X, table))

    def _answer(self, inputs: Inputs) -> Answer:
        predictor = self.pipeline.predictor
        return predictor.predict_inputs(inputs), predictor.own_decisions(inputs)

    def _target(self, table: Table) -> Floats:
        return table.numbers("y")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        return f"<foldwise {type(self).__name__}: {self.pipeline.predictor.kind} on {self.n_features_in_} columns>"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self)}  # scikit-learn's diagram would print every array.


class Regressor(RegressorMixin, Model):  # type: ignore[misc]
    """A `Model` of a number."""

    def predict(self, X: Any, exposure: Any = None) -> NDArray[Any]:
        """If the model has an exposure, `exposure` may stand for that column: a number for each row, or one for all."""
        return self._watched_output(X, exposure)[0]


class Classifier(ClassifierMixin, Model):  # type: ignore[misc]
    """A `Model` of a class. `classes_` is sorted as scikit-learn sorts it, and `predict` uses the stored cut-off.

    It has `predict_proba` unless it is a user's estimator that has none; that one keeps its `decision_function`.
    """

    # The places, among the pipeline's classes, of those that `fit` last saw.
    _seen: Ints | None = None

    @property
    def classes_(self) -> NDArray[Any]:
        return np.array(self.pipeline.labels)[self._order]

    @property
    def _order(self) -> Ints:
        """The pipeline lists labels of digits by their value, and scikit-learn by their spelling."""
        order = np.argsort(np.array(self.pipeline.labels), kind="stable")
        return order if self._seen is None else order[np.isin(order, self._seen)]

    def predict(self, X: Any) -> NDArray[Any]:
        return np.array(self.pipeline.labels)[self.pipeline.decisions(*self._watched_output(X))]

    @available_if(lambda self: self.pipeline.predictor.gives == "estimates")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        shares = self.pipeline.probabilities(self._watched_output(X)[0])
        kept = shares[:, self._order]
        return kept if kept.shape == shares.shape else kept / kept.sum(axis=1, keepdims=True)

    @available_if(lambda self: self.pipeline.predictor.gives == "margins")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Floats:
        """The estimator's own margins: for `classes_[1]` or, with more than two classes, for each."""
        predictor, table = self.pipeline.predictor, read_table(X)
        assert isinstance(predictor, UserPredictor)
        margins = predictor.margins(Inputs(self.schema.encode(table), table))
        if self.pipeline.positive is None:
            return margins[:, self._order]
        return margins if self._order[-1] == self.pipeline.positive else -margins

    def _target(self, table: Table) -> Floats:
        """Takes on the labels of `y`, since scikit-learn's wrappers fit to 0, 1, 2... in place of the user's."""
        given, pipeline = table.labels("y"), self.pipeline
        if (positions(given.names, pipeline.classes) < 0).any() and set(given.values) <= set(
            range(len(pipeline.labels))
        ):
            ranks = np.argsort(np.argsort(np.array(pipeline.labels), kind="stable")).tolist()
            pipeline = replace(pipeline, classes=tuple(map(str, ranks)), labels=tuple(ranks))
        known = Labels(np.arange(0), list(pipeline.classes), list(pipeline.labels))
        self._seen = np.array([known.find(name) for name in given.names], dtype=np.int64)
        if len(self._seen) == len(pipeline.labels):
            pipeline = replace(pipeline, labels=tuple(given.values[place] for place in np.argsort(self._seen)))
        self.pipeline = pipeline
        places = np.append(self._seen, np.nan)[given.codes]
        return np.asarray(1 - places if pipeline.positive == 0 else places)


def model_from(pipeline: Pipeline, recipe: Recipe | None = None) -> Model:
    return Classifier(pipeline, recipe) if pipeline.classes else Regressor(pipeline, recipe)
