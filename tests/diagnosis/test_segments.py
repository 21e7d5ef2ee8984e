import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from foldwise.core.losses import ABSOLUTE, LOG, SQUARED
from foldwise.data.dataset import Dataset
from foldwise.data.schema import Feature, Schema
from foldwise.diagnosis.row_losses import RowLosses
from foldwise.diagnosis.segments.conditions import roundest
from foldwise.diagnosis.segments.scan import Scan
from foldwise.diagnosis.segments.search import search_segments

ROWS = 1500
SCHEMA = Schema(
    (
        Feature("Job", "category", ("fixed", "partime", "{other}")),
        Feature("Income", "number"),
        Feature("Opened", "date"),
        Feature("Debt", "number"),
        Feature("Empty", "number"),
    )
)


def table(random, rows=ROWS):
    debt = np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows))
    columns = [random.integers(3, size=rows), random.integers(50, 150, rows), random.integers(18_250, 18_280, rows)]
    return np.column_stack([*columns, debt, np.full(rows, np.nan)])


def search(X, error, seconds=1.0, schema=SCHEMA, prediction=None, aim=SQUARED, **columns):
    weight = columns.get("weight", np.ones(len(X)))
    prediction = np.zeros(len(X)) if prediction is None else prediction
    y = prediction + error
    losses = RowLosses(aim.name, np.arange(len(X)), aim.rows(y, prediction), weight / weight.mean(), True, aim)
    return search_segments(Dataset(X, y, schema, **columns), losses, prediction, seconds, 0)


def errors(random, size):
    """Errors of either sign, whose squares lie between `size` and twice that."""
    return random.choice([-1, 1], len(size)) * np.sqrt(random.uniform(1, 2, len(size)) * size)


@pytest.mark.parametrize(
    ("planted", "rule", "columns"),
    [
        (lambda X: X[:, 0] == 2, "Job = {other}", ["Job"]),
        (lambda X: (X[:, 0] == 1) & (X[:, 1] < 90), "Job = partime and Income < 90", ["Job", "Income"]),
        (lambda X: (X[:, 1] >= 85) & (X[:, 1] < 110), "85 <= Income < 110", ["Income"]),
        (lambda X: X[:, 2] >= 18_270, "Opened >= 2020-01-09", ["Opened"]),
        (lambda X: np.isnan(X[:, 3]), "Debt is missing", ["Debt"]),
    ],
)
def test_a_planted_segment_is_named_and_measured(planted, rule, columns):
    random = np.random.default_rng(0)
    X = table(random)
    inside = planted(X)
    error, weight = errors(random, np.where(inside, 5, 1)), random.uniform(1, 2, ROWS)
    (segment,), notes = search(X, error, weight=weight)
    loss = error**2
    assert segment.kind == "noisy"
    assert (segment.rule, sorted(segment.columns), segment.rows, notes) == (rule, sorted(columns), inside.sum(), [])
    assert segment.loss == pytest.approx(np.average(loss[inside], weights=weight[inside]))
    assert segment.error_share == pytest.approx((loss * weight)[inside].sum() / (loss * weight).sum())
    level = np.where(inside, segment.other_loss, loss)
    assert segment.excess_share == pytest.approx(1 - (level * weight).sum() / (loss * weight).sum())


def test_two_segments_come_strongest_first_in_any_units():
    random = np.random.default_rng(1)
    X = table(random)
    error = errors(random, np.select([X[:, 0] == 1, X[:, 1] >= 130], [6, 5], 1))
    for units in (1e-30, 1e30):
        assert [s.rule for s in search(X, error * units)[0]] == ["Job = partime", "Income >= 130"]


def test_a_wider_cut_is_the_range_beyond_the_first():
    random = np.random.default_rng(1)
    X = table(random)
    error = errors(random, np.select([X[:, 1] >= 140, X[:, 1] >= 120], [16, 3], 1))
    assert [s.rule for s in search(X, error)[0]] == ["Income >= 140", "120 <= Income < 140"]


@pytest.mark.parametrize("loss", [np.zeros(ROWS), np.ones(ROWS), np.append(np.ones(ROWS - 1), 1e9)])
def test_level_losses_and_one_wild_row_make_no_segment(loss):
    assert search(table(np.random.default_rng(0)), loss)[0] == []


def test_skewed_losses_invent_few_segments():
    randoms = map(np.random.default_rng, range(30))
    assert sum(bool(search(table(r, 300), r.lognormal(0, 2, 300))[0]) for r in randoms) <= 3


@pytest.mark.parametrize("tie", ["group", "time"])
def test_rows_that_move_together_do_not_pass_for_a_segment(tie):
    blind = knowing = 0
    for random in map(np.random.default_rng, range(10)):
        block = np.arange(600) // 12
        X, loss = table(random, 50)[block], random.exponential(size=50)[block] + random.random(600)
        blind += bool(search(X, loss)[0])
        knowing += bool(search(X, loss, **{tie: block})[0])
    assert blind >= 8
    assert knowing <= 2


def test_a_large_table_is_sampled_but_measured_whole():
    random = np.random.default_rng(0)
    X = random.integers(4, size=(4000, 60)).astype(float)
    inside = X[:, 1] == 2
    found, notes = search(X, random.random(4000) + inside, seconds=0.0, schema=Schema.numeric(60))
    assert (found[0].rule, found[0].rows) == ("x1 = 2", inside.sum())
    assert "3,000 of the 4,000 rows" in notes[0]
    assert "50 of the 60 columns" in notes[1]


def test_the_scan_counts_the_rows_that_its_conditions_name():
    X = table(np.random.default_rng(0))
    scan = Scan(X, np.arange(5), SCHEMA, 10)
    assert scan.sizes.tolist() == [condition.holds(X).sum() for condition in scan.conditions]


@given(st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=2, unique=True))
def test_a_round_cut_stays_between_its_neighbours(ends):
    low, high = sorted(ends)
    assert low < roundest(low, high) <= high


@pytest.mark.parametrize(
    "heavy", [lambda X, _: X[:, 1] >= 144, lambda _, error: error**2 > 3], ids=["features", "losses"]
)
def test_heavy_weights_invent_few_segments(heavy):
    invented = 0
    for random in map(np.random.default_rng, range(30)):
        X, error = table(random, 600), random.normal(size=600)
        invented += bool(search(X, error, weight=np.where(heavy(X, error), 10.0, 1.0))[0])
    assert invented <= 3


def test_a_weak_segment_is_found_though_its_rows_are_heavy():
    random = np.random.default_rng(0)
    X = table(random)
    inside = X[:, 0] == 1
    found, _ = search(X, random.normal(size=ROWS) * (1 + inside), weight=1.0 + 9 * inside)
    assert found[0].rule == "Job = partime"


def test_a_lean_is_biased_and_given_in_the_targets_units():
    random = np.random.default_rng(0)
    X = table(random)
    inside = X[:, 0] == 1
    error = random.normal(0, 100, ROWS) + 150 * inside
    (segment,), _ = search(X, error, prediction=random.normal(0, 500, ROWS))
    assert (segment.rule, segment.kind) == ("Job = partime", "biased")
    assert segment.bias == pytest.approx(-error[inside].mean())


def test_large_errors_of_large_values_are_no_segment():
    random = np.random.default_rng(0)
    X = table(random)
    value = np.exp(X[:, 1] / 30)
    error = value * random.normal(0, 0.2, ROWS)
    assert search(X, error, prediction=value)[0] == []
    assert search(X, error)[0][0].columns == ["Income"]


def test_rows_near_one_half_are_no_segment():
    random = np.random.default_rng(0)
    X = table(random)
    chance = expit((X[:, 1] - 100) / 10)
    assert search(X, (random.random(ROWS) < chance) - chance, prediction=chance, aim=LOG, n_classes=2)[0] == []


def test_a_right_median_is_not_biased_where_the_errors_are_skewed():
    random = np.random.default_rng(0)
    X = table(random)
    error = np.where(X[:, 0] == 1, random.lognormal(0, 1.2, ROWS) - 1, random.normal(size=ROWS))
    assert search(X, error)[0][0].kind == "biased"
    assert "biased" not in [segment.kind for segment in search(X, error, aim=ABSOLUTE)[0]]
