"""Rows unlike the training rows are named, and refused where the predictions would not hold."""

import warnings

import numpy as np
import pandas as pd
import pytest

import foldwise as fw
from tests.tables import QUICK, flagged

ROWS = 600


def loans(seed, rows=ROWS):
    """The target rests on every column but `idle` and `colour`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": rng.lognormal(5, 0.5, rows).round(),
            "celsius": rng.normal(15, 8, rows),
            "home": rng.choice(["own", "rent"], rows),
            "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(365, size=rows), "D"),
            "year": rng.integers(2019, 2022, rows),
            "idle": rng.normal(size=rows),
            "colour": rng.choice(["red", "blue"], rows),
        }
    )
    signal = table.income / 90 + table.celsius / 8 + 2 * (table.home == "own") + table.day.dt.day_of_year / 100
    return table.assign(y=signal + table.year - 2019 + rng.normal(size=rows))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return fw.load(fw.select(loans(0), "y", alpha=0.01, **QUICK).save(tmp_path_factory.mktemp("loans") / "run"))


def named(study, table, folder, **options):
    findings = study.write_predictions(table, folder / "out.csv", **options).findings
    return [(finding.code, finding.subject, finding.evidence["rows"]) for finding in findings]


BROKEN = {
    "cents": ("out_of_range", "income", lambda t: t.income * 100),
    "thousands": ("out_of_range", "income", lambda t: t.income / 1000),
    "fahrenheit": ("out_of_range", "celsius", lambda t: t.celsius * 1.8 + 32),
    "blank": ("new_missing", "home", None),
    "recoded": ("unseen_level", "home", lambda t: t.home.str[0]),
    "day zero": ("out_of_range", "day", pd.Timestamp("1970-01-01")),
}


@pytest.mark.parametrize("case", BROKEN)
def test_a_column_that_the_model_leans_on_is_refused_unless_anyway(study, tmp_path, case):
    code, column, cells = BROKEN[case]
    table = loans(1).assign(**{column: cells})
    with pytest.raises(fw.InputError, match=f'leans on "{column}".*--anyway'):
        study.write_predictions(table, tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())
    ((found, subject, rows),) = named(study, table, tmp_path, anyway=True)
    assert (found, subject, rows > 0.7 * ROWS) == (code, column, True)
    for predict in (study.model.predict, lambda rows: study.predict(rows, anyway=True)):
        with pytest.warns(fw.UnlikeTrainingWarning, match=f'{rows} of {ROWS} .*"{column}"'):
            assert len(predict(table)) == ROWS


def test_some_rows_are_counted_and_scored(study, tmp_path):
    table = loans(1)
    table.loc[:2, "day"], table.loc[:59, "celsius"], table.loc[:6, "home"] = pd.Timestamp("1900-01-01"), None, "boat"
    table.loc[9, "income"] = 999_999
    assert named(study, table, tmp_path) == [
        ("unseen_level", "home", 7),
        ("new_missing", "celsius", 60),
        ("out_of_range", "income", 1),
        ("out_of_range", "day", 3),
    ]


def test_columns_that_do_not_matter_are_named_but_not_refused(study, tmp_path):
    found = named(study, loans(1).assign(idle=None, colour="green"), tmp_path)
    assert found == [("unseen_level", "colour", ROWS), ("new_missing", "idle", ROWS)]
    with pytest.raises(fw.InputError, match='leans on "home", and'):
        study.predict(loans(1).assign(idle=None, home=None))


def test_a_single_row_is_named_but_not_refused(study, tmp_path):
    row = loans(1, 1).assign(income=20_000, home=None)
    assert named(study, row, tmp_path) == [("new_missing", "home", 1), ("out_of_range", "income", 1)]


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t,
        lambda t: t.assign(day=t.day + pd.Timedelta(days=2000), year=2027),
        lambda t: t.assign(celsius=0.01),
        lambda t: t[t.income > t.income.quantile(0.9)].query("income < 600"),
        lambda t: t.astype({"celsius": "float32"}),
    ],
    ids=["more rows", "later", "one cold day", "a segment", "float32"],
)
def test_ordinary_rows_raise_nothing(study, change):
    with warnings.catch_warnings(action="error"):
        study.predict(change(loans(1, 5000)))


def test_the_share_of_new_levels_that_the_folds_saw_is_no_cause(tmp_path):
    def visits(first):
        shop = np.arange(ROWS) // 10
        town = np.where(shop % 3, shop + first, shop % 2)
        return pd.DataFrame({"shop": shop, "town": [f"t{n}" for n in town], "y": 5.0 * (town == 1) + shop % 7 / 9})

    study = fw.select(visits(100), "y", group="shop", alpha=0.01, **QUICK)
    assert named(study, visits(200), tmp_path) == [("unseen_level", "town", 400)]
    with pytest.raises(fw.InputError, match="town"):
        study.predict(visits(200).assign(town="elsewhere"))


def test_batches_are_judged_as_one_table(study, tmp_path):
    table, path = loans(1, 3000), tmp_path / "new.csv"
    table.assign(home=table.home.mask(table.index < 1200)).to_csv(path, index=False)
    assert named(study, path, tmp_path, memory="100KB") == [("new_missing", "home", 1200)]
    table.assign(home=table.home.mask(table.index >= 1200)).to_csv(path, index=False)
    with pytest.raises(fw.InputError, match="1,800 of 3,000"):
        study.write_predictions(path, tmp_path / "refused.csv", memory="100KB")
    assert not (tmp_path / "refused.csv").exists()


def test_a_test_table_in_other_units_is_flagged_and_a_refit_learns_it():
    cents = loans(1).assign(income=lambda t: t.income * 100)
    study = fw.select(loans(0), "y", test=cents, refit=True, alpha=0.01, **QUICK)
    assert ("out_of_range", "income") in flagged(study)
    with warnings.catch_warnings(action="error"):
        study.model.predict(cents)


def test_the_profile_holds_no_cell_of_an_identifier():
    table = loans(0).assign(loan_id=np.random.default_rng(0).choice(10**9, ROWS, replace=False))
    profile = fw.select(table, "y", features="loan_id,income", alpha=0.01, **QUICK).model.pipeline.profile
    stored = np.concatenate([np.ravel(each) for each in (profile.typical, *vars(profile.ranges).values())])
    assert not np.isin(table.loan_id, stored).any()
    assert np.isin(table.income, stored).any()


def test_a_column_that_was_empty_in_training_may_later_hold_anything():
    model = fw.select(loans(0).assign(promo=None), "y", alpha=0.01, **QUICK).model
    expected = model.predict(loans(1).assign(promo=None))
    for cell in ("spring", 12.5, pd.Timestamp("2024-01-01")):
        assert model.predict(loans(1).assign(promo=cell)) == pytest.approx(expected)


def test_free_text_that_the_model_leans_on_is_watched_too(tmp_path):
    rng, words = np.random.default_rng(0), ["rude", "kind", "slow", "room", "staff", "price", "never", "again"]
    notes = {name: [" ".join(rng.choice(words, 5)) for _ in range(ROWS)] for name in ("note", "idle")}
    table = pd.DataFrame({**notes, "x": rng.normal(size=ROWS)})
    table["y"] = 5 * table.note.str.contains("rude") + 3 * table.x + 0.1 * rng.normal(size=ROWS)
    study, new = fw.select(table, "y", **QUICK), table.assign(x=rng.normal(size=ROWS))
    for unusable in (None, "N/A", np.arange(ROWS)):
        with pytest.raises(fw.InputError, match='leans on "note"'):
            study.predict(new.assign(note=unusable))
    assert named(study, new.assign(idle=None), tmp_path) == [("new_missing", "idle", ROWS)]
