"""Prediction intervals, against distributions whose quantiles are known."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.neighbors import KNeighborsRegressor

import foldwise as fw
from foldwise.cli.entry import exit_code
from foldwise.report import delivery
from validation import sim_ranges

QUICK = {"models": ["linear"], "diagnose": False, "jobs": 1, "cv": 5}
FORMAT_1 = Path(__file__).parents[2] / "store/format1"

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.UnlikeTrainingWarning", "ignore::foldwise.SeenRowsWarning")


def drawn(make, rows=3000):
    table = pl.DataFrame(make(np.random.default_rng(0), rows, 4000))
    return table[:rows], table[rows:]


def ends(study, new, level=0.9):
    return study.predict(new, interval=level).select("prediction_low", "prediction", "prediction_high").to_numpy().T


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    table, new = drawn(sim_ranges.noisy_column)
    return fw.select(table, "y", out=tmp_path_factory.mktemp("ranges") / "run", **QUICK), new


def test_the_width_is_that_of_the_noise_where_it_follows_a_column(noisy):
    study, new = noisy
    low, _, high = ends(study, new)
    assert np.median(np.abs((high - low) / (2 * 1.645 * np.exp(0.7 * new["b"].to_numpy())) - 1)) < 0.12
    assert sim_ranges.held(study, new, "y", "b") == pytest.approx([0.9] * 5, abs=0.04)
    assert study.result.intervals.columns[0] == "b"


def test_any_level_holds_its_share_and_the_narrower_ones(noisy):
    study, new = noisy
    y, (inner_low, inner_high) = new["y"].to_numpy(), [study.model.predict(new)] * 2
    for level in (0.1, 0.5, 0.837, 0.99):
        low, _, high = ends(study, new, level)
        assert ((low <= y) & (y <= high)).mean() == pytest.approx(level, abs=0.03)
        assert (low <= inner_low).all()
        assert (inner_high <= high).all()
        inner_low, inner_high = low, high


def test_the_command_gives_the_same_from_the_saved_run(noisy, tmp_path):
    study, new = noisy
    new.write_parquet(file := tmp_path / "new.parquet")
    out = tmp_path / "scored.parquet"
    assert exit_code(["predict", str(study.path), str(file), "--interval", "0.9", "--out", str(out)]) == 0
    assert pl.read_parquet(out).equals(study.predict(new, interval=0.9))
    assert "Prediction intervals on the test rows" in (study.path / "report.html").read_text(encoding="utf-8")


def test_the_test_rows_measure_the_intervals_and_do_not_move_them():
    table, new = drawn(sim_ranges.noisy_column, 500)
    wild = new.with_columns(pl.col("y") * 3)
    usual, other = (fw.select(table, "y", test=test, **QUICK) for test in (new, wild))
    assert (ends(usual, new) == ends(other, new)).all()
    (reported,) = (each for each in other.result.intervals.coverage if each.level == 0.9)
    assert [reported.covered.value, *reported.by_quartile] == pytest.approx(sim_ranges.held(other, wild, "y"))
    assert "clearly too few" in delivery.intervals(other.result)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (sim_ranges.skewed, {"transform": "log"}),
        (sim_ranges.skewed, {"loss": "gamma", "refit": True}),
        (sim_ranges.counts, {"exposure": "years"}),
        (sim_ranges.mostly_zero, {"loss": "tweedie"}),
    ],
)
def test_intervals_stay_in_the_range_of_the_target(make, options):
    table, new = drawn(make)
    study = fw.select(table, "y", **QUICK | options)
    low, prediction, high = ends(study, new)
    assert ((low >= 0) & (low <= prediction) & (prediction <= high)).all()
    assert (low > 0).all() or make is not sim_ranges.skewed
    assert (low == 0).all() or make is not sim_ranges.mostly_zero
    assert sim_ranges.held(study, new, "y")[0] == pytest.approx(0.9, abs=0.025)
    if "exposure" in options:
        assert not ends(study, new.with_columns(years=0.0)).any()


def test_a_model_of_the_wrong_form_is_covered_in_every_quartile():
    a, noise = np.random.default_rng(0).normal(size=(2, 10_000))
    table = pl.DataFrame({"a": a, "y": np.exp(a + 0.2 * noise)})
    found = sim_ranges.held(fw.select(table[:6000], "y", test_size=0, **QUICK), table[6000:], "y")
    assert min(found) > 0.86


def test_an_estimator_that_memorises_gets_honest_intervals():
    table, new = drawn(sim_ranges.noisy_column, 1500)
    study = fw.select(table, "y", **QUICK | {"models": {"nearest": KNeighborsRegressor(1)}})
    assert sim_ranges.held(study, new, "y")[0] == pytest.approx(0.9, abs=0.03)


def test_growing_noise_is_followed_into_the_future():
    table, new = drawn(sim_ranges.growing_noise)
    assert sim_ranges.held(fw.select(table, "y", time="day", features="a", test_size=0, **QUICK), new, "y")[0] > 0.87


def test_a_level_needs_enough_independent_rows():
    table, new = drawn(sim_ranges.skewed, 19)
    study = fw.select(table, "y", test_size=0, repeats=3, **QUICK)
    assert np.isfinite(ends(study, new)).all()
    with pytest.raises(fw.InputError, match=r"39 independent rows.*worth 19.*Ask for 0.9 or less"):
        study.predict(new, interval=0.95)
    rng, shop = np.random.default_rng(0), np.arange(1000) % 10
    table = pl.DataFrame({"a": rng.normal(size=1000), "shop": shop, "y": 100 * shop + rng.normal(size=1000)})
    with pytest.raises(fw.InputError, match="share a group"):
        fw.select(table, "y", group="shop", test_size=0, **QUICK).predict(table, interval=0.95)


def test_a_perfect_fit_has_intervals_of_no_width():
    x = np.arange(200.0)
    low, _, high = ends(fw.select(x[:, None], 2 * x + 1, **QUICK), x[:, None] + 0.5)
    assert low == pytest.approx(2 * x + 2)
    assert high == pytest.approx(2 * x + 2)


def test_models_without_intervals_say_why(noisy):
    for run, words in (("regression-linear", "earlier release"), ("binary-linear", "predicts classes")):
        with pytest.raises(fw.InputError, match=words):
            fw.load(FORMAT_1 / run).predict(FORMAT_1 / "new.csv", interval=0.9)
    with pytest.raises(fw.InputError, match="above 0 and below 1"):
        noisy[0].predict(noisy[1], interval=90)
    table, new = drawn(sim_ranges.skewed, 100)
    study = fw.select(table, "y", **QUICK)
    study.model.fit(new, new["y"])
    with pytest.raises(fw.InputError, match="fitted again"):
        study.predict(new, interval=0.9)


def test_a_quantile_models_interval_grows_with_an_exposure_beyond_those_seen():
    rng = np.random.default_rng(0)
    x, people = rng.normal(size=(1500, 1)), rng.uniform(1000, 5000, 1500)
    rate = 10 + x[:, 0] + rng.normal(size=1500)
    frame = pl.DataFrame({"x": x[:, 0], "people": people, "spent": people * rate})
    study = fw.select(frame, "spent", exposure="people", quantile=0.5, models="linear", cv=3, diagnose=False)
    each = study.predict(pl.DataFrame({"x": [0.0], "people": [1.0]}), interval=0.9)
    assert each.select("prediction_low", "prediction_high").row(0) == pytest.approx((10 - 1.645, 10 + 1.645), abs=0.3)
