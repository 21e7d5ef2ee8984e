"""The chosen model as a scikit-learn estimator that takes raw rows."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError, UnlikeTrainingWarning
from foldwise.core.threads import one_blas_thread
from foldwise.core.words import say
from foldwise.data.cells.labels import Labels
from foldwise.data.dataset import Dataset, Inputs
from foldwise.data.reader import read_table
from foldwise.data.schema import Schema
from foldwise.data.table import Table
from foldwise.models.inspection import Inspection
from foldwise.models.pipeline import Pipeline
from foldwise.models.predictor import Predictor
from foldwise.models.profile import relearnt

Recipe = Callable[[Dataset], Predictor]


class Model(BaseEstimator):  # type: ignore[misc]
    """Takes a path, a frame or an array with the training table's feature columns, in any order.

    `fit` fits the chosen family and setting to other rows, with the same columns, levels and cut-off. A model that was
    loaded from disk only predicts. Rows that are unlike the training rows are predicted, with a warning.
    """

    def __init__(self, pipeline: Pipeline, recipe: Recipe | None = None) -> None:
        self.pipeline = pipeline
        self.recipe = recipe

    @property
    def schema(self) -> Schema:
        return self.pipeline.schema

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        return np.array([feature.name for feature in self.schema.features], dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.schema.features)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.recipe is None:
            raise InputError(say("families.loaded_cannot_fit"))
        table = read_table(X)
        target = read_table({"y": y, "weight": np.ones(len(table)) if sample_weight is None else sample_weight})
        weight = None if sample_weight is None else target.weights("weight")
        data = Dataset(self.schema.encode(table), self._target(target), self.schema, len(self.pipeline.classes), weight)
        with one_blas_thread():
            predictor = self.recipe(data.take(np.flatnonzero(~np.isnan(data.y) & (target.weights("weight") > 0))))
        self.pipeline = replace(self.pipeline, predictor=predictor, profile=relearnt(self.pipeline.profile, data))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        return self._watched_output(X)

    def score_table(self, table: Table, inspection: Inspection) -> dict[str, NDArray[Any]]:
        """The columns that `foldwise predict` adds. The `inspection` takes the rows in."""
        return self.pipeline.columns(self._output(table, inspection))

    def _watched_output(self, X: Any) -> Floats:
        inspection = Inspection(self.pipeline)
        output = self._output(read_table(X), inspection)
        for finding in inspection.findings():
            warnings.warn(finding.message, UnlikeTrainingWarning, stacklevel=3)
        return output

    def _output(self, table: Table, inspection: Inspection) -> Floats:
        X = self.schema.encode(table)
        inspection.add(table, X)
        with one_blas_thread():
            return self.pipeline.predictor.predict_inputs(Inputs(X, table))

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


class Classifier(ClassifierMixin, Model):  # type: ignore[misc]
    """A `Model` of a class. `classes_` is sorted, and `predict` uses the stored cut-off."""

    @property
    def classes_(self) -> NDArray[Any]:
        return np.array(self.pipeline.labels)

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes_[self.pipeline.decisions(self._watched_output(X))]

    def predict_proba(self, X: Any) -> Floats:
        return self.pipeline.probabilities(self._watched_output(X))

    def _target(self, table: Table) -> Floats:
        known = Labels(np.arange(0), list(self.pipeline.classes), list(self.pipeline.labels))
        given = table.labels("y")
        places = np.array([*(known.find(name) for name in given.names), np.nan])[given.codes]
        return np.asarray(1 - places if self.pipeline.positive == 0 else places)


def model_from(pipeline: Pipeline, recipe: Recipe | None = None) -> Model:
    return Classifier(pipeline, recipe) if pipeline.classes else Regressor(pipeline, recipe)
