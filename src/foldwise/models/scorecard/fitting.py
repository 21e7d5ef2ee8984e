"""From rows to a scorecard: bin each column, drop those that should not stand on a card, and weigh the rest."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.results.scorecard import Dropped
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.models.scorecard.binning import BIN_PRICE, Binned, bin_category, bin_number
from foldwise.models.scorecard.evidence import Outcomes
from foldwise.models.scorecard.predictor import Scale, Scorecard

LEAST_IV = 0.02
MOST_CHANCE = 0.1
MOST_VIF = 5.0
# Beside the other columns, a turn must still gain so much log-likelihood.
JOINT_TURN_PRICE = 2.0
UNBINNED: dict[str, Dropped] = {"date": "date", "text": "text"}
# A ridge of a thousandth of a row keeps the slopes finite where the classes are wholly apart.
RIDGE = 1e-3
# With fewer rows of the rarer class than this for each column, free slopes are overconfident, and get a real ridge.
EVENTS_A_COLUMN, THIN_RIDGE = 10, 2.0
MOST_STEPS, CONVERGED = 100, 1e-9
BLOCK_ROWS = 16_384


@dataclass(frozen=True)
class CardRules:
    """What the user asked of the card. `edges` and `specials` are by the feature's name."""

    scale: Scale = field(default_factory=Scale)
    edges: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    specials: Mapping[str, tuple[float, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class FittedCard:
    """The mappings are by the feature's place. A collinear column has the `twin` that is most like it."""

    card: Scorecard
    binned: dict[int, Binned]
    dropped: dict[int, Dropped]
    twins: dict[int, int]
    is_shrunk: bool


def fit_card(data: Dataset, rules: CardRules) -> FittedCard:
    """Raises InputError if the rows have one class."""
    outcomes, features = Outcomes.of(data.y, data.weight), data.schema.features
    if not outcomes.totals.all():
        raise InputError(say("scorecard.one_class"))
    binned: dict[int, Binned] = {}
    for j, feature in enumerate(features):
        if feature.levels:
            binned[j] = bin_category(data.X, j, len(feature.levels), outcomes)
        elif feature.kind not in UNBINNED:
            edges, specials = rules.edges.get(feature.name, ()), rules.specials.get(feature.name, ())
            binned[j] = bin_number(data.X, j, outcomes, edges, specials, feature.direction)
    first = _weighed(binned, data, outcomes, rules)
    straightened = _straightened(first, data, outcomes.weights.sum(axis=0))
    return _weighed(binned | straightened, data, outcomes, rules) if straightened else first


def _weakness(binned: Binned) -> Dropped | None:
    return "low_iv" if binned.iv < LEAST_IV else "chance" if binned.chance > MOST_CHANCE else None


def _straightened(fitted: FittedCard, data: Dataset, weight: Floats) -> dict[int, Binned]:
    """Monotone bins for each column whose turn the other columns account for.

    Each way of binning is scored by what its woe would add to the likelihood, given the rest of the card.
    """
    open_to_it = (j for j in fitted.binned if fitted.dropped.get(j) in (None, "wrong_sign"))
    if not (turning := [j for j in open_to_it if fitted.binned[j].unturned]):
        return {}
    card, chance, found = fitted.card, fitted.card.predict(data.X), {}
    curvature = weight * chance * (1 - chance)
    effects = {bins.column: effect for bins, effect in zip(card.columns, card.effects, strict=True)}

    def worth(option: Binned, residual: Floats) -> float:
        risk = -option.bins.woe[option.bins.of(data.X)]
        risk -= np.average(risk, weights=curvature)
        gain = max(float(residual @ risk), 0.0) ** 2 / float(curvature @ risk**2 + RIDGE) / 2
        return gain - BIN_PRICE * option.bins.ordinary - JOINT_TURN_PRICE * bool(option.unturned)

    for j in turning:
        own = fitted.binned[j]
        residual = weight * (data.y - chance) + (curvature * effects[j][own.bins.of(data.X)] if j in effects else 0)
        options = [own, *(each for each in own.unturned if not _weakness(each))]
        if place := int(np.argmax([worth(each, residual) for each in options])):
            found[j] = options[place]
    return found


def _weighed(binned: dict[int, Binned], data: Dataset, outcomes: Outcomes, rules: CardRules) -> FittedCard:
    features = data.schema.features
    dropped = {j: UNBINNED[feature.kind] for j, feature in enumerate(features) if j not in binned}
    # A column that the user has binned is wanted, however weak.
    wanted = {j for j, each in binned.items() if features[j].name in rules.edges and each.iv > 0}
    dropped |= {j: why for j, each in binned.items() if j not in wanted and (why := _weakness(each))}
    ranked = sorted(binned.keys() - dropped.keys(), key=lambda j: (j not in wanted, -round(binned[j].iv, 12), j))
    design = np.ones((1 + len(ranked), len(data)))
    for row, j in enumerate(ranked, 1):
        design[row] = -binned[j].bins.woe[binned[j].bins.of(data.X)]
    weight = outcomes.weights.sum(axis=0)
    twins = _collinear(_gram(design, weight))
    used = [row for row in range(len(design)) if row not in twins]
    is_thin = bool(outcomes.totals.min() < EVENTS_A_COLUMN * (len(used) - 1))
    used, weights = _with_right_signs(design, used, data.y, weight, THIN_RIDGE if is_thin else RIDGE)
    for row, j in enumerate(ranked, 1):
        if row not in used:
            dropped[j] = "collinear" if row in twins else "wrong_sign"
    slopes = dict(sorted((ranked[row - 1], slope) for row, slope in zip(used[1:], weights[1:], strict=True)))
    card = Scorecard(tuple(binned[j].bins for j in slopes), np.array([*slopes.values()]), weights[0], rules.scale)
    likest = {ranked[row - 1]: ranked[twin - 1] for row, twin in twins.items()}
    return FittedCard(card, binned, dropped, likest, is_thin)


def _gram(design: Floats, weight: Floats) -> Floats:
    gram = np.zeros((len(design), len(design)))
    for start in range(0, len(weight), BLOCK_ROWS):
        block = design[:, start : start + BLOCK_ROWS] * np.sqrt(weight[start : start + BLOCK_ROWS])
        gram += block @ block.T
    return gram


def _collinear(gram: Floats) -> dict[int, int]:
    """The terms that the kept ones before them nearly add up to, each with the likest of those. Term 0 is constant."""
    covariance = gram - np.outer(gram[0], gram[0]) / gram[0, 0]
    spreads, left = np.diag(covariance), covariance.copy()
    kept, twins = list[int](), {}
    for term in range(1, len(gram)):
        if kept and left[term, term] * MOST_VIF < spreads[term]:
            twins[term] = kept[int(np.argmax(covariance[term, kept] ** 2 / spreads[kept]))]
        else:
            kept.append(term)
            left -= np.outer(left[term], left[term]) / left[term, term]
    return twins


def _with_right_signs(
    design: Floats, used: list[int], y: Floats, weight: Floats, ridge: float
) -> tuple[list[int], list[float]]:
    """Drop the term that is most clearly of the wrong sign, until none is. The quadratic model stands in for refits."""
    weights = np.zeros(len(used))
    weights[0] = np.log((weight @ y) / (weight @ (1 - y)))
    while True:
        weights, curvature = _logistic(design if len(used) == len(design) else design[used], y, weight, ridge, weights)
        if (weights[1:] > 0).all():
            return used, weights.tolist()
        covariance = np.linalg.inv(curvature)
        while (weights[1:] <= 0).any():
            worst = 1 + int(np.argmin(weights[1:] / np.sqrt(np.diag(covariance)[1:])))
            rest, along = np.delete(np.arange(len(used)), worst), covariance[worst] / covariance[worst, worst]
            weights = (weights - along * weights[worst])[rest]
            covariance = (covariance - np.outer(along, covariance[worst]))[np.ix_(rest, rest)]
            used = [used[place] for place in rest]


def _logistic(design: Floats, y: Floats, weight: Floats, ridge: float, weights: Floats) -> tuple[Floats, Floats]:
    """Newton's method from `weights`, with the curvature at its end."""
    penalty = np.append(0.0, np.full(len(design) - 1, ridge))

    def loss(at: Floats) -> tuple[float, Floats]:
        score = at @ design
        return float(weight @ (np.logaddexp(0, score) - y * score) + penalty @ at**2 / 2), score

    now, score = loss(weights)
    for _ in range(MOST_STEPS):
        chance = expit(score)
        gradient = design @ (weight * (chance - y)) + penalty * weights
        curvature = _gram(design, weight * chance * (1 - chance)) + np.diag(penalty)
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step <= CONVERGED * (1 + now):
            return weights - step, curvature
        while (tried := loss(weights - step))[0] > now:
            step /= 2
        weights, (now, score) = weights - step, tried
    return weights, curvature
