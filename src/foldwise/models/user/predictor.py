"""A user's own scikit-learn estimator as a predictor."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit, softmax

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.threads import one_openmp_thread
from foldwise.core.words import say
from foldwise.data.schema import Schema
from foldwise.models.predictor import Part, Predictor, among_all_classes

Form = Literal["matrix", "pandas", "pandas_categories", "polars"]
# A category's rarer levels share the all-zero code.
MOST_ONE_HOT_LEVELS = 200


@dataclass(frozen=True)
class Foreign:
    """Marks an object that is not plain data, and so is stored through skops."""

    estimator: Any


@dataclass(frozen=True)
class Feed(Part, kind="feed"):
    """How rows reach the estimator: as a frame with the user's own columns, or as a matrix with one-hot categories.

    In a matrix, a missing number becomes `fill`, which is NaN for an estimator that copes by itself.
    """

    schema: Schema
    form: Form
    fill: Floats

    def __call__(self, X: Floats) -> Any:
        if self.form == "matrix":
            filled = np.where(np.isnan(X), self.fill, X)
            return np.hstack(
                [
                    X[:, [j]] == np.arange(min(len(feature.levels), MOST_ONE_HOT_LEVELS))
                    if feature.kind == "category"
                    else filled[:, [j]]
                    for j, feature in enumerate(self.schema.features)
                ],
                dtype=np.float64,
            )
        frame = self.schema.decode(X)
        if self.form == "polars":
            return frame
        import pandas as pd

        columns: dict[str, Any] = {column.name: column.to_numpy() for column in frame}
        if self.form == "pandas_categories":
            categories = (feature for feature in self.schema.features if feature.kind == "category")
            columns |= {f.name: pd.Categorical(columns[f.name], sorted(f.levels)) for f in categories}
        return pd.DataFrame(columns)


@dataclass(frozen=True)
class UserPredictor(Predictor, kind="user"):
    """`classes` gives, for each of the estimator's `classes_`, its place among our `n_classes`."""

    fitted: Foreign
    feed: Feed
    classes: Ints
    n_classes: int

    def predict(self, X: Floats) -> Floats:
        """Raises InputError where the estimator fails on these rows, which is no fault of ours."""
        try:
            with one_openmp_thread():
                prediction = self._predict(self.feed(X))
        except Exception as error:
            raise InputError(say("families.cannot_predict", error=f"{type(error).__name__}: {error}")) from error
        if not np.isfinite(prediction).all():
            raise InputError(say("families.not_finite"))
        return prediction

    def _predict(self, rows: Any) -> Floats:
        if self.n_classes == 0:
            return np.asarray(self.fitted.estimator.predict(rows), dtype=np.float64).reshape(len(rows))
        return among_all_classes(_class_scores(self.fitted.estimator, rows), self.classes, self.n_classes)


def _class_scores(estimator: Any, rows: Any) -> Floats:
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(rows), dtype=np.float64)
    if not hasattr(estimator, "decision_function"):
        return np.asarray(np.asarray(estimator.predict(rows))[:, None] == estimator.classes_, dtype=np.float64)
    # Squashing keeps the order of the rows, and puts the estimator's own boundary at one half.
    margin = np.asarray(estimator.decision_function(rows), dtype=np.float64)
    return softmax(margin, axis=1) if margin.ndim == 2 else expit(np.column_stack([-margin, margin]))
