"""The blend's score in a fold owes nothing to that fold's rows."""

import numpy as np
from sklearn.model_selection import ShuffleSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import foldwise as fw
from foldwise.search import blending


def test_where_folds_overlap_the_weights_do_not_see_the_rows_that_score_them(monkeypatch):
    rng, seen = np.random.default_rng(0), []
    X = rng.normal(size=(150, 2))
    y = X.sum(axis=1) + rng.normal(size=150)
    weights = blending.greedy_weights
    monkeypatch.setattr(blending, "greedy_weights", lambda loss, y, *rest: seen.append(y) or weights(loss, y, *rest))
    pairs = list(ShuffleSplit(4, test_size=0.4, random_state=0).split(X))
    models = ["blend", KNeighborsRegressor(), DecisionTreeRegressor(max_depth=3)]
    fw.select(X, y, models=models, cv=pairs, test_size=0, diagnose=False, jobs=1)
    assert [np.isin(y[rows], used).sum() for (_, rows), used in zip(pairs, seen[1:5], strict=True)] == [0] * 4
