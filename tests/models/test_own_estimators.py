"""Users' estimators and pipelines as candidates."""

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, PredefinedSplit, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import foldwise as fw
from tests.tables import made_up

FOLD = np.arange(240) % 3
GIVEN = {"fold_column": FOLD, "test_size": 0, "diagnose": False}


def plain_cv(estimator, X, y, scoring):
    return abs(cross_val_score(estimator, X, y, cv=PredefinedSplit(FOLD), scoring=scoring).mean())


def test_a_search_over_lightgbm_scores_as_scikit_learn_does(tmp_path):
    table = made_up("multiclass")
    X, y = table.select("a", "b").to_numpy(), table["y"].to_numpy()
    model = LGBMClassifier(n_estimators=15, verbose=-1, n_jobs=1)
    study = fw.select(X, y, models={"lgbm": fw.Search(model, {"num_leaves": [2, 8]})}, **GIVEN)
    expected = [plain_cv(model.set_params(num_leaves=n), X, y, "neg_log_loss") for n in (2, 8)]
    assert [c.cv for c in study.candidates] == pytest.approx(expected)
    assert [c.name for c in study.candidates] == ["lgbm(num_leaves=2)", "lgbm(num_leaves=8)"]
    study.save(tmp_path / "run")
    with pytest.raises(fw.InputError, match="--trust lightgbm"):
        _ = fw.load(tmp_path / "run").model
    trust = ["collections.OrderedDict", "lightgbm.basic.Booster", "lightgbm.sklearn.LGBMClassifier"]
    assert fw.load(tmp_path / "run", trust=trust).model.predict_proba(X) == pytest.approx(study.model.predict_proba(X))


@pytest.mark.parametrize("convert", [pl.DataFrame.to_pandas, pl.DataFrame.clone])
def test_a_pipeline_gets_the_users_own_columns_and_labels(convert):
    table = made_up("binary").with_columns(y=pl.col("y").replace_strict({1: "bad", 0: "good"}))
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), (StandardScaler(), ["a", "b"]))
    pipeline = make_pipeline(columns, LogisticRegression(class_weight={"bad": 3, "good": 1}))
    study = fw.select(convert(table), "y", models={"mine": pipeline}, **GIVEN)
    assert study.chosen.cv == pytest.approx(plain_cv(pipeline, table.to_pandas(), table["y"], "neg_log_loss"))


@pytest.mark.parametrize("estimator", [Ridge(0.01), make_pipeline(StandardScaler(), Ridge(0.01))])
def test_an_estimator_of_numbers_gets_text_and_gaps_encoded(estimator):
    table = made_up().with_columns(noise=pl.when(pl.col("noise") > -2).then("noise"))
    study = fw.select(table, "y", models={"mine": estimator, "ours": "linear"}, **GIVEN)
    assert study.candidates[1].cv == pytest.approx(study.candidates[0].cv, rel=0.03)


def test_groups_and_weights_reach_a_users_inner_search():
    search = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1e-6]}, cv=GroupKFold(2))
    X, y = made_up().select("a", "b").to_numpy(), made_up()["y"].to_numpy()
    weight = np.exp(y)
    study = fw.select(X, y, models=[search], group=np.arange(240) // 4, weight=weight, test_size=0, diagnose=False)
    assert study.model.predict(X) == pytest.approx(Ridge(1e-6).fit(X, y, weight).predict(X), abs=1e-5)


def test_what_an_estimator_cannot_honour_is_said():
    with pytest.raises(fw.InputError, match="takes no sample_weight"):
        fw.select(made_up(), "y", models=[KNeighborsRegressor()], weight=np.arange(240) + 1.0)
    with pytest.raises(fw.InputError, match="predict_proba"):
        fw.select(made_up("binary"), "y", models=[LinearSVC()])
    with pytest.raises(fw.InputError, match="is a regressor"):
        fw.select(made_up("binary"), "y", models=[Ridge()])


def test_a_margin_serves_a_ranking_metric():
    X, y = made_up().select("a", "b").to_numpy(), made_up("binary")["y"].to_numpy()
    study = fw.select(X, y, models=[LinearSVC()], metric="auc", **GIVEN)
    assert study.chosen.cv == pytest.approx(plain_cv(LinearSVC(), X, y, "roc_auc"))


def test_an_estimator_is_found_by_module_and_name(tmp_path, monkeypatch):
    (tmp_path / "my_models.py").write_text("from sklearn.linear_model import Ridge\nmine = Ridge(1e9)\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    study = fw.select(made_up(), "y", models="linear", estimator=["my_models:mine"], **GIVEN)
    assert (study.candidates[1].name, study.candidates[1].cv) == ("mine", pytest.approx(study.trivial.cv))


@pytest.mark.parametrize("inner", [LassoCV(alphas=3, cv=3), GridSearchCV(Ridge(), {"alpha": [1]}, cv=3)])
def test_an_inner_number_of_folds_keeps_groups_whole(inner):
    table = made_up().select("a", "y", user=pl.int_range(240) % 20)
    study = fw.select(table, "y", models=[inner], group="user", cv=2, test_size=0, diagnose=False)
    folds = study.model.pipeline.predictor.fitted.estimator.cv
    assert len(folds) == 3
    assert not any(set(train % 20) & set(validation % 20) for train, validation in folds)


def test_weights_reach_a_pipeline_under_a_transformed_target():
    X, y = made_up().select("a", "b").to_numpy(), made_up()["y"].to_numpy()
    model = TransformedTargetRegressor(make_pipeline(StandardScaler(), Ridge(1e-6)))
    study = fw.select(X, y, models=[model], weight=np.exp(y), **GIVEN)
    assert study.model.predict(X) == pytest.approx(Ridge(1e-6).fit(X, y, np.exp(y)).predict(X), abs=1e-5)


def test_a_pipeline_can_pick_pandas_categories_by_type():
    frame = made_up().to_pandas().astype({"kind": "category"})
    by_type = (OneHotEncoder(), make_column_selector(dtype_include="category"))
    pipeline = make_pipeline(make_column_transformer(by_type, (StandardScaler(), ["a"])), Ridge())
    study = fw.select(frame, "y", models=[pipeline], **GIVEN)
    assert study.chosen.cv == pytest.approx(plain_cv(pipeline, frame, frame["y"], "neg_mean_squared_error"))


def test_a_pipeline_that_cannot_predict_the_test_rows_is_named():
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"])), Ridge())
    test = made_up(rows=20).with_columns(kind=pl.lit("new"))
    with pytest.raises(fw.InputError, match="cannot predict new rows"):
        fw.select(made_up(), "y", models=[pipeline], test=test, cv=2, diagnose=False)


def test_an_estimator_that_knows_only_its_own_values_is_drawn_saved_and_loaded(tmp_path):
    x = np.arange(240) % 4 + 1.0
    fw.select(x, x**2, models=[make_pipeline(OneHotEncoder(), Ridge(1e-9))], **GIVEN).save(tmp_path / "run")
    assert fw.load(tmp_path / "run").model.predict(x) == pytest.approx(x**2, abs=1e-3)
