"""What `drift` is asked to do."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from foldwise.core.errors import InputError
from foldwise.core.options import kinds, shared
from foldwise.core.options.declaration import Option
from foldwise.core.options.kinds import MOST_BINS, one_of, whole
from foldwise.core.options.values import conditions
from foldwise.core.words import say

REQUIRABLE = ("psi", "p_value")


@dataclass(frozen=True)
class DriftOptions(shared.RunOptions):
    """`reference` and `current` are paths, frames or arrays. Every shared column is compared, or only `columns`.

    Numbers and dates are cut at the reference's quantiles; text has a bin for each level. `weight` is a column of both
    tables, or a pair of arrays. Files that do not fit in `memory` are read in parts, with the same result.

    `reference` may also be a study, or the folder of one. Its model's score then comes first, followed by the model's
    columns, each with its effect on the score. If `current` has the target, the metric is held against the test's.
    """

    verb = "drift"

    reference: Annotated[Any, Option(kinds.TABLE.shown_as("REFERENCE"), "columns", argument=True)]
    current: Annotated[Any, Option(kinds.TABLE.shown_as("CURRENT"), "columns", argument=True)]
    _: KW_ONLY
    columns: shared.Columns = None
    drop: shared.Columns = None
    categorical: shared.Columns = None
    weight: shared.Column = None
    by: shared.Column = None
    against: Annotated[str | None, Option(one_of(("whole", "level")), "columns")] = None

    bins: Annotated[int | None, Option(whole(2, MOST_BINS), "judging")] = None
    edges: Annotated[str | Sequence[float] | None, Option(kinds.EDGES, "judging")] = None
    require: shared.Require = None

    trust: Annotated[shared.Names, Option(kinds.NAMES.shown_as("TYPE"), "reading")] = None

    def check_together(self) -> None:
        if self.bins is not None and self.edges is not None:
            raise InputError(say("drift.bins_and_edges"))
        if self.against is not None and self.by is None:
            raise InputError(say("options.needs", first="--against", second="--by"))
        if self.columns is not None and not self.columns:
            raise InputError(say("drift.no_columns_named"))
        if all(isinstance(s, str | os.PathLike) and os.fspath(s) == "-" for s in (self.reference, self.current)):
            raise InputError(say("drift.both_piped"))
        for condition in conditions(self.require):
            if condition.metric not in REQUIRABLE or condition.part != "value":
                raise InputError(say("drift.bad_requirement", condition=condition.text))

    @property
    def weights(self) -> tuple[Any, Any]:
        """The reference's weights and the current's, each a name, an array or None."""
        is_pair = isinstance(self.weight, tuple | list) and len(self.weight) == 2
        if is_pair and all(side is None or hasattr(side, "__len__") for side in self.weight):
            return self.weight[0], self.weight[1]
        return self.weight, self.weight
