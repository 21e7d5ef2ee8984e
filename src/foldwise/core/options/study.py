"""What can be asked of a study: to predict and explain, and to give and take back its sheet of errors."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from foldwise.core.errors import InputError
from foldwise.core.options import kinds, shared
from foldwise.core.options.declaration import Option, Options, flag
from foldwise.core.words import say

MOST_REASONS = 100


@dataclass(frozen=True)
class NewRowsOptions(Options):
    """`data` is a path, a frame, an Arrow table or an array."""

    verb = "predict"

    data: Annotated[Any, Option(kinds.TABLE, "reading", argument=True)]
    _: KW_ONLY
    anyway: Annotated[bool, Option(kinds.SWITCH, "reading")] = False
    encoding: shared.Encoding = None
    sheet: shared.Sheet = None
    na: shared.Na = None


@dataclass(frozen=True)
class PredictOptions(NewRowsOptions):
    """`data` is a path, a frame, an Arrow table or an array."""

    _: KW_ONLY
    interval: Annotated[float | None, Option(kinds.share("LEVEL"), "output")] = None
    reasons: Annotated[int | None, Option(kinds.whole(1, MOST_REASONS), "output")] = None


@dataclass(frozen=True)
class WritePredictionsOptions(PredictOptions):
    """`data` is a path, a frame, an Arrow table or an array. With `memory`, its rows pass through in batches."""

    out: Annotated[shared.Location, Option(kinds.PATH, "output", required=True)]
    _: KW_ONLY
    memory: shared.Memory = None


Rows = Annotated[int | None, Option(kinds.whole(1), "reading")]


@dataclass(frozen=True, kw_only=True)
class SheetOptions(Options):
    verb = "errors"

    columns: shared.Columns = None
    data: Annotated[Any, Option(kinds.TABLE, "columns")] = None
    encoding: shared.Encoding = None
    sheet: shared.Sheet = None

    def check_together(self) -> None:
        for name in ("data", "encoding", "sheet"):
            if getattr(self, name) is not None and not self.columns:
                raise InputError(say("options.needs", first=flag(name), second="--columns"))


@dataclass(frozen=True)
class ErrorsOptions(SheetOptions):
    """Each row has its line in the data, the cells that the run holds, and an empty `tag` column."""

    rows: Rows = None


@dataclass(frozen=True)
class WriteErrorsOptions(SheetOptions):
    """A sheet that already has tags is never overwritten."""

    out: Annotated[shared.Location, Option(kinds.PATH, "output")]
    rows: Rows = None


@dataclass(frozen=True)
class TagsOptions(Options):
    """`tagged` is the path of a sheet, or a frame, that came from `errors` and has been tagged."""

    verb = "errors"

    tagged: Annotated[Any, Option(kinds.TABLE.shown_as(""), "reading", argument=True)]
    _: KW_ONLY
    encoding: shared.Encoding = None
    sheet: shared.Sheet = None
