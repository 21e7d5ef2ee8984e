"""One row as a dict gives what a batch gives, whichever way its cells are written."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

import foldwise as fw
from foldwise.core.losses import LOG
from foldwise.data.dataset import Dataset
from foldwise.data.one_row import RowReader
from foldwise.data.reader import read_table
from foldwise.data.schema import Feature, Schema
from foldwise.data.texts import FEW_TEXTS, Texts, blanks, cells_of
from foldwise.models.additive.predictor import Additive
from foldwise.models.additive.terms import Curve, Levels, Line
from foldwise.models.boosting.fitting import Style, boosted
from foldwise.models.simple import Blend

ROWS = 300
QUICK = {"diagnose": False, "jobs": 1, "cv": 2, "effort": 0.25, "test_size": 0}
FEATURES = (
    Feature("c", "number"),
    Feature("c", "number", decimal=","),
    Feature("c", "number", was_empty=True),
    Feature("c", "date", date_order="day_first"),
    Feature("c", "date", zones="as_written"),
    Feature("c", "category", ("rent", "Owner", "NA", "1", "007")),
    Feature("c", "category", ("true", "false")),
    Feature("c", "text"),
)
CODES = ("-999", "c=1900-01-01", "other=7")
READERS = {(feature, na): RowReader(Schema((feature,), na)) for feature in FEATURES for na in ((), CODES)}
ZONES = st.none() | st.integers(-48, 48).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))
MOMENTS = st.datetimes(datetime(1890, 1, 1), datetime(2110, 1, 1), timezones=ZONES)
ODD = st.sampled_from(
    [
        *("", " ", "rent", "owner ", "NA", "boat", "1.0", "007", "1,5", "1.234", "12%", "-0", "1e3", "inf", "TRUE"),
        *("02/03/2024", "2024-02-30", "2024-03-01T08:00:00Z", "late, 很差", None, np.nan, True, 1, 1.0, 7, 2**70),
        *(np.float32(0.1), np.int64(7), Decimal("1.5")),
    ]
)
CELLS = {
    "number": ODD | st.floats() | st.integers() | st.decimals(-(10**6), 10**6, places=3).map(str),
    "date": ODD | MOMENTS | MOMENTS.map(datetime.isoformat) | MOMENTS.map(datetime.date),
}


def outcome(work):
    try:
        return work()
    except fw.InputError as error:
        return str(error)


@pytest.mark.parametrize("feature", FEATURES)
@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(st.sampled_from([(), CODES]), st.data())
def test_any_cell_is_read_as_a_table_of_it_is(feature, na, data):
    schema, cell = Schema((feature,), na), data.draw(CELLS.get(feature.kind, ODD))
    row = outcome(lambda: READERS[feature, na].encode({"c": cell}))
    if isinstance(X := outcome(lambda: schema.encode(read_table({"c": [cell]}))), str):
        assert row == X
        return
    np.testing.assert_array_equal(row.X, X)
    assert row.unseen == schema.unseen(read_table({"c": [cell]}))
    assert cells_of(row.X, 0).to_list() == cells_of(X, 0).to_list()


def test_codes_for_missing_are_missing_and_their_neighbours_are_not():
    number, day = READERS[FEATURES[0], CODES], READERS[FEATURES[3], CODES]
    found = [number.encode({"c": cell}).X.item() for cell in (-999, "-999.0", -998.5, 7)]
    found += [day.encode({"c": cell}).X.item() for cell in (date(1900, 1, 1), "1900-01-01T08:00:00", "1970-01-03")]
    np.testing.assert_array_equal(found, [np.nan, np.nan, -998.5, 7, np.nan, np.nan, 2])


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(st.text("ab ÉＡ很差ก1,.-_/n\n", min_size=1, max_size=12) | st.sampled_from(["N/A", "12", "ǅ ²"]))
def test_a_lone_text_has_the_words_that_it_has_among_many(text):
    alone, among = (Texts(pl.Series([text, *["other words"] * more])) for more in (0, FEW_TEXTS))
    words = [
        each.index.vocabulary.gather(each.index.words[: each.index.bounds[1]]).to_list() for each in (alone, among)
    ]
    assert words[0] == words[1]
    assert alone.wordless[0] == among.wordless[0]


def test_texts_without_words_are_blank():
    X = Schema((Feature("c", "text"),)).encode(read_table({"c": ["late", "N/A", None, "12"]}))
    assert blanks(X)[:, 0].tolist() == [False, True, True, True]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    size, day, shop = rng.uniform(1, 5, ROWS), rng.integers(0, 90, ROWS), rng.integers(0, 4, ROWS)
    words = rng.choice(["late", "broken", "fine", "quick", "很差", "box"], (ROWS, 4))
    score = size / 2 + (day % 7 > 4) + (shop == 1) + (words == "late").sum(axis=1) + rng.normal(0, 0.5, ROWS)
    columns = {"size": np.where(rng.random(ROWS) < 0.1, np.nan, size), "years": rng.uniform(0.5, 2, ROWS)}
    columns |= {"day": np.datetime64("2024-01-01") + day, "shop": np.array(list("abcd"))[shop]}
    return pl.DataFrame(columns | {"note": list(map(" ".join, words)), "y": score.round().clip(0)})


@pytest.fixture(scope="module")
def studies(table, tmp_path_factory):
    def select(y, **options):
        return fw.select(table.with_columns(y=y), "y", **QUICK | {"text": "note"} | options)

    y, derive = pl.col("y"), ["per=size/years", "where=upper(shop)"]
    binary = select(y > 3, models="spline,boosting,blend", calibrate=True, cost="fn=5", derive=derive)
    binary.save(folder := tmp_path_factory.mktemp("one_row") / "run")
    return {
        "loaded": fw.load(folder),
        "classes": select(y.clip(2, 4).cast(str), task="multiclass", models="boosting"),
        "card": select(y > 3, models="scorecard", drop="note", text=None),
        "exposure": select(y, models="ridge", loss="poisson", exposure="years"),
        "user's": select(y, models={"mine": Ridge()}, drop="note", text=None),
    }


def answer(model, rows):
    """Predictions, any probabilities, and the warnings."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        found = model.predict(rows), getattr(model, "predict_proba", model.predict)(rows)
    return *found, [str(each.message) for each in said]


@pytest.mark.parametrize("name", ["loaded", "classes", "card", "exposure", "user's"])
def test_one_row_equals_its_place_in_a_batch(studies, table, name):
    model, rows = studies[name].model, table.head(FEW_TEXTS + 4).drop("y").to_dicts()
    rows[0] |= {"shop": "new", "size": 1e6}
    rows[1] |= {"shop": None, "note": None, "day": None}
    rows[2] |= {"shop": " B", "note": "unheard of", "day": date(2025, 5, 5)}
    predicted, shares, _ = answer(model, pl.DataFrame(rows))
    np.testing.assert_array_equal(answer(model, rows)[1], shares)
    for place, row in enumerate(rows[:4]):
        # As a form would send it: all text, under other spellings of the names, beside what the model does not read.
        sent = {key.upper(): cell and str(cell) for key, cell in row.items()} | {"tags": ["a", "b"], "by": {"id": 1}}
        for given_row in row, sent:
            own, own_shares, said = answer(model, given_row)
            assert own.tolist() == pytest.approx([predicted[place]], rel=1e-12)
            np.testing.assert_allclose(own_shares, shares[[place]], rtol=1e-12)
        assert said == answer(model, {key: [cell] for key, cell in row.items()})[2]
        assert said or place > 1


def test_a_blend_of_unlike_trees_gives_one_row_what_it_gives_many(table):
    schema = Schema((Feature("size", "number"), Feature("shop", "category", tuple("abcd")), Feature("years", "number")))
    data = Dataset(schema.encode(read_table(table)), (table["y"] > 3).to_numpy().astype(float), schema, 2)
    styles = [Style(4, 0.2), Style(9, 0.2, "sets"), Style(3, 0.2, from_additive=True), Style(6, 0.3, "counts")]
    members = [boosted(data, LOG, style, 8, 0)[0] for style in [*styles, Style(5, 0.1, "sets")]]
    blend = Blend(tuple(members), np.array([0.1, 0.3, 0.2, 0.15, 0.25]))
    alone = [blend.predict(row[None]).item() for row in data.X]
    assert alone == pytest.approx(blend.weights @ [member.predict(data.X) for member in members], rel=1e-12)


def test_a_plain_row_needs_no_table(studies, table, monkeypatch):
    model, row = studies["exposure"].model, table.row(5, named=True)
    expected = model.predict(table[5].with_columns(years=3.0))
    monkeypatch.setattr("foldwise.data.reader._in_memory", None)
    assert model.predict(row | {"years": 3}) == model.predict(row, exposure=3) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"size": ...}, 'no column "size"'),
        ({"size": ..., "sise": 3}, 'Did you mean "sise"'),
        ({"size": "tall"}, '"size".*"tall"'),
        ({"size": float("inf")}, '"size"'),
        ({"shop": ["a", "b"]}, '"shop" is of type'),
        ({"day": "soon"}, '"day".*"soon"'),
        ({"years": -1}, '"years"'),
        ({"years": None}, '"years"'),
        ({"years": ...}, '"years"'),
    ],
)
def test_a_bad_row_is_refused(studies, table, change, said):
    row = {key: cell for key, cell in (table.row(5, named=True) | change).items() if cell is not ...}
    with pytest.raises(fw.InputError, match=said):
        studies["exposure"].model.predict(row)


@pytest.mark.filterwarnings("ignore::foldwise.core.errors.SeenRowsWarning")
def test_a_study_takes_a_dict_too(studies, table):
    study, row = studies["loaded"], table.row(5, named=True)
    assert (
        study.predict(row, reasons=3).drop(table.columns).equals(study.predict(table[5], reasons=3).drop(table.columns))
    )
    assert studies["card"].predict(row)["points"].item() == studies["card"].predict(table)["points"][5]
    assert study.contributions(row).equals(study.contributions(table[5]))


def test_threads_and_copies_give_the_same_answers(studies, table):
    model, rows = studies["classes"].model, [row | {"size": f"{row['size']:e}"} for row in table.head(24).to_dicts()]
    expected = model.predict_proba(rows)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_allclose(np.vstack(list(pool.map(model.predict_proba, rows))), expected, rtol=1e-12)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(rows[0]), expected[:1], rtol=1e-12)


@pytest.mark.parametrize("scores", [1, 3])
def test_an_additive_model_scores_one_row_as_it_does_in_a_batch(scores):
    terms = (
        Line(0, "value", 0.5),
        Curve(1, "value", np.array([0.0, 1, 4])),
        Curve(1, "value", np.array([1.0, 4])),
        Levels(1, "value", np.array([0.0, 2, 4])),
        Levels(1, "value", np.empty(0)),
        Levels(0, "weekday", np.arange(6.0)),
    )
    rng, values = np.random.default_rng(0), [np.nan, -1e9, -1, 0, 0.25, 1, 2, 3, 4, 5, 1e9]
    model = Additive(terms, rng.normal(size=(sum(t.width for t in terms), scores)), rng.normal(size=scores), "identity")
    X = np.array([[a, b] for a in values for b in values])
    assert np.vstack([model.scores(row[None]) for row in X]) == pytest.approx(model.scores(X), rel=1e-12)
