"""What a study and an evaluation both offer: the sheet of worst rows with its tags, and the columns' importance."""

from abc import ABC, abstractmethod
from typing import Any

import polars as pl

from foldwise.api.outcomes import Held, Outcome
from foldwise.core.errors import InputError
from foldwise.core.options.signatures import in_language, method_taking
from foldwise.core.options.study import ErrorsOptions, TagsOptions, WriteErrorsOptions
from foldwise.core.results.actions import SheetResult, TagsResult
from foldwise.core.results.explanation import Explanation
from foldwise.core.words import say
from foldwise.data.reader import Reading, read_table
from foldwise.store.files import expanded
from foldwise.store.tables import write_table

IMPORTANCE: dict[str, Any] = {
    "column": pl.String,
    "value": pl.Float64,
    "low": pl.Float64,
    "high": pl.Float64,
    "stand_ins": pl.List(pl.String),
}


class ExaminedOutcome(Outcome[Held], ABC):
    """The outcome of a verb that looks into one model."""

    explanation: Explanation | None

    @property
    def importance(self) -> pl.DataFrame:
        """How much worse the metric gets when each column is shuffled, with 95% intervals. The largest come first."""
        if self.explanation is None:
            with in_language(self.lang):
                raise InputError(say("explanation.absent"))
        rows = [{name: getattr(each, name) for name in IMPORTANCE} for each in self.explanation.importance]
        return pl.DataFrame(rows, schema=IMPORTANCE).fill_nan(None)

    @abstractmethod
    def _worst(self) -> pl.DataFrame: ...

    @method_taking(ErrorsOptions)
    def errors(self, options: ErrorsOptions) -> pl.DataFrame:
        """The worst rows; a study's are out of fold."""
        return self._sheet(options)

    @method_taking(WriteErrorsOptions)
    def write_errors(self, options: WriteErrorsOptions) -> SheetResult:
        """What `errors` gives, as a sheet to tag in Excel."""
        frame, file = self._sheet(options), expanded(options.out)
        self._spare(file, [options.data, *([self.run.options.get("data")] if options.columns else [])])
        write_table(file, [frame], for_people=True)
        return SheetResult(run=self.run, findings=[], rows=len(frame), out=str(options.out))

    def _sheet(self, options: ErrorsOptions | WriteErrorsOptions) -> pl.DataFrame:
        from foldwise.api.sheet_columns import with_columns
        from foldwise.diagnosis.tags import SHEET_ROWS, sheet_frame

        return sheet_frame(with_columns(self._worst(), self.run, options), options.rows or SHEET_ROWS)

    @method_taking(TagsOptions)
    def rank_tags(self, options: TagsOptions) -> TagsResult:
        """The tags, by the share of all error that they account for."""
        from foldwise.diagnosis.tags import rank_tags

        table = read_table(options.tagged, Reading(options.encoding, options.sheet))
        return TagsResult(run=self.run, findings=table.findings, **vars(rank_tags(self._worst(), table)))
