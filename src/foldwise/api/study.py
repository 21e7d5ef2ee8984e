"""What `select` answers, with the model and the rows that go with it."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from foldwise.api.contributions import Contributions, contributions_of
from foldwise.api.examined import ExaminedOutcome
from foldwise.api.export import export, sql_of
from foldwise.api.predict import ScoredBatches
from foldwise.api.scorecard import card_frame, variables_frame
from foldwise.core.errors import SeenRowsWarning, UnlikeTrainingWarning
from foldwise.core.findings import Finding
from foldwise.core.options.export import ExportOptions, SqlOptions
from foldwise.core.options.signatures import in_language, method_taking
from foldwise.core.options.study import (
    NewRowsOptions,
    PredictOptions,
    WritePredictionsOptions,
)
from foldwise.core.results.actions import ExportResult, PredictResult
from foldwise.core.results.common import Comparison, Estimate
from foldwise.core.results.diagnosis import Diagnosis
from foldwise.core.results.scores import Scores
from foldwise.core.results.selection import Candidate, SelectResult, Threshold
from foldwise.store.contents import Contents, contents_files
from foldwise.store.files import expanded
from foldwise.store.seen_notes import as_metadata, leave_beside, seen_note
from foldwise.store.tables import write_table

if TYPE_CHECKING:
    from foldwise.models.estimator import Model

LEADERBOARD = {
    "name": pl.String,
    "family": pl.String,
    "cv": pl.Float64,
    "se": pl.Float64,
    "train": pl.Float64,
    "verdict": pl.String,
    "tied_with_best": pl.Boolean,
    "status": pl.String,
    "reason": pl.String,
}


class Study(ExaminedOutcome[SelectResult]):
    """What `select` answers. `model` is the fitted model; the JSON's key of that name is `result.model`."""

    kind = "select"
    metric: str
    candidates: list[Candidate]
    chosen: Candidate
    best: Candidate
    simplest: Candidate
    trivial: Candidate
    comparisons: list[Comparison]
    estimate: Estimate
    test: Scores | None
    threshold: Threshold
    diagnosis: Diagnosis

    def __init__(
        self, result: SelectResult, contents: Contents, inputs: Sequence[Path] = (), path: Path | None = None
    ) -> None:
        super().__init__(result, inputs, path)
        self._contents = contents
        # The rounds that have since taken this study's split, in this process.
        self._later_readers: set[str] = set()

    @property
    def model(self) -> "Model":
        """The chosen model: a scikit-learn estimator that takes raw rows."""
        with in_language(self.lang):
            return self._contents.model

    @property
    def predictions(self) -> pl.DataFrame:
        """The chosen model's predictions for the out-of-fold rows and the test rows."""
        with in_language(self.lang):
            return self._contents.predictions

    @property
    def leaderboard(self) -> pl.DataFrame:
        """The candidates by their `cv`, best first. Those that have none come last."""
        columns: dict[str, Any] = {name: [getattr(c, name) for c in self.candidates] for name in LEADERBOARD}
        board = pl.DataFrame(columns, schema=LEADERBOARD).fill_nan(None)
        board = board.with_columns(chosen=pl.col("name") == self.chosen.name)
        # Among exact ties the rule's own winner leads.
        order = ["cv", pl.col("name") != self.best.name]
        return board.sort(
            order, descending=[self.result.better == "higher", False], nulls_last=True, maintain_order=True
        )

    @property
    def scorecard(self) -> pl.DataFrame:
        """The card, with a row for each bin. It is the model only if `result.scorecard.chosen`."""
        with in_language(self.lang):
            return card_frame(self.result)

    @property
    def variables(self) -> pl.DataFrame:
        """Each column's IV and PSI under the scorecard's bins, and why it was dropped if it was."""
        with in_language(self.lang):
            return variables_frame(self.result)

    @method_taking(PredictOptions)
    def predict(self, options: PredictOptions) -> pl.DataFrame:
        """The table's own columns, then `prediction` and each class's `probability_<label>`. Findings are warnings.

        With `interval`, a regression adds `prediction_low` and `prediction_high`. A scorecard adds `points`.
        """
        scoring = ScoredBatches(self.model, options)
        (frame,) = scoring
        _warn(scoring.findings)
        return frame

    @method_taking(NewRowsOptions)
    def contributions(self, options: NewRowsOptions) -> Contributions:
        """`base` and each feature's Shapley value, which add up to the row's prediction on the frame's `scale`.

        With more than two classes there is a row for each `row` and `class`. Findings are warnings.
        """
        frame, findings = contributions_of(self.model, options)
        _warn(findings)
        return frame

    @method_taking(WritePredictionsOptions)
    def write_predictions(self, options: WritePredictionsOptions) -> PredictResult:
        """What `predict` gives, as a CSV, TSV, Parquet or Excel file."""
        file = expanded(options.out)
        self._spare(file, [options.data])
        scoring = ScoredBatches(self.model, options, options.memory)
        write_table(file, scoring, metadata=lambda: as_metadata(seen_note(scoring.columns, scoring.findings)))
        leave_beside(file, seen_note(scoring.columns, scoring.findings))
        return PredictResult(
            run=self.run,
            findings=scoring.findings,
            rows=scoring.rows,
            columns=scoring.columns,
            out=str(options.out),
            seen_rows=scoring.seen_rows,
        )

    @method_taking(SqlOptions)
    def to_sql(self, options: SqlOptions) -> str:
        """One SELECT that gives the columns which `predict` adds, for each row of a database's table.

        A model that SQL cannot hold, such as one that reads free text, is refused.
        """
        return sql_of(self, options).text

    @method_taking(ExportOptions)
    def export(self, options: ExportOptions) -> ExportResult:
        """The model as SQL, or the scorecard as a spreadsheet."""
        file = expanded(options.out)
        self._spare(file)
        return export(self, file, options)

    def _worst(self) -> pl.DataFrame:
        return self._contents.worst

    def _files(self) -> dict[str, bytes]:
        files, findings = contents_files(self._contents, self.result)
        known = {finding.code for finding in self.findings}
        self.result = replace(self.result, findings=[*self.findings, *(f for f in findings if f.code not in known)])
        return files | super()._files()

    def __repr__(self) -> str:
        estimate = self.estimate
        headline = f"{self.metric}={estimate.value:.4g} [{estimate.low:.4g}, {estimate.high:.4g}] by {estimate.method}"
        verdict = self.diagnosis.verdict
        return f"Study(chosen={self.chosen.name!r}, {headline}, verdict={verdict!r}, flagged={self._flagged()})"


def _warn(findings: list[Finding]) -> None:
    from foldwise.models.inspection import CODES

    kinds = {"seen_rows": SeenRowsWarning, **dict.fromkeys(CODES, UnlikeTrainingWarning)}
    for finding in findings:
        if finding.status == "flagged":
            warnings.warn(finding.message, kinds.get(finding.code), stacklevel=4)
