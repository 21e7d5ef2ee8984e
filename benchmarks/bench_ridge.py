"""Ridge under leave-one-out."""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import RidgeCV

from benchmarks.bench_lasso import correlated, require_same
from benchmarks.harness import Figure, best_time, speedup
from foldwise.linear import cv_path


def run() -> Iterator[Figure]:
    X, y = correlated(100_000, 100)
    alphas = np.geomspace(100, 1e-5, 100)
    # RidgeCV penalises the summed loss, here of all rows but one.
    theirs, peer = best_time(lambda: RidgeCV(alphas * (len(y) - 1), store_cv_results=True).fit(X, y))
    ours, path = best_time(lambda: cv_path(X, y, l1_ratio=0, alphas=alphas, cv="loo", standardize=False))
    agreement = require_same(path.cv, peer.cv_results_.mean(axis=0), 1e-8, "RidgeCV")
    yield speedup("leave-one-out, 100,000 x 100, 100 alphas", ours, "RidgeCV", theirs, 10)
    yield Figure("its CV curve", agreement)
