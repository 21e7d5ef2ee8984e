"""Any family under an exposure: it is fitted to rates, and predicts exposure times a rate.

The exposure is the last column of the encoded rows. Only this file's grid and predictor split it off, so the layers
above see totals alone, and the families see rates alone.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.findings import Finding
from foldwise.core.losses import Loss, exposure_degree
from foldwise.core.results.selection import CoefficientPath
from foldwise.data.dataset import Dataset, Inputs
from foldwise.data.schema import Schema
from foldwise.data.splits.folds import Folds
from foldwise.models.grid import Grid, WrappingGrid, train_sample
from foldwise.models.predictor import Coefficients, Predictor
from foldwise.models.scorer import Scorer


@dataclass(frozen=True)
class Exposed(Predictor, kind="exposed"):
    """The last column, times a model of the `rate` on the others."""

    rate: Predictor

    def predict(self, X: Floats) -> Floats:
        return self.predict_inputs(Inputs(X))

    def predict_inputs(self, inputs: Inputs) -> Floats:
        return _exposure(inputs.X) * self.rate.predict_inputs(_bare(inputs))

    def coefficients(self, schema: Schema) -> Coefficients | None:
        """Those of the rate."""
        return self.rate.coefficients(schema.without_exposure())


def as_rates(data: Dataset, loss: Loss, *, copied: bool = True) -> Dataset:
    """The rows as a family is to see them: under `loss`, these weighted rates have the same best fit as the totals.

    Unless `copied`, `X` is a view that serves for its shape.
    """
    if data.schema.exposure is None:
        return data
    exposure, X = _exposure(data.X), data.X[:, :-1]
    weight = (exposure / exposure.max()) ** exposure_degree(loss) * (1 if data.weight is None else data.weight)
    return replace(
        data,
        X=X.copy() if copied else X,
        y=data.y / exposure,
        schema=data.schema.without_exposure(),
        weight=weight / weight.mean(),
        totals=replace(data, X=exposure[:, None], frame=None),
    )


@dataclass(frozen=True)
class ExposedGrid(WrappingGrid):
    """Its answers are those of `inner`, and hold rates. The scorer turns them into totals."""

    loss: Loss

    @staticmethod
    def around(inner: Grid, loss: Loss) -> "ExposedGrid":
        """`inner` was made for the rows `as_rates`."""
        kind = ThreadedExposedGrid if inner.all_folds_at_once else ExposedGrid
        return kind(inner.family, inner.parameter, inner.settings, inner, loss)

    def fit(self, data: Dataset, setting: int) -> Exposed:
        return Exposed(self.inner.fit(self._rates(data), setting))

    def seconds(self, rows: int, data: Dataset) -> float:
        return self.inner.seconds(rows, as_rates(data, self.loss, copied=False))

    def cross_validation_seconds(self, data: Dataset, folds: Folds) -> float:
        return self.inner.cross_validation_seconds(as_rates(data, self.loss, copied=False), folds)

    def predict_inputs(self, train: Dataset, inputs: Inputs) -> Iterator[Floats]:
        return (_exposure(inputs.X) * rate for rate in self.inner.predict_inputs(self._rates(train), _bare(inputs)))

    @property
    def keeps_models(self) -> bool:
        return self.inner.keeps_models

    def fit_fold(self, train: Dataset, inputs: Inputs, watched: Dataset | None) -> tuple[Iterable[Floats], Arrays]:
        watched = None if watched is None else self._rates(watched)
        rates, kept = self.inner.fit_fold(self._rates(train), _bare(inputs), watched)
        return (_exposure(inputs.X) * rate for rate in rates), kept

    def kept_model(self, kept: Sequence[Arrays], train: Dataset, setting: int) -> Exposed:
        return Exposed(self.inner.kept_model(kept, self._rates(train), setting))

    def fold_model(self, data: Dataset, folds: Folds, answers: Sequence[Arrays], setting: int, number: int) -> Exposed:
        return Exposed(self.inner.fold_model(self._rates(data), folds, answers, setting, number))

    def cross_validate(self, data: Dataset, folds: Folds, numbers: Sequence[int], scorer: Scorer) -> Arrays:
        return self.inner.cross_validate(self._rates(data), folds, numbers, scorer)

    def out_of_fold(self, data: Dataset, folds: Folds, answers: Sequence[Arrays], setting: int) -> Floats:
        rates = self.inner.out_of_fold(as_rates(data, self.loss, copied=False), folds, answers, setting)
        return _exposure(data.X)[folds.validation_rows[: len(rates)]] * rates

    def in_fold(self, data: Dataset, folds: Folds, answers: Sequence[Arrays], setting: int, number: int) -> Floats:
        rows, rates = folds[number].train, as_rates(data, self.loss, copied=False)
        exposure = _exposure(data.X)[rows[train_sample(len(rows))]]
        return exposure * self.inner.in_fold(rates, folds, answers, setting, number)

    def beyond(self, data: Dataset, setting: int) -> Grid | None:
        further = self.inner.beyond(self._rates(data), setting)
        return further and self.around(further, self.loss)

    def omissions(self, data: Dataset) -> Iterator[Finding]:
        return self.inner.omissions(self._rates(data))

    def coefficient_path(self, data: Dataset, folds: Folds, answers: Sequence[Arrays]) -> CoefficientPath | None:
        return self.inner.coefficient_path(self._rates(data), folds, answers)

    def _rates(self, data: Dataset) -> Dataset:
        return as_rates(data, self.loss)


@dataclass(frozen=True)
class ThreadedExposedGrid(ExposedGrid):
    """Around a grid that runs on our own threads."""

    all_folds_at_once = True


def _exposure(X: Floats) -> Floats:
    return np.array(X[:, -1])


def _bare(inputs: Inputs) -> Inputs:
    return replace(inputs, X=inputs.X[:, :-1].copy())
