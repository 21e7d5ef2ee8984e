"""Early stopping, for the families whose longer fits pass through their shorter ones."""

from abc import ABC
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.models.grid import FamilyOptions, Grid, scouting_fold

# A fold must validate so many rows to say when a fit should stop. Other grids have a set length.
LEAST_WATCHED_ROWS = 300
MOST_WATCHED_FOLDS = 100
# A check must remove this share of the loss for a fit to go on. Effort lowers it.
LEAST_GAIN = 0.002
# Watched rows as few as this are too noisy to stop at their first check without a gain.
FEW_WATCHED_ROWS = 1000
LEAST_CHECKS = 3


def least_gain(folds: Folds, options: FamilyOptions) -> float | None:
    """None where no fold can say when to stop."""
    watched = len(folds) <= MOST_WATCHED_FOLDS and len(folds[scouting_fold(folds)].validation) >= LEAST_WATCHED_ROWS
    return LEAST_GAIN / options.effort if watched else None


@dataclass(frozen=True)
class Watch:
    """A fit stops at the first of `checks` by which these `rows` have gained under `least_gain` of their loss."""

    rows: Dataset
    checks: Sequence[int]
    least_gain: float

    def has_stalled(self, losses: Sequence[float]) -> bool:
        """By the `losses` at the checks so far."""
        recent = 2 if len(self.rows) < FEW_WATCHED_ROWS else 1
        return len(losses) >= LEAST_CHECKS and min(losses[-recent:]) >= (1 - self.least_gain) * min(losses[:-recent])


@dataclass(frozen=True)
class StoppingGrid(Grid, ABC):
    """Its `parameter` is a fit's length. With a `least_gain`, the first fold to run says how many are worth trying.

    `is_open` says that a longer fit than the last setting's may be better.
    """

    least_gain: float | None = field(default=None, kw_only=True)
    is_open: bool = field(default=True, kw_only=True)

    @property
    def lengths(self) -> list[int]:
        return [setting.params[self.parameter] for setting in self.settings]

    @property
    def stops_early(self) -> bool:
        return self.least_gain is not None

    @property
    def keeps_models(self) -> bool:
        return True

    def only(self, setting: int) -> Self:
        """Its length is settled, so it costs all of it."""
        return replace(super().only(setting), least_gain=None)

    def first(self, count: int) -> Self:
        return replace(self, settings=self.settings[:count], least_gain=None, is_open=count == len(self.settings))

    def on_edge(self, setting: int) -> bool:
        return self.is_open and setting == len(self.settings) - 1

    def watch(self, rows: Dataset | None) -> Watch | None:
        return None if rows is None or self.least_gain is None else Watch(rows, self.lengths, self.least_gain)
