"""What `drift` answers."""

from dataclasses import dataclass
from typing import Literal

from foldwise.core.results.common import Requirement, Result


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


@dataclass(frozen=True)
class LevelStability:
    """The current rows at one level of `--by`."""

    level: str
    rows: int
    columns: dict[str, Stability]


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
