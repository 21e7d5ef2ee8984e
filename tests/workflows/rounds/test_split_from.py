"""Keys, and an earlier round's split."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

import foldwise as fw

FORMAT_1 = Path(__file__).parents[2] / "store" / "format1"


def places(study, table):
    """Each key's side and folds, by way of its position in the table."""
    found = {}
    for row, *place in study.predictions.sort("repeat")["row", "split", "repeat", "fold"].rows():
        found.setdefault(table["key"][row], []).append(tuple(place))
    return found


def assert_kept(before, after, gone=()):
    assert {key: after.get(key) for key in before if key not in gone} == {
        k: p for k, p in before.items() if k not in gone
    }


@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.parametrize("split", [{}, {"cv": 3, "repeats": 2}, {"cv": "holdout"}, {"cv": KFold(4)}, {"test_size": 0}])
def test_rows_keep_their_places_when_rows_and_columns_come_go_and_move(houses, select, keyed, split):
    old = houses()
    first = select(old, **split, id="key" if keyed else None)
    new = pl.concat([old[40:], houses(100, 1, 1000)]).sample(fraction=1, shuffle=True, seed=1)
    new = new.select("price", "key", "depth", "width", *([] if keyed else ["idle"]), extra=pl.col("depth").abs())
    second = select(new, split_from=first, seed=5)
    before, after = places(first, old), places(second, new)
    assert_kept(before, after, set(old["key"][:40]))
    if split.get("cv") == "holdout":
        assert not set(after) & set(old["key"]) - set(before)
    kept = second.rounds.kept
    assert (kept.matched_by, kept.known, kept.new, kept.gone) == ("id" if keyed else "cells", 200, 100, 40)
    fresh = [after[key][0] for key in after if key >= "h1000"]
    assert sum(side == "test" for side, *_ in fresh) == (0 if "test_size" in split else 20)
    assert np.ptp(np.bincount([fold for *_, fold in fresh if fold is not None])) <= 1


def test_an_arrays_rows_are_found_by_their_cells_also_in_a_frame(houses, select):
    X, y = houses()["width", "depth"].to_numpy(), houses()["price"].to_numpy()
    first = select(X, y)
    second = select({"x1": X[::-1, 1], "x0": X[::-1, 0]}, y[::-1], split_from=first)
    before, after = (each.predictions.sort("actual")["split", "fold"] for each in (first, second))
    assert after.equals(before)


def test_without_keys_mended_cells_and_a_lost_column_are_matched_by_order(houses, select):
    old = houses()
    first = select(old)
    mended = old.with_columns(width=pl.col("width").clip(-1.5, 1.5))
    for new in (mended, old.drop("idle")):
        second = select(new, split_from=first, seed=3)
        assert places(second, new) == places(first, old)
        assert second.rounds.kept.matched_by == "position"
    with pytest.raises(fw.InputError, match="No row can be recognised"):
        select(old.drop("idle").reverse(), split_from=first)


def test_the_order_of_a_table_sorted_by_class_proves_nothing(houses, select):
    old = houses().with_columns(price=pl.col("price") > 0).sort("price")
    with pytest.raises(fw.InputError, match="No row can be recognised"):
        select(old.sort("price", "width").drop("idle"), split_from=select(old))


def test_new_rows_join_their_group(houses, select):
    old = houses().with_columns(street=pl.int_range(240) % 30)
    first = select(old, id="key", group="street")
    new = pl.concat([houses(120, 1, 1000).with_columns(street=pl.int_range(120) % 60), old])
    second = select(new, split_from=first)
    after = places(second, new)
    assert_kept(places(first, old), after)
    assert len({(street, *after[key]) for key, street in new["key", "street"].rows()}) == 60
    assert "street" not in second.result.model.features
    with pytest.raises(fw.InputError, match="cuts through"):
        select(old, group="street", split_from=select(old, id="key"))


def test_new_rows_go_by_their_time(houses, select):
    old = houses().with_columns(day=pl.int_range(240) // 4)
    first = select(old, id="key", time="day", gap=2)
    new = pl.concat([houses(80, 1, 1000).with_columns(day=pl.int_range(80)), old])
    second = select(new, split_from=first)
    before, after = places(first, old), places(second, new)
    assert_kept(before, after)
    by_day = {day: before.get(key) for key, day in old["key", "day"].rows()}
    assert all(after.get(key) == by_day.get(day, [("test", None, None)]) for key, day in new["key", "day"].rows())
    assert second.split.train_rows == [rows * 5 // 4 for rows in first.split.train_rows]
    with pytest.raises(fw.InputError, match="does not follow these times"):
        select(old, time="day", split_from=select(old, id="key"))


def test_a_test_file_stays_the_test(houses, select):
    train, test = houses(), houses(50, 1, 1000)
    first = select(train, id="key", test=test)
    second = select(train.reverse(), test=test, split_from=first)
    columns = ["key", "split", "fold"]
    assert second.predictions[columns].sort("key").equals(first.predictions[columns].sort("key"))
    with pytest.raises(fw.InputError, match="--test again"):
        select(train, split_from=first)
    with pytest.raises(fw.InputError, match="10 row"):
        select(pl.concat([train, test[:10]]), test=test[10:], split_from=first)


@pytest.mark.parametrize("cv", [ShuffleSplit(3, test_size=0.5), "loo"])
def test_folds_that_no_column_can_hold_leave_the_test_rows_kept(houses, select, cv):
    first = select(houses(60), id="key", cv=cv)
    second = select(houses(60).reverse(), split_from=first, cv=cv)
    assert set(second.predictions.filter(split="test")["key"]) == set(first.predictions.filter(split="test")["key"])
    assert (second.split.folds, second.rounds.kept.folds) == (first.split.folds, cv == "loo")


def test_a_fold_column_and_a_series_may_not_change(houses, select):
    table = houses().with_columns(part=pl.int_range(240) % 3)
    first = select(table, id="key", fold_column="part")
    assert places(select(table.reverse(), split_from=first), table.reverse()) == places(first, table)
    with pytest.raises(fw.InputError, match="--fold-column would split"):
        select(table.with_columns(pl.col("part").shuffle(0)), split_from=first)
    with pytest.raises(fw.InputError, match=r"cv= .* Give it again"):
        select(table, split_from=select(table, cv=TimeSeriesSplit(3)))


def test_a_run_of_format_1_is_matched_by_order(select):
    first = fw.load(FORMAT_1 / "binary-ridge")
    table, target = pl.read_csv(FORMAT_1 / "loans.csv"), first.result.target
    second = select(table, target, features=first.result.model.features[:1], split_from=first.path, seed=9)
    columns = ["row", "split", "fold"]
    assert second.predictions[columns].sort("row").equals(first.predictions[columns].sort("row"))
    assert second.rounds.test_reads == 2
    assert fw.compare(first, second).same_folds
    with pytest.raises(fw.InputError, match="No row can be recognised"):
        select(table.reverse(), target, split_from=first)


def test_rounds_are_counted_along_a_chain_and_among_siblings(houses, select, tmp_path):
    def reads(name, earlier, **options):
        return select(houses(), split_from=tmp_path / earlier, out=tmp_path / name, **options).rounds.test_reads

    assert select(houses(), out=tmp_path / "a").rounds.test_reads == 1
    assert [reads("b", "a", drop="idle"), reads("c", "a", drop="depth"), reads("d", "c", drop="width")] == [2, 3, 4]
    assert reads("again", "a", drop="idle") == 4
    last = select(houses(), split_from=tmp_path / "a", derive="area=width*depth")
    assert [each.evidence for each in last.findings if each.code == "test_reused"] == [{"test_reads": 5}]
    assert "5 round(s)" in last.summary()


def test_the_key_is_no_feature_and_stands_beside_each_row(houses, select):
    table = houses().with_columns(row=pl.int_range(240) * 1.5)
    study = select(table, id="key", diagnose=True)
    assert study.predictions["key"].equals(table["key"].gather(study.predictions["row"]))
    sheet = study.errors(rows=5)
    assert sheet["key"].equals(table["key"].gather(sheet["line"] - 1))
    assert study.diagnosis.worst_rows[0].features["key"] == sheet["key"][0]
    named_as_ours = select(table, id="row")
    assert "row" not in named_as_ours.result.model.features
    assert (named_as_ours.predictions["data.row"] == named_as_ours.predictions["row"] * 1.5).all()


def test_bad_keys_and_other_runs_are_refused(houses, select):
    table = houses()
    first = select(table, id="key")
    cases = [
        (pl.concat([table, table[3]]), {"id": "key"}, '"h0003".*row 4.*row 241'),
        (table.with_columns(pl.col("key").replace("h0009", None)), {"id": "key"}, "empty in 1 row.*row 10"),
        (table, {"id": "key", "features": ["key", "width"]}, "--id"),
        (houses(first_key=1000), {"split_from": first}, "No row has a key"),
        (houses(seed=1), {"split_from": first}, "another target"),
        (table, {"split_from": first, "target": "idle"}, 'for the target "price"'),
        (table, {"split_from": first, "cv": 3}, "--cv would split"),
        (table, {"split_from": table}, "not a DataFrame"),
    ]
    for rows, options, message in cases:
        with pytest.raises(fw.InputError, match=message):
            select(rows, **options)
