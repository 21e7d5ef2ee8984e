"""The Hessian that a Newton fit steps by: which columns it covers, how it is cut up, and what it costs."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.linear.active_set import NewtonSteps
from foldwise.linear.likelihood import Likelihood
from foldwise.linear.penalty import Penalty

# With more coefficients the classes' Hessians are kept apart. Steps are then rougher, but far cheaper. Many classes
# make the whole Hessian dearer and matter less to each other; a fit that has stalled gets it at almost any price.
MOST_COUPLED = 1200
FEW_CLASSES = 12
MOST_COUPLED_OF_MANY_CLASSES = 400
MOST_COUPLED_WHEN_STALLED = 3000
# More columns than this are cut into squares, which bounds the memory.
LARGEST_SQUARE = 3000
# Rough costs, in multiplications of a large matrix product, to weigh a new Hessian against more steps.
COST_OF_A_STEP = 2e6
COST_OF_A_SCORE = 60
COST_OF_A_THIN_PRODUCT = 2
UNCOUPLED_RELUCTANCE = 4  # Their steps are slow even when new, so renewing them gains less.


@dataclass(frozen=True)
class Curvature:
    """Squares along the Hessian's diagonal, and the places of each in the flattened coefficients."""

    covered: Bools
    places: list[Ints]
    squares: list[Floats]
    alpha: float
    cost_in_steps: float

    @classmethod
    def at(
        cls, likelihood: Likelihood, fit: int, point: Floats, covered: Bools, alpha: float, stalled: bool
    ) -> "Curvature":
        n_scores, width = point.shape
        columns = np.flatnonzero(covered)
        usual = MOST_COUPLED if n_scores <= FEW_CLASSES else MOST_COUPLED_OF_MANY_CLASSES
        coupled = n_scores * len(columns) <= (MOST_COUPLED_WHEN_STALLED if stalled else usual)
        places: list[Ints] = []
        squares: list[Floats] = []
        for part in np.array_split(columns, -(-len(columns) // LARGEST_SQUARE)):
            squares.extend(likelihood.hessian(fit, point, part, coupled))
            flat = width * np.arange(n_scores)[:, None] + part
            places.extend(flat.reshape(1, -1) if coupled else flat)
        rows = len(likelihood.matrix)
        grams = max(n_scores * (n_scores - 1) // 2, 1) if coupled else n_scores
        cost = grams * rows * len(columns) * (len(columns) / 2 + COST_OF_A_SCORE / 2)
        step = COST_OF_A_STEP + rows * n_scores * (COST_OF_A_THIN_PRODUCT * width + COST_OF_A_SCORE)
        return cls(covered, places, squares, alpha, cost / step * (1 if coupled else UNCOUPLED_RELUCTANCE))


class Stepper:
    """Proximal Newton steps by one curvature under one penalty. Columns that are not `usable` stay at 0."""

    def __init__(self, curvature: Curvature, point: Floats, penalty: Penalty, usable: Bools) -> None:
        self._penalty = penalty
        self._parts = []
        for places, square in zip(curvature.places, curvature.squares, strict=True):
            kept = usable[places % len(usable)]
            if not kept.all():
                places, square = places[kept], np.ascontiguousarray(square[kept][:, kept])
            columns = places % len(usable)
            support = np.flatnonzero((point.take(places) != 0) | (penalty.l1[columns] == 0))
            self._parts.append((places, penalty.l1[columns], NewtonSteps(square, penalty.l2[columns], support)))

    def step(self, point: Floats, gradient: Floats) -> tuple[Floats, Floats]:
        """The next point, and the change of slope expected there, the ridge's part included."""
        slope = gradient + self._penalty.l2 * point
        target, change = point.flatten(), np.zeros(point.size)
        for places, l1, steps in self._parts:
            target[places], change[places] = steps.step(point.take(places), slope.take(places), l1)
        return target.reshape(point.shape), change.reshape(point.shape)
