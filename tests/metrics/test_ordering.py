"""The compiled, partitioned path against NumPy and scikit-learn."""

import numpy as np
import pytest
from sklearn import metrics as sk

from foldwise import metrics
from foldwise.core.threads import limit_cores
from foldwise.metrics.ranking import ordering

ROWS = 6000
SHAPES = {
    "normal": lambda rng: rng.normal(size=ROWS),
    "rounded": lambda rng: rng.normal(size=ROWS).round(1),
    "packed with an outlier": lambda rng: np.append(0.5 + 1e-9 * rng.random(ROWS - 1), 1e300),
    "every magnitude": lambda rng: rng.choice([-1, 1], ROWS) * 10.0 ** rng.uniform(-320, 300, ROWS),
    "mostly one value": lambda rng: np.where(rng.random(ROWS) < 0.9, 0.0, rng.normal(size=ROWS)),
    "constant": lambda rng: np.ones(ROWS),
}


@pytest.fixture(autouse=True)
def _small_ranges(monkeypatch):
    monkeypatch.setattr(ordering, "MANY_ROWS", 100)
    monkeypatch.setattr(ordering, "RANGE_ROWS", 500)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_kernels_give_numpys_answers(shape):
    scores = SHAPES[shape](np.random.default_rng(0))
    _, order = ordering.sort_keys(ordering.falling_keys(scores))
    assert np.array_equal(order, np.argsort(-scores, kind="stable"))
    for count in (1, 2, 7, 8, 100):
        edges = np.unique(scores[:count])
        assert np.array_equal(ordering.locate(edges, scores[3:]), np.searchsorted(edges, scores[3:], side="right"))


@pytest.mark.parametrize("shape", SHAPES)
def test_ranges_merge_to_the_exact_value_on_any_number_of_cores(shape):
    rng = np.random.default_rng(1)
    scores, y, weight = SHAPES[shape](rng), rng.random(ROWS) < 0.2, rng.random(ROWS)
    value = metrics.auc(y, scores, weight=weight)
    assert value == pytest.approx(sk.roc_auc_score(y, scores, sample_weight=weight), rel=1e-12)
    assert metrics.average_precision(y, scores) == pytest.approx(sk.average_precision_score(y, scores), rel=1e-12)
    with limit_cores(1):
        assert metrics.auc(y, scores, weight=weight) == value


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("share", [0.002, 0.3])
def test_counting_around_the_positives_equals_sorting_all_rows(shape, share):
    rng = np.random.default_rng(3)
    scores, y = SHAPES[shape](rng), rng.random(ROWS) < share
    for metric in (metrics.auc, metrics.gini, metrics.ks, metrics.average_precision, metrics.bep):
        assert metric(y, scores) == pytest.approx(metric(y, scores, weight=np.ones(ROWS)), rel=1e-12)


def test_gauc_over_ranges_of_groups():
    rng = np.random.default_rng(2)
    y, scores, weight = rng.random(ROWS) < 0.3, rng.random(ROWS).round(2), rng.random(ROWS)
    group = rng.choice(np.array([-(2**63), 2**63 - 1, *range(28)]), ROWS)
    members = [group == key for key in np.unique(group)]
    aucs = [sk.roc_auc_score(y[rows], scores[rows], sample_weight=weight[rows]) for rows in members]
    expected = np.average(aucs, weights=[weight[rows].sum() for rows in members])
    assert metrics.gauc(y, scores, group, weight=weight) == pytest.approx(expected, rel=1e-12)
