"""One fit's way down the log loss: proximal Newton steps with exact gradients and a Hessian that may be old.

An old or borrowed Hessian changes the number of steps, never the optimum. A fit is a generator that yields the points
where it needs the loss and the gradient, so that its caller can serve all folds with one matrix product.
"""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Bools, Floats
from foldwise.linear.curvature import Curvature, Stepper
from foldwise.linear.likelihood import Likelihood

MOST_STEPS = 500
SHORTEST_STEP = 1e-10
LONGEST_STEP = 10.0  # Times the size of the coefficients.
ROUNDING = 1e-13
REMEMBERED_STEPS = 12
# A fresh Hessian needs this many steps for an alpha. More are charged to it, until they would pay for a new one.
FREE_STEPS = 2
OLDEST_HESSIAN = 20.0  # The factor by which alpha may fall before the Hessian is renewed in any case.
# Under an L1 penalty the Hessian covers the columns in use, and this many of those nearest to entering.
SPARE_COLUMNS = 24
# With no penalty, steps that keep moving the log-odds this far, and gain next to nothing, are on their way to infinity.
RUNAWAY_MOVE = 0.1
RUNAWAY_GAIN = 1e-9
RUNAWAY_STEPS = 3

Search = Generator[Floats, tuple[float, Floats], None]


@dataclass(frozen=True)
class Visit:
    """A point with its mean loss and that loss's gradient."""

    point: Floats
    loss: float
    gradient: Floats


class Fit:
    """The state of one fold along the path. `scale` turns a coefficient into the one that is penalised."""

    def __init__(
        self, likelihood: Likelihood, number: int, start: Floats, scale: Floats, usable: Bools, l1_ratio: float
    ) -> None:
        self.point, self.converged, self.separable = start, False, False
        self._likelihood, self._number = likelihood, number
        self._scale, self._usable, self._l1_ratio = scale, usable, l1_ratio
        self._solved: list[tuple[float, Floats]] = []
        self._curvature: Curvature | None = None
        self._loss, self._debt = np.inf, 0.0

    def solve(self, alpha: float, tolerance: float, shared: list[Curvature]) -> Search:
        """Move `point` to the optimum for `alpha`. `shared` holds the newest Hessian of any fold at this alpha."""
        self._alpha, self._shared, self._may_borrow = alpha, shared, True
        self._l1, self._l2 = alpha * self._l1_ratio * self._scale, alpha * (1 - self._l1_ratio) * self._scale**2
        self._stepper: Stepper | None = None
        self._history: list[tuple[Floats, Floats, Floats]] = []
        self.converged = False
        guess = self._extrapolated(alpha)
        here = Visit(guess, *(yield guess))
        if not self._cost(here) <= self._loss + self._penalty(self.point) + tolerance:
            here = Visit(self.point, *(yield self.point))
        yield from self._descend(here, tolerance)
        self._solved = [*self._solved[-2:], (alpha, self.point)] if self.converged else []

    def _descend(self, here: Visit, tolerance: float) -> Search:
        runaway = 0
        for count in range(1, MOST_STEPS + 1):
            self.point, self._loss = here.point, here.loss
            stepper = self._current_stepper(here)
            target, change = stepper.step(here.point, here.gradient + self._l2 * here.point, self._l1)
            step, target = target - here.point, self._centred(target)
            gain = float(np.vdot(step, change))  # The squared Newton decrement: twice the expected fall of the cost.
            length = np.abs(target - here.point).max() / (1 + np.abs(here.point).max())
            if self._alpha == 0:
                running = gain < RUNAWAY_GAIN and self._likelihood.largest_move(self._number, step) > RUNAWAY_MOVE
                runaway = runaway + 1 if running else 0
                if runaway == RUNAWAY_STEPS or here.loss < self._likelihood.separation_loss(self._number):
                    self.separable = True
                    return
            if not runaway and gain <= tolerance**2 * min(self._cost(here), 1) and length <= np.sqrt(tolerance):
                self.point, self.converged = target, True
                return
            self._debt += (count >= FREE_STEPS) + (np.inf if runaway else 0)
            self._history = [*self._history[-REMEMBERED_STEPS:], (target, step, change)]
            better = yield from self._line_search(here, target, LONGEST_STEP / max(length, LONGEST_STEP))
            if better is None:
                return
            here = better

    def _line_search(
        self, here: Visit, target: Floats, share: float
    ) -> Generator[Floats, tuple[float, Floats], Visit | None]:
        ceiling = self._cost(here) * (1 + ROUNDING) + ROUNDING**2 + np.finfo(float).eps
        if len(self._history) > 1 and share == 1:
            trial = self._accelerated()
            there = Visit(trial, *(yield trial))
            if self._cost(there) <= ceiling:
                return there
            self._debt += 1
            del self._history[:-1]
        while share >= SHORTEST_STEP:
            trial = target if share == 1 else here.point + share * (target - here.point)
            there = Visit(trial, *(yield trial))
            if self._cost(there) <= ceiling:
                return there
            self._debt += 2
            share /= 3
        return None

    def _current_stepper(self, here: Visit) -> Stepper:
        pressure = np.abs(here.gradient).max(axis=0)
        needed = self._usable & (here.point.any(axis=0) | (pressure >= self._l1))
        curvature = self._curvature
        if (
            curvature is None
            or self._debt > curvature.cost_in_steps
            or curvature.alpha > OLDEST_HESSIAN * self._alpha
            or (needed & ~curvature.covered).any()
        ):
            curvature = self._curvature = self._new_curvature(here, needed, pressure)
            self._debt, self._stepper, self._history = 0, None, []
        if self._stepper is None:
            self._stepper = Stepper(curvature, here.point, self._l1, self._l2, self._usable)
        return self._stepper

    def _new_curvature(self, here: Visit, needed: Bools, pressure: Floats) -> Curvature:
        may_borrow, self._may_borrow = self._may_borrow, False
        if may_borrow and self._shared and not (needed & ~self._shared[0].covered).any():
            return self._shared[0]
        covered = self._usable & (here.point.any(axis=0) | (self._l1 == 0))
        waiting = np.flatnonzero(self._usable & ~covered)
        nearest = waiting[np.argsort(-pressure[waiting] / self._l1[waiting], kind="stable")]
        covered[nearest[: SPARE_COLUMNS + np.count_nonzero(covered) // 2]] = True
        self._shared[:] = [Curvature.at(self._likelihood, self._number, here.point, covered, self._alpha)]
        return self._shared[0]

    def _penalty(self, point: Floats) -> float:
        size = np.abs(point)
        return float(np.vdot(size, self._l1 + self._l2 / 2 * size))

    def _cost(self, visit: Visit) -> float:
        return visit.loss + self._penalty(visit.point)

    def _accelerated(self) -> Floats:
        """Anderson's mixture of the recent targets: the one with the shortest next step, were the loss quadratic."""
        targets, steps, changes = np.array(self._history).reshape(len(self._history), 3, -1).swapaxes(0, 1)
        changes = changes[:-1] - changes[-1]
        products = changes @ (steps[:-1] - steps[-1]).T
        products.flat[:: len(products) + 1] *= 1 + np.sqrt(ROUNDING)
        products.flat[:: len(products) + 1] += np.finfo(float).tiny
        mixture = np.linalg.solve(products, changes @ steps[-1])
        target = self._history[-1][0]
        return self._within_signs(target - (mixture @ (targets[:-1] - targets[-1])).reshape(target.shape), target)

    def _extrapolated(self, alpha: float) -> Floats:
        """The last solutions, continued as a parabola in log alpha, or as a line for a coefficient that is new."""
        alphas = [known for known, _ in self._solved] + [alpha]
        if len(alphas) < 3 or alpha == 0:
            return self.point
        at = np.log(alphas)
        if not at[-2] - at[-1] <= 3 * (at[-3] - at[-2]):
            return self.point
        points = [point for _, point in self._solved]
        slope = (points[-1] - points[-2]) / (at[-2] - at[-3])
        if len(points) == 3:
            bend = (slope - (points[1] - points[0]) / (at[1] - at[0])) / (at[2] - at[0])
            slope += np.where(points[0] * points[1] > 0, bend * (at[3] - at[1]), 0)
        return self._within_signs(self.point + slope * (at[-1] - at[-2]), self.point)

    def _within_signs(self, point: Floats, model: Floats) -> Floats:
        return np.where((point * model > 0) | (self._l1 == 0), point, 0)

    def _centred(self, point: Floats) -> Floats:
        """Adding a number to a column for all classes changes no probability: add the one with the least penalty."""
        count = len(point)
        if count == 1:
            return point
        shift = point.sum(axis=0) / count
        penalised = np.flatnonzero((self._l1 > 0) & point.any(axis=0))
        if len(penalised):
            # The minimum of sum(l1 |w - c| + l2 (w - c)² / 2) is the median of the w and the minima between them.
            balance = (count - 2 * np.arange(count + 1))[:, None] / count
            if self._l1_ratio < 1:
                between = shift[penalised] + balance * (self._l1[penalised] / self._l2[penalised])
            else:
                between = np.repeat(np.sign(balance) * np.finfo(float).max, len(penalised), axis=1)
            shift[penalised] = np.sort(np.concatenate([point[:, penalised], between]), axis=0)[count]
        return point - shift
