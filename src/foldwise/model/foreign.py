"""A user's own scikit-learn estimator as a predictor."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit, softmax

from foldwise.arrays import Floats, Ints
from foldwise.data.schema import Schema
from foldwise.model.predictor import Part, Predictor, among_all_classes
from foldwise.threads import one_openmp_thread

Form = Literal["matrix", "pandas", "polars"]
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

        return pd.DataFrame({column.name: column.to_numpy() for column in frame})


@dataclass(frozen=True)
class UserPredictor(Predictor, kind="user"):
    """`classes` gives, for each of the estimator's `classes_`, its place among our `n_classes`."""

    fitted: Foreign
    feed: Feed
    classes: Ints
    n_classes: int

    def predict(self, X: Floats) -> Floats:
        estimator, rows = self.fitted.estimator, self.feed(X)
        with one_openmp_thread():
            if self.n_classes == 0:
                return np.asarray(estimator.predict(rows), dtype=np.float64).reshape(len(X))
            return among_all_classes(_class_scores(estimator, rows), self.classes, self.n_classes)


def _class_scores(estimator: Any, rows: Any) -> Floats:
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(rows), dtype=np.float64)
    if not hasattr(estimator, "decision_function"):
        return np.asarray(np.asarray(estimator.predict(rows))[:, None] == estimator.classes_, dtype=np.float64)
    # Squashing keeps the order of the rows, and puts the estimator's own boundary at one half.
    margin = np.asarray(estimator.decision_function(rows), dtype=np.float64)
    return softmax(margin, axis=1) if margin.ndim == 2 else expit(np.column_stack([-margin, margin]))
