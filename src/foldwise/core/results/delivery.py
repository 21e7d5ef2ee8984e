"""What is added to the chosen model for use: prediction intervals, and calibration."""

import math
from dataclasses import dataclass, field
from typing import Literal

from foldwise.core.results.common import Estimate


@dataclass(frozen=True)
class Coverage:
    """The share of the test rows that the intervals at one `level` hold, and their median `width`.

    `by_quartile` is that share in each quarter of the rows, from the lowest predictions up; empty for few rows.
    It `falls_short` if it is further below the level than chance, in the test and out-of-fold rows, explains.
    """

    level: float
    covered: Estimate
    width: float
    by_quartile: list[float] = field(default_factory=list)
    falls_short: bool = False


@dataclass(frozen=True)
class PredictionIntervals:
    """They rest on out-of-fold errors that are worth so many independent `rows`.

    Their width follows the `columns`, the one that matters most first. `coverage` is empty without test rows.
    """

    rows: float
    columns: list[str]
    coverage: list[Coverage]


@dataclass(frozen=True)
class CalibrationSummary:
    """`method` is None where only the base rate was corrected, from the training rows' `training_rate`.

    The log losses are of the out-of-fold rows, weighted to any base rate. Margins have none `before`.
    """

    method: Literal["line", "broken_line", "temperature"] | None
    log_loss_before: float
    log_loss_after: float
    base_rate: float = math.nan
    training_rate: float = math.nan
