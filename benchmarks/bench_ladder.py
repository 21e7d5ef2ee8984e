"""The test loss and processor time of a default `select` on mid-sized public tables, beside other tools'.

A peer that is installed runs here. For any other, figures that were recorded on the same split stand in.
"""

import os
from collections.abc import Iterator
from functools import cache
from statistics import geometric_mean

import lightgbm
import numpy as np
from sklearn.metrics import log_loss, mean_squared_error

import foldwise as fw
from benchmarks.boosting_peers import PEERS, is_installed
from benchmarks.harness import Figure
from benchmarks.public_tables import TABLES

# Loss and seconds on one thread, of AutoGluon 1.6.3 (its default preset, without neural networks) and CatBoost 1.2.10.
RECORDED = {
    "hotel_rates": {"AutoGluon": (157.436, 536.2), "CatBoost": (186.705, 27.7)},
    "deliveries": {"AutoGluon": (3.54235, 26.7), "CatBoost": (3.65067, 4.4)},
    "diamonds": {"AutoGluon": (266612.6, 110.1), "CatBoost": (283770.4, 14.1)},
    "flights": {"AutoGluon": (0.475837, 130.1), "CatBoost": (0.48257, 34.6)},
    "lectures": {"AutoGluon": (1.496781, 85.8), "CatBoost": (1.537363, 5.9)},
    "bird_strikes": {"AutoGluon": (0.15366, 247.6), "CatBoost": (0.224554, 13.5)},
    "storms": {"AutoGluon": (0.215527, 295.0), "CatBoost": (0.258839, 26.9)},
}
# What the fit in `slowness` took on the machine of those figures.
RECORDED_FIT_SECONDS = 0.94


def timed(work, *arguments):
    """The answer, and the processor's seconds, with those of child processes."""
    before = sum(os.times()[:4])
    return work(*arguments), sum(os.times()[:4]) - before


@cache
def slowness():
    """How many times as long this machine takes as the recording one did."""
    X = np.random.RandomState(0).normal(size=(30_000, 20))
    y, parameters = X[:, 0] * X[:, 1] + np.sin(X[:, 2]), {"num_threads": 1, "verbose": -1}
    fits = (timed(lightgbm.train, parameters, lightgbm.Dataset(X, y), 200)[1] for _ in range(3))
    return min(fits) / RECORDED_FIT_SECONDS


def loss_of(predictions, truth):
    return (mean_squared_error if truth.dtype.kind in "if" else log_loss)(truth, predictions)


def ours(name, effort):
    (train, test), target = TABLES[name].split(), TABLES[name].target
    study, seconds = timed(lambda: fw.select(train, target, test_size=0, diagnose=False, jobs=1, effort=effort))
    predict = study.model.predict if train[target].dtype.kind in "if" else study.model.predict_proba
    return loss_of(predict(test), test[target]), seconds


@cache
def theirs(name, peer):
    if not is_installed(peer):
        loss, seconds = RECORDED[name][peer]
        return loss, seconds * slowness()
    (train, test), target = TABLES[name].split(), TABLES[name].target
    predictions, seconds = timed(PEERS[peer], train, test, target)
    return loss_of(predictions, test[target]), seconds


def climb(effort):
    """For each table, a line; and our loss over the best peer's and over AutoGluon's, and our time over AutoGluon's."""
    for name in TABLES:
        (loss, seconds), peers = ours(name, effort), {peer: theirs(name, peer) for peer in PEERS}
        parts = [
            f"{loss / their_loss:.3f} of {peer}'s in {seconds / their_seconds:.2f} x its time"
            + ("" if is_installed(peer) else " (recorded)")
            for peer, (their_loss, their_seconds) in peers.items()
        ]
        ratios = loss / min(peers.values())[0], loss / peers["AutoGluon"][0], seconds / peers["AutoGluon"][1]
        yield Figure(name, f"loss {loss:.5g} in {seconds:.0f} s: {'; '.join(parts)}"), ratios


def at_most(name, value, target):
    return Figure(name, f"{value:.3f}", f"{target:g}", value <= target)


def run() -> Iterator[Figure]:
    rows = []
    for figure, ratios in climb(1):
        rows.append(ratios)
        yield figure
    over_best, over_autogluon, times = zip(*rows, strict=True)
    yield at_most("loss over AutoGluon's, geometric mean", geometric_mean(over_autogluon), 0.99)
    yield at_most("time over AutoGluon's, geometric mean", geometric_mean(times), 0.2)
    yield at_most("loss over the best peer's, at worst", max(over_best), 1.04)
