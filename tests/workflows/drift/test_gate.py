"""A gate judges the right rows: it sees every shift, and fails on nothing else."""

import json
import math

import numpy as np
import pandas as pd
import pytest

import foldwise as fw
from foldwise.core.errors import UndefinedMetricWarning

ROWS = 2000


def flagged(result):
    return [(finding.code, finding.subject) for finding in result.findings if finding.status == "flagged"]


def staff(seed, jobs=("clerk", "pilot"), shift=0.0, **columns):
    """Pilots earn far more than clerks, so each job differs from the whole."""
    pay = np.repeat([0.0, 30 + shift], ROWS // 2) + np.random.default_rng(seed).normal(size=ROWS)
    return pd.DataFrame({"job": np.repeat(jobs, ROWS // 2), "pay": pay, **columns})


class TestBins:
    def test_a_repeated_edge_has_its_own_bin(self):
        before, after = [0] * 5 + [1] * 95, [0] * 60 + [1] * 40
        column = fw.drift({"flag": before}, {"flag": after}).columns["flag"]
        assert column.psi == pytest.approx(0.55 * math.log(12) + 0.55 * math.log(95 / 40))
        assert [(piece.label, piece.high) for piece in column.bins] == [("(-inf, 1)", 1), ("1", 1)]
        assert fw.metrics.psi(before, after) == pytest.approx(column.psi)

    def test_a_constant_that_fell_has_drifted(self):
        assert fw.drift({"x": [0.0] * 100}, {"x": [-1.0] * 100}).columns["x"].band == "unstable"
        assert fw.drift({"x": [0.0] * 100}, {"x": [0.0] * 100}).columns["x"].psi == 0

    @pytest.mark.parametrize("options", [{"bins": 2}, {"edges": [50]}])
    def test_values_that_share_one_bin_pass_no_gate(self, options):
        before, after = [0] * 5 + [1] * 95, [0] * 100
        result = fw.drift({"x": before}, {"x": after}, require="psi<9", **options)
        assert (result.passed, flagged(result)) == (False, [("one_bin", "x")])
        with pytest.warns(UndefinedMetricWarning, match="one bin"):
            assert math.isnan(fw.metrics.psi(before, after, **options))

    @pytest.mark.parametrize("options", [{}, {"edges": [2.9, 3.1, 3.3]}])
    def test_float32_is_the_same_however_it_was_saved(self, tmp_path, options):
        exact = pd.DataFrame({"rate": np.random.default_rng(0).normal(3, 0.3, ROWS).round(1)})
        single = exact.astype("float32")
        single.to_csv(tmp_path / "short.csv", index=False)
        single.astype("float64").to_csv(tmp_path / "widened.csv", index=False)
        ways = [exact, single, single.astype("float64"), tmp_path / "short.csv", tmp_path / "widened.csv"]
        assert {fw.drift(a, b, **options).columns["rate"].psi for a in ways for b in ways} == {0}
        assert fw.metrics.psi(single.rate, exact.rate, **options) == 0


IDENTIFIERS = {
    "contact": lambda n: [f"secret{i // 50}@example.org" for i in n],
    "token": lambda n: [f"secret-{i:x}" for i in n],
    "customer_id": lambda n: [f"secret-{i // 5}" for i in n],
    "remark": lambda n: ["fine" if i % 4 else f"the secret parcel {i} came late" for i in n],
    "reference": lambda n: ["N/A" if i % 3 else f"secret{i}" for i in n],
    "invoice_no": lambda n: n * 37,
    "phone": lambda n: 13_800_000_000 + n * 7919,
    "user_id": lambda n: n // 5,
    "invoice": lambda n: n,
}


class TestIdentifiers:
    @pytest.mark.parametrize("name", IDENTIFIERS)
    def test_they_are_left_out_and_never_shown(self, name):
        before, after = (staff(k, **{name: IDENTIFIERS[name](np.arange(ROWS) + k * ROWS)}) for k in range(2))
        result = fw.drift(before, after, by="job", require="psi<=0.1")
        assert (result.passed, list(result.columns), flagged(result)) == (True, ["pay"], [("id_column", name)])
        assert "secret" not in json.dumps(result.to_dict())

    def test_more_levels_than_can_be_counted(self, monkeypatch):
        monkeypatch.setattr("foldwise.workflows.drift.counting.MAX_LEVELS", 3)
        table = {"x": range(8), "code": list("abcd") * 2}
        assert list(fw.drift(table, table).columns) == ["x"]

    def test_a_gate_on_nothing_else_fails(self):
        table = {"token": IDENTIFIERS["token"](range(50))}
        result = fw.drift(table, table, require="psi<9")
        assert (result.passed, result.columns["token"].bins) == (False, [])
        assert fw.drift(table, table, categorical="token", require="psi<9").passed

    def test_categories_and_counts_are_not_taken_for_them(self):
        rng = np.random.default_rng(0)
        before = staff(0, town=rng.integers(300, size=ROWS), shop_id=rng.integers(30, size=ROWS))
        before = before.assign(town="t" + before.town.astype(str), income=rng.integers(10**7, size=ROWS))
        result = fw.drift(before, before.assign(job=IDENTIFIERS["token"](range(ROWS))))
        assert (list(result.columns), result.columns["job"].band) == (list(before), "unstable")

    def test_drop(self):
        result = fw.drift(staff(0, batch=1, old=1), staff(1, batch=2), drop=["Batch", "old"])
        assert (list(result.columns), result.findings) == (["job", "pay"], [])


class TestLevels:
    def test_a_level_is_cut_at_its_own_quantiles_and_compared_with_itself(self):
        before, after = staff(0), staff(1, ("Clerk ", "PILOT"), shift=1)
        result = fw.drift(before, after, by="job", require="psi<=0.1")
        expected = [fw.metrics.psi(before.pay[rows], after.pay[rows]) for rows in np.split(np.arange(ROWS), 2)]
        assert [level.columns["pay"].psi for level in result.by] == pytest.approx(expected)
        assert [each.holds for each in result.requirements if each.level] == [True, False]
        assert (result.against, "same level" in result.against_reason) == ("level", True)

    @pytest.mark.parametrize(
        ("name", "old", "new", "cause"),
        [
            ("job", ("2024-01", "2024-02"), ("2024-01", "2024-02"), "periods"),
            ("job", ("2024Q1", "2024Q2"), ("2024Q1", "2024Q2"), "periods"),
            ("month", (1, 2), (1, 2), "periods"),
            ("job", ("a", "b"), ("c", "d"), "lacks most"),
        ],
    )
    def test_when_the_whole_reference_is_taken(self, name, old, new, cause):
        before, after = (staff(k, jobs).rename(columns={"job": name}) for k, jobs in enumerate((old, new)))
        result = fw.drift(before, after, by=name)
        assert (result.against, cause in result.against_reason) == ("whole", True)
        assert result.by[0].columns["pay"].psi == pytest.approx(fw.metrics.psi(before.pay, after.pay[: ROWS // 2]))

    def test_one_table_given_twice_compares_its_levels_with_its_whole(self):
        assert fw.drift(staff(0), staff(0), by="job").against == "whole"
        assert fw.drift(staff(0, z=0), staff(0, z=1), by="job", columns="pay").against == "level"
        assert fw.drift(staff(0).drop(columns="job"), staff(1), by="job").against == "whole"

    def test_against_decides(self):
        assert fw.drift(staff(0), staff(0), by="job", against="level", require="psi<=0").passed
        assert not fw.drift(staff(0), staff(1), by="job", against="whole", require="psi<=0.2").passed

    def test_a_level_without_usable_rows_passes_no_gate(self):
        weightless = fw.drift(staff(0, w=1), staff(1, w=np.arange(ROWS) < 1000), by="job", weight="w", require="psi<99")
        new = fw.drift(staff(0), staff(1, ("clerk", "cook")), by="job", require="psi<99")
        for result, levels in ((weightless, ["pilot"]), (new, ["cook", "pilot"])):
            assert [each.level for each in result.requirements if not each.holds] == levels
            assert ("empty_level", "job") in flagged(result)
        assert ("level_vanished", "job") in flagged(new)

    def test_keys_stay_as_typed(self):
        before, after = (staff(k, ("aB", "Ab")).rename(columns={"job": "shop_id"}) for k in range(2))
        result = fw.drift(before, after, by="shop_id", require="psi<=0.1")
        assert ([level.level for level in result.by], result.passed) == (["Ab", "aB"], True)

    def test_in_parts_too(self, tmp_path):
        paths = [tmp_path / f"{k}.csv" for k in range(2)]
        for k, path in enumerate(paths):
            staff(k, invoice=np.arange(ROWS) + k * ROWS, w=np.arange(ROWS) % 3).to_csv(path, index=False)
        whole, parts = (fw.drift(*paths, by="job", weight="w", memory=memory) for memory in (None, "400KB"))
        assert (parts.to_dict(), parts.against) == (whole.to_dict(), "level")
