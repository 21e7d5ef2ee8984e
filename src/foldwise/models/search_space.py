"""Which families run, and in what order."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from foldwise.core.errors import InputError
from foldwise.core.losses import Shape
from foldwise.core.words import listing, say
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.models.exposure import ExposedGrid, as_rates
from foldwise.models.family import BLEND, Family, Tried, families, family_of
from foldwise.models.grid import FamilyOptions, Grid
from foldwise.models.log_target import LogTargetGrid, logged
from foldwise.models.user.family import UserContext, user_grids

MOST_CANDIDATES = 10_000
# Leave-one-out, or over so many folds, refits very often. Past these costs a default family is left out, and a named
# one refused.
MANY_FOLDS = 100
LOO_DEFAULT_SECONDS = 20.0
LOO_MOST_SECONDS = 3600.0


@dataclass(frozen=True)
class SearchSpace:
    """Our own `families`, and the user's `estimators` by name. `memory` bounds the row predictions kept."""

    families: tuple[Family, ...]
    options: FamilyOptions
    context: UserContext
    estimators: Mapping[str, Any] = field(default_factory=dict)
    memory: float = math.inf
    log_target: bool = False

    @property
    def blends(self) -> bool:
        return BLEND in self.families

    def grids(self, data: Dataset, folds: Folds) -> list[tuple[Grid, str | None]]:
        """Each grid, with the reason if it is to be left out."""
        grids = [self._wrapped(grid, data) for grid in self._all_grids(self._as_fitted(data), folds)]
        if (count := sum(len(grid.settings) for grid in grids)) > MOST_CANDIDATES:
            raise InputError(say("families.too_many_candidates", count=count, most=MOST_CANDIDATES))
        # The linear families keep coefficients, and predict on demand. The others cannot, without fitting again.
        kept = sum(len(grid.settings) for grid in grids if not grid.all_folds_at_once)
        needed = 8 * kept * len(folds.validation_rows) * (data.n_classes if data.n_classes > 2 else 1)
        if needed > self.memory:
            raise InputError(say("families.predictions_too_large", needed=needed / 1e6, allowed=self.memory / 1e6))
        if grids and all(self.disobeys(grid.family, data) for grid in grids):
            able = [family.name for family in families().values() if not self.disobeys(family.name, data)]
            tried = listing(dict.fromkeys(grid.family for grid in grids))
            raise InputError(say("monotone.nothing_left", families=tried, able=listing(able, len(able))))
        return [(grid, self._left_out(grid, data, folds)) for grid in grids]

    def further(self, tried: Sequence[Tried], data: Dataset, folds: Folds) -> list[Grid]:
        """What one family asks to try next, given its settings so far, best first."""
        name = tried[0].grid.family
        family = next((each for each in self.families if each.name == name), family_of(name))
        own = [replace(each, grid=each.grid.unwrapped) for each in tried]
        return [self._wrapped(grid, data) for grid in family.further(own, self._as_fitted(data), folds, self.options)]

    def seconds(self, data: Dataset, folds: Folds) -> float:
        """A rough cost of the search before it runs. Racing takes from it about what further settings add."""
        return sum(grid.cross_validation_seconds(data, folds) for grid, why in self.grids(data, folds) if why is None)

    def disobeys(self, family: str, data: Dataset) -> bool:
        """Whether the features have directions that this family, or user's estimator, cannot be held to."""
        return data.schema.is_directed and not family_of(family).is_monotone_under(self.options.loss)

    def _as_fitted(self, data: Dataset) -> Dataset:
        """The rows as the families see them."""
        return logged(data) if self.log_target else as_rates(data, self.options.loss)

    def _wrapped(self, grid: Grid, data: Dataset) -> Grid:
        """A family's grid as the search sees it. Every grid, first or further, passes through here."""
        if data.schema.exposure is not None:
            return ExposedGrid.around(grid, self.options.loss)
        return LogTargetGrid.around(grid, self.options.loss.shape is Shape.QUADRATIC) if self.log_target else grid

    def _left_out(self, grid: Grid, data: Dataset, folds: Folds) -> str | None:
        if self.disobeys(grid.family, data):
            return say("monotone.left_out", family=grid.family)
        return family_of(grid.family).missing() or self._too_slow(grid, data, folds)

    def _all_grids(self, data: Dataset, folds: Folds) -> Iterator[Grid]:
        for family in sorted(self.families, key=lambda family: family.turn):
            if data.task in family.tasks and family.minimises(self.options.loss):
                yield from family.grids(data, folds, self.options)
            elif self.options.named:
                loss = self.options.loss.name
                raise InputError(say("families.does_not_suit", family=family.name, task=data.task.label, loss=loss))
        for name, estimator in self.estimators.items():
            yield from user_grids(name, estimator, data, self.context)

    def _too_slow(self, grid: Grid, data: Dataset, folds: Folds) -> str | None:
        named = self.options.named or grid.family in self.estimators
        seconds = grid.cross_validation_seconds(data, folds)
        many = folds.scheme == "loo" or folds.count > MANY_FOLDS
        if not many or seconds <= (LOO_MOST_SECONDS if named else LOO_DEFAULT_SECONDS):
            return None
        if named:
            raise InputError(say("families.loo_too_slow", family=grid.family, fits=len(folds), hours=seconds / 3600))
        return say("families.loo_left_out", family=grid.family, fits=len(folds))
