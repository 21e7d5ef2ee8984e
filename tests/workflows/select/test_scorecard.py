"""A scorecard from `select` to points, the spreadsheet and the report."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

import foldwise as fw

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.core.errors.UnlikeTrainingWarning")

ASKED = {"points": "500,20,40", "edges": "age=25,40,60", "special": {"Income": [-1, -9]}, "monotone": "Debt=+"}


def loans(rows, seed):
    random = np.random.default_rng(seed)
    age, income, debt = random.integers(18, 80, rows), random.lognormal(4, 0.5, rows), random.normal(size=rows)
    home, coded = random.choice(["own", "rent", "=1+1"], rows), random.random(rows) < 0.08
    risk = -1 - (age - 45) / 25 - np.where(coded, -1, np.log(income) - 4) + 0.6 * debt + (home == "rent")
    return pl.DataFrame(
        {
            "Age": age,
            "Income": np.where(coded, -9, income.round()),
            "Debt": pl.Series(np.where(random.random(rows) < 0.05, np.nan, debt), nan_to_null=True),
            "Home": home,
            "Branch": np.ones(rows),
            "Opened": np.datetime64("2024-01-01") + random.integers(365, size=rows),
            "Status": np.where(random.random(rows) < expit(risk), "bad", "good"),
        }
    )


PAST, NEW = loans(1500, 0), loans(300, 1)


def select(table=PAST, **options):
    usual = {"models": "scorecard", "positive": "bad", "cv": 3, "diagnose": False, "jobs": 1}
    return fw.select(table, "Status", **usual | options)


@pytest.fixture(scope="module")
def study():
    return select(**ASKED)


def by_hand(card, row):
    """A row's points, as a clerk would read them off the card."""
    total = 0
    for (column,), lines in card.group_by("column"):
        value, own = row[column], lines.rows(named=True)

        def holds(line, value=value):
            if value is None or line["kind"] in ("missing", "unseen"):
                return line["kind"] == ("missing" if value is None else "unseen")
            if line["kind"] == "levels":
                return value in line["bin"].split(", ")
            if line["kind"] == "special":
                return value == line["low"]
            return (line["low"] is None or value > line["low"]) and (line["high"] is None or value <= line["high"])

        total += next(line for line in sorted(own, key=lambda line: line["kind"] != "special") if holds(line))["points"]
    return total


def assert_on_scale(study, points=500, odds=20, doubling=40):
    scored = study.predict(NEW)
    chance = scored[f"probability_{study.result.positive}"].to_numpy()
    formula = points + doubling / np.log(2) * np.log((1 - chance) / chance / odds)
    assert np.abs(scored["points"].to_numpy() - formula).max() <= study.variables["kept"].sum() / 2
    assert scored["points"].to_list() == [by_hand(study.scorecard, row) for row in NEW.rows(named=True)]
    return scored


def test_points_are_the_cards_sum_and_follow_the_scale(study):
    assert assert_on_scale(study)["points"].dtype == pl.Int64
    assert study.result.model.scorecard.cut_off == pytest.approx(500 - 40 * np.log2(20))


@pytest.mark.parametrize("options", [{"calibrate": True, "base_rate": 0.03, "refit": True}, {"positive": "good"}])
def test_points_follow_the_probabilities_as_delivered(options):
    study = select(**ASKED | {"monotone": None} | options)
    chance = assert_on_scale(study)["probability_bad"].mean()
    assert (chance < 0.15) == ("base_rate" in options)
    assert study.scorecard.filter(column="Age")["rows"].sum() == (1500 if "refit" in options else 1200)


def test_a_calibrated_card_stays_a_sum_where_a_bent_curve_would_fit_better():
    flags = np.random.default_rng(0).integers(2, size=(6000, 4))
    y = np.random.default_rng(1).random(6000) < np.where(flags.sum(axis=1) > 2, 0.9, 0.1)
    study = fw.select(flags, y, models="scorecard", calibrate=True, cv=2, diagnose=False, jobs=1)
    assert study.result.calibration.method == "line"


def test_the_cut_off_is_given_in_whole_points_with_the_share_that_rounding_moves():
    study = select(points="10,1,1", threshold=0.3, test_size=0)
    with pytest.warns(UserWarning, match="fitted on 1,500"):
        scored = study.predict(PAST)
    # Odds of 7 to 3 are at 10 + log2(7 / 3) = 11.2 points, but rounding has moved the scores.
    shares = {cut: ((scored["points"] <= cut) != (scored["prediction"] == "bad")).mean() for cut in range(20)}
    best, crossing = min(shares.items(), key=lambda pair: pair[1])
    assert study.result.scorecard.card.crossing == pytest.approx(crossing)
    assert best != 11
    assert f'call a score of {best} or less "bad"' in study.summary()
    assert f"rounding puts {crossing:.1%} of the rows" in study.summary().replace("\n", " ")


def test_a_code_has_its_bin_in_a_float32_column():
    def narrowed(table):
        return table.with_columns(pl.col("Debt").fill_null(-99.9).cast(pl.Float32))

    study = select(narrowed(PAST), special="Debt=-99.9", test_size=0)
    assert study.scorecard.filter(kind="special")["rows"].to_list() == [PAST["Debt"].null_count()]
    wide = NEW.with_columns(pl.col("Debt").fill_null(-99.9))
    assert study.predict(narrowed(NEW))["points"].equals(study.predict(wide)["points"])


def test_the_workbook_tells_all_that_it_takes_to_score_a_row(tmp_path):
    study = select(na="Income=-9", special="Income=-9,-1", derive="Load=Debt*Age", base_rate=0.05, test_size=0)
    study.export(tmp_path / "card.xlsx")
    card, _, notes = pl.read_excel(tmp_path / "card.xlsx", sheet_id=0).values()
    assert card.filter(pl.col("kind") != "interval", column="Income").select("bin", "rows").rows() == [
        ("code -1", 0),
        ("(missing, or -9)", (PAST["Income"] == -9).sum()),
    ]
    assert card.filter(column="Age", kind="missing")["bin"].item() == "(missing)"
    assert all(notes["note"].str.contains(text, literal=True).any() for text in ("Load=Debt*Age", "--base-rate"))


def test_shrunk_coefficients_are_stated(study):
    thin = select(PAST.head(60), edges="Age=40,Income=50,Debt=0")
    assert (thin.result.scorecard.card.shrunk, study.result.scorecard.card.shrunk) == (True, False)
    assert "shrunk" in thin.summary()


@pytest.mark.filterwarnings("error::foldwise.core.errors.UnlikeTrainingWarning")
def test_new_rows_need_only_the_columns_on_the_card(tmp_path):
    options = {"derive": "Twice=Branch*2+0*Age", "calibrate": True}
    study = fw.load(select(PAST.with_columns(Desk=pl.lit("a")), **options).save(tmp_path / "run"))
    assert set(study.variables.filter(~pl.col("kept"))["column"]) == {"Branch", "Opened", "Desk", "Twice"}
    whole, few = NEW.with_columns(Desk=pl.lit("new")), NEW.drop("Branch", "Opened")
    expected = study.predict(whole, reasons=1).drop("Branch", "Opened", "Desk")
    assert study.predict(few, reasons=1).equals(expected)
    assert study.model.predict_proba(few.row(0, named=True))[0, 0] == pytest.approx(expected["probability_bad"][0])
    assert study.contributions(few).equals(study.contributions(whole))
    assert set(fw.drift(study, few).columns) == {"probability_bad", "Age", "Income", "Debt", "Home"}
    assert fw.evaluate(few, "Status", model=study).result.rows == len(few)
    assert study.write_predictions(PAST.select(few.columns), tmp_path / "out.csv").seen_rows is None
    with pytest.raises(fw.InputError, match=r'no column "Age".* are "Income", "Debt", "Home", "Status"\.'):
        study.predict(few.drop("Age"))
    with pytest.raises(fw.InputError, match='no column "Branch"'):
        fw.drift(study, few, columns="Twice")


def test_a_card_that_a_line_beats_on_its_own_rows_underfits_and_gets_advice_for_a_card():
    X = np.random.default_rng(0).normal(size=(1500, 3))
    y = np.random.default_rng(1).random(1500) < expit(3 * X.sum(axis=1))
    study = fw.select(X, y, models="scorecard", cv=3, jobs=1)
    card, reference = study.chosen, study.diagnosis.reference.value
    assert 0 < card.train - reference < card.cv - card.train
    assert study.diagnosis.verdict == "underfit"
    steps = {step.code: step.message for step in study.diagnosis.next_steps}
    assert "add_family" in steps
    assert "--derive" in steps["reduce_bias"]
    assert study.result.scorecard.cost[0].leader == study.diagnosis.reference.model


def test_odd_rows_get_their_stated_bins(study):
    odd = NEW.head(4).with_columns(
        Age=pl.Series([25, 26, None, 500]), Income=pl.Series([-1.0, -9, -5, 50]), Home=pl.Series(["boat", None] * 2)
    )
    scored = study.predict(odd, anyway=True)
    assert scored["points"].to_list() == [by_hand(study.scorecard, row) for row in odd.rows(named=True)]
    assert study.scorecard.filter(column="Age")["bin"].to_list() == [
        "≤ 25",
        "(25, 40]",
        "(40, 60]",
        "> 60",
        "(missing)",
    ]


def test_variables_count_the_training_rows_and_give_psi_and_reasons(study):
    tested = np.isin(np.arange(len(PAST)), study.predictions.filter(split="test")["row"])
    train, test, variables = PAST.filter(~tested), PAST.filter(tested), {v.column: v for v in study.result.variables}
    young = train.filter(pl.col("Age") <= 25)
    assert (variables["Age"].bins[0].rows, variables["Age"].bins[0].rate) == (
        len(young),
        (young["Status"] == "bad").mean(),
    )
    assert variables["Age"].psi == pytest.approx(fw.metrics.psi(train["Age"], test["Age"], edges=[25, 40, 60]))
    assert {name: v.dropped for name, v in variables.items() if not v.kept} == {"Branch": "low_iv", "Opened": "date"}
    assert "missing_code" not in {each.code for each in study.findings if each.status == "flagged"}


def test_a_columns_chart_has_its_rates_and_points(study):
    drawn = fw.plot.bins(study, column="Age").to_dict()
    rows = next(rows for rows in drawn["datasets"].values() if "points" in rows[0])
    card = study.scorecard.filter(column="Age", kind="interval")
    assert [row["points"] for row in rows] == card["points"].to_list()
    assert [row["rate"] for row in rows] == pytest.approx((card["positives"] / card["rows"]).to_list())


def test_a_race_never_drops_the_card(monkeypatch):
    monkeypatch.setattr("foldwise.search.racing.WORTH_RACING_SECONDS", 0)
    monkeypatch.setattr("foldwise.search.racing.LINEAR_RACE_ROWS", 0)
    X = np.random.default_rng(0).normal(size=(800, 2))
    study = fw.select(X, X[:, 0] > X[:, 1], models="ridge,scorecard", cv=4, diagnose=False, jobs=1)
    assert study.result.scorecard.cost[0].leader == study.chosen.name != "scorecard"


def test_bins_are_learnt_inside_each_fold():
    random = np.random.default_rng(0)
    noise = fw.select(
        random.normal(size=(300, 40)), random.random(300) < 0.4, models="scorecard", metric="auc", cv=3, diagnose=False
    )
    assert noise.chosen.train > 0.7 > 0.58 > noise.chosen.cv


def test_a_card_without_columns_gives_every_row_the_base_odds():
    study = select(
        PAST.select("Status", "Age").with_columns(Age=pl.col("Status").cum_count().over("Status") % 2), test_size=0
    )
    bad = (PAST["Status"] == "bad").mean()
    expected = round(600 + 20 * np.log2((1 - bad) / bad / 50))
    assert study.scorecard["points"].to_list() == [expected]
    assert study.predict(pl.DataFrame({"Age": [7]}), reasons=1).row(0)[-2:] == (expected, None)


def test_contributions_add_up_and_reasons_are_the_points_lost(study):
    parts, scored = study.contributions(NEW), study.predict(NEW, reasons=1)
    assert expit(parts.sum_horizontal().to_numpy()) == pytest.approx(scored["probability_bad"].to_numpy())
    worst = NEW.head(1).with_columns(Age=18, Income=200.0, Debt=-2.0, Home=pl.lit("own"))
    assert study.predict(worst, reasons=2).row(0)[-2:] == ("Age", None)


def test_a_card_that_loses_is_kept_apart_from_the_model_with_its_cost(tmp_path):
    table, options = PAST.filter(pl.col("Income") > 0).drop("Opened"), {"base_rate": 0.05, "cost": "fn=9"}
    both, alone = select(table, models="scorecard,linear", **options), select(table, **options)
    assert both.chosen.family == "linear"
    assert both.to_dict()["model"]["scorecard"] is None
    assert "points" not in both.predict(NEW.filter(pl.col("Income") > 0)).columns
    assert both.result.scorecard.card == alone.result.model.scorecard
    assert both.export(tmp_path / "card.csv").form == "unchosen_card"
    assert "The scorecard was not chosen" in both.summary()

    plain = [select(table, models=names) for names in ("scorecard,linear", "scorecard")]
    line, card = (each.predictions.filter(split="validation") for each in plain)
    line, card = (log_loss(rows["actual"] == "bad", rows["probability_bad"]) for rows in (line, card))
    cost, area = plain[0].result.scorecard.cost
    assert cost.low < cost.difference == pytest.approx(card - line)
    assert cost.difference < cost.high
    assert area.low < area.difference < min(area.high, 0)


def test_a_saved_run_gives_the_same_points_a_workbook_and_a_report_in_chinese(study, tmp_path):
    loaded = fw.load(study.save(tmp_path / "run"))
    assert loaded.predict(NEW).equals(study.predict(NEW))
    loaded.export(tmp_path / "card.xlsx")
    card, variables, notes = pl.read_excel(tmp_path / "card.xlsx", sheet_id=0).values()
    assert card.select("column", "bin", "points").equals(study.scorecard.select("column", "bin", "points"))
    assert variables["dropped"].drop_nulls().to_list() == ["low_iv", "date"]
    assert "500 points stand for odds of 20 to 1" in notes["note"][0]
    loaded.report(tmp_path / "zh.html", lang="zh")
    page = (tmp_path / "zh.html").read_text()
    assert all(text in page for text in ("(25, 40]", "特殊值 -9", "日期的分箱不适用于以后的样本"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"points": "600,50"}, "three numbers"),
        ({"points": (600, 0, 20)}, "three numbers"),
        ({"edges": "25,40"}, "a column and its edges"),
        ({"special": "Income=none"}, "a column and its codes"),
        ({"edges": "Home=1"}, "read as a category"),
        ({"edges": "Opened=1"}, "is a date"),
        ({"special": "Debt=1", "features": "Age"}, "not among the features"),
        ({"edges": "Agee=1"}, "Agee"),
        ({"features": "Opened"}, "every feature here is a date"),
        ({"models": "ridge", "points": "600,50,20"}, "scorecard"),
    ],
)
def test_what_a_card_cannot_obey_is_refused(options, message):
    with pytest.raises(fw.InputError, match=message):
        select(PAST.head(200), **options)


def test_other_tasks_and_runs_have_no_card():
    with pytest.raises(fw.InputError, match="scorecard cannot be fitted to this task"):
        fw.select(PAST.head(200), "Age", models="scorecard")
    with pytest.raises(fw.InputError, match="has no scorecard"):
        _ = select(PAST.head(200), models="linear").scorecard
