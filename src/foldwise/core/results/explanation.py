"""What a model leans on, and how its predictions move with those columns."""

import math
from dataclasses import dataclass, field
from typing import Literal

from foldwise.core.arrays import Floats


@dataclass(frozen=True)
class Importance:
    """How much worse the metric gets when the column is shuffled, with a 95% interval. Where NaN, `reason` says why.

    `stand_ins` are the columns that say nearly the same, so that a model could lean on them in its place.
    """

    column: str
    value: float
    low: float = math.nan
    high: float = math.nan
    stand_ins: list[str] = field(default_factory=list)
    reason: str | None = None


@dataclass(frozen=True)
class JointImportance:
    """The same, of `columns` that are shuffled as one."""

    columns: list[str]
    value: float
    low: float = math.nan
    high: float = math.nan


@dataclass(frozen=True)
class Effect:
    """The mean prediction, were every row given each of a column's `values`, or each of a category's `levels`.

    A date is days since 1970. `predictions` has a curve under `prediction`, or under the name of each class that is
    shown. `shares` are those of the rows at or nearest to each point. `missing` has the same keys, for a blank cell.
    """

    column: str
    kind: Literal["number", "date", "category"]
    values: Floats
    levels: list[str]
    shares: Floats
    predictions: dict[str, Floats]
    missing: dict[str, float] = field(default_factory=dict)
    missing_share: float = 0.0


@dataclass(frozen=True)
class Explanation:
    """`importance` is in `metric`, on `rows` rows, largest first. `together` has the columns that stand in for each
    other. `scale` says what the `effects` are of, and `notes` what was sampled or left out.
    """

    metric: str
    rows: int
    importance: list[Importance]
    together: list[JointImportance] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    scale: Literal["value", "probability", "margin", "decision"] = "value"
    notes: list[str] = field(default_factory=list)

    @property
    def ranked(self) -> list[JointImportance]:
        """Each set of stand-ins and each other column that was measured, largest first."""
        alone = [each for each in self.importance if not each.stand_ins]
        every = [*self.together, *(JointImportance([each.column], each.value, each.low, each.high) for each in alone)]
        return sorted((each for each in every if not math.isnan(each.value)), key=lambda each: -each.value)
