import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from foldwise.core.results.selection import Candidate
from foldwise.data.dataset import Dataset
from foldwise.data.reader import read_table
from foldwise.data.schema import Schema
from foldwise.data.splits.kfold import kfold
from foldwise.diagnosis.evidence import Entry, Evidence
from foldwise.diagnosis.signal import Contest, paired_p_value
from foldwise.diagnosis.verdict import judge, tolerance
from foldwise.models.scorer import Scorer

ROWS = 100


def evidence(scores, *, metric="mse", trivial=100.0, baseline=None, signal=True, se=0.001):
    """Made-up scores, as (family, complexity, train, cv) with the best first, over predictions that are exact."""
    y = np.random.default_rng(0).normal(size=ROWS)
    data, folds = Dataset(y[:, None], y, Schema.numeric(1)), kfold(ROWS, 5, 0)
    entries = [
        Entry(Candidate(f"{family} {size}", family, {}, train, cv, se=se), (size,), None, 0)
        for family, size, train, cv in scores
    ]
    return Evidence(
        data=data,
        folds=folds,
        scorer=Scorer.named(metric),
        classes=[],
        positive=None,
        entries=entries,
        trivial=Candidate("trivial", "trivial", {}, trivial, trivial),
        best=0,
        chosen=0,
        out_of_fold=lambda _: y[folds.validation_rows] * (1 if signal else -1),
        trivial_out_of_fold=np.zeros(ROWS),
        refit=None,
        refit_seconds=0.0,
        selection_seconds=0.0,
        table=read_table({"y": y}),
        baseline=baseline,
        seed=0,
        threshold=0.5,
    )


# The reference is 20 and the trivial predictor 100, so the tolerance is the smaller of 4 and 2.
TABLE = {
    ("a", 3, 18.0, 20.0): "just_right",
    ("a", 4, 5.0, 21.9): "just_right",
    ("a", 1, 5.0, 25.0): "underfit",
    ("a", 9, 49.0, 50.0): "overfit",
    ("forest", 1, 2.0, 30.0): "unclear",
    ("forest", 2, 1.0, 40.0): "overfit",
    ("blend", 0, 29.0, 30.0): "unclear",
    ("b", 1, 26.0, 30.0): "underfit",
    ("c", 1, 25.0, 30.0): "overfit",
}


def test_the_first_rule_that_holds_decides():
    judged = judge(evidence(TABLE))
    assert [c.verdict for c in judged.candidates] == list(TABLE.values())
    assert judged.tolerance == 2
    assert (judged.candidates[7].bias_gap, judged.candidates[7].variance_gap) == (6, 4)


def test_a_higher_is_better_metric_is_negated():
    scores = [(family, size, 1 - train / 128, 1 - cv / 128) for family, size, train, cv in TABLE]
    judged = judge(evidence(scores, metric="r2", trivial=1 - 100 / 128))
    assert [c.verdict for c in judged.candidates] == list(TABLE.values())
    assert judged.candidates[7].bias_gap == 6 / 128


def test_a_baseline_shows_shared_bias():
    judged = judge(evidence([("a", 1, 19.0, 20.0)], baseline=5.0))
    assert (judged.candidates[0].verdict, judged.reference.source, judged.reference.value) == ("underfit", "user", 5)


@pytest.mark.parametrize(("se", "verdict"), [(0.6, "just_right"), (0.4, "underfit")])
def test_a_baseline_is_met_within_two_standard_errors(se, verdict):
    assert judge(evidence([("a", 1, 5.9, 6.0)], baseline=5.0, se=se)).candidates[0].verdict == verdict


@pytest.mark.parametrize("baseline", [100.0, 300.0])
def test_a_baseline_no_better_than_trivial_is_flagged_and_not_used(baseline):
    judged = judge(evidence([("a", 1, 19.0, 20.0)], baseline=baseline))
    assert (judged.reference.source, judged.reference.value) == ("best", 20)
    assert [f.code for f in judged.findings if f.status == "flagged"] == ["baseline_unusable"]


def test_no_signal_is_every_scored_candidates_verdict():
    given = evidence(TABLE, signal=False)
    dropped = Entry(Candidate("slow", "d", {}, status="dropped"), (), None, 0)
    judged = judge(replace(given, entries=[*given.entries, dropped]))
    assert [c.verdict for c in judged.candidates] == ["no_signal"] * len(TABLE) + [None]
    assert (judged.findings[0].code, judged.findings[0].status) == ("no_signal", "flagged")


def test_tolerance_copes_with_undefined_parts():
    assert (tolerance(math.nan, 9, 3.0), tolerance(100.0, math.nan, math.nan), tolerance(-1.0, 9, 3.0)) == (6, 5, 0)


def p_value(gain, units=None):
    units = np.arange(len(gain)) if units is None else units
    return paired_p_value(gain, np.ones(len(gain)), units, np.random.default_rng(0))


def test_the_paired_test_is_the_t_test_of_group_means():
    means = np.array([3.0, 2.0, 4.0, 2.5])
    expected = stats.ttest_1samp(means, 0, alternative="greater").pvalue
    assert p_value(np.repeat(means, 50), np.repeat(np.arange(4), 50)) == pytest.approx(expected)


def test_one_huge_gain_does_not_hide_plain_signal():
    gain = np.append(np.ones(40), 1e4)
    assert stats.ttest_1samp(gain, 0, alternative="greater").pvalue > 0.1
    assert p_value(gain) < 0.001


def test_near_copies_count_as_one_candidate_and_others_in_full():
    random = np.random.default_rng(1)
    y = np.tile([1.0, -1.0], 200)
    # Gains are about 2 y p, so this has t near 2.3: p = 0.01.
    lean = random.normal(size=400)
    best = 1e-3 * y * ((lean - lean.mean()) / lean.std() + 2.3 / 20)
    contest = Contest(Scorer.named("mse"), Dataset(y[:, None], y, Schema.numeric(1)), np.arange(400), np.zeros(400))
    copies = [lambda k=k: best * k for k in np.linspace(0.5, 1, 30)]
    others = [lambda p=p: 1e-3 * p for p in random.normal(size=(30, 400))]
    assert contest.signal(best, copies, 30, 0).p_value == pytest.approx(0.011, abs=0.005)
    assert contest.signal(best, others, 30, 0).p_value == pytest.approx(1 - 0.989**30, abs=0.06)


@pytest.mark.parametrize(("metric", "found"), [("auc", True), ("log_loss", False)])
def test_miscalibration_is_not_noise_to_a_ranking_metric(metric, found):
    random = np.random.default_rng(0)
    y = (random.random(1000) < 0.1).astype(float)
    prediction = 0.5 + 0.2 * y + random.uniform(0, 0.25, 1000)
    contest = Contest(
        Scorer.named(metric), Dataset(y[:, None], y, Schema.numeric(1), 2), np.arange(1000), np.full(1000, 0.1)
    )
    assert contest.signal(prediction, [], 1, 0).found is found


def test_groups_not_their_rows_are_the_evidence_of_signal():
    group = np.repeat(np.arange(4), 100)
    y, prediction = np.ones(400), np.array([0.5, 0.5, 0.5, -0.5])[group]
    data = Dataset(y[:, None], y, Schema.numeric(1), group=group)
    signal = Contest(Scorer.named("mse"), data, np.arange(400), np.zeros(400)).signal(prediction, [], 1, 0)
    assert (signal.found, signal.units) == (False, 4)
