"""How many of some rows a model was fitted on."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

import foldwise as fw
from foldwise.cli.entry import exit_code
from foldwise.models import seen


@pytest.fixture
def count(tmp_path):
    def of(study, table, **options):
        written = study.write_predictions(table, tmp_path / "scored.csv", **options)
        flagged = [each.evidence["rows"] for each in written.findings if each.code == "seen_rows"]
        assert flagged == ([written.seen_rows] if written.seen_rows else [])
        return written.seen_rows

    return of


def test_fitted_rows_are_counted_however_they_come(houses, select, count, tmp_path):
    table = houses().with_columns(kind=pl.col("key").str.tail(1) + "x")
    study = fw.load(select(table).save(tmp_path / "run"))
    table.drop("price", "key").reverse().write_csv(tmp_path / "t.csv")
    assert count(study, tmp_path / "t.csv", memory="4KB") == 192
    assert count(study, table.cast({pl.Float64: pl.Float32})) == 192
    assert count(study, table[study.predictions.filter(split="test")["row"]]) == 0
    assert count(select(table, refit=True), table) == 240
    with pytest.warns(fw.SeenRowsWarning, match="192 of these 240"):
        study.predict(table)


def test_a_key_tells_twins_apart_and_new_keys_hide_nothing(houses, select, count):
    table = pl.concat([houses(900), houses(900)[:3].with_columns(pl.col("key") + "b")])
    study = select(table, id="key", test_size=0)
    assert count(study, pl.concat([table, houses(900)[:2].with_columns(key=pl.lit("new"), price=0.0)])) == 903
    assert count(study, table.with_columns(pl.col("key") + "c", price=0.0)) == 903


def coarse(rows, levels, seed):
    random = np.random.default_rng(seed)
    a, b = random.integers(0, levels, (2, rows))
    return pl.DataFrame(
        {"key": np.arange(rows) + seed * rows, "a": a, "b": b, "price": random.random(rows) < a / levels}
    )


def test_rows_that_are_equal_by_chance_are_not_counted(select, count):
    study = select(coarse(2000, 60, 0), drop="key")
    assert [count(study, coarse(2000, 60, seed)) for seed in range(1, 6)] == [0] * 5
    assert count(study, coarse(2000, 60, 0)) == pytest.approx(1600, rel=0.05)


def test_few_distinct_rows_need_a_key_or_a_numeric_target(select, count):
    table = coarse(500, 3, 0)
    assert count(select(table, drop="key"), table) is None
    keyed = select(table, id="key")
    assert [count(keyed, rows) for rows in (table, coarse(500, 3, 1), table.drop("key"))] == [400, 0, None]
    priced = table.with_columns(price=np.random.default_rng(0).normal(size=500))
    assert count(select(priced, drop="key"), priced) == 400


def test_a_large_table_keeps_a_sample_of_hashes(houses, select, count, monkeypatch):
    monkeypatch.setattr(seen, "MOST_HASHES", 500)
    study = select(houses(5000))
    assert study.model.pipeline.seen[0].hashes.nbytes == 2000
    assert count(study, houses(5000)) == pytest.approx(4000, rel=0.06)
    assert count(study, houses(5000, 1)) == 0


def test_evaluate_warns_of_a_file_with_fitted_rows(houses, select, tmp_path):
    study, file = select(houses()), tmp_path / "scored.csv"

    def warned(column="prediction"):
        return [each.evidence for each in fw.evaluate(file, "price", pred=column).findings if each.code == "seen_rows"]

    study.write_predictions(houses(), file)
    assert (warned(), warned("width")) == ([{"rows": 192, "total": 240}], [])
    study.predict(houses(seed=1)).write_csv(file)
    assert warned() == []
    study.write_predictions(houses(seed=1), file)
    assert [path.name for path in tmp_path.iterdir()] == ["scored.csv"]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_the_note_is_no_part_of_a_folder_or_pattern(houses, select, tmp_path, ending):
    study = select(houses())
    study.write_predictions(houses(), tmp_path / f"old.{ending}")
    study.write_predictions(houses(seed=1), tmp_path / f"new.{ending}")
    for source in (tmp_path, tmp_path / "*"):
        judged = fw.evaluate(source, "price", pred="prediction")
        assert judged.rows == 480
        assert [each.evidence["rows"] for each in judged.findings if each.code == "seen_rows"] == [192]
    if ending == "parquet":
        assert len(pd.read_parquet(tmp_path)) == pl.read_parquet(tmp_path).height == 480
        pq.write_table(pq.read_table(tmp_path / "old.parquet")[:50], tmp_path / "part.parquet")
        judged = fw.evaluate(tmp_path / "part.parquet", "price", pred="prediction")
        assert "seen_rows" not in [each.code for each in judged.findings]


def test_a_note_that_cannot_be_left_loses_nothing(houses, select, tmp_path):
    file = tmp_path / f"{'x' * 250}.csv"
    assert select(houses()).write_predictions(houses(), file).seen_rows == 192
    assert list(tmp_path.iterdir()) == [file]


def test_a_users_file_in_the_place_of_the_note_is_spared(houses, select, tmp_path):
    study, own = select(houses()), tmp_path / ".scored.csv.seen.json"
    own.write_text("{}")
    for seed in (0, 1):
        study.write_predictions(houses(seed=seed), tmp_path / "scored.csv")
        assert own.read_text() == "{}"


def test_the_command_also_says_none_or_that_it_cannot_tell(houses, select, tmp_path, capsys):
    cases = [(houses(), houses(seed=1), "fitted on none"), (coarse(500, 3, 0), coarse(500, 3, 0), "cannot be told")]
    for number, (old, new, words) in enumerate(cases):
        run = select(old, drop="key").save(tmp_path / f"run{number}")
        new.write_csv(tmp_path / "new.csv")
        assert exit_code(["predict", str(run), str(tmp_path / "new.csv"), "--out", str(tmp_path / "out.csv")]) == 0
        assert words in " ".join(capsys.readouterr().out.split())
