"""What can be asked of a study: to predict, and to give and take back its sheet of errors."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from foldwise.core.options import kinds, shared
from foldwise.core.options.declaration import Option, Options


@dataclass(frozen=True)
class PredictOptions(Options):
    """`data` is a path, a frame, an Arrow table or an array."""

    verb = "predict"

    data: Annotated[Any, Option(kinds.TABLE, "reading", argument=True)]
    _: KW_ONLY
    anyway: Annotated[bool, Option(kinds.SWITCH, "reading")] = False
    encoding: shared.Encoding = None
    sheet: shared.Sheet = None
    na: shared.Na = None


@dataclass(frozen=True)
class WritePredictionsOptions(PredictOptions):
    """`data` is a path, a frame, an Arrow table or an array. With `memory`, its rows pass through in batches."""

    out: Annotated[shared.Location, Option(kinds.PATH, "output", required=True)]
    _: KW_ONLY
    memory: shared.Memory = None


@dataclass(frozen=True)
class ErrorsOptions(Options):
    """Each row has its line in the data, its cells, and an empty `tag` column."""

    verb = "errors"

    rows: Annotated[int | None, Option(kinds.whole(1), "reading")] = None


@dataclass(frozen=True)
class TagsOptions(Options):
    """`tagged` is the path of a sheet, or a frame, that came from `errors` and has been tagged."""

    verb = "errors"

    tagged: Annotated[Any, Option(kinds.TABLE.shown_as(""), "reading", argument=True)]
    _: KW_ONLY
    encoding: shared.Encoding = None
    sheet: shared.Sheet = None
