"""One fit's way down a smooth loss: proximal Newton steps with exact gradients and a Hessian that may be old.

An old or borrowed Hessian changes the number of steps, never the optimum. A fit is a generator that yields the points
where it needs the loss and the gradient, so that its caller can serve all folds with one matrix product.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.linear.curvature import Curvature, Stepper
from foldwise.linear.extrapolation import continued, mixed
from foldwise.linear.likelihood import Likelihood
from foldwise.linear.penalty import Penalty

MOST_STEPS = 500
STALLED_STEPS = 100
# On a flat optimum, rounding keeps the steps long. The slopes then decide: within rounding, and a share of alpha.
PLATEAU_STEPS = 20
GRADIENT_ROUNDING = 1e-15
PLATEAU = 1e-4
MOST_SHORTENINGS = 20
LONGEST_STEP = 10.0  # Times the size of the coefficients.
ROUNDING = 1e-13
TINY = 1e-300
# The final step is assumed to make this much less progress than the one before, and no more than is hoped for.
CAUTION = 10.0
HOPED_PROGRESS = 1e-2
REMEMBERED_STEPS = 20
# A good Hessian cuts the expected gain by this factor with each step. Whatever a step falls short of that is charged to
# the Hessian, which is renewed when the charges would have paid for a new one.
GOOD_PROGRESS = 1e-3
OLDEST_HESSIAN = 20.0  # The factor by which alpha may fall before the Hessian is renewed in any case.
OLDEST_BORROWED = 1.6
# Under an L1 penalty the Hessian covers the columns in use, and this many of those nearest to entering.
SPARE_COLUMNS = 24
# With no penalty, steps that keep moving a score this far, and gain next to nothing, are on their way to infinity.
RUNAWAY_MOVE = 0.1
RUNAWAY_GAIN = 1e-9
RUNAWAY_STEPS = 3
WATCHED_GAIN = 1e-4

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
        self._likelihood, self._number, self._unit = likelihood, number, likelihood.unit(number)
        self._scale, self._usable, self._l1_ratio = scale, usable, l1_ratio
        self._solved: list[tuple[float, Floats]] = []
        self._curvature: Curvature | None = None
        self._stalled = False
        self._exact_at: Visit | None = None
        self._loss, self._debt, self._runaway = np.inf, 0.0, 0

    def solve(self, alpha: float, tolerance: float, shared: list[Curvature]) -> Search:
        """Move `point` to the optimum for `alpha`. `shared` holds the newest Hessian of any fold."""
        self._alpha, self._shared, self._may_borrow = alpha, shared, True
        self._penalty = Penalty.of(alpha / self._unit, self._l1_ratio, self._scale)
        self._stepper: Stepper | None = None
        self._history: list[tuple[Floats, Floats, Floats]] = []
        self.converged = False
        guess = self._predicted(alpha)
        here = Visit(guess, *(yield guess))
        if not self._cost(here) <= self._loss + self._penalty.value(self.point) + tolerance:
            here = Visit(self.point, *(yield self.point))
        yield from self._descend(here, tolerance)
        self._solved = [*self._solved[-2:], (alpha, np.array([self.point, self._gradient]))] if self.converged else []

    def _descend(self, here: Visit, tolerance: float) -> Search:
        last_gain, flat = np.inf, min(GRADIENT_ROUNDING, PLATEAU * self._alpha / self._unit)
        for count in range(MOST_STEPS):
            if count == STALLED_STEPS:
                self._stalled, self._debt, self._may_borrow = True, np.inf, False
            self.point, self._loss = here.point, here.loss
            stepper = self._current_stepper(here)
            target, change = stepper.step(here.point, here.gradient)
            step, target = target - here.point, self._penalty.centred(target)
            # The squared Newton decrement: twice the expected fall of the cost.
            gain = max(float(np.vdot(step, change)), TINY)
            length = np.abs(target - here.point).max() / (1 + np.abs(here.point).max())
            progress = gain / last_gain if self._history else 1.0
            if self._history:
                self._debt += min(max(1 - math.log(progress) / math.log(GOOD_PROGRESS), 0), 1)
            gain_left = gain * min(max(CAUTION * progress, HOPED_PROGRESS), 1)
            done = gain_left <= tolerance**2 * min(self._cost(here), 1) and length <= math.sqrt(tolerance)
            done = done and self._imbalance(here) <= math.sqrt(tolerance)  # A check that trusts no Hessian.
            if self._alpha == 0:
                done = self._watch_for_separation(here, step, gain, done)
            if done:
                self.point, self.converged = target, True
                self._gradient = here.gradient + change - self._penalty.l2 * step
            elif count >= PLATEAU_STEPS and self._imbalance(here) < flat:
                self._gradient, self.converged = here.gradient, True
            if self.converged or self.separable:
                return
            last_gain, self._history = gain, [*self._history[-REMEMBERED_STEPS:], (target, step, change)]
            exact, better = self._exact_at is here, None
            if exact or length <= LONGEST_STEP:
                better = yield from self._line_search(here, target, LONGEST_STEP / max(length, LONGEST_STEP))
            if better is not None:
                here = better
            elif exact:
                return
            else:  # An old or borrowed Hessian can be flat where the loss is not.
                self._debt, self._may_borrow = np.inf, False

    def _watch_for_separation(self, here: Visit, step: Floats, gain: float, done: bool) -> bool:
        """Whether an unpenalised fit is really `done`. An old Hessian would hide a runaway, by shortening its steps."""
        running = gain < RUNAWAY_GAIN and self._likelihood.largest_move(self._number, step) > RUNAWAY_MOVE
        self._runaway = self._runaway + 1 if running else 0
        self.separable = self._runaway == RUNAWAY_STEPS or here.loss < self._likelihood.separation_loss(self._number)
        whole = self._curvature is not None and len(self._curvature.squares) == 1
        if done or running or (whole and gain < WATCHED_GAIN):
            self._debt = np.inf
        return done and not running and self._exact_at is here

    def _line_search(
        self, here: Visit, target: Floats, share: float
    ) -> Generator[Floats, tuple[float, Floats], Visit | None]:
        ceiling = self._cost(here) * (1 + ROUNDING) + np.finfo(float).eps
        if len(self._history) > 1 and share == 1:
            trial = self._penalty.within_signs(mixed(self._history), target)
            there = Visit(trial, *(yield trial))
            if self._cost(there) <= ceiling:
                return there
            self._debt += 1
            del self._history[:-1]
        for _ in range(MOST_SHORTENINGS):
            trial = target if share == 1 else here.point + share * (target - here.point)
            there = Visit(trial, *(yield trial))
            if self._cost(there) <= ceiling:
                return there
            self._debt += 2
            share /= 3
        return None

    def _current_stepper(self, here: Visit) -> Stepper:
        pressure = np.abs(here.gradient).max(axis=0)
        needed = self._usable & (here.point.any(axis=0) | (pressure >= self._penalty.l1))
        curvature = self._curvature
        if (
            curvature is None
            or self._debt > curvature.cost_in_steps + bool(self._history)
            or curvature.alpha > OLDEST_HESSIAN * self._alpha
            or (needed & ~curvature.covered).any()
        ):
            curvature = self._curvature = self._new_curvature(here, needed, pressure)
            self._debt, self._stepper, self._history = 0, None, []
        if self._stepper is None:
            self._stepper = Stepper(curvature, here.point, self._penalty, self._usable)
        return self._stepper

    def _new_curvature(self, here: Visit, needed: Bools, pressure: Floats) -> Curvature:
        may_borrow, self._may_borrow = self._may_borrow, False
        for other in self._shared if may_borrow else ():
            newer = self._curvature is None or other.alpha < self._curvature.alpha
            if newer and other.alpha <= OLDEST_BORROWED * self._alpha and not (needed & ~other.covered).any():
                return other
        covered = self._usable & (here.point.any(axis=0) | (self._penalty.l1 == 0))
        waiting = np.flatnonzero(self._usable & ~covered)
        nearest = waiting[np.argsort(-pressure[waiting] / self._penalty.l1[waiting], kind="stable")]
        covered[nearest[: SPARE_COLUMNS + np.count_nonzero(covered) // 2]] = True
        self._exact_at = here
        self._shared[:] = [
            Curvature.at(self._likelihood, self._number, here.point, covered, self._alpha, self._stalled)
        ]
        return self._shared[0]

    def _imbalance(self, visit: Visit) -> float:
        return float(self._penalty.imbalance(visit.point, visit.gradient).max(where=self._usable, initial=0))

    def _cost(self, visit: Visit) -> float:
        return visit.loss + self._penalty.value(visit.point)

    def _predicted(self, alpha: float) -> Floats:
        """The path so far, continued. So are its gradients, which pay for a step that finds what enters and leaves."""
        ahead = continued(self._solved, alpha)
        if ahead is None or self._curvature is None:
            return self.point
        if self._l1_ratio == 0:
            return np.asarray(ahead[0])
        self._stepper = Stepper(self._curvature, self.point, self._penalty, self._usable)
        return self._penalty.centred(self._stepper.step(ahead[0], ahead[1])[0])
