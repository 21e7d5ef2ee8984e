"""`drift` with a run as the reference."""

import json
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import foldwise as fw
from foldwise.models.reference import EXACT_BINS, Distribution
from foldwise.report.sections.drift import drift_first_screen
from tests.tables import flagged, flagged_codes, made_up

LINEAR = {"models": "linear", "diagnose": False, "jobs": 1, "cv": 3}
FORMAT_1 = Path(__file__).parents[2] / "store" / "format1"


def table(rows, seed, first_day=0):
    """y = 2 strong - weak + 3 (kind is q) + noise. `idle` and `day` do nothing."""
    rng = np.random.default_rng(seed)
    strong, weak, idle, noise = rng.normal(size=(4, rows))
    kind = rng.choice(["p", "q", "r"], rows)
    return pl.DataFrame(
        {
            "idle": pl.Series(np.where(rng.random(rows) < 0.1, np.nan, idle.round(1)), nan_to_null=True),
            "weak": weak,
            "strong": strong,
            "kind": kind,
            "day": [date(2024, 1, 1) + timedelta(int(day)) for day in first_day + rng.integers(90, size=rows)],
            "w": rng.uniform(0.5, 3, rows),
            "y": 2 * strong - weak + 3 * (kind == "q") + noise,
        }
    )


@pytest.fixture(scope="module")
def train():
    return table(1200, 0)


@pytest.fixture(scope="module")
def model(train):
    return fw.select(train, "y", drop="w", test=table(400, 1), **LINEAR)


@pytest.fixture(scope="module")
def classifier():
    return fw.select(made_up("binary", 1500), "y", **LINEAR)


@pytest.fixture(scope="module")
def moved():
    kinds = pl.when(pl.int_range(pl.len()) % 5 == 0).then(pl.lit("new")).otherwise(pl.col("kind").str.to_uppercase())
    shifts = {"idle": pl.col("idle") + 3, "weak": pl.col("weak") + 0.8, "strong": pl.col("strong") + 0.6}
    return table(900, 2, 90).with_columns(**shifts, kind=kinds, month=pl.col("day").dt.strftime("%Y-%m"))


def assert_same_columns(first, second):
    shared = [name for name in first.columns if name != "prediction"]
    assert shared
    for ours, theirs in [(first, second), *zip(first.by, second.by, strict=True)]:
        for name in shared:
            one, two = ours.columns[name], theirs.columns[name]
            assert (one.psi, one.p_value) == pytest.approx((two.psi, two.p_value), rel=1e-9), name
            assert [piece.label for piece in one.bins] == [piece.label for piece in two.bins]


@pytest.mark.parametrize(
    "options", [{}, {"bins": 37}, {"by": "month"}, {"columns": ["weak", "kind"], "edges": [-1, 0.25]}, {"drop": "idle"}]
)
def test_the_columns_are_as_from_the_training_table(model, train, moved, options):
    result = fw.drift(model, moved, **options)
    assert next(iter(result.columns)) == "prediction"
    assert_same_columns(result, fw.drift(train, moved, **options))


def test_weights_and_columns_too_long_to_keep(train, moved, monkeypatch):
    monkeypatch.setattr("foldwise.models.reference.VALUES_A_COLUMN", (100, 100))
    study = fw.select(train, "y", weight="w", test_size=0, **LINEAR)
    assert study.model.pipeline.reference.feature(1).gathered.any()
    result = fw.drift(study, moved, bins=20)
    assert_same_columns(result, fw.drift(train, moved, bins=20, weight="w"))
    assert result.monitoring.performance.source == "validation"
    assert "weights_missing" in flagged_codes(fw.drift(study, moved.drop("w")))
    for options in ({"bins": 37}, {"columns": "weak", "edges": [-2.6]}):
        with pytest.raises(fw.InputError, match="give the training table"):
            fw.drift(study, moved, **options)


def test_a_thinned_distribution_keeps_quantiles_counts_and_mean():
    values = np.random.default_rng(0).lognormal(size=30_000)
    kept = Distribution.of(values, None, 1000)
    assert len(kept.values) < 1000
    assert np.average(kept.values, weights=kept.weights) == pytest.approx(values.mean())
    for bins in EXACT_BINS:
        edges = kept.quantile_edges(bins)
        np.testing.assert_allclose(edges, np.quantile(values, np.arange(1, bins) / bins))
        assert [kept.weights[kept.values <= edge].sum() for edge in edges] == [(values <= e).sum() for e in edges]


@pytest.mark.filterwarnings("ignore::foldwise.UnlikeTrainingWarning")
def test_an_effect_is_the_coefficient_times_the_shift(model, train, moved):
    result, slopes = fw.drift(model, moved), model.result.model.coefficients
    effects = result.monitoring.effects
    assert list(result.columns)[:3] == ["prediction", "strong", "weak"]
    assert result.columns["idle"].psi > result.columns["strong"].psi
    for name in ("strong", "weak"):
        assert effects[name].value == pytest.approx(slopes[name] * (moved[name].mean() - train[name].mean()), abs=0.01)
    only_q = fw.drift(model, moved.with_columns(kind=pl.lit("q"))).monitoring.effects["kind"]
    assert only_q.value == pytest.approx(3 * 2 / 3, abs=0.15)
    assert result.monitoring.current_mean == pytest.approx(model.model.predict(moved).mean())


def test_rows_that_predict_refuses_are_reported(model):
    broken = table(300, 3).with_columns(strong=None, weak=pl.col("weak") * 1000)
    with pytest.raises(fw.InputError):
        model.predict(broken)
    result = fw.drift(model, broken, require="psi<=0.2")
    assert not result.passed
    assert {("new_missing", "strong"), ("out_of_range", "weak")} <= flagged(result)
    # Blanks are filled with a middle value: the mean hardly moves, while each row loses 2 E|x| = 1.6.
    assert result.monitoring.effects["strong"].per_row == pytest.approx(1.6, abs=0.15)


def test_a_forest_reads_stable_on_rows_like_its_own(monkeypatch):
    monkeypatch.setattr("foldwise.models.forest.family.FOREST_TREES", 30)
    rows, new = made_up("binary", 500), made_up("binary", 3000, 1)
    study = fw.select(rows, "y", **LINEAR | {"models": "forest", "effort": 0.25, "test_size": 0})
    own = fw.metrics.psi(*(study.model.predict_proba(each)[:, 1] for each in (rows, new)))
    result = fw.drift(study, new)
    assert result.monitoring.score_reference == "left_out"
    assert result.columns["probability_1"].psi < min(0.1, own)


def test_tied_scores_read_stable():
    study = fw.select(made_up("binary", 400), "y", features="kind", **LINEAR)
    result = fw.drift(study, made_up("binary", 2000, 1))
    assert result.columns["probability_1"].psi == pytest.approx(result.columns["kind"].psi)


@pytest.mark.filterwarnings("ignore::foldwise.UnlikeTrainingWarning")
def test_several_classes_watch_the_predicted_class():
    study = fw.select(made_up("multiclass", 400), "y", **LINEAR)
    new = made_up("multiclass", 400, 1).with_columns(pl.col("a") + 2)
    result = fw.drift(study, new)
    counts = {piece.label: piece.current_count for piece in result.columns["prediction"].bins if piece.current_count}
    assert counts == dict(study.predict(new)["prediction"].value_counts().rows())
    assert (result.monitoring.effects["a"].on, result.monitoring.effects["a"].value > 0.3) == ("probability_top", True)


def test_the_metric_where_the_target_is_known(classifier):
    new = made_up("binary", 1620, 5).with_columns(month=pl.Series(np.repeat(["1", "2", "3", "4"], [600, 600, 20, 400])))
    truth = pl.when(pl.col("month") == "2").then(pl.col("y").shuffle(0)).when(pl.col("month") != "4").then("y")
    new = new.with_columns(y=truth)
    result = fw.drift(classifier, new, by="month")
    checks = {(each.metric, each.level): each for each in result.monitoring.performance.checks}
    known = classifier.predict(new).drop_nulls("y")
    for name, metric in (("auc", roc_auc_score), ("log_loss", log_loss)):
        assert checks[name, None].estimate.value == pytest.approx(metric(known["y"], known["probability_1"]))
    verdicts = {level: each.verdict for (name, level), each in checks.items() if name == "auc"}
    assert verdicts == {None: "worse", "1": "as_expected", "2": "worse", "3": "too_few"}
    assert "worse_than_test" in flagged_codes(result)
    assert fw.drift(classifier, new.drop("y")).monitoring.performance is None
    assert "outcomes_left_out" in flagged_codes(fw.drift(classifier, new.with_columns(y=None)))
    for lang in ("en", "zh"):
        assert fw.plot.metric_by_level(result, lang=lang).to_dict(validate=lang == "en")
        assert fw.plot.shift_effects(result, lang=lang).to_dict(validate=lang == "en")


@pytest.mark.filterwarnings("ignore::foldwise.UnlikeTrainingWarning")
def test_a_segment_that_was_always_harder_raises_no_alarm(model):
    new = table(900, 6)
    is_hard = (new["y"].to_numpy() - model.model.predict(new)) ** 2 > 1.5
    result = fw.drift(model, new.with_columns(segment=np.where(is_hard, "hard", "easy")), by="segment")
    verdicts = [each.verdict for each in result.monitoring.performance.checks if each.metric == "mse"]
    assert verdicts == ["as_expected", "better", "worse"]
    assert "worse_than_test" not in flagged_codes(result)


def test_a_large_rise_is_not_excused_by_its_own_spread(model):
    new = table(6000, 9).with_columns(pl.col("y") + 30 * (pl.int_range(pl.len()) % 200 == 0))
    assert "worse_than_test" in flagged_codes(fw.drift(model, new, columns="kind"))


def test_a_useless_month_is_found_under_a_skewed_target():
    past, new = (table(rows, seed).with_columns((pl.col("y") / 2).exp()) for rows, seed in ((1000, 0), (600, 1)))
    study = fw.select(past, "y", features=["strong", "weak", "kind"], **LINEAR)
    new = new.with_columns(month=pl.int_range(pl.len()) // 300, y=new["y"][:300].append(new["y"][300:].shuffle(0)))
    found = fw.drift(study, new, by="month").monitoring.performance
    assert {each.level for each in found.checks if each.verdict == "worse"} == {None, "1"}
    tested = study.predictions.filter(split="test")
    auc = roc_auc_score(tested["actual"] > tested["actual"].median(), tested["prediction"])
    assert found.expected["auc_above_median"].value == pytest.approx(auc)


@pytest.mark.filterwarnings("ignore::foldwise.UnlikeTrainingWarning")
def test_derived_columns_follow_a_column_that_is_put_back(train, folder, monkeypatch):
    derive = {"part": "CASE WHEN kind = 'q' THEN w * weak ELSE 0 END", "more": "part + month(day)"}
    past = train.with_columns(y=pl.col("y") + 5 * (pl.col("kind") == "q") * pl.col("w") * pl.col("weak"))
    study = fw.select(past, "y", features=["weak", "kind", "day", "more"], derive=derive, test_size=0, **LINEAR)
    usual = study.model.predict(past).mean()
    for name, shifted in (("weak", pl.col("weak") + 1), ("day", pl.col("day").dt.offset_by("3mo"))):
        new = past.with_columns(shifted)
        effect = fw.drift(study, new).monitoring.effects[name].value
        assert effect == pytest.approx(study.model.predict(new).mean() - usual, abs=0.02)
    monkeypatch.setattr("foldwise.workflows.monitor.effects.SAMPLE_ROWS", (200, 200))
    past.with_columns(pl.col("weak") + 1, kind=pl.lit("p")).write_csv("new.csv")
    parts, whole = (fw.drift(study, "new.csv", memory=memory).monitoring for memory in ("200KB", None))
    assert parts.effects == whole.effects
    with pytest.raises(fw.InputError, match=r'no column "w".*even if blank'):
        fw.drift(study, past.drop("w"), drop="weak")


def test_the_command_needs_only_the_run_and_reads_in_parts(model, moved, command, folder, monkeypatch):
    monkeypatch.setattr("foldwise.workflows.monitor.effects.SAMPLE_ROWS", (200, 200))
    model.save("model")
    moved.write_csv("new.csv")
    whole = command("drift model new.csv --by month --require psi<=0.2 --json --out watch")
    parts = command("drift model new.csv --by month --memory 200KB --json").document
    assert whole.code == 3
    for name, effect in whole.document["monitoring"]["effects"].items():
        assert parts["monitoring"]["effects"][name] == effect
        assert parts["columns"][name] == whole.document["columns"][name]
    assert parts["monitoring"]["performance"] == whole.document["monitoring"]["performance"]
    assert fw.load("watch").to_dict() == json.loads((folder / "watch/result.json").read_text())
    assert "模型分" in command("report watch --lang zh").out
    late = pl.concat([table(1500, 7).with_columns(month=1), table(150, 8).with_columns(pl.col("strong") + 1, month=2)])
    hidden = fw.drift(model, late, by="month")
    assert 'it has moved in "2"' in hidden.summary()
    assert hidden.columns["prediction"].band == "stable"
    cards = drift_first_screen(hidden.result).cards
    assert (cards[0].tone, cards[-1].tone) == ("bad", "bad")
    assert "training table" in command("drift model new.csv --by kind --against level").refusal
    assert '"weak"' in command("drift model new.csv --columns w").refusal
    assert "--categorical" in command("drift model new.csv --categorical idle").refusal
    assert "earlier release" in command(f"drift {FORMAT_1}/binary-ridge {FORMAT_1}/new.csv").refusal


def test_an_identifier_is_not_kept(train):
    rows = train.with_columns(loan_id=pl.int_range(pl.len()) * 7 + 10**6)
    study = fw.select(rows, "y", features=["strong", "loan_id"], **LINEAR)
    assert not np.isin(study.model.pipeline.reference.cells, rows["loan_id"]).any()
    assert list(fw.drift(study, rows).columns) == ["prediction", "strong"]


@pytest.mark.parametrize("reference", ["model", "train"])
def test_later_dates_pass_the_gate(request, reference):
    reference, later = request.getfixturevalue(reference), table(900, 4, 90)
    result = fw.drift(reference, later, require="psi<=0.1")
    assert (result.passed, result.calendar) == (True, ["day"])
    assert "unstable" not in result.summary()
    assert not fw.drift(reference, later, columns=["day", "weak"], require="psi<=0.1").passed
    blanked = later.with_columns(day=pl.when(pl.col("weak") > 0).then("day"))
    assert not fw.drift(reference, blanked, require="psi<=0.1").passed
    assert not fw.drift(reference, table(900, 4, -90), require="psi<=0.1").passed


def test_periods_get_lines_and_other_levels_bars_and_each_its_bins(train, moved):
    def marks(result):
        return {layer["mark"]["type"] for layer in fw.plot.psi_by_period(result).to_dict(validate=False)["layer"]}

    by_kind = fw.drift(train, moved, by="kind")
    assert marks(fw.drift(train, moved, by="month")) == {"rule", "line", "circle"}
    assert marks(by_kind) == {"rule", "bar"}
    assert "Q" in fw.plot.psi_by_bin(by_kind, column="weak", level="Q").title
