"""A score's direction is never guessed, and `evaluate`'s gate judges every level."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import foldwise as fw
from foldwise.report.slider import slider_of
from tests.tables import QUICK, flagged

rng = np.random.default_rng(0)
risk, blur, luck = rng.normal(size=(3, 600))
TABLE = pd.DataFrame({"x": risk + 2 * blur, "points": 600 - 50 * risk, "y": (risk + luck > 0).astype(int)})
ONE_FIT = {**QUICK, "alpha": 0.1, "metric": "auc", "features": "x"}


def against_points(study):
    return [each for each in study.comparisons if each.b == "points"]


class TestChampion:
    def test_no_lead_is_claimed_over_one_that_runs_backwards(self):
        study = fw.select(TABLE, "y", champion="points", **ONE_FIT)
        assert (against_points(study), ("reversed_score", "points") in flagged(study)) == ([], True)

    @pytest.mark.parametrize("options", [{"champion": "Points"}, {}])
    def test_reversed_turns_it_round(self, options):
        study = fw.select(TABLE, "y", reversed="points", **ONE_FIT, **options)
        test = TABLE.iloc[study.predictions.filter(split="test")["row"].to_numpy()]
        assert study.result.champion.metrics["auc"].value == pytest.approx(roc_auc_score(test.y, -test.points))
        assert [each.leader for each in against_points(study)] == ["points"]

    @pytest.mark.parametrize(
        ("target", "options", "words"),
        [("y", {"champion": "x"}, "the champion is"), ("x", {}, "two classes")],
    )
    def test_reversed_where_it_means_nothing(self, target, options, words):
        with pytest.raises(fw.InputError, match=words):
            fw.select(TABLE, target, reversed="points", **QUICK, **options)


class TestEvaluate:
    def test_scores_of_both_directions_are_compared(self):
        result = fw.evaluate(TABLE, "y", score="x,points", reversed="Points")
        expected = roc_auc_score(TABLE.y, TABLE.x) - roc_auc_score(TABLE.y, -TABLE.points)
        assert next(c.difference for c in result.comparisons if c.metric == "auc") == pytest.approx(expected)
        alone = fw.evaluate(TABLE, "y", score="points", lower_is_positive=True)
        assert result.to_dict()["models"]["points"] == alone.to_dict()["models"]["points"]
        assert 'For "points"' in slider_of(result.result).rule

    @pytest.mark.parametrize("options", [{"reversed": "y"}, {"reversed": "x", "lower_is_positive": True}])
    def test_reversed_where_it_means_nothing(self, options):
        with pytest.raises(fw.InputError, match="--reversed"):
            fw.evaluate(TABLE, "y", score="x", **options)

    @pytest.mark.parametrize("memory", [None, "200KB"])
    @pytest.mark.parametrize(("column", "cell"), [("y", None), ("y", "NA"), ("x", None), ("w", 0)])
    def test_a_level_without_usable_rows_passes_no_gate(self, tmp_path, column, cell, memory):
        table = pd.concat([TABLE.assign(w=1, month=month) for month in "aaaab"]).astype(object)
        table.loc[table.month == "b", column] = cell
        table.to_csv(path := tmp_path / "scores.csv", index=False)
        result = fw.evaluate(path, "y", score="x", weight="w", by="month", require="auc>0.5", memory=memory)
        assert [each.level for each in result.requirements if not each.holds] == ["b"]
        assert (result.passed, ("empty_level", "month") in flagged(result)) == (False, True)

    @pytest.mark.parametrize(
        ("name", "options", "levels"), [("shop", {}, 1), ("shop", {"group": "shop"}, 2), ("shop_id", {}, 2)]
    )
    def test_spellings_of_a_level_are_merged_but_for_groups_and_keys(self, name, options, levels):
        table = TABLE.assign(**{name: np.resize(["aB", "Ab", "aB "], len(TABLE))})
        assert len(fw.evaluate(table, "y", score="x", by=name, **options).by) == levels


@pytest.mark.parametrize("periods", [["Q4 2023", "Q1 2024", "Q2 2024"], ["Feb", "Mar", "Apr"]])
def test_periods_come_in_the_order_of_time(periods):
    table = TABLE.assign(booked=np.repeat(periods, [100, 200, 300]))
    for result in (fw.evaluate(table, "y", score="x", by="booked"), fw.drift(table, table, by="booked")):
        assert [(level.level, level.rows) for level in result.by] == list(zip(periods, [100, 200, 300], strict=True))
