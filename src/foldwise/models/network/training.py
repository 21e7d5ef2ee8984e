"""Fitting a network by Adam, in NumPy.

The rate falls towards each of the `STEPS` and then starts again, and the network that is handed out there is a moving
average of the weights. So one run gives the model of every length, as boosting does.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.losses import IDENTITY, Loss
from foldwise.data.dataset import Dataset
from foldwise.models.encoding.levels import tamed
from foldwise.models.network.inputs import VECTOR_WIDTH, NetworkInputs, Singles, learn_inputs
from foldwise.models.network.predictor import Network
from foldwise.models.units import Units

STEPS = (48, 100, 200, 400, 800, 1400, 2400, 4000, 6400)
BATCH_ROWS = 256
# More rows than the steps could visit a few times would only take memory.
MOST_ROWS = 200_000
RATE, LAST_PACE, WARMING_STEPS = 0.02, 0.3, 20
# Decays are stated for so many rows. More rows need less, and fewer get at most so many times as much.
DECAY_ROWS, MOST_DECAY = 6000, 2.0
MOMENTUM, SQUARES_MOMENTUM, LEAST_ROOT = 0.9, 0.98, 1e-8
# Each input has a gain. Shrinking both it and its weights drives a useless input to nothing, as a group lasso does.
GAIN_RATE, GAIN_DECAY = 3.0, 0.1
VECTOR_RATE, VECTOR_DECAY, FIRST_VECTORS = 1.5, 0.2, 0.02
LAST_LAYER_SIZE = 0.1
# The average looks back over about this share of the steps so far, and is updated so often.
AVERAGED_SHARE, AVERAGING_STEPS = 1 / 12, 4
# Decay ends in numbers too small for the processor's quick path, so those are set to 0.
TINY, CLEANING_STEPS = 1e-9, 32
# Under a logarithmic link, a score beyond this has the slope that it would have here.
LARGEST_SCORE = 20.0
MASK_ROWS = 4096
# Folds are told apart by their first rows.
SEED_ROWS = 200


@dataclass(frozen=True)
class Design:
    """So many `layers` of so many `units`. A step shrinks weights by `decay` times the rate, and hides `dropout`."""

    units: int = 64
    layers: int = 3
    decay: float = 0.5
    dropout: float = 0.0


def trained(data: Dataset, loss: Loss, design: Design, steps: Sequence[int], seed: int) -> Iterator[Network]:
    """The network after each of these `STEPS`. Nothing if the target is constant, or no column varies."""
    first_rows = np.nan_to_num(np.asarray(data.X[:SEED_ROWS]))
    # By ranks, so that a column's units decide nothing.
    draws = zlib.crc32(np.argsort(first_rows, axis=0, kind="stable").tobytes())
    rng = np.random.default_rng([seed, draws, design.units, design.layers])
    if len(data) > MOST_ROWS:
        data = data.take(np.sort(rng.choice(len(data), MOST_ROWS, replace=False)))
    inputs = learn_inputs(data, loss, seed, int(rng.integers(2**31))) if np.ptp(data.y) else None
    if inputs is None or not inputs.fixed.any():
        return
    learner, batches = _Learner(inputs, data, loss, design, rng), _batches(len(data), rng)
    for count in STEPS[: STEPS.index(max(steps)) + 1]:
        for pace in np.linspace(1, LAST_PACE, count - learner.done, endpoint=False).tolist():
            learner.step(next(batches), pace)
        if count in steps:
            yield learner.network()


def _batches(rows: int, rng: np.random.Generator) -> Iterator[Ints]:
    while True:
        yield from np.array_split(rng.permutation(rows), max(round(rows / BATCH_ROWS), 1))


class _Parameters:
    """All of a network's numbers in one array, which Adam updates at once, and its parts as views."""

    def __init__(self, sizes: Sequence[int], vectors: int) -> None:
        shapes = [*pairwise(sizes), *((size,) for size in sizes[1:]), (sizes[0], 1), (VECTOR_WIDTH, vectors)]
        ends = np.cumsum([np.prod(shape) for shape in shapes])
        self.all = np.zeros(ends[-1], dtype=np.float32)
        parts = [part.reshape(shape) for part, shape in zip(np.split(self.all, ends[:-1]), shapes, strict=True)]
        self.weights, self.biases = parts[: len(sizes) - 1], parts[len(sizes) - 1 : -2]
        self.gains, self.vectors = parts[-2:]


class _Learner:
    def __init__(self, inputs: NetworkInputs, data: Dataset, loss: Loss, design: Design, rng: np.random.Generator):
        self.inputs, self.loss, self.rng, self.done = inputs, loss, rng, 0
        self.units = Units.of(replace(data, y=tamed(data.y, loss)), loss)
        self.y = self.units.target(data.y)
        self.weight = np.ones(len(data)) if data.weight is None else data.weight / data.weight.mean()
        # A class that these rows lack starts as a very rare one.
        usual = loss.best_constant(self.y, data.weight, data.n_classes)
        start = loss.link.score(usual.clip(0.1 / len(data))[None] if len(usual) > 1 else usual).ravel()
        width = inputs.fixed.shape[1] + VECTOR_WIDTH * inputs.vectors.shape[1]
        sizes = [width, *[design.units] * design.layers, len(start)]
        vectors = int(inputs.vectors_of_slot.max(initial=-1)) + 1
        self.now, self.mean, self.slopes, rates, decays = (_Parameters(sizes, vectors) for _ in range(5))
        variances = [float((np.einsum("ri,ri->i", inputs.fixed, inputs.fixed) / len(data)).sum()), *sizes[1:-1]]
        for weights, decay, variance in zip(self.now.weights, decays.weights, variances, strict=True):
            weights[:], decay[:] = rng.normal(0, max(variance, 1) ** -0.5, weights.shape), design.decay
        self.now.weights[-1] *= LAST_LAYER_SIZE
        self.now.biases[-1][:], self.now.gains[:] = start, 1
        self.now.vectors[:] = rng.normal(0, FIRST_VECTORS, self.now.vectors.shape)
        rates.all[:], rates.gains[:], rates.vectors[:] = 1, GAIN_RATE, VECTOR_RATE
        decays.gains[:], decays.vectors[:] = GAIN_DECAY, VECTOR_DECAY
        self.rates, self.decays = RATE * rates.all, decays.all * min(DECAY_ROWS / len(data), MOST_DECAY)
        self.moment, self.squares, self.scratch = np.zeros((3, len(self.rates)), dtype=np.float32)
        shown = rng.random((MASK_ROWS + 2 * BATCH_ROWS, design.units), dtype=np.float32) >= design.dropout
        self.masks = shown / np.float32(1 - design.dropout)

    def step(self, rows: Ints, pace: float) -> None:
        """On these rows, at this share of the rate."""
        self.find_slopes(rows)
        self.done += 1
        now, slopes, change, done = self.now.all, self.slopes.all, self.scratch, self.done
        # Both moments are held as plain sums, and scaled in the step's size.
        self.moment *= MOMENTUM
        self.moment += slopes
        slopes *= slopes
        self.squares *= SQUARES_MOMENTUM
        self.squares += slopes
        self.squares += LEAST_ROOT**2
        size = (1 - MOMENTUM) / (1 - MOMENTUM**done) * ((1 - SQUARES_MOMENTUM**done) / (1 - SQUARES_MOMENTUM)) ** 0.5
        np.divide(self.moment, np.sqrt(self.squares, out=change), out=change)
        change *= size
        change += self.decays * now
        change *= self.rates
        change *= pace * min(done / WARMING_STEPS, 1)
        now -= change
        if done % AVERAGING_STEPS == 0:
            # The gains are multiplied in first, since one and its weights may change sign together.
            np.subtract(now, self.mean.all, out=change)
            change[: self.now.weights[0].size] = (self.now.gains * self.now.weights[0] - self.mean.weights[0]).ravel()
            self.mean.all += min(AVERAGING_STEPS / (AVERAGED_SHARE * done), 1) * change
        if done % CLEANING_STEPS == 0:
            now[np.abs(now) < TINY], self.moment[np.abs(self.moment) < TINY**2] = 0, 0

    def find_slopes(self, rows: Ints) -> None:
        """Of the rows' mean cost, by back-propagation."""
        now, slopes, own = self.now, self.slopes, self.inputs.vectors[rows]
        values, fixed = [self.inputs.fixed[rows]], self.inputs.fixed.shape[1]
        if own.size:
            places = (np.arange(VECTOR_WIDTH)[:, None] * now.vectors.shape[1] + own[:, None]).reshape(len(rows), -1)
            values = [np.hstack([values[0], now.vectors.take(places)])]
        layers, steepness = [now.gains * now.weights[0], *now.weights[1:]], []
        for weights, biases in zip(layers[:-1], now.biases, strict=False):
            sums = values[-1] @ weights
            sums += biases
            bent = np.tanh(sums)
            gate = (1 + bent) * self.masks[self.rng.integers(MASK_ROWS) :][: len(rows)]
            values.append(sums * gate)
            steepness.append(gate + values[-1] * (1 - bent))
        errors = self._errors(rows, values[-1] @ layers[-1] + now.biases[-1])
        for layer in reversed(range(len(layers))):
            np.matmul(values[layer].T, errors, out=slopes.weights[layer])
            slopes.biases[layer][:] = errors.sum(axis=0)
            if layer:
                errors = errors @ layers[layer].T
                errors *= steepness[layer - 1]
        slopes.gains[:, 0] = np.einsum("iu,iu->i", slopes.weights[0], now.weights[0])
        slopes.weights[0] *= now.gains
        if own.size:
            back = errors @ layers[0][fixed:].T
            slopes.vectors.ravel()[:] = np.bincount(places.ravel(), back.ravel(), now.vectors.size)

    def _errors(self, rows: Ints, scores: Singles) -> Singles:
        exact: Floats = scores.astype(np.float64)
        exact = exact if self.loss.link == IDENTITY else exact.clip(-LARGEST_SCORE, LARGEST_SCORE)
        slopes = self.loss.gradient(self.y[rows], exact if exact.shape[1] > 1 else exact[:, 0]).reshape(exact.shape)
        return np.asarray(slopes * (self.weight[rows] / len(rows))[:, None], dtype=np.float32)

    def network(self) -> Network:
        """With the inputs' centres and the target's units multiplied in."""
        mean, inputs = self.mean, self.inputs
        of_fixed, of_vectors = np.split(mean.weights[0], [inputs.fixed.shape[1]])
        of_plain = inputs.mixing @ of_fixed
        hidden = [np.vstack([of_plain, of_vectors]), *mean.weights[1:-1]]
        weights: list[Any] = [np.where(np.abs(each) < TINY, 0, each).astype(np.float32) for each in hidden]
        biases = [mean.biases[0] - inputs.centres @ of_plain, *(each.astype(np.float64) for each in mean.biases[1:])]
        weights.append(self.units.stretch * mean.weights[-1].astype(np.float64))
        biases[-1] = self.units.shift + self.units.stretch * biases[-1]
        return Network(inputs.with_vectors(mean.vectors), tuple(weights), tuple(biases), self.loss.link.name)
