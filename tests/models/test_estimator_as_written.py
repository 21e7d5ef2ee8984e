"""A user's estimator is the one they wrote: its rows, weights, groups, cut-off and margins."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from lightgbm import LGBMRegressor
from sklearn import ensemble
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LassoCV, LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import LinearSVC

import foldwise as fw
from foldwise.linear import LinearClassifier, LinearRegressor

ROWS = 120
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(ROWS, 2)), columns=["a", "b"])
Y = X["a"].to_numpy() + RANDOM.normal(size=ROWS)
LABELS = np.where(Y > 0.5, "bad", "good")
WEIGHT = np.exp(X["b"].to_numpy())
GROUP = np.arange(ROWS) % 12
TYPED = pd.DataFrame(
    {
        "grade": pd.Categorical(RANDOM.choice(["low", "high"], ROWS), ["low", "mid", "high"], ordered=True),
        "count": RANDOM.integers(0, 9, ROWS).astype("int16"),
        "maybe": pd.array([1, None, 3] * 40, dtype="Int64"),
        "rate": RANDOM.random(ROWS).astype("float32"),
        "flag": RANDOM.random(ROWS) < 0.5,
        "job": ["Nurse", "nurse ", None, "cook"] * 30,
        "day": pd.date_range("2024-01-01", periods=ROWS, tz="Asia/Tokyo"),
        7: RANDOM.random(ROWS),
    },
    index=np.arange(ROWS)[::-1] + 1000,
)
SEEN = []


def select(estimator, table=X, target=Y, **options):
    quick = {"cv": 2, "test_size": 0, "diagnose": False, "jobs": 1}
    return fw.select(table, target, models={"mine": estimator}, **quick | options)


def flagged(study):
    return {finding.code: finding.message for finding in study.findings if finding.status == "flagged"}


@pytest.fixture(autouse=True)
def nothing_seen():
    SEEN.clear()


class Spy(RegressorMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None, groups=None):
        SEEN.append({"X": X, "y": y, "weight": sample_weight, "groups": groups})
        self.mean_ = np.mean(y)
        return self

    def predict(self, X):
        SEEN.append({"new": X})
        return np.full(len(X), self.mean_)


def last(name):
    return next(seen[name] for seen in reversed(SEEN) if name in seen)


class TestItsRows:
    @pytest.mark.parametrize("wrap", [clone, make_pipeline, lambda spy: ms.GridSearchCV(spy, {}, cv=2)])
    def test_a_pandas_frame_comes_untouched(self, wrap):
        select(wrap(Spy()), TYPED)
        pd.testing.assert_frame_equal(last("X"), TYPED)

    def test_a_polars_frame_and_an_array_come_untouched(self):
        frame = pl.from_pandas(TYPED.rename(columns=str)).with_columns(born=pl.col("day").dt.date())
        select(Spy(), frame)
        assert (last("X").schema, last("X").rows()) == (frame.schema, frame.rows())
        select(Spy(), X.to_numpy(np.float32))
        assert last("X").dtype == np.float32

    def test_a_refit_keeps_the_types(self):
        select(Spy(), TYPED, test_size=0.2, refit=True)
        pd.testing.assert_frame_equal(last("X").loc[TYPED.index], TYPED)

    def test_new_rows_from_a_file_get_the_training_types_after_a_save(self, tmp_path):
        select(Spy(), TYPED).save(tmp_path / "run")
        TYPED.iloc[:8, ::-1].to_csv(tmp_path / "new.csv", index=False)
        fw.load(tmp_path / "run", trust=[f"{__name__}.Spy"]).predict(tmp_path / "new.csv")
        pd.testing.assert_frame_equal(last("new"), TYPED[:8].reset_index(drop=True))

    def test_a_file_is_read_as_pandas_would_with_its_dates(self, tmp_path):
        path = tmp_path / "table.csv"
        TYPED.assign(day=TYPED["day"].dt.date).to_csv(path, index=False)
        select(Spy(), path)
        pd.testing.assert_frame_equal(last("X"), pd.read_csv(path, parse_dates=["day"]).replace("nurse ", "nurse"))

    def test_a_files_padding_and_a_column_that_training_lacked_are_no_values(self, tmp_path):
        path = tmp_path / "new.csv"
        path.write_text("a, job, promo\n1, cook, spring\n2, nurse , winter\n")
        model = select(Spy(), X[["a"]].assign(job=["cook", "nurse"] * 60, promo=np.nan)).model
        with warnings.catch_warnings(action="ignore"):
            model.predict(path)
        assert list(last("new")["job"]) == ["cook", "nurse"]
        assert last("new")["promo"].isna().all()

    def test_codes_for_missing_come_as_missing(self):
        select(Spy(), X.assign(b=[-999, 1, 2] * 40), na=[-999])
        assert last("X")["b"].isna().sum() == 40

    @pytest.mark.parametrize("alone", [False, True])
    def test_unseen_text_is_read(self, alone):
        notes = pd.DataFrame({"note": [f"{label}-{row}" for row, label in enumerate(LABELS)]})
        words = CountVectorizer() if alone else make_column_transformer((CountVectorizer(), "note"))
        table, model = notes["note"] if alone else notes.assign(b=X["b"]), make_pipeline(words, LogisticRegression())
        study = select(model, table, LABELS, metric="auc", test_size=0.2, diagnose=True)
        assert study.chosen.cv == study.estimate.value == study.diagnosis.learning_curve.validation[-2] == 1

    def test_an_identifier_is_left_out_unless_columns_are_counted(self):
        table = X.assign(id=np.arange(ROWS))[["id", "a", "b"]]
        select(Spy(), table)
        assert list(last("X")) == ["a", "b"]
        second = make_pipeline(make_column_transformer(("passthrough", [1])), LinearRegression())
        study = select(second, table)
        assert '"mine" is given "id"' in flagged(study)["id_column"]
        assert study.model.predict(table) == pytest.approx(clone(second).fit(table, Y).predict(table))

    def test_a_model_that_reads_an_identifier_is_saved_and_loaded(self, tmp_path):
        table = X.assign(key=[f"{label}-{row}" for row, label in enumerate(LABELS)], id=np.arange(ROWS))
        columns = make_column_transformer((CountVectorizer(), "key"), ("passthrough", ["id"]))
        study = select(make_pipeline(columns, Ridge()), table, diagnose=True)
        study.save(tmp_path)
        expected = make_pipeline(columns, Ridge()).fit(table, Y).predict(table)
        assert fw.load(tmp_path).model.predict(table) == pytest.approx(expected)
        assert not [finding for finding in study.findings if finding.status == "error"]

    def test_a_constraint_stays_on_its_column(self):
        table = pd.DataFrame({"region": ["u", "v", "w"] * 40, "a": X["a"]})
        rising = LGBMRegressor(n_estimators=20, min_child_samples=5, monotone_constraints=[0, 1], verbose=-1)
        model = select(rising, table, X["a"] ** 2).model
        assert (np.diff(model.predict(pd.DataFrame({"region": "u", "a": [-1.5, 0, 1.5]}))) >= 0).all()
        with pytest.raises(fw.InputError, match="would move the columns"):
            select(ensemble.RandomForestRegressor(2, monotonic_cst=[0, 1]), table)

    def test_a_frozen_model_gets_its_own_columns_and_no_weights(self):
        fitted = LinearRegression().fit(X[["b", "a"]], 3 * Y)
        model = select(FrozenEstimator(fitted), X.assign(more=1.5), weight=WEIGHT, group=GROUP).model
        assert model.predict(X.assign(more=1.5)) == pytest.approx(fitted.predict(X[["b", "a"]]))

    def test_any_encoding_is_said(self):
        table = X.assign(job=["u", "v", "w"] * 40)
        assert "job" in flagged(select(Ridge(), table))["input_encoded"]
        halved = make_pipeline(FunctionTransformer(lambda rows: rows / 2), Ridge())
        assert "failed on your own columns" in flagged(select(halved, table))["input_encoded"]
        assert "input_encoded" not in flagged(select(Ridge()))

    def test_a_gap_in_a_new_flag_leaves_the_other_flags_as_they_are(self):
        table = X.assign(flag=Y > -0.5)
        model = select(LinearRegression(), table).model
        with warnings.catch_warnings(action="ignore"):
            got = model.predict(table[:3].assign(flag=[True, False, None]))
        assert got == pytest.approx(
            LinearRegression().fit(table, Y).predict(table[:3].assign(flag=[1, 0, table.flag.mean()]))
        )

    @pytest.mark.parametrize(
        ("estimator", "name"), [(Ridge(), 3), (LGBMRegressor(n_estimators=3, verbose=-1), "b:[1]")]
    )
    def test_names_that_a_library_refuses_are_left_off(self, estimator, name):
        got = select(estimator, X.rename(columns={"b": name})).model.predict(X.rename(columns={"b": name}))
        assert got == pytest.approx(estimator.fit(X, Y).predict(X))

    def test_a_fault_in_a_pipeline_is_its_own_error(self):
        misspelt = make_pipeline(make_column_transformer((OneHotEncoder(), ["jbo"])), Ridge())
        with pytest.raises(fw.InputError, match="column"):
            select(misspelt, X.assign(job=["u", "v", "w"] * 40))

    def test_the_callers_setting_for_frames_between_steps_stays_with_the_model(self):
        by_name = make_pipeline(StandardScaler(), make_column_transformer(("passthrough", ["a"])), LinearRegression())
        with sklearn.config_context(transform_output="pandas"):
            model = select(by_name).model
        assert model.predict(X) == pytest.approx(LinearRegression().fit(X[["a"]], Y).predict(X[["a"]]))

    def test_rows_come_in_order_of_time(self):
        select(Spy(), time=-np.arange(ROWS))
        assert last("y") == pytest.approx(Y[::-1])


@pytest.mark.parametrize("routing", [False, True])
class TestWeightsAndGroups:
    @pytest.mark.parametrize(
        "wrap",
        [
            lambda inner: inner,
            TransformedTargetRegressor,
            lambda inner: ms.GridSearchCV(inner, {}, cv=2, scoring="neg_mean_absolute_error"),
            lambda inner: ensemble.VotingRegressor([("one", inner)]),
            lambda inner: make_pipeline("passthrough", ms.GridSearchCV(TransformedTargetRegressor(inner), {}, cv=2)),
        ],
    )
    def test_weights_reach_every_step(self, routing, wrap):
        scaled = make_pipeline(make_column_transformer((StandardScaler(), ["a", "b"])), Ridge(50))
        with sklearn.config_context(enable_metadata_routing=routing):
            got = select(wrap(scaled), weight=WEIGHT).model.predict(X)
        standard = StandardScaler().fit(X, sample_weight=WEIGHT).transform(X)
        assert got == pytest.approx(Ridge(50).fit(standard, Y, WEIGHT).predict(standard))

    def test_a_step_without_routing_gets_its_weights_by_name(self, routing):
        boosted = ensemble.AdaBoostRegressor(n_estimators=3, random_state=0)
        with sklearn.config_context(enable_metadata_routing=routing):
            got = select(make_pipeline("passthrough", boosted), weight=WEIGHT).model.predict(X)
        assert got == pytest.approx(boosted.fit(X, Y, WEIGHT).predict(X))

    def test_only_what_has_no_way_is_refused(self, routing):
        with sklearn.config_context(enable_metadata_routing=routing):
            assert select(ensemble.BaggingRegressor(KNeighborsRegressor(), 2), weight=WEIGHT).chosen.status == "ok"
            with pytest.raises(fw.InputError, match="KNeighborsRegressor takes no sample_weight"):
                select(ensemble.VotingRegressor([("a", Ridge()), ("b", KNeighborsRegressor())]), weight=WEIGHT)

    @pytest.mark.parametrize(
        "wrap",
        [
            lambda spy: ms.GridSearchCV(ms.GridSearchCV(spy, {}, cv=2), {}, cv=2),
            lambda spy: ms.GridSearchCV(ms.GridSearchCV(spy, {}, cv=ms.GroupKFold(2)), {}, cv=ms.LeavePGroupsOut(1)),
            lambda spy: ensemble.StackingRegressor([("spy", spy), ("lasso", LassoCV(alphas=2, cv=2))], cv=2),
            lambda spy: make_pipeline(make_column_transformer((RFECV(Ridge(), cv=2), ["a", "b"])), spy),
            lambda spy: make_pipeline(make_column_transformer((TargetEncoder(cv=2), ["a"])), spy),
        ],
    )
    def test_groups_stay_whole_at_any_depth(self, routing, wrap):
        with sklearn.config_context(enable_metadata_routing=routing):
            select(estimator := wrap(Spy()), group=GROUP % 6, weight=WEIGHT, cv=3)
        group_of = dict(zip(Y, GROUP % 6, strict=True))
        for seen in (seen for seen in SEEN if "y" in seen):
            groups = [group_of[y] for y in seen["y"]]
            assert set(np.bincount(groups)) <= {0, ROWS // 6}
            assert isinstance(estimator, ensemble.StackingRegressor) or list(seen["groups"]) == groups


class Cautious(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X)

    def predict(self, X):
        return self.classes_[(self.predict_proba(X)[:, 1] > 0.8).astype(int)]


class TestItsDecisions:
    @pytest.mark.parametrize(
        "estimator",
        [
            ms.FixedThresholdClassifier(LogisticRegression(), threshold=0.85),
            ms.FixedThresholdClassifier(LogisticRegression(), threshold=0.1, pos_label="bad"),
            ms.FixedThresholdClassifier(LogisticRegression(), threshold=1.5, response_method="decision_function"),
            ms.FixedThresholdClassifier(LinearSVC(), threshold=0.7),
            make_pipeline(StandardScaler(), ms.TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=8)),
            Cautious(),
        ],
    )
    def test_its_cut_off_is_kept(self, estimator):
        study = select(estimator, X, LABELS, metric="auc")
        assert study.threshold.source == "estimator"
        assert list(study.model.predict(X)) == list(clone(estimator).fit(X, LABELS).predict(X))

    @pytest.mark.parametrize("cv", [ms.KFold(3), ms.ShuffleSplit(1, test_size=0.5, random_state=0)])
    def test_the_folds_are_scored_at_its_cut_off(self, cv):
        estimator = ms.FixedThresholdClassifier(LogisticRegression(), threshold=0.85)
        study = select(estimator, X, LABELS, metric="accuracy", cv=cv)
        assert study.chosen.folds == pytest.approx(ms.cross_val_score(estimator, X, LABELS, cv=cv))

    @pytest.mark.parametrize("test_size", [0, 0.2])
    def test_a_margin_is_never_a_probability(self, test_size, tmp_path):
        study = select(LinearSVC(), X, LABELS, metric="auc", test_size=test_size, refit=True, diagnose=True)
        with warnings.catch_warnings(action="ignore"):
            far, margin = X * 100, study.model.decision_function(X * 100)
        assert margin == pytest.approx(LinearSVC().fit(X, LABELS).decision_function(far), rel=1e-3)
        assert study.predict(X)["margin_bad"].to_numpy() == pytest.approx(-study.model.decision_function(X))
        assert not hasattr(study.model, "predict_proba")
        assert np.isnan((study.test or study.validation).metrics["log_loss"].value)
        assert (study.threshold.value, study.threshold.scale) == (0, "margin")
        study.save(tmp_path)
        assert not any("probability" in str(pl.read_parquet_schema(path)) for path in tmp_path.glob("*.parquet"))

    def test_margins_of_many_classes_are_kept_and_never_blended(self):
        labels = np.array(["a", "b", "c"])[np.digitize(Y, [-0.5, 0.5])]
        study = select(LinearSVC(), X, labels, metric="accuracy", test_size=0.2, refit=True)
        assert study.model.decision_function(X) == pytest.approx(
            LinearSVC().fit(X, labels).decision_function(X), abs=1e-3
        )
        assert study.predict(X).columns == ["a", "b", "prediction"]
        both = fw.select(X, LABELS, models=[LinearSVC(), LogisticRegression(), "blend"], metric="auc", diagnose=False)
        assert both.candidates[-1].status == "skipped"

    def test_no_warning_names_our_n_jobs(self):
        with warnings.catch_warnings(action="error"):
            model = select(CalibratedClassifierCV(LogisticRegression(), cv=2), X, LABELS).model
            model.fit(X, LABELS)


class TestOursInsideTheirs:
    @pytest.mark.parametrize("names", [("bad", "good"), ("6", "12"), (1, 2), (True, False), ("2", "10", "9")])
    def test_a_studys_classifier_works_in_wrappers(self, names):
        labels = np.array(names)[np.digitize(Y, [0.5] if len(names) == 2 else [-0.5, 0.5])]
        ours = fw.select(
            X, labels, task="binary" if len(names) == 2 else "multiclass", models=["linear"], cv=2, diagnose=False
        ).model
        theirs = LogisticRegression(C=np.inf, tol=1e-8)
        assert list(ours.classes_) == sorted(names)
        for use in (
            lambda model: ms.cross_val_predict(model, X, labels, cv=2, method="predict_proba"),
            lambda model: ensemble.VotingClassifier([("m", model)], voting="soft").fit(X, labels).predict_proba(X),
            lambda model: ensemble.StackingClassifier([("m", model)], cv=2).fit(X, labels).predict_proba(X),
            lambda model: CalibratedClassifierCV(model, cv=2, method="temperature").fit(X, labels).predict_proba(X),
        ):
            assert use(ours) == pytest.approx(use(theirs), abs=2e-3)
        hard = ensemble.VotingClassifier([("m", ours)]).fit(X, labels)
        assert list(hard.predict(X)) == list(theirs.fit(X, labels).predict(X))

    def test_a_threshold_is_tuned_around_ours(self):
        ours = fw.select(X, LABELS, models=["linear"], cv=2, diagnose=False).model
        models = ours, LinearClassifier(0), LogisticRegression(C=np.inf, tol=1e-8)
        cuts = [
            ms.TunedThresholdClassifierCV(model, cv=2, thresholds=8).fit(X, LABELS).best_threshold_ for model in models
        ]
        assert cuts == pytest.approx([cuts[-1]] * 3, abs=1e-3)

    def test_a_studys_model_refits_the_users_pipeline_to_their_frame(self):
        table = X.assign(job=["u", "v", "w"] * 40)
        mine = make_pipeline(make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough"), Ridge())
        got = ms.cross_val_predict(select(mine, table).model, table, Y, cv=2)
        assert got == pytest.approx(ms.cross_val_predict(mine, table, Y, cv=2))

    def test_our_estimators_need_no_trust(self, tmp_path):
        study = select(make_pipeline(StandardScaler(), LinearRegressor(0.1)), weight=WEIGHT)
        study.save(tmp_path)
        assert fw.load(tmp_path).model.predict(X) == pytest.approx(study.model.predict(X))


class KeepsLevels(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.levels_ = X["job"].astype("string[pyarrow]").unique()
        return self

    def transform(self, X):
        return (X[["job"]] == self.levels_[0]).astype(float)


def test_what_would_come_back_as_an_empty_shell_is_not_stored(tmp_path):
    select(make_pipeline(KeepsLevels(), Ridge()), X.assign(job=["u", "v", "w"] * 40)).save(tmp_path)
    assert "model_not_saved" in flagged(fw.load(tmp_path))


def test_columns_of_probabilities_are_in_scikit_learns_order():
    labels = np.array(["2", "10", "9"])[np.digitize(Y, [-0.5, 0.5])]
    shares = LogisticRegression().fit(X, labels).predict_proba(X)
    expected = pytest.approx(sklearn.metrics.log_loss(labels, shares))
    assert fw.metrics.log_loss(labels, shares) == expected
    assert fw.evaluate(target=labels, proba=shares).models["proba"].metrics["log_loss"].value == expected
