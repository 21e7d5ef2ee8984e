"""A model on new rows: the user's own columns, and then the predictions."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import polars as pl

from foldwise.core.arrays import Floats
from foldwise.core.findings import Finding
from foldwise.core.options.study import PredictOptions
from foldwise.core.options.values import byte_size, names
from foldwise.core.words import listing, say
from foldwise.data.cells.spelling import matching_names
from foldwise.data.reader import Reading, read_batches, read_table
from foldwise.data.table import Table

if TYPE_CHECKING:
    from foldwise.models.contributions.explainer import Explainer
    from foldwise.models.estimator import Model

# An explainer costs more to make than one row does to explain. It stays off the model, which users pickle.
_explainers: "WeakKeyDictionary[Model, Explainer]" = WeakKeyDictionary()


class ScoredBatches:
    """The scored rows, in batches that fit in `memory`. The counts and findings are whole once all have been taken.

    A table that is unlike the training rows is judged as a whole, so with `memory` its refusal follows the last batch.
    """

    def __init__(self, model: "Model", options: PredictOptions, memory: int | str | None = None) -> None:
        self._model = model
        self._data = options.data
        self._reading = Reading(options.encoding, options.sheet, names(options.na))
        self._anyway = options.anyway
        self._reasons = options.reasons
        self._level = options.interval
        if self._level is not None:  # Refused before any row is read.
            model.pipeline.ranges_for(self._level)
        self._budget = None if memory is None else byte_size(memory)
        self.rows = 0
        self.seen_rows: int | None = None
        self.columns: list[str] = []
        self.findings: list[Finding] = []

    def __iter__(self) -> Iterator[pl.DataFrame]:
        from foldwise.models.inspection import Inspection
        from foldwise.models.seen import SeenCount

        explainer = explainer_of(self._model) if self._reasons else None
        seen = SeenCount(self._model.schema, self._model.pipeline.seen)
        inspection = Inspection(self._model.pipeline, seen)
        for table in self._tables():
            added: dict[str, Any] = self._model.score_table(table, inspection, self._level)
            if self._budget is None and not self._anyway:
                inspection.refuse_if_unfit()
            if explainer and self._reasons:
                added |= _reason_columns(explainer, self._model.encoded(table), added["prediction"], self._reasons)
            self.rows += len(table)
            self.columns = free_names(list(added), table.frame.columns)
            yield table.frame.hstack([pl.Series(*pair) for pair in zip(self.columns, added.values(), strict=True)])
        if self._budget is not None and not self._anyway:
            inspection.refuse_if_unfit()
        self.seen_rows = seen.count
        self.findings = [*table.findings, *seen.findings(), *inspection.findings()]
        if self.columns != list(added):
            message = say("store.columns_renamed", columns=listing(self.columns))
            self.findings.append(Finding("columns_renamed", "flagged", None, message, {"columns": self.columns}))

    def _tables(self) -> Iterable[Table]:
        if self._budget is None:
            return [read_table(self._data, self._reading)]
        return read_batches(self._data, self._reading, None, self._budget)


def explainer_of(model: "Model") -> "Explainer":
    """Raises InputError if the model cannot give contributions."""
    from foldwise.models.contributions.explainer import Explainer

    if (known := _explainers.get(model)) is None or known.pipeline is not model.pipeline:
        known = _explainers[model] = Explainer.of(model.pipeline)
    return known


def _reason_columns(explainer: "Explainer", X: Floats, predicted: Any, count: int) -> dict[str, pl.Series]:
    """`predicted` is the column `prediction`."""
    classes = explainer.pipeline.classes
    toward = pl.Series(predicted, dtype=pl.Enum(classes)).to_physical().to_numpy() if len(classes) > 2 else None
    names = pl.Series([*(feature.name for feature in explainer.pipeline.schema.features), None])
    places = explainer.reasons(X, count, toward) % len(names)
    return {f"reason_{rank + 1}": names.gather(places[:, rank]) for rank in range(count)}


def free_names(wanted: list[str], taken: list[str]) -> list[str]:
    """`wanted` or, if any is taken, all of them with the first number that makes them free.

    >>> free_names(["prediction", "probability_a"], ["age", "Prediction"])
    ['prediction_2', 'probability_a_2']
    """
    choices = ([f"{name}_{number}" if number > 1 else name for name in wanted] for number in count(1))
    return next(choice for choice in choices if not any(matching_names(name, taken) for name in choice))
