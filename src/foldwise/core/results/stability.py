"""What `drift` answers."""

from dataclasses import dataclass, field
from typing import Literal

from foldwise.core.results.common import Estimate, Requirement, Result

SHIFTED_FROM = 0.1
UNSTABLE_ABOVE = 0.2
# Noise explains a band whose p-value is at least this.
NOISE_LEVEL = 0.05


@dataclass(frozen=True)
class StabilityBin:
    """One bin: an interval closed on the right, a level, or the missing values. An open end is NaN.

    An interval whose ends are equal holds that one value, which the interval below it then leaves out.
    """

    kind: Literal["interval", "level", "missing"]
    label: str
    low: float
    high: float
    reference_count: float
    current_count: float
    reference_share: float
    current_share: float
    psi: float


@dataclass(frozen=True)
class Stability:
    """The population stability index of one column. Where it is NaN, `reason` says why."""

    psi: float
    band: Literal["stable", "shifted", "unstable"] | None
    p_value: float
    bins: list[StabilityBin]
    reason: str | None = None


def may_be_noise(stability: Stability) -> bool:
    """Whether a band other than `stable` could come from the small samples alone."""
    return stability.band in ("shifted", "unstable") and stability.p_value >= NOISE_LEVEL


@dataclass(frozen=True)
class LevelStability:
    """The current rows at one level of `--by`."""

    level: str
    rows: int
    columns: dict[str, Stability]


@dataclass(frozen=True)
class ShiftEffect:
    """What one column's shift does to the score: the current rows, less the same with that column as in training.

    `value` is the change in the mean of `on`, one of the columns of `predict`. `per_row` is the mean size of a row's
    change, which also shows the shifts that cancel in the mean.
    """

    value: float
    per_row: float
    on: str


@dataclass(frozen=True)
class MetricCheck:
    """A metric on the `rows` that have the target: all of them, or those at one `level` of `--by`.

    The `verdict` allows for the noise in both samples, and for the number of checks, as `p_value` does. A
    regression's `auc_above_median` is the AUC with which the predictions tell the targets above their median.
    """

    metric: str
    level: str | None
    rows: int
    estimate: Estimate
    verdict: Literal["worse", "better", "as_expected", "too_few"]
    p_value: float


@dataclass(frozen=True)
class Performance:
    """The model on the current rows that have the `target`. `expected` holds the run's own estimates, by metric."""

    target: str
    source: Literal["test", "validation"]
    expected: dict[str, Estimate]
    checks: list[MetricCheck]


@dataclass(frozen=True)
class Monitoring:
    """What a run adds as the reference. `score` names the first of the columns, unless it was dropped.

    The score is compared with the model's own scores of its training rows (`fitted`) or, where it has learnt them by
    heart, with scores that each row's own target had no part in (`left_out`). A mean is NaN for predicted classes.
    """

    model: str
    score: str
    score_reference: Literal["fitted", "left_out"]
    reference_mean: float
    current_mean: float
    effects: dict[str, ShiftEffect]
    performance: Performance | None


@dataclass(frozen=True, kw_only=True)
class DriftResult(Result):
    """How far each column has moved from a reference sample."""

    kind: Literal["drift"] = "drift"
    # Under `reference` and `current`.
    rows: dict[str, int]
    columns: dict[str, Stability]
    by: list[LevelStability]
    requirements: list[Requirement]
    # What each level of `--by` was compared with: the whole reference or the same level of it, and why.
    against: Literal["whole", "level"] | None = None
    against_reason: str | None = None
    # Whether the levels are periods. None without levels, and in the runs of earlier releases.
    periods: bool | None = None
    # The columns of dates that have only moved on with time. They count in neither the verdict nor `--require`.
    calendar: list[str] = field(default_factory=list)
    monitoring: Monitoring | None = None
