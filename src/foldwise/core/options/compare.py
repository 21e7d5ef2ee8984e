"""What `compare` is asked to do."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from foldwise.core.options import kinds, shared
from foldwise.core.options.declaration import Option, Options


@dataclass(frozen=True)
class CompareOptions(Options):
    """`first` and `second` are studies, or the folders that they were saved in. `metric` also takes a `Metric`."""

    verb = "compare"

    first: Annotated[Any, Option(kinds.as_given("RUN_A"), "reading", argument=True)]
    second: Annotated[Any, Option(kinds.as_given("RUN_B"), "reading", argument=True)]
    _: KW_ONLY
    metric: Annotated[Any, Option(kinds.as_given("NAME"), "judging")] = None
    out: Annotated[shared.Location | None, Option(kinds.PATH.shown_as("FOLDER"), "output", recorded=False)] = None
    overwrite: Annotated[bool, Option(kinds.SWITCH, "output", recorded=False)] = False
    lang: shared.Language = None
