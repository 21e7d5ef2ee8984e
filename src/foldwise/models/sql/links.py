"""From scores to predictions. No exponential overflows or underflows, since PostgreSQL stops at either."""

import math
from collections.abc import Callable, Sequence

from foldwise.core.losses import IDENTITY, LARGEST_LOGARITHM, LOGARITHM, LOGIT
from foldwise.models.calibration import CERTAIN, SMALLEST, STRAIGHT_UP_TO, CalibrationCurve
from foldwise.models.sql.query import Query
from foldwise.models.sql.syntax import BRANCHES, case, clipped, joined, number, total

FARTHEST = -math.log(SMALLEST)


def exponential(x: str, low: float = -FARTHEST, high: float = FARTHEST) -> str:
    return f"EXP({clipped(x, low, high)})"


def probabilities(query: Query, scores: Sequence[str]) -> list[str]:
    """The logistic function of one score, or the softmax of several."""
    if len(scores) == 1:
        return [query.value(f"1 / (1 + EXP(-{clipped(scores[0], -FARTHEST, FARTHEST)}))")]
    top = first_best(query, scores, scores, ">=")
    powers = [query.value(exponential(f"({score} - {top})")) for score in scores]
    whole = query.value(joined(powers, " + "))
    return [query.value(f"{power} / {whole}") for power in powers]


def _exponentials(query: Query, scores: Sequence[str]) -> list[str]:
    return [query.value(exponential(score, -LARGEST_LOGARITHM, LARGEST_LOGARITHM)) for score in scores]


PREDICTIONS: dict[str, Callable[[Query, Sequence[str]], list[str]]] = {
    IDENTITY.name: lambda query, scores: list(scores),
    LOGIT.name: probabilities,
    "softmax": probabilities,
    LOGARITHM.name: _exponentials,
}


def first_best(query: Query, scores: Sequence[str], results: Sequence[str], beats: str) -> str:
    """The result beside the first score that `beats` all others. Many are played off in groups."""
    if len(scores) > BRANCHES:
        groups = [slice(at, at + BRANCHES) for at in range(0, len(scores), BRANCHES)]
        leaders = [first_best(query, scores[group], scores[group], beats) for group in groups]
        return first_best(query, leaders, [first_best(query, scores[g], results[g], beats) for g in groups], beats)
    tests = (" AND ".join(f"{score} {beats} {later}" for later in scores[at + 1 :]) for at, score in enumerate(scores))
    return query.value(case(zip(tests, results[:-1], strict=False), results[-1]))


def calibrated(query: Query, curve: CalibrationCurve, shares: Sequence[str]) -> list[str]:
    """As `CalibrationCurve` does it."""
    if len(shares) > 1:
        cushioned = (clipped(f"({share} + {number(curve.cushion)})", SMALLEST, None) for share in shares)
        return probabilities(query, [query.value(f"{number(curve.slopes[0])} * LN({each})") for each in cushioned])
    (share,) = shares
    extremes = [(f"{share} >= 1", number(CERTAIN)), (f"{share} <= {number(SMALLEST)}", number(-FARTHEST))]
    odds = query.value(case(extremes, f"LN({share} / (1 - {share}))"))
    ends = [None, *curve.knots.tolist(), None]
    lines = [f"{number(slope)} * {clipped(odds, *ends[at : at + 2])}" for at, slope in enumerate(curve.slopes)]
    at_zero = sum(slope * _nearest_to_zero(*ends[at : at + 2]) for at, slope in enumerate(curve.slopes))
    score, most = query.value(total(curve.intercept - at_zero, lines)), number(STRAIGHT_UP_TO)
    drawn_in = f"SIGN({score}) * ({most} + LN(1 + ABS({score}) - {most}))"
    return probabilities(query, [query.value(case([(f"ABS({score}) > {most}", drawn_in)], score))])


def _nearest_to_zero(low: float | None, high: float | None) -> float:
    return min(max(0.0, low or 0.0), math.inf if high is None else high)
