"""Dates, categories of many levels and free text, from the table to the saved model."""

import pickle
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge

import foldwise as fw
from foldwise.core.losses import SQUARED
from foldwise.data.dataset import Dataset
from foldwise.data.reader import read_table
from foldwise.data.schema import Feature, Schema
from foldwise.data.texts import cells_of, is_free_text, stacked_rows
from foldwise.models.additive.terms import Words
from foldwise.models.boosting.fitting import Style
from foldwise.models.boosting.grid import BoostingGrid
from foldwise.models.encoding.dates import READINGS, stand_ins
from foldwise.models.encoding.levels import inner_folds, level_means
from foldwise.models.linear import columns
from tests.tables import flagged

QUICK = {"diagnose": False, "jobs": 1, "cv": 3, "effort": 0.25}
ENGLISH = ["parcel", "door", "driver", "called", "morning", "box", "left", "street", "note", "again", "paid", "van"]
CHINESE = ["包裹", "门口", "司机", "电话", "上午", "箱子", "放在", "街道", "备注", "再次", "已付", "货车"]


def planted(kind, rows=900):
    """The signal has variance 2.25, and the noise 1."""
    rng = np.random.default_rng(0)
    on = rng.random(rows) < 0.5
    if kind == "date":
        cells = [datetime(2021, 1, 1) + timedelta(hours=int(h)) for h in rng.integers(20_000, size=rows)]
        on = np.array([cell.hour >= 12 for cell in cells])
    elif kind == "levels":
        level = rng.integers(100, size=rows)
        cells, on = [f"shop {k}" for k in level], level % 2 == 0
    else:
        words, joint, word = (ENGLISH, " ", "broken") if kind == "en" else (CHINESE, "", "损坏")
        cells = [joint.join(rng.permutation([*rng.choice(words, 5), *[word] * int(each)])) for each in on]
    return pl.DataFrame({"x": cells, "idle": rng.normal(size=rows), "y": 3.0 * on + rng.normal(size=rows)})


@pytest.mark.parametrize("family", ["spline", "boosting"])
@pytest.mark.parametrize("kind", ["date", "levels", "en", "zh"])
def test_a_planted_signal_is_found_and_saved(kind, family, tmp_path):
    table = planted(kind)
    study = fw.select(table[:700], "y", models=family, test_size=0, **QUICK)
    predictions = study.model.predict(table[700:])
    assert np.mean((predictions - table["y"][700:].to_numpy()) ** 2) < 1.6
    assert study.model.predict(table[750:751]) == pytest.approx(predictions[50:51])
    study.save(tmp_path / "run")
    assert fw.load(tmp_path / "run").model.predict(table[700:]).tolist() == predictions.tolist()


def test_text_goes_through_a_whole_study_and_a_refit():
    table = planted("en", 300).with_columns(pl.when(pl.int_range(300) % 9 > 0).then("x"))
    study = fw.select(table, "y", models="lasso,spline,boosting,blend", refit=True, effort=0.25, cv=3, jobs=1)
    assert not [finding for finding in study.findings if finding.status == "error"]
    assert ("id_column", "x") not in flagged(study)
    new = pl.DataFrame({"x": ["BROKEN box left, again", "box left again paid", None, "未见过"], "idle": 0.0})
    broken, whole, *unknown = study.model.predict(new)
    assert (broken - whole > 1.5, np.isfinite(unknown).all()) == (True, True)


def test_the_text_option_decides_and_is_checked():
    table = planted("levels", 200)
    assert fw.select(table, "y", text="x", models="ridge", **QUICK).model.schema.features[0].kind == "text"
    assert ("free_text", "x") in flagged(fw.select(table, "y", text="x", models="lasso", **QUICK))
    for options, words in [({"categorical": "x"}, "both"), ({"drop": "x"}, "not a feature")]:
        with pytest.raises(fw.InputError, match=words):
            fw.select(table, "y", text="x", **options)


@pytest.mark.parametrize("kind", ["en", "zh"])
@pytest.mark.parametrize("blanks", [[""], [" ", "N/A", "-", "none"], ["无"], ["No comment"]])
def test_text_is_recognised_although_most_cells_stand_for_a_blank(kind, blanks):
    assert is_free_text(pl.concat([planted(kind, 100)["x"], pl.Series(blanks * (600 // len(blanks)))]))
    assert not is_free_text(pl.Series([f"shop {n}" for n in range(100)] + blanks * 600))


def test_names_and_keys_are_not_free_text():
    table = planted("levels", 60).with_columns(x=pl.format("Ann Lee{}", pl.int_range(60)))
    assert ("id_column", "x") in flagged(fw.select(table, "y", models="ridge", **QUICK))


def encoded(texts):
    return Schema((Feature("x", "text"),)).encode(read_table({"x": list(texts)}))


def test_words_are_weighted_as_scikit_learn_weights_them():
    texts = planted("en", 60)["x"].to_list()
    theirs = TfidfVectorizer(ngram_range=(1, 2), min_df=2, binary=True).fit(texts[:40])
    words = Words.learn(encoded(texts)[:40], 0)
    assert list(words.places) == theirs.get_feature_names_out().tolist()
    assert words.matrix(encoded(texts[40:])).toarray() == pytest.approx(theirs.transform(texts[40:]).toarray())


def test_texts_stay_with_their_rows():
    X = pickle.loads(pickle.dumps(encoded(["b", None, "a"])[[2, 1, 0]].copy()))
    assert cells_of(stacked_rows([X, encoded(["c"])]), 0).to_list() == ["a", None, "b", "c"]


def test_the_parts_of_a_date_are_the_calendars():
    dates = [datetime(1969, 12, 31, 23, 30), datetime(2024, 2, 29, 7, 0), datetime(2024, 12, 31, 0, 0)]
    days = np.array([(date - datetime(1970, 1, 1)) / timedelta(days=1) for date in dates] + [np.nan])
    parts = np.column_stack([READINGS[part](days) for part in ("hour", "weekday", "day_of_month", "day_of_year")])
    assert parts[:3].tolist() == [[d.hour + d.minute / 60, d.weekday(), d.day, d.timetuple().tm_yday] for d in dates]
    assert np.isnan(parts[3]).all()


def test_trees_read_a_day_that_training_lacks_as_a_usual_one_of_its_weekday():
    """Weekends have fewer rows and a higher target, so a day's count or mean alone can tell them."""
    rng, days = np.random.default_rng(0), np.arange(19_000.0, 19_228)
    weekend = READINGS["weekday"](days) >= 5
    X, truth = np.column_stack([days, np.zeros((len(days), 3))]), 3.0 * weekend
    known = (days < 19_200) & (days % 23 > 0)
    rows = np.repeat(np.flatnonzero(known), np.where(weekend, 4, 16)[known])
    schema = Schema((Feature("day", "date"), *Schema.numeric(3).features))
    noisy = X[rows] + rng.normal(size=(len(rows), 4)) * [0, 1, 1, 1]
    data = Dataset(noisy, truth[rows] + rng.normal(size=len(rows)), schema)
    model = BoostingGrid.of(Style(32, 0.1, "sets"), (0, 50), SQUARED, 0).fit(data, 4)
    assert np.mean((model.predict(X) - truth)[~known] ** 2) < 0.2


def test_a_days_stand_in_has_its_weekday_and_is_near_it_or_near_its_season():
    known = np.setdiff1d(np.arange(500.0), [100, 107])
    wanted = np.array([-3.0, 100, 107, 503, 600, 1000])
    assert known[stand_ins(wanted, known).astype(int)].tolist() == [4, 93, 114, 496, 236, 272]
    assert stand_ins(np.array([600.0, 601]), np.array([5.0, 12])).tolist() == [1, -1]


def test_a_rows_level_mean_knows_nothing_of_its_own_target_or_group():
    rng = np.random.default_rng(0)
    level, noise = rng.integers(1000, size=4000), rng.normal(size=4000)
    data = Dataset(level[:, None], noise, Schema.numeric(1))
    means = level_means(level, 1000, noise, np.ones(4000), inner_folds(data, 0))
    assert abs(np.corrcoef(means.of_row, noise)[0, 1]) < 0.06 < 0.4 < np.corrcoef(means.of_slot[level], noise)[0, 1]
    grouped = Dataset(data.X, noise, data.schema, group=level)
    assert not level_means(level, 1000, noise + level, np.ones(4000), inner_folds(grouped, 0)).of_row.any()


@pytest.mark.parametrize("classes", [False, True])
def test_a_sparse_ridge_is_scikit_learns_on_standardised_indicators(classes, monkeypatch):
    monkeypatch.setattr(columns, "MOST_LEVELS", 8)
    table = planted("levels", 400).with_columns(y=pl.col("y") > 1.5 if classes else pl.col("y"))
    model = fw.select(table, "y", models="ridge", alpha=0.1, test_size=0, **QUICK).model
    Z, y = table.drop("y").to_dummies("x").to_numpy(), table["y"].to_numpy()
    Z = (Z - Z.mean(axis=0)) / Z.std(axis=0)
    if classes:
        expected = LogisticRegression(C=1 / 40, tol=1e-10).fit(Z, y).predict_proba(Z)
        assert model.predict_proba(table) == pytest.approx(expected, abs=1e-4)
    else:
        assert model.predict(table) == pytest.approx(Ridge(40).fit(Z, y).predict(Z), abs=1e-4)
