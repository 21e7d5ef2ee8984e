"""Each kind of predictor as a formula. A new kind gets contributions by registering one function here."""

from dataclasses import replace
from functools import singledispatch

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.losses import IDENTITY, LINKS, LOGARITHM, LOGIT
from foldwise.models.additive.predictor import Additive
from foldwise.models.calibration import Calibrated
from foldwise.models.contributions.effects import BinEffects, DesignEffects, Exposure, TermEffects
from foldwise.models.contributions.formula import EachOutput, Formula, Linked, Product, Sum
from foldwise.models.contributions.network import Layers
from foldwise.models.contributions.polynomial import Polynomial
from foldwise.models.contributions.trees import Leaves
from foldwise.models.exposure import Exposed
from foldwise.models.linear.predictor import Columns, Linear
from foldwise.models.log_target import Exponential
from foldwise.models.network.predictor import Network
from foldwise.models.polynomial.predictor import Monomials
from foldwise.models.predictor import Predictor, among_all_classes
from foldwise.models.scorecard.predictor import Scorecard
from foldwise.models.simple import Blend, Constant
from foldwise.models.spline.predictor import Splines
from foldwise.models.trees.predictor import Averaged, Trees


class OpaqueError(Exception):
    """The predictor, or one within it, has no formula."""


@singledispatch
def formula_of(predictor: Predictor, width: int, classifies: bool) -> Formula:
    """The formula of what it predicts from `width` features."""
    raise OpaqueError


@formula_of.register
def _constant(predictor: Constant, width: int, classifies: bool) -> Formula:
    value = predictor.value
    if classifies and ((value > 0) & (value < 1)).all():
        return Linked(Sum.of(LOGIT.score(value if len(value) == 1 else value[None]).ravel()), LOGIT)
    return Sum.of(value)


@formula_of.register
def _blend(predictor: Blend, width: int, classifies: bool) -> Formula:
    return _mean([formula_of(member, width, classifies) for member in predictor.members], predictor.weights)


@formula_of.register
def _linear(predictor: Linear, width: int, classifies: bool) -> Formula:
    design, intercept = predictor.design, np.atleast_1d(predictor.intercept)
    weights = predictor.weights.reshape(design.width, len(intercept))
    indicators = np.concatenate([design.with_gaps, design.level_columns])
    pieces: list[Formula]
    if isinstance(design, Monomials) and len(design.numbers) > 1 and len(design.parents):
        plain = Columns(design.numbers[:0], design.fills[:0], design.with_gaps, design.level_columns, design.levels)
        first, rest = np.split(weights, [len(indicators)])
        pieces = [DesignEffects(plain, indicators, first), Polynomial(design, rest)]
    elif isinstance(design, Monomials):
        pieces = [DesignEffects(design, np.append(indicators, design.numbers[design.factors]), weights)]
    else:
        numbers = np.repeat(design.numbers, design.shapes[:, 1] if isinstance(design, Splines) else 1)
        pieces = [DesignEffects(design, np.append(numbers, indicators), weights)]
    return _linked(Sum.of(intercept, *pieces), predictor.link)


@formula_of.register
def _additive(predictor: Additive, width: int, classifies: bool) -> Formula:
    return _linked(Sum.of(predictor.intercept, TermEffects(predictor)), predictor.link)


@formula_of.register
def _scorecard(predictor: Scorecard, width: int, classifies: bool) -> Formula:
    return Linked(Sum.of(np.array([predictor.intercept]), BinEffects(predictor)), LOGIT)


@formula_of.register
def _trees(predictor: Trees, width: int, classifies: bool) -> Formula:
    return _linked(_tree_scores(predictor), predictor.link)


@formula_of.register
def _averaged(predictor: Averaged, width: int, classifies: bool) -> Formula:
    members = predictor.members
    return _linked(_mean([*map(_tree_scores, members)], np.full(len(members), 1 / len(members))), members[0].link)


@formula_of.register
def _network(predictor: Network, width: int, classifies: bool) -> Formula:
    return _linked(Layers(predictor), predictor.link)


@formula_of.register
def _exponential(predictor: Exponential, width: int, classifies: bool) -> Formula:
    return Linked(Sum.of(np.log([predictor.factor]), formula_of(predictor.logarithm, width, classifies)), LOGARITHM)


@formula_of.register
def _exposed(predictor: Exposed, width: int, classifies: bool) -> Formula:
    return Product(formula_of(predictor.rate, width - 1, classifies), Exposure(width, logged=False))


@formula_of.register
def _calibrated(predictor: Calibrated, width: int, classifies: bool) -> Formula:
    inner, curve = formula_of(predictor.inner, width, classifies), predictor.curve

    def scaled(score: Formula) -> Formula:
        return Linked(Sum((score,), (float(curve.slopes[0]),), np.full(inner.outputs, curve.intercept)), LOGIT)

    if isinstance(inner, Linked) and inner.link == LOGIT and curve.is_straight:
        return scaled(inner.score)
    if isinstance(inner, Linked) and inner.link == LOGIT and inner.outputs == 1:
        return Linked(EachOutput(inner.score, curve.of_log_odds), LOGIT)
    # Probabilities that may be 0 have no log-odds to share out, so these stay on the scale of probabilities.
    if inner.outputs == 1:
        return EachOutput(inner, lambda shares: curve(shares.ravel()).reshape(shares.shape))
    return Sum.of(np.zeros(inner.outputs), scaled(EachOutput(inner, curve.logarithms)))


def _tree_scores(trees: Trees) -> Formula:
    if trees.n_classes and trees.link == IDENTITY.name:  # A forest's leaves hold only the classes that it saw.
        leaves, base = (among_all_classes(a, trees.classes, trees.n_classes) for a in (trees.leaves, trees.base[None]))
        trees = replace(trees, leaves=leaves.reshape(len(leaves), -1), base=base.ravel())
    if trees.start is None:
        return Sum.of(trees.base, Leaves(trees))
    return Sum.of(trees.base + trees.start.intercept, Leaves(trees), TermEffects(trees.start))


def _mean(members: list[Formula], weights: Floats) -> Formula:
    return Sum(tuple(members), tuple(weights), np.zeros(members[0].outputs))


def _linked(score: Formula, link: str) -> Formula:
    return score if link == IDENTITY.name else Linked(score, LOGIT if link == "softmax" else LINKS[link])
