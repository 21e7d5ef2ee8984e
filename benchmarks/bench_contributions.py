"""Contributions against shap's tree explainer, with the same trees and background, in CPU time."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import lightgbm
import numpy as np
import shap

from benchmarks.harness import Figure, speedup
from foldwise.core.losses import find_loss
from foldwise.data.dataset import Dataset
from foldwise.data.schema import Schema
from foldwise.models.boosting.export import exported
from foldwise.models.contributions.explainer import Explainer, learn_background
from foldwise.models.forest.family import ForestGrid, _exported
from foldwise.models.pipeline import Pipeline
from foldwise.models.predictor import Predictor
from foldwise.models.simple import Blend
from foldwise.models.trees.inputs import TreeInputs, as_floats, learn_inputs

ROWS, BACKGROUND, TREES, LEAVES = 4000, 100, 200, 31
AGREEMENT = 1e-6


def table(columns: int) -> tuple[Dataset, TreeInputs]:
    """Two classes, from curves and products of normal columns."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, columns))
    score = X @ rng.normal(size=columns) / columns**0.5 + X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2])
    data = Dataset(X, (score > rng.logistic(size=ROWS)).astype(float), Schema.numeric(columns), 2)
    return data, learn_inputs(data, find_loss("log"), "means", 0)


def boosted(data: Dataset, inputs: TreeInputs) -> tuple[Any, Predictor]:
    parameters = {"objective": "binary", "num_leaves": LEAVES, "learning_rate": 0.05, "num_threads": 1, "verbosity": -1}
    booster = lightgbm.train(parameters, lightgbm.Dataset(inputs.as_floats(), data.y), TREES)
    return booster, exported(booster, inputs.binning, "logit", 2, inputs.bins)


def explainer_of(predictor: Predictor, data: Dataset) -> Explainer:
    background = learn_background(predictor, data.take(np.arange(BACKGROUND)))
    return Explainer.of(Pipeline(data.schema, predictor, ("0", "1"), background=background))


def cpu_time(work: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    start = time.process_time()
    answer = work()
    return time.process_time() - start, answer


def compared(
    name: str, ours: Predictor, theirs: Any, data: Dataset, inputs: TreeInputs, rows: int, output: str = "raw"
) -> Iterator[Figure]:
    """Our time includes binning the rows, and shap is given them binned."""
    explainer, X, bins = explainer_of(ours, data), data.X[-rows:], as_floats(inputs.bins).astype(float)
    peer = shap.TreeExplainer(theirs, bins[:BACKGROUND], model_output=output, feature_perturbation="interventional")
    explainer.contributions(X[:1])
    seconds, found = cpu_time(lambda: explainer.contributions(X)[:, :, 0])
    their_seconds, expected = cpu_time(lambda: peer.shap_values(bins[-rows:], check_additivity=False))
    yield speedup(f"{name}, {rows} rows", seconds, "shap", their_seconds, 1)
    gap = np.abs(found - (expected[:, :, 1] if expected.ndim > 2 else expected))
    if output == "probability" and explainer.formula.is_exact:  # shap has only the rule of slopes there.
        yield Figure("the rule of slopes misses the exact values by", f"{gap.sum() / np.abs(found).sum():.1%}")
    else:
        yield Figure("largest difference from shap", f"{gap.max():.1e}", f"{AGREEMENT:g}", gap.max() <= AGREEMENT)


def run() -> Iterator[Figure]:
    data, inputs = table(20)
    booster, trees = boosted(data, inputs)
    name = f"{TREES} boosted trees of {LEAVES} leaves"
    yield from compared(f"{name}, 20 columns, log-odds", trees, booster, data, inputs, 500)
    blend = Blend((trees,), np.ones(1))
    yield from compared(f"{name}, 20 columns, probability", blend, booster, data, inputs, 250, "probability")
    forest = ForestGrid.of(2, find_loss("log"), 0).estimator(data, 0).fit(inputs.as_floats(), data.y.astype(int))
    yield from compared("forest, 20 columns", _exported(forest, inputs.binning, data), forest, data, inputs, 80)
    data, inputs = table(8)
    booster, trees = boosted(data, inputs)
    blend = Blend((trees,), np.ones(1))
    yield from compared(f"{name}, 8 columns, probability", blend, booster, data, inputs, 150, "probability")
