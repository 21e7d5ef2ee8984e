"""The best constant under a metric that has no formula for it, found by trying constants."""

from collections.abc import Callable
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats

FIRST_POINTS = 33
LATER_POINTS = 9
POLISHING_STEPS = 20
SIMPLEX_CALLS = 300
NUDGE = 0.05
# A gain under this share of the loss is rounding, and does not unseat the usual constant.
ROUNDING = 1e-12

Objective = Callable[[Floats], float]


def least_among(loss: Callable[[float], float], points: Floats) -> int:
    """The place of the least loss among sorted points: of an even spread of them, then closer around the best.

    A NaN never wins, and of equal losses the first does.

    >>> least_among(lambda point: abs(point - 617), np.arange(1000.0))
    617
    """
    seen: dict[int, float] = {}
    first, last, count = 0, len(points) - 1, FIRST_POINTS
    while True:
        places = np.unique(np.linspace(first, last, count).round().astype(int)).tolist()
        seen |= {place: np.fmin(loss(float(points[place])), np.inf) for place in places if place not in seen}
        tried = sorted(seen)
        best = int(np.argmin([seen[place] for place in tried]))
        first, last, count = tried[max(best - 1, 0)], tried[min(best + 1, len(tried) - 1)], LATER_POINTS
        if all(place in seen for place in range(first, last + 1)):
            return tried[best]


def first_best(loss: Objective, constants: list[Floats]) -> Floats:
    """The constant of least loss; the first, unless another is clearly better."""
    losses = np.fmin([loss(constant) for constant in constants], np.inf)
    least = losses.min()
    return constants[int(np.argmax(losses <= least + ROUNDING * abs(least)))]


def best_number(loss: Objective, points: Floats, usual: Floats) -> Floats:
    """A loss with kinks is least at one of the sorted `points`, and a smooth one between two of them."""
    from scipy.optimize import minimize_scalar

    def at(number: float) -> float:
        return float(np.fmin(loss(np.array([number])), np.inf))

    place = least_among(at, points)
    low, high = points[max(place - 1, 0)], points[min(place + 1, len(points) - 1)]
    with np.errstate(invalid="ignore"):
        between = minimize_scalar(
            lambda share: at(low + share * (high - low)), bounds=(0, 1), options={"maxiter": POLISHING_STEPS}
        )
    return first_best(loss, [usual, points[[place]], np.array([low + between.x * (high - low)])])


def best_shares(loss: Objective, usual: Floats) -> Floats:
    """A probability for each class, searched from the classes' own shares."""
    from scipy.optimize import minimize
    from scipy.special import softmax

    start = np.log(np.maximum(usual, ROUNDING))
    # The shares are best under every proper scoring rule, which a few calls show.
    nudges = NUDGE * np.vstack([np.eye(len(usual)), -np.eye(len(usual))])
    if first_best(loss, [usual, *softmax(start + nudges, axis=1), *np.eye(len(usual))]) is usual:
        return usual
    steps: Any = {"maxfev": SIMPLEX_CALLS, "initial_simplex": np.vstack([start, start + np.eye(len(start))])}

    def loss_at(scores: Floats) -> float:
        return float(np.fmin(loss(softmax(scores)), np.inf))

    with np.errstate(invalid="ignore"):
        found = minimize(loss_at, start, method="Nelder-Mead", options=steps)
    return first_best(loss, [usual, softmax(found.x), *np.eye(len(usual))])


def for_each_class(shares: Floats, threshold: float) -> list[Floats]:
    """The classes' shares, and for each class a constant near them that predicts it."""
    if len(shares) == 1:
        return [shares, np.array([threshold]), np.array([np.nextafter(threshold, 0.0)])]
    return [shares, *(shares + np.eye(len(shares))) / 2]
