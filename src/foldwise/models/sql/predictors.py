"""Each kind of predictor as values of a query. A new kind is exported by registering one function here."""

from collections.abc import Sequence
from functools import singledispatch

import numpy as np

from foldwise.core.errors import InputError
from foldwise.core.losses import IDENTITY
from foldwise.core.words import say
from foldwise.models.additive.predictor import Additive
from foldwise.models.calibration import Calibrated
from foldwise.models.exposure import Exposed
from foldwise.models.linear.predictor import Linear
from foldwise.models.log_target import MOST_LOGARITHM, Exponential
from foldwise.models.network.predictor import Network
from foldwise.models.predictor import Predictor
from foldwise.models.scorecard.predictor import Scorecard
from foldwise.models.simple import Blend, Constant
from foldwise.models.sql.designs import design_terms, term_effect
from foldwise.models.sql.features import Features
from foldwise.models.sql.links import PREDICTIONS, calibrated, exponential, probabilities
from foldwise.models.sql.networks import network_scores
from foldwise.models.sql.scorecards import log_odds
from foldwise.models.sql.syntax import clipped, joined, number, real, total
from foldwise.models.sql.trees import tree_terms
from foldwise.models.trees.predictor import Averaged, Trees


@singledispatch
def predictions(predictor: Predictor, features: Features) -> list[str]:
    """The names of what it predicts: a value or the positive class's probability; with more classes, one for each."""
    raise InputError(say("export.own_estimator"))


@predictions.register
def _constant(predictor: Constant, features: Features) -> list[str]:
    return [features.query.value(real(number(value))) for value in predictor.value]


@predictions.register
def _blend(predictor: Blend, features: Features) -> list[str]:
    members, blended = [predictions(member, features) for member in predictor.members], []
    for first, *others in zip(*members, strict=True):
        # As steps away from one member, so that members who agree give just their value.
        pulls = (f"{number(w)} * ({other} - {first})" for w, other in zip(predictor.weights[1:], others, strict=True))
        blended.append(features.query.value(joined([first, *pulls], " + ")))
    return blended


@predictions.register
def _linear(predictor: Linear, features: Features) -> list[str]:
    intercepts = np.atleast_1d(predictor.intercept)
    weights = predictor.weights.reshape(predictor.design.width, len(intercepts))
    scores = [
        total(c, list(design_terms(predictor.design, w, features))) for c, w in zip(intercepts, weights.T, strict=True)
    ]
    return PREDICTIONS[predictor.link](features.query, [*map(features.query.value, scores)])


@predictions.register
def _additive(predictor: Additive, features: Features) -> list[str]:
    scores = [_additive_score(predictor, features, output) for output in range(len(predictor.intercept))]
    return PREDICTIONS[predictor.link](features.query, scores)


def _additive_score(model: Additive, features: Features, output: int) -> str:
    terms = [term_effect(term, w[:, output], features) for term, w in model.weighted_terms() if w[:, output].any()]
    return features.query.value(total(model.intercept[output], terms))


@predictions.register
def _scorecard(predictor: Scorecard, features: Features) -> list[str]:
    return probabilities(features.query, [log_odds(predictor, features)])


@predictions.register
def _network(predictor: Network, features: Features) -> list[str]:
    return PREDICTIONS[predictor.link](features.query, network_scores(predictor, features))


@predictions.register
def _trees(predictor: Trees, features: Features) -> list[str]:
    return _linked_trees([predictor], features)


@predictions.register
def _averaged(predictor: Averaged, features: Features) -> list[str]:
    return _linked_trees(predictor.members, features)


def _linked_trees(members: Sequence[Trees], features: Features) -> list[str]:
    """As `Trees.linked`, of the members' mean score."""
    first, query = members[0], features.query

    def score(output: int) -> str:
        parts = [query.value(total(each.base[output], tree_terms(each, features, output))) for each in members]
        parts += [_additive_score(each.start, features, output) for each in members if each.start is not None]
        return query.value(parts[0] if len(parts) == 1 else f"({joined(parts, ' + ')}) / {len(members)}")

    fitted, wanted = first.classes.tolist(), [1] if first.n_classes == 2 else range(first.n_classes)
    if first.n_classes and first.link == IDENTITY.name:  # A forest's leaves hold the classes' shares.
        shares = {label: query.value(clipped(score(fitted.index(label)), 0, 1)) for label in wanted if label in fitted}
    else:
        found = PREDICTIONS[first.link](query, [score(output) for output in range(len(first.base))])
        if not first.n_classes:
            return found
        shares = dict(zip(fitted, [f"1 - {found[0]}", *found] if len(found) < len(fitted) else found, strict=True))
    return [query.value(shares.get(label, real("0"))) for label in wanted]


@predictions.register
def _exponential(predictor: Exponential, features: Features) -> list[str]:
    (logarithm,) = predictions(predictor.logarithm, features)
    return [
        features.query.value(f"{number(predictor.factor)} * {exponential(logarithm, -MOST_LOGARITHM, MOST_LOGARITHM)}")
    ]


@predictions.register
def _exposed(predictor: Exposed, features: Features) -> list[str]:
    exposure = features.value(len(features.schema.features) - 1)
    features.cells.unreadable[f"({exposure} IS NULL OR {exposure} < 0)"] = None
    return [features.query.value(f"{exposure} * {rate}") for rate in predictions(predictor.rate, features)]


@predictions.register
def _calibrated(predictor: Calibrated, features: Features) -> list[str]:
    return calibrated(features.query, predictor.curve, predictions(predictor.inner, features))
