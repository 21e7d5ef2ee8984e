"""What `evaluate` answers, with the worst rows that may go with it."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from foldwise.api.examined import ExaminedOutcome
from foldwise.core.errors import InputError
from foldwise.core.results.common import Comparison, Requirement
from foldwise.core.results.diagnosis import ErrorAnalysis
from foldwise.core.results.scores import EvaluateResult, LevelScores, Scores
from foldwise.core.words import say
from foldwise.store import layout
from foldwise.store.checksums import sealed_table
from foldwise.store.saved import SavedRun


class Evaluation(ExaminedOutcome[EvaluateResult]):
    """What `evaluate` answers. `models["new"].metrics["auc"]` is an estimate with its interval."""

    kind = "evaluate"
    rows: int
    models: dict[str, Scores]
    comparisons: list[Comparison]
    by: list[LevelScores]
    requirements: list[Requirement]
    diagnosis: ErrorAnalysis | None

    def __init__(
        self,
        result: EvaluateResult,
        inputs: Sequence[Path] = (),
        path: Path | None = None,
        worst: pl.DataFrame | SavedRun | None = None,
    ) -> None:
        super().__init__(result, inputs, path)
        self._held = worst

    def _worst(self) -> pl.DataFrame:
        if self._held is None or self.diagnosis is None:
            raise InputError(say("outside.no_worst_rows"))
        return self._held.worst if isinstance(self._held, SavedRun) else self._held

    def _files(self) -> dict[str, bytes]:
        if self.diagnosis is None:
            return super()._files()
        return super()._files() | {layout.ERRORS: sealed_table(self._worst(), self.result)}

    @property
    def passed(self) -> bool:
        """Whether every condition of `require` holds."""
        return all(requirement.holds for requirement in self.requirements)

    def __repr__(self) -> str:
        metric = next(iter(self.result.metrics), self.result.task.headline_metric)
        values = [f"{name!r}: {s.metrics[metric].value:.4g}" for name, s in self.models.items() if metric in s.metrics]
        scores = f"{metric}={{{', '.join(values)}}}" if values else f"models={list(self.models)}"
        return f"Evaluation(task={self.result.task!r}, rows={self.rows}, {scores}, flagged={self._flagged()})"
