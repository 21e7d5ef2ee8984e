"""The out-of-fold rows with the largest loss, and the classes most often taken for each other."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Ints
from foldwise.core.decisions import decided_classes
from foldwise.core.results.diagnosis import ConfusedPair, WorstRow
from foldwise.data.dataset import Dataset
from foldwise.data.table import Table
from foldwise.diagnosis.evidence import Evidence
from foldwise.diagnosis.row_losses import RowLosses, mean_by_row, outcomes, row_losses, squared_distance

SAVED_ROWS = 1_000
SHOWN_ROWS = 20
SHOWN_FEATURES = 30
SHOWN_PAIRS = 5
# Whole digits are never rounded away.
SHOWN_DIGITS = 7
# If no error exceeds this share of the target's size, they are all rounding, and no row or segment is weak.
EXACT_FIT = 1e-12
# A user's column with one of these names is renamed in the sheet, so that the tags can always be found again.
OWN_COLUMNS = ("line", "tag", "actual", "predicted", "probability_of_actual", "loss", "error_share")


class JudgedRows(Protocol):
    """Rows and the user's cells for them, as a selection's `Evidence` has them."""

    @property
    def data(self) -> Dataset: ...
    @property
    def table(self) -> Table: ...
    @property
    def classes(self) -> list[str]: ...
    @property
    def positive(self) -> str | None: ...
    @property
    def role_columns(self) -> tuple[str, ...]: ...


@dataclass(frozen=True)
class Errors:
    """The chosen model's losses and predictions, each averaged over a row's repeats, at the cut-off it will use."""

    losses: RowLosses
    prediction: Floats
    threshold: float
    costs: Floats | None = None

    @property
    def decided(self) -> Ints:
        return decided_classes(self.prediction, self.threshold, self.costs)

    @classmethod
    def of(cls, evidence: Evidence) -> "Errors":
        scorer, rows = evidence.scorer, evidence.folds.validation_rows
        if evidence.data.task.has_positive:
            scorer = replace(scorer, threshold=evidence.threshold)
        prediction = evidence.out_of_fold(evidence.chosen)
        losses, y = row_losses(scorer, evidence.data, rows, prediction), evidence.data.y[rows]
        if not evidence.data.task.has_classes and np.abs(prediction - y).max() <= EXACT_FIT * np.abs(y).max():
            losses = replace(losses, loss=np.zeros_like(losses.loss))
        return cls(losses, mean_by_row(rows, prediction), scorer.threshold, scorer.costs)


def worst_frame(evidence: JudgedRows, errors: Errors) -> pl.DataFrame:
    """The worst rows, worst first: our columns, then the user's own cells. Of several files, `file` comes second.

    A run is passed around, so it gets no cell of a column that neither the model nor an option uses.
    """
    data, losses = evidence.data, errors.losses
    # Under 0-1 loss all mistakes tie, and the most confident are the ones to read.
    distance = squared_distance(outcomes(data, losses.rows), errors.prediction)
    order = np.lexsort((-distance, -losses.loss))[:SAVED_ROWS]
    order = order[losses.loss[order] > 0]
    y, prediction = data.y[losses.rows[order]], errors.prediction[order]
    table = evidence.table.take(losses.rows[order])
    own = [pl.Series("line", table.lines, pl.Int64)]
    if table.parts is not None:
        own.append(pl.Series("file", [table.sources[part].name for part in table.parts], pl.String))
    if not data.task.has_classes:
        own += [pl.Series("actual", y), pl.Series("predicted", prediction)]
    else:
        names, actual = class_names(evidence), y.astype(np.int64)
        chances = np.column_stack([1 - prediction, prediction]) if data.task.has_positive else prediction
        own += [
            pl.Series("actual", [names[i] for i in actual], pl.String),
            pl.Series(
                "predicted", [names[i] for i in decided_classes(prediction, errors.threshold, errors.costs)], pl.String
            ),
            pl.Series("probability_of_actual", chances[np.arange(len(y)), actual]),
        ]
    own += [pl.Series("loss", losses.loss[order]), pl.Series("error_share", losses.shares[order])]
    renamed = sheet_names(table)
    used = {feature.name for feature in data.schema.features} | set(evidence.role_columns)
    return pl.DataFrame(own + [column.alias(renamed[column.name]) for column in table.frame if column.name in used])


def empty_frame() -> pl.DataFrame:
    """A `worst_frame` with no rows."""
    return pl.DataFrame(schema={"line": pl.Int64, "loss": pl.Float64, "error_share": pl.Float64})


def worst_rows(evidence: JudgedRows, frame: pl.DataFrame) -> list[WorstRow]:
    """The head of `worst_frame`, for the result."""
    renamed = sheet_names(evidence.table.take([]))
    features = [f.name for f in evidence.data.schema.features[:SHOWN_FEATURES] if f.name in renamed]
    return [
        WorstRow(
            row["line"],
            _shown(row["actual"]),
            _shown(row["predicted"]),
            row["loss"],
            {name: None if row[renamed[name]] is None else str(row[renamed[name]]) for name in features},
        )
        for row in frame.head(SHOWN_ROWS).iter_rows(named=True)
    ]


def confused_pairs(evidence: JudgedRows, errors: Errors) -> list[ConfusedPair]:
    """The commonest mistakes by weight, each with its number of rows and the share of all error that they hold."""
    data, losses = evidence.data, errors.losses
    if not data.task.has_classes:
        return []
    actual, predicted = data.y[losses.rows].astype(np.int64), errors.decided
    wrong = actual != predicted
    cells, cell = np.unique((actual * data.n_classes + predicted)[wrong], return_inverse=True)
    rows, weight, share = (np.bincount(cell, by) for by in (None, losses.weight[wrong], losses.shares[wrong]))
    names = class_names(evidence)
    return [
        ConfusedPair(names[cells[i] // len(names)], names[cells[i] % len(names)], int(rows[i]), float(share[i]))
        for i in np.lexsort((-share, -weight))[:SHOWN_PAIRS]
    ]


def class_names(evidence: JudgedRows) -> list[str]:
    """The labels in the order of the data set's codes, which for two classes puts the positive last."""
    if evidence.data.task.has_positive:
        return sorted(evidence.classes, key=lambda label: label == evidence.positive)
    return evidence.classes


def _shown(value: str | float) -> str:
    if isinstance(value, str):
        return value
    digits = max(SHOWN_DIGITS, len(f"{abs(value):.0f}"))
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def sheet_names(table: Table) -> dict[str, str]:
    """Each column's name in the sheet."""
    names, ours = table.frame.columns, OWN_COLUMNS if table.parts is None else (*OWN_COLUMNS, "file")
    taken = {name.strip().lower() for name in names}
    renamed = {}
    for name in names:
        new = name
        if name.strip().lower().replace(" ", "_") in ours:
            while new.strip().lower() in taken:
                new = f"data.{new}"
            taken.add(new.strip().lower())
        renamed[name] = new
    return renamed
