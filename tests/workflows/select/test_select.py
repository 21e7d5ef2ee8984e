import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import confusion_matrix, f1_score, log_loss, roc_auc_score

import foldwise as fw
from tests.tables import QUICK, flagged, flagged_codes, made_up


def rows_set_aside(study, table):
    return table[study.predictions.filter(split="test")["row"]]


def test_the_credit_table(credit_csv):
    study = fw.select(credit_csv, "Status", models="ridge,lasso", diagnose=False)
    test = rows_set_aside(study, pl.read_csv(credit_csv))
    shares = study.model.predict_proba(test)
    assert (study.task, study.positive, study.rows.train, study.rows.test) == ("binary", "bad", 3563, 891)
    assert study.model.classes_.tolist() == ["bad", "good"]
    assert study.test.metrics["auc"].value == pytest.approx(roc_auc_score(test["Status"] == "bad", shares[:, 0]))
    assert 0.79 < study.test.metrics["auc"].value < 0.89
    assert (study.estimate.method, study.estimate.value) == ("test", pytest.approx(log_loss(test["Status"], shares)))
    assert not flagged_codes(study) & {"leak", "id_column", "duplicate_rows", "rare_class", "score_shift"}


@pytest.mark.parametrize("refit", [False, True])
def test_the_saved_model_is_the_tested_one_unless_refitted(refit):
    table = made_up().drop("kind")
    study = fw.select(table, "y", models="linear", refit=refit, diagnose=False)
    rows = table if refit else table[study.predictions.filter(split="validation")["row"]]
    expected = LinearRegression().fit(rows.drop("y").to_numpy(), rows["y"])
    assert list(study.to_dict()["model"]["coefficients"].values()) == pytest.approx(expected.coef_)
    assert study.to_dict()["model"]["fitted_on"] == ("all" if refit else "train")


def test_a_refit_learns_levels_that_only_the_test_rows_have():
    late = made_up(rows=60, seed=1).with_columns(kind=pl.lit("new"), y=pl.col("y") + 50)
    study = fw.select(made_up(), "y", test=late, models="linear", refit=True, diagnose=False)
    assert ("unseen_level", "kind") in flagged(study)
    assert study.model.predict(late).mean() == pytest.approx(late["y"].mean())


@pytest.mark.parametrize(("options", "source"), [({"cost": "fn=5,fp=1"}, "cost"), ({"metric": "f1"}, "metric")])
def test_the_cut_off_is_best_out_of_fold_and_used_afterwards(options, source):
    table = made_up("binary")
    study = fw.select(table, "y", **QUICK, **options)
    rows = study.predictions.filter(split="validation")
    y, p = (rows["actual"] == "1").to_numpy(), rows["probability_1"].to_numpy()

    def loss(cut):
        return 5 * (y & (p < cut)).sum() + (~y & (p >= cut)).sum() if source == "cost" else -f1_score(y, p >= cut)

    assert (study.threshold.source, loss(study.threshold.value)) == (source, min(map(loss, p)))
    test = rows_set_aside(study, table)
    decided = study.model.predict_proba(test)[:, 1] >= study.threshold.value
    assert study.model.predict(test).tolist() == decided.astype(int).tolist()
    assert study.test.confusion.counts == confusion_matrix(test["y"], decided).tolist()


def test_groups_stay_on_one_side_of_every_split():
    table = made_up("binary").with_columns(user=np.arange(240) // 6)
    study = fw.select(table, "y", group="user", metric="gauc", **QUICK)
    sides = study.predictions.group_by(pl.col("row") // 6).agg(pl.col("fold").n_unique())
    assert sides["fold"].to_list() == [1] * 40
    assert "user" not in study.model.feature_names_in_
    assert study.estimate.value == study.test.metrics["gauc"].value


def test_time_makes_the_splits_and_the_gap_trains_nothing():
    month = np.arange(240)[::-1] // 12
    table = made_up().drop("kind").with_columns(month=month)
    study = fw.select(table, "y", time="month", gap=2, cv=3, models="linear", diagnose=False)
    assert set(rows_set_aside(study, table)["month"]) == {16, 17, 18, 19}
    assert (study.rows.train, study.rows.test) == (192, 48)
    early = table.filter(pl.col("month") < 14)
    expected = LinearRegression().fit(early.select("a", "b", "noise").to_numpy(), early["y"])
    assert list(study.to_dict()["model"]["coefficients"].values()) == pytest.approx(expected.coef_)


def test_the_champion_is_compared_and_is_no_feature():
    table = made_up("binary", 600).with_columns(old=1 / (1 + pl.col("noise").exp()))
    study = fw.select(table, "y", champion="old", **QUICK)
    test = rows_set_aside(study, table)
    auc = next(c for c in study.comparisons if c.metric == "auc")
    assert (auc.b, auc.question, auc.leader) == ("old", "models", study.chosen.name)
    assert auc.difference == pytest.approx(study.test.metrics["auc"].value - roc_auc_score(test["y"], test["old"]))
    assert "old" not in study.model.feature_names_in_


def test_a_champions_labels_are_compared_by_accuracy():
    table = made_up("multiclass").with_columns(old=pl.lit("mid"))
    study = fw.select(table, "y", champion="old", **QUICK)
    assert study.champion.metrics["accuracy"].value == pytest.approx(
        (rows_set_aside(study, table)["y"] == "mid").mean()
    )
    assert [c.metric for c in study.comparisons if c.b == "old"] == ["accuracy"]


def test_a_champions_numeric_labels_are_no_scores():
    table = made_up("binary").with_columns(y=2 - pl.col("y"), old=2 - pl.col("y"))
    assert fw.select(table, "y", positive=1, champion="old", **QUICK).champion.metrics["accuracy"].value == 1


@pytest.mark.parametrize("as_array", [False, True])
def test_the_champion_is_needed_for_the_test_rows_alone(as_array):
    test = made_up(rows=50, seed=1).with_columns(old=pl.col("y") + 2)
    study = fw.select(made_up(), "y", test=test, champion=test["old"].to_numpy() if as_array else "old", **QUICK)
    assert study.champion.metrics["mse"].value == pytest.approx(4)


def test_pythons_looser_forms_mean_the_same():
    X, y = made_up().select("a", "b").to_numpy(), made_up()["y"].to_numpy()
    loose = fw.select(X, y, test=[X[:9], y[:9]], models={"ridge"}, seed=None, repeats=None, diagnose=False)
    assert loose.estimate == fw.select(X, y, test=(X[:9], y[:9]), **QUICK).estimate


@pytest.mark.usefixtures("small_forests")
def test_a_blend_named_alone_blends_the_usual_families():
    alone, usual = (fw.select(made_up(rows=40), "y", models=m, cv=2, diagnose=False) for m in ("blend", None))
    assert alone.to_dict()["candidates"] == usual.to_dict()["candidates"]


def test_very_many_folds_are_refused_as_leave_one_out_is():
    with pytest.raises(fw.InputError, match="5,000 times"):
        fw.select(made_up(rows=40_000), "y", models="forest", cv=5000)


def test_rows_without_a_target_or_weight_are_counted():
    table = made_up().with_columns(y=pl.when(pl.int_range(240) >= 7).then("y"), w=(pl.int_range(240) < 230) * 2.0)
    study = fw.select(table, "y", weight="w", test_size=0, **QUICK)
    assert (study.rows.train, study.rows.dropped) == (223, 17)
    assert {("rows_dropped", "y"), ("rows_dropped", "w")} <= flagged(study)


def test_a_target_given_as_the_frames_own_column_is_no_feature():
    frame = made_up().to_pandas()
    assert fw.select(frame, frame["y"], **QUICK).model.feature_names_in_.tolist() == ["a", "b", "noise", "kind"]


def test_a_class_that_only_the_test_rows_have_counts_as_errors():
    test = made_up("multiclass", 40, 1).with_columns(y=pl.lit("other"))
    study = fw.select(made_up("multiclass"), "y", test=test, **QUICK)
    assert study.test.metrics["accuracy"].value == 0
    assert ("rare_class", "other") in flagged(study)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"features": "a,nosie"}, "noise"),
        ({"features": "a,y"}, "cannot be a feature"),
        ({"drop": "a,b,noise,kind"}, "No column"),
        ({"group": "kind", "test_size": 0}, 'column "kind" has 3 groups'),
        ({"group": "kind", "cv": "loo"}, "groups"),
        ({"group": "kind", "fold_column": np.arange(240) % 2}, "more than one fold"),
        ({"time": "a", "cv": "loo"}, "time alone"),
        ({"time": "a", "repeats": 2}, "time alone"),
        ({"time": "a", "test": made_up()}, "no later"),
        ({"nested": "no"}, "True or False"),
        ({"gap": 1}, "--gap needs --time"),
        ({"cv": 1}, "2 or more"),
        ({"cv": 500}, "500 folds from 192"),
        ({"degree": "3"}, "polynomial"),
        ({"models": "polynomial", "degree": "5:2"}, "low to high"),
        ({"models": "rigde"}, "ridge"),
        ({"models": "ridge,blend", "cv": "holdout"}, "hold-out"),
        ({"threshold": 0.3}, "two classes"),
        ({"loss": "log"}, "does not suit"),
        ({"metric": "auc"}, "auc"),
        ({"champion": "a", "test_size": 0}, "test rows"),
        ({"baseline": -1}, "mse lies from 0"),
        ({"models": "polynomial", "l1_ratio": 1}, "polynomial with --alpha"),
        ({"models": [fw.Search(LinearRegression(), [])]}, "no settings"),
        ({"weight": "noise", "test": made_up().drop("noise")}, "in both tables"),
        ({"group": np.arange(240) % 2, "cv": 2, "test_size": 0, "nested": True}, "outer fold 1"),
        ({"memory": "1kB"}, "--features"),
        ({"memory": "50kB", "models": "boosting", "repeats": 3}, "out-of-fold predictions"),
        ({"estimator": "no_such_module:model"}, "no_such_module"),
    ],
)
def test_what_cannot_be_done_is_refused(options, words):
    with pytest.raises(fw.InputError, match=words):
        fw.select(made_up(), "y", **QUICK | options)


@pytest.mark.parametrize("value", [1.5, "same"])
def test_a_constant_target_is_refused(value):
    with pytest.raises(fw.InputError, match="constant"):
        fw.select(made_up().with_columns(y=pl.lit(value)), "y", **QUICK)
