"""How much diagnosis does, so that it takes no longer than the selection. Plans rest on formulas, never the clock."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

# Even the cheapest selection may spend so long, which buys a small table its whole diagnosis.
LEAST_SECONDS = 0.6
# Parts of the allowance. The learning curve also gets what the segments do not need.
LEARNING_PART, COMPLEXITY_PART, SEGMENTS_PART = 0.6, 0.15, 0.2

SHARES = (1 / 2, 1 / 4, 1 / 8, 1 / 16)
MOST_FOLDS = 10
ENOUGH_FOLDS = 3
# The largest subset is not shrunk below this to save time.
LARGE_SUBSET_ROWS = 2_000
LEAST_SHARE = 1 / 32

# One search with all its shuffles, and the next that finds nothing.
SECONDS_A_CELL = 2.5e-6
LEAST_SEARCHED_ROWS, MOST_SEARCHED_ROWS = 3_000, 20_000
LEAST_SEARCHED_COLUMNS, MOST_SEARCHED_COLUMNS = 50, 500


@dataclass(frozen=True)
class Plan:
    """In so many folds, fit two subsets at each of these shares of the training rows. A share of 1 is fitted once."""

    folds: int
    shares: tuple[float, ...]

    def seconds(self, rows: int, fit_seconds: Callable[[int], float]) -> float:
        return self.folds * sum((1 if share == 1 else 2) * fit_seconds(round(share * rows)) for share in self.shares)


def plan_learning(budget: float, folds: int, rows: int, fit_seconds: Callable[[int], float], refit_all: bool) -> Plan:
    """The fullest plan that fits: first a size is given up, then folds, then the larger sizes. Else the cheapest."""
    plans = [Plan(count, SHARES[:sizes]) for count in range(folds, ENOUGH_FOLDS - 1, -1) for sizes in (4, 3)]
    plans += [Plan(count, SHARES[:sizes]) for count in range(min(folds, 2), 0, -1) for sizes in (4, 3, 2)]
    plans += [Plan(1, (top, top / 2, top / 4)) for top in _halvings(SHARES[0], rows)]
    if refit_all:
        plans = [Plan(plan.folds, (1.0, *plan.shares)) for plan in plans]
    cheapest = min(plans, key=lambda plan: plan.seconds(rows, fit_seconds))
    return next((plan for plan in plans if plan.seconds(rows, fit_seconds) <= budget), cheapest)


def plan_complexity(budget: float, most: Plan, rows: int, fit_seconds: Callable[[int], float]) -> Plan | None:
    """The largest size of `most` in as many of its folds as fit, or a smaller size in one; None if nothing fits."""
    share = next(share for share in most.shares if share < 1)
    plans = [Plan(count, (share,)) for count in range(most.folds, 0, -1)]
    plans += [Plan(1, (smaller,)) for smaller in _halvings(share, rows)]
    return next((plan for plan in plans if plan.seconds(rows, fit_seconds) <= budget), None)


def learning_seconds(allowance: float, cells: int) -> float:
    """The learning curve's part of the allowance, for a table of so many cells."""
    return LEARNING_PART * allowance + max(0.0, SEGMENTS_PART * allowance - SECONDS_A_CELL * cells)


def _halvings(share: float, rows: int) -> Iterator[float]:
    while (share := share / 2) >= LEAST_SHARE and share * rows >= LARGE_SUBSET_ROWS:
        yield share


def plan_segments(budget: float, rows: int, columns: int) -> tuple[int, int]:
    """How many rows and columns to search."""
    cells = int(budget / SECONDS_A_CELL)
    rows = min(rows, MOST_SEARCHED_ROWS, max(LEAST_SEARCHED_ROWS, cells // max(columns, 1)))
    return rows, min(columns, MOST_SEARCHED_COLUMNS, max(LEAST_SEARCHED_COLUMNS, cells // rows))
