"""Bias, variance and noise, of squared error or the Brier score."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.results.diagnosis import BiasVariance
from foldwise.data.dataset import Dataset
from foldwise.diagnosis.curves.jobs import RefitFold
from foldwise.diagnosis.curves.learning import Size
from foldwise.diagnosis.row_losses import outcomes, squared_distance


def merged_terms(data: Dataset, trials: Sequence[RefitFold], halves: Size) -> list[BiasVariance]:
    """Each model's terms on real data, from its two fits in each trial.

    Fits to rows that are not shared are independent, so half their squared distance is the variance without bias.
    Fits to bootstrap samples are not, and their repeated rows change what trees and neighbours do.
    """
    rows = np.concatenate([trial.validation for trial in trials])
    truth, weight = outcomes(data, rows), None if data.weight is None else data.weight[rows]
    terms = []
    for first, second in zip(*np.concatenate([a["predictions"] for a in halves.answers], axis=2), strict=True):
        error = np.average(squared_distance(first, truth) + squared_distance(second, truth), weights=weight) / 2
        variance = min(error, np.average(squared_distance(first, second), weights=weight) / 2)
        terms.append(_merged(bool(data.n_classes), float(error), float(variance), round(halves.rows)))
    return terms


def with_noise(terms: BiasVariance, noise: float) -> BiasVariance:
    """Split off a baseline as the noise. It is held to what there is to split, so the terms still add up."""
    noise = min(noise, terms.bias2_plus_noise)
    return replace(terms, bias2=terms.bias2_plus_noise - noise, noise=noise, noise_source="baseline")


def simulated_terms(
    rounds: Iterable[tuple[Sequence[Floats], Floats]], truth: Floats | None, *, classes: bool, rows: int
) -> list[BiasVariance]:
    """Each model's terms, from rounds of predictions at the same points, each with outcomes that no fit has seen.

    The error is measured against those outcomes, not added up from the terms.
    """
    count, noise = 0, 0.0
    mean, squares, error = np.zeros(1), np.zeros(1), np.zeros(1)
    for count, (by_model, outcome) in enumerate(rounds, 1):
        predictions = np.array(by_model)
        # Welford's update, as a large mean would swallow the variance in a sum of squares.
        step = predictions - mean
        mean = mean + step / count
        squares = squares + step * (predictions - mean)
        error = error + [squared_distance(p, outcome).mean() for p in predictions]
        noise += 0.0 if truth is None else squared_distance(outcome, truth).mean()
    terms = []
    for model, total in enumerate(error):
        centre, spread = mean[model], squares[model]
        variance, measured = float(spread.sum()) / (count - 1) / len(spread), float(total) / count
        term = _merged(classes, measured, variance if truth is not None else min(variance, measured), rows)
        if truth is not None:
            # The mean of finitely many fits still holds some of their variance.
            bias2 = max(0.0, float(squared_distance(centre, truth).mean()) - variance / count)
            known = float(noise) / count
            term = replace(term, bias2=bias2, noise=known, bias2_plus_noise=bias2 + known, noise_source="truth")
        terms.append(term)
    return terms


def _merged(classes: bool, error: float, variance: float, rows: int) -> BiasVariance:
    return BiasVariance(
        "brier" if classes else "squared", error, variance, error - variance, math.nan, math.nan, None, rows
    )
