"""What `drift` is asked to do."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.options import byte_size, conditions, names
from foldwise.data.reader import Reading
from foldwise.metrics.population import checked_bins

REQUIRABLE = ("psi", "p_value")


@dataclass(frozen=True)
class DriftOptions:
    """`reference` and `current` are paths, frames or arrays. Every shared column is compared, or only `columns`.

    Numbers and dates are cut at the reference's quantiles into `bins` (10) bins, or numbers at `edges`; text and the
    columns in `categorical` have a bin for each level. `weight` is a column of both tables, or a pair of arrays.
    `by` splits only the current rows. `require` holds conditions such as "psi<=0.2". Files that do not fit in `memory`
    are read in parts, with the same result.
    """

    reference: Any
    current: Any
    _: KW_ONLY
    columns: str | Sequence[str] | None = None
    bins: int | str | None = None
    edges: str | Sequence[float] | None = None
    categorical: str | Sequence[str] | None = None
    weight: Any = None
    by: Any = None
    require: str | Sequence[str] | None = None
    encoding: str | None = None
    sheet: str | None = None
    na: str | float | Sequence[str | float] | None = None
    memory: str | int | None = None

    def __post_init__(self) -> None:
        bins, edges = checked_bins(self.bins, self.edges)
        if self.columns is not None and not names(self.columns):
            raise InputError(say("drift.no_columns_named"))
        if all(isinstance(s, str | os.PathLike) and os.fspath(s) == "-" for s in (self.reference, self.current)):
            raise InputError(say("drift.both_piped"))
        for condition in conditions(self.require):
            if condition.metric not in REQUIRABLE or condition.part != "value":
                raise InputError(say("drift.bad_requirement", condition=condition.text))
        settled = {
            "bins": None if self.bins is None else bins,
            "edges": edges,
            "columns": names(self.columns) or None,
            "categorical": names(self.categorical) or None,
            "require": [condition.text for condition in conditions(self.require)] or None,
            "na": list(self.reading.na) or None,
            "memory": None if self.memory is None else byte_size(self.memory),
        }
        for name, value in settled.items():
            object.__setattr__(self, name, value)

    @property
    def reading(self) -> Reading:
        return Reading(self.encoding, self.sheet, names(self.na))

    @property
    def weights(self) -> tuple[Any, Any]:
        """The reference's weights and the current's, each a name, an array or None."""
        is_pair = isinstance(self.weight, tuple | list) and len(self.weight) == 2
        if is_pair and all(side is None or hasattr(side, "__len__") for side in self.weight):
            return self.weight[0], self.weight[1]
        return self.weight, self.weight
