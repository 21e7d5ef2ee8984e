"""The top-k metrics against every order of the ties, against scikit-learn and against trec_eval."""

import math
from itertools import permutations, product

import numpy as np
import pytest
import pytrec_eval
from sklearn.metrics import ndcg_score

import foldwise as fw
from foldwise.core.errors import InputError, UndefinedMetricWarning
from foldwise.metrics.ranking import kernels, ordering

NAMES = ("ndcg", "map", "recall", "precision", "hit", "mrr")


@pytest.fixture(params=["numpy", "compiled"])
def either_path(request, monkeypatch):
    monkeypatch.setattr(ordering, "_kernels", lambda rows: kernels if request.param == "compiled" else None)


def ours(y, score, group, k, **options):
    return [getattr(fw.metrics, name)(y, score, group, k=k, **options) for name in NAMES]


def in_one_order(grades, k):
    def dcg(ordered):
        return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(ordered[:k], 1))

    ranks, relevant = [rank for rank, grade in enumerate(grades[:k], 1) if grade > 0], sum(g > 0 for g in grades)
    precisions = sum(found / rank for found, rank in enumerate(ranks, 1))
    shares = [precisions / relevant, len(ranks) / relevant, len(ranks) / k]
    return [dcg(grades) / dcg(sorted(grades, reverse=True)), *shares, bool(ranks), 1 / ranks[0] if ranks else 0]


def over_all_orders(y, score, k):
    runs = [set(permutations(y[score == value].tolist())) for value in np.unique(score)[::-1]]
    return np.mean([in_one_order(sum(order, ()), k) for order in product(*runs)], axis=0)


def drawn(seed, grades, users=12, longest=7, scores=3):
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.repeat(np.arange(users), rng.integers(1, longest + 1, size=users)))
    return rng.choice(grades, len(group)), rng.integers(scores, size=len(group)) / 2, group


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("grades", [[0, 0, 1], [0, 0, 1, 3], [0, 0, 1, 2.5, 4]])
@pytest.mark.parametrize("k", [1, 2, 3, 5, 200])
def test_ties_give_the_mean_over_all_their_orders(grades, k):
    for seed, scores in enumerate([1, 2, 3, 1000]):
        y, score, group = drawn(seed, grades, scores=scores)
        expected = [over_all_orders(y[group == g], score[group == g], k) for g in np.unique(group[y > 0])]
        assert ours(y, score, group, k) == pytest.approx(np.mean(expected, axis=0), abs=1e-12)


def test_a_constant_score_is_worth_a_random_one():
    y, rows = np.arange(5000) == 17, 5000
    found = dict(zip(NAMES, ours(y, np.zeros(rows), np.zeros(rows, int), 3000), strict=True))
    assert (found["hit"], found["recall"]) == pytest.approx((0.6, 0.6))
    assert found["mrr"] == pytest.approx(sum(1 / rank for rank in range(1, 3001)) / rows)
    assert found["map"] == pytest.approx(found["mrr"])


@pytest.mark.usefixtures("either_path")
def test_ndcg_equals_scikit_learns_with_ties():
    rng = np.random.default_rng(0)
    y, score = rng.integers(4, size=(40, 30)), rng.integers(12, size=(40, 30))
    found = fw.metrics.ndcg(y.ravel(), score.ravel(), np.repeat(np.arange(40), 30), k=10)
    assert found == pytest.approx(ndcg_score(y, score, k=10), abs=1e-12)


@pytest.mark.usefixtures("either_path")
def test_all_equal_trec_evals_without_ties():
    y, _, group = drawn(1, [0, 0, 0, 0, 1, 2, 3], users=60, longest=30)
    score = np.random.default_rng(0).permutation(len(y)).astype(float)
    rows = {str(g): np.flatnonzero(group == g) for g in np.unique(group[y > 0])}
    truth = {g: {str(row): int(y[row]) for row in own} for g, own in rows.items()}
    # Its reciprocal rank has no depth, so it is handed the first ten alone.
    run = {g: {str(row): score[row] for row in own[np.argsort(-score[own])[:10]]} for g, own in rows.items()}
    theirs = ["ndcg_cut_10", "map_cut_10", "recall_10", "P_10", "success_10", "recip_rank"]
    by_user = pytrec_eval.RelevanceEvaluator(truth, set(theirs)).evaluate(run).values()
    assert ours(y, score, group, 10) == pytest.approx([np.mean([own[name] for own in by_user]) for name in theirs])


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("grades", [[0, 1], [0, 1, 3]])
def test_a_weight_is_a_number_of_repeats(grades):
    y, score, group = drawn(2, grades, scores=6)
    weight = np.random.default_rng(0).integers(4, size=len(y))
    repeated = [np.repeat(column, weight) for column in (y, score, group)]
    assert ours(y, score, group, 4, weight=weight) == pytest.approx(ours(*repeated, 4))
    with pytest.warns(UndefinedMetricWarning, match="whole numbers"):
        assert math.isnan(fw.metrics.ndcg(y, score, group, weight=weight / 2))


def test_many_rows_are_cut_into_ranges_of_whole_groups(monkeypatch):
    y, score, group = drawn(3, [0, 0, 1, 2], users=300, longest=20, scores=9)
    expected = ours(y, score, group, 5)
    monkeypatch.setattr(ordering, "MANY_ROWS", 1000)
    monkeypatch.setattr(ordering, "RANGE_ROWS", 300)
    assert ours(y, score, group, 5) == pytest.approx(expected)


@pytest.mark.parametrize("kind", [np.int64, np.float64])
def test_counting_the_rows_above_gives_what_sorting_does(monkeypatch, kind):
    y, score, group = drawn(4, [0, 0, 1, 2, 15], users=80, longest=60, scores=40)
    monkeypatch.setattr(ordering, "_kernels", lambda rows: kernels)
    with monkeypatch.context() as without:
        without.delattr(kernels, "leading")
        counted = ours(y.astype(kind), score, group, 7)
    monkeypatch.setattr(ordering, "MOST_COMPARED", 0)
    assert counted == ours(y.astype(kind), score, group, 7)


def test_labels_ranks_and_negative_grades():
    second = 1 / math.log2(3)
    assert fw.metrics.ndcg(["skip", "buy"], [2, 1], ["a", "a"], positive="buy") == pytest.approx(second)
    assert fw.metrics.ndcg(["no", "yes"], [2, 1], ["a", "a"], lower_is_positive=True) == 1
    assert fw.metrics.ndcg([-1, 2, 0], [3, 2, 1], ["a"] * 3) == pytest.approx(second)
    assert fw.metrics.recall([1, 2], [2, 1], ["a", "a"], k=1) == 0.5
    with pytest.warns(UndefinedMetricWarning, match="No group holds a relevant row"):
        assert all(map(math.isnan, ours([0, 0], [1, 2], [1, 1], 1)))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: fw.metrics.ndcg([1, 0], [1, 2], [1, 1], k=0), "whole number from 1"),
        (lambda: fw.metrics.hit([1, 0], [1, 2], [1, 1], k=2.5), "whole number from 1"),
        (lambda: fw.metrics.recall([1, 0], [1, 0], k=1), "both the groups and k"),
        (lambda: fw.metrics.mrr([1, 0], [1, 2], ["a", None]), "no group"),
        (lambda: fw.metrics.scorer("ndcg"), "needs a depth"),
    ],
)
def test_what_cannot_be_ranked_is_refused(call, words):
    with pytest.raises(InputError, match=words):
        call()
