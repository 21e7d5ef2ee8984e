"""A scorecard as people read it."""

import math
from dataclasses import dataclass, field
from typing import Literal

from foldwise.core.results.common import Comparison

Dropped = Literal["low_iv", "chance", "collinear", "wrong_sign", "date", "text"]
BinKind = Literal["interval", "levels", "special", "missing", "unseen", "base"]


@dataclass(frozen=True)
class VariableBin:
    """One bin: an interval above `low` and up to `high`, some `levels`, a special code (`low` and `high` both), the
    missing values with any codes for them as `levels`, or the levels that the fitted rows lack. An open end is null.

    `rows` and `positives` are counts of the fitted rows. `share`, the positives' `rate`, `woe` and `iv` follow any
    weights. The woe is `smoothed` in a bin that lacks a class, and 0 in an empty one. A dropped column has no `points`.
    """

    kind: BinKind
    label: str
    low: float
    high: float
    levels: list[str]
    rows: int
    positives: int
    share: float
    rate: float
    woe: float
    iv: float
    smoothed: bool
    points: int | None


@dataclass(frozen=True)
class Variable:
    """A column as the scorecard binned it. One that is not `kept` has the code of why it was `dropped`, and a `reason`.

    `coefficient` multiplies the woe in the log-odds of negative to positive. `psi` holds the test rows against the
    training rows in these bins, and is null without test rows. `trend` is that of the positives' rate. A `note` says
    where `--monotone` overruled the rows or the user's edges.
    """

    column: str
    kept: bool
    iv: float = math.nan
    psi: float = math.nan
    coefficient: float = math.nan
    trend: Literal["rising", "falling", "peak", "valley", "mixed"] | None = None
    dropped: Dropped | None = None
    reason: str | None = None
    note: str | None = None
    bins: list[VariableBin] = field(default_factory=list)


@dataclass(frozen=True)
class CardLine:
    """One line of the card. A card without columns has a single line, of the kind `base`."""

    column: str | None
    kind: BinKind
    label: str
    points: int


@dataclass(frozen=True)
class Card:
    """So many `points` stand for `odds` of negatives to one positive, and `doubling` more for twice those odds.

    A row's points are the sum of one line for each column. At `cut_off`, the odds are those of the card's threshold.
    That applies to the probability. Calling `whole_cut_off` points or fewer positive comes closest to it, and decides
    otherwise for a share `crossing` of the fitted rows. The coefficients are `shrunk` if the rarer class has few rows.
    """

    points: float
    odds: float
    doubling: float
    cut_off: float
    lines: list[CardLine]
    whole_cut_off: int | None
    crossing: float
    shrunk: bool


@dataclass(frozen=True)
class ScorecardSummary:
    """The run's scorecard, whether or not it was `chosen` as the model.

    `cost` holds it against the best other candidate, or the probe, on the out-of-fold rows: in the selection's metric
    and in AUC, as the card's score less the other's. It is empty where no other model was fitted. A `leader`
    is also ahead by 1% of the error.
    """

    chosen: bool
    card: Card
    cost: list[Comparison]
