"""What `predict`, `export` and `errors` answer. Their `run` is that of the saved run which they used."""

from dataclasses import dataclass
from typing import Literal

from foldwise.core.results.common import Result
from foldwise.core.results.diagnosis import TagRanking


@dataclass(frozen=True, kw_only=True)
class PredictResult(Result):
    """New rows were written to `out`, with `columns` added after their own.

    `seen_rows` of them are rows that the model was fitted on; None where that cannot be told.
    """

    kind: Literal["predict"] = "predict"
    rows: int
    columns: list[str]
    out: str
    seen_rows: int | None = None


@dataclass(frozen=True, kw_only=True)
class ExportResult(Result):
    """The model was written to `out` in this `form`. It gives `columns`, and `needs` these columns of a table.

    An `unchosen_card` is the scorecard of a run whose model is another.
    """

    kind: Literal["export"] = "export"
    form: Literal["sql", "card", "unchosen_card"]
    out: str
    columns: list[str]
    needs: list[str]


@dataclass(frozen=True, kw_only=True)
class SheetResult(Result):
    """The worst rows were written to `out`, for a person to tag."""

    kind: Literal["errors"] = "errors"
    rows: int
    out: str


@dataclass(frozen=True, kw_only=True)
class TagsResult(TagRanking, Result):
    """A tagged sheet's causes, costliest first."""

    kind: Literal["tags"] = "tags"
