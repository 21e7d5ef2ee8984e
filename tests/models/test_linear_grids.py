"""The linear families' shortcuts against fits that see nothing but one fold's training rows."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import foldwise as fw
from foldwise.core.errors import InputError
from foldwise.core.losses import find_loss
from foldwise.core.threads import limit_cores
from foldwise.data.dataset import Dataset
from foldwise.data.schema import Feature, Schema
from foldwise.data.splits.folds import Folds
from foldwise.data.splits.kfold import kfold, leave_one_out
from foldwise.models.family import find_family
from foldwise.models.grid import FamilyOptions
from foldwise.models.linear import columns as linear_columns
from foldwise.models.linear import scores as linear_scores
from foldwise.models.scorer import Scorer

ROWS = 120
SCHEMA = Schema(
    (
        Feature("size", "number"),
        Feature("town", "category", tuple("abcde")),
        Feature("age", "number"),
        Feature("owner", "category", ("no", "yes")),
    )
)
FOLDS = {
    "repeated": kfold(ROWS, 2, 0, repeats=2),
    "holdout": Folds("holdout", np.where(np.arange(ROWS) < 90, -1, 0)[None], 1),
    "time": Folds("time", (np.arange(ROWS) // 40 - 1)[None], 2, first_trained=(np.arange(ROWS) + 3) // 40),
}
TASKS = {"squared": (0, "mse"), "absolute": (0, "mae"), "binary": (2, "auc"), "multiclass": (3, "log_loss")}


def mixed(n_classes=0, gaps=True):
    """Weighted rows with a level, a class and a gap that each occur once only."""
    rng = np.random.default_rng(0)
    X = np.column_stack(
        [rng.normal(size=ROWS), rng.integers(4, size=ROWS), rng.gamma(2, 9, ROWS), rng.random(ROWS) < 0.3]
    )
    y = X[:, 0] + X[:, 1] / 2 + X[:, 2] / 20 - 1.5 + rng.normal(size=ROWS)
    X[100, 1], X[::17, 1] = 4, np.nan
    if gaps:
        X[::5, 2] = X[110, 0] = np.nan
    if n_classes:
        y = (y > 0).astype(float)
        y[95] = n_classes - 1
    return Dataset(X, y, SCHEMA, n_classes, weight=rng.uniform(0.5, 2, ROWS))


def numeric(X, y):
    X = X.reshape(len(y), -1)
    return Dataset(X, y, Schema.numeric(X.shape[1]))


def linear_grids(family, data, folds, options):
    return find_family(family).grids(data, folds, options)


def grid_of(family, data, folds=None, loss=None, **options):
    loss = loss or ("log" if data.n_classes else "squared")
    (grid,) = linear_grids(
        family, data, folds or kfold(len(data), 3, 0), FamilyOptions(find_loss(loss), named=True, **options)
    )
    return grid


def assert_equals_refits(grid, data, folds, scorer, tolerance):
    answer = grid.cross_validate(data, folds, range(len(folds)), scorer)
    for setting in range(len(grid.settings)):
        expected = []
        for number, fold in enumerate(folds):
            predictions = grid.fit(data.take(fold.train), setting).predict(data.X)
            expected.append(predictions[fold.validation])
            for side in "train", "validation":
                rows = getattr(fold, side)
                assert answer[side][number, setting] == pytest.approx(
                    scorer(data, rows, predictions[rows]), rel=tolerance
                )
            kept = grid.in_fold(data, folds, [answer], setting, number)
            np.testing.assert_allclose(kept, predictions[fold.train], atol=tolerance)
        ours = grid.out_of_fold(data, folds, [answer], setting)
        np.testing.assert_allclose(ours, np.concatenate(expected), atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("family", ["ridge", "elastic_net", "polynomial", "spline"])
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("scheme", FOLDS)
def test_every_fold_equals_a_fit_to_its_rows_alone(family, task, scheme, monkeypatch):
    if scheme == "repeated":  # As for a large table, predictions are then made from the stored coefficients.
        monkeypatch.setattr(linear_scores, "MOST_KEPT", 0)
    n_classes, metric = TASKS[task]
    data, folds = mixed(n_classes, gaps=task == "squared" or scheme == "holdout"), FOLDS[scheme]
    options = {"alpha": (0.1, 0.01), "degree": (2,)}
    grid = grid_of(family, data, folds, "log" if n_classes else task, **options)
    assert_equals_refits(grid, data, folds, Scorer.named(metric), 1e-8 if task == "squared" else 1e-4)


@pytest.mark.parametrize("metric", ["rmse", "r2", "mae", "adjusted_r2"])
@pytest.mark.parametrize("family", ["linear", "polynomial"])
def test_unpenalised_fits_under_any_metric(family, metric):
    grid = grid_of(family, mixed(), degree=(1, 3))
    assert_equals_refits(grid, mixed(), FOLDS["repeated"], Scorer.named(metric), 1e-8)


def test_each_fold_picks_its_own_most_frequent_levels(monkeypatch):
    monkeypatch.setattr(linear_columns, "MOST_LEVELS", 2)
    grid = grid_of("elastic_net", mixed(), alpha=(0.1,), l1_ratio=0)
    assert sum(name.startswith("town=") for name in grid.fit(mixed(), 0).coefficients(SCHEMA).names) == 2
    assert_equals_refits(grid, mixed(), FOLDS["repeated"], Scorer.named("mse"), 1e-8)


def test_a_column_that_is_constant_or_empty_within_a_fold_gets_no_weight():
    data = mixed()
    data.X[:90, 0], data.X[:90, 2] = np.nan, np.where(np.isnan(data.X[:90, 2]), np.nan, 0.1)
    assert_equals_refits(grid_of("linear", data), data, FOLDS["holdout"], Scorer.named("mse"), 1e-8)


def test_ridge_is_that_of_a_design_made_by_hand():
    data = mixed()
    X, weight = data.X, data.weight
    columns = {}
    for j, name in (0, "size"), (2, "age"):
        gap = np.isnan(X[:, j])
        columns[name] = np.where(gap, np.average(X[~gap, j], weights=weight[~gap]), X[:, j])
        columns[f"missing({name})"] = gap
    columns |= {f"town={level}": X[:, 1] == code for code, level in enumerate("abcde")}
    columns |= {"missing(town)": np.isnan(X[:, 1]), "owner=yes": X[:, 3]}
    design = np.column_stack(list(columns.values()))
    scaler = StandardScaler().fit(design, sample_weight=weight)
    theirs = Ridge(0.1 * weight.sum()).fit(scaler.transform(design), data.y, sample_weight=weight)

    model = grid_of("ridge", data, alpha=(0.1,)).fit(data, 0)
    ours = model.coefficients(SCHEMA)
    expected = dict(zip(columns, theirs.coef_ / scaler.scale_, strict=True))
    assert dict(zip(ours.names, ours.values, strict=True)) == pytest.approx(expected)
    np.testing.assert_allclose(model.predict(X), theirs.predict(scaler.transform(design)))
    # An unseen level adds nothing.
    assert model.predict(np.array([[0.0, -1, 0, 0]]))[0] == pytest.approx(ours.intercept)


@pytest.mark.parametrize("family", ["linear", "lasso", "polynomial"])
def test_leave_one_out_equals_the_refits(family):
    x = np.append(np.random.default_rng(0).normal(size=29), 9)  # At degree 9, the last row's leverage rounds to 1.
    data, folds = numeric(x, np.sin(3 * x)), leave_one_out(30)
    grid = grid_of(family, data, folds, **({"alpha": (0.01,)} if family == "lasso" else {"degree": (2, 9)}))
    answer = grid.cross_validate(data, folds, range(30), Scorer.named("mse"))
    for setting in range(len(grid.settings)):
        expected = [grid.fit(data.take(f.train), setting).predict(data.X[f.validation])[0] for f in folds]
        np.testing.assert_allclose(grid.out_of_fold(data, folds, [answer], setting), expected, rtol=1e-6)


@pytest.mark.parametrize("family", ["ridge", "spline"])
def test_a_rows_own_target_never_reaches_its_left_out_prediction(family):
    data, folds = mixed(), leave_one_out(ROWS)
    grid, changed = grid_of(family, data, folds), replace(data, y=data.y + 50 * (np.arange(ROWS) == 3))
    before, after = (
        grid.out_of_fold(d, folds, [grid.cross_validate(d, folds, range(ROWS), Scorer.named("mse"))], 12)
        for d in (data, changed)
    )
    assert after[3] == pytest.approx(before[3])
    assert after[4] != pytest.approx(before[4])


@pytest.mark.parametrize("family", ["linear", "lasso", "polynomial", "spline"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_training_rows_of_one_class_predict_it(family, n_classes):
    data = mixed(n_classes)
    predictions = grid_of(family, data).fit(data.take(np.flatnonzero(data.y == 1)), 0).predict(data.X)
    np.testing.assert_allclose(predictions if n_classes == 2 else predictions[:, 1], 1)


@pytest.mark.parametrize("family", ["ridge", "lasso", "elastic_net", "spline"])
def test_an_automatic_grid_goes_on_past_a_winning_edge(family):
    grid = grid_of(family, mixed())
    last = len(grid.settings) - 1
    further = grid.beyond(mixed(), last)
    settings = grid.settings + further.settings
    assert len({setting.name for setting in settings}) == len(settings)
    assert [s.complexity for s in settings] == sorted(s.complexity for s in settings)
    assert grid.beyond(mixed(), 5) is None
    assert [setting for setting in range(8) if further.on_edge(setting)] == [7]
    assert further.beyond(mixed(), 7) is None
    assert grid.on_edge(0) == (family in ("ridge", "spline"))


def test_the_users_grid_is_flagged_and_not_extended():
    grid = grid_of("lasso", mixed(), alpha=(0.01, 1, 0.1, 1))
    assert [setting.name for setting in grid.settings] == ["lasso(alpha=1)", "lasso(alpha=0.1)", "lasso(alpha=0.01)"]
    assert [grid.on_edge(setting) for setting in range(3)] == [True, False, True]
    assert grid.beyond(mixed(), 2) is None


def test_the_coefficient_path_is_on_the_standardised_scale():
    X = np.random.default_rng(0).normal(size=(50, 2)) * [100, 1]
    data = numeric(X, X[:, 0])
    path = grid_of("lasso", data, alpha=(1000, 10)).coefficient_path(data, kfold(50, 2, 0), [])
    assert (list(path.coefficients), path.rows) == (["x0"], 50)
    np.testing.assert_allclose(path.coefficients["x0"], [0, X[:, 0].std() - 10])


def test_a_large_table_takes_its_coefficient_path_from_the_first_fold():
    X = np.random.default_rng(0).normal(size=(15_000, 2)) * [100, 1]
    fold = np.arange(len(X)) % 5
    table = {"wide": X[:, 0], "narrow": X[:, 1], "y": X[:, 0] * np.where(fold == 0, 2, 1), "fold": fold}
    study = fw.select(pl.DataFrame(table), "y", models=["lasso"], alpha=[1000, 10], fold_column="fold", test_size=0)
    (path,) = study.coefficient_paths
    assert path.rows == 12_000
    np.testing.assert_allclose(path.coefficients["wide"], [0, X[fold > 0, 0].std() - 10])


@pytest.mark.parametrize("family", ["lasso", "polynomial", "spline"])
def test_the_number_of_cores_changes_no_bit(family):
    data, folds = mixed(2), FOLDS["repeated"]
    grid = grid_of(family, data, folds, alpha=(0.1,))
    with limit_cores(1):
        alone = grid.cross_validate(data, folds, range(4), Scorer.named("log_loss"))
    np.testing.assert_equal(grid.cross_validate(data, folds, range(4), Scorer.named("log_loss")), alone)


@pytest.mark.parametrize("spread", ["uniform", "lognormal", "poisson"])
def test_training_error_never_rises_with_the_degree(spread):
    rng = np.random.default_rng(0)
    x = 3000 + 100 * getattr(rng, spread)(size=200)
    data = numeric(x, np.sin(x / 30) + rng.normal(size=200))
    grid = grid_of("polynomial", data, degree=tuple(range(1, 31)))
    errors = np.array([np.mean((grid.fit(data, s).predict(data.X) - data.y) ** 2) for s in range(30)])
    assert (np.diff(errors) < 1e-13).all()
    if spread == "uniform":
        assert errors[-1] == pytest.approx(np.mean((np.polynomial.Chebyshev.fit(x, data.y, 30)(x) - data.y) ** 2))


@pytest.mark.parametrize("alpha", [None, (1e-12,)])
def test_a_polynomial_gives_back_its_coefficients(alpha):
    X = np.random.default_rng(0).normal(3, 2, size=(60, 2))
    data = numeric(X, 7 + 2 * X[:, 0] - X[:, 0] * X[:, 1] + 0.5 * X[:, 0] * X[:, 1] ** 2)
    found = grid_of("polynomial", data, degree=(3,), alpha=alpha).fit(data, 0).coefficients(data.schema)
    named = {name: value for name, value in zip(found.names, found.values, strict=True) if abs(value) > 1e-6}
    assert named == pytest.approx({"x0": 2, "x0*x1": -1, "x0*x1^2": 0.5})
    assert (found.intercept, len(found.names)) == (pytest.approx(7), 9)


def test_a_penalty_falls_on_the_standardised_monomials():
    rng = np.random.default_rng(0)
    data = numeric(rng.normal(2000, 500, size=(80, 2)), rng.normal(size=80))
    design = StandardScaler().fit_transform(PolynomialFeatures(6, include_bias=False).fit_transform(data.X))
    ours = grid_of("polynomial", data, degree=(6,), alpha=(1e-3,)).fit(data, 0).predict(data.X)
    np.testing.assert_allclose(ours, Ridge(1e-3 * 80).fit(design, data.y).predict(design), atol=1e-8)


def test_too_large_an_expansion_is_refused_with_its_size():
    data = numeric(np.zeros((100, 16)), np.arange(100.0))
    with pytest.raises(InputError, match=r"degree 12 .* 30,421,754 terms"):
        grid_of("polynomial", data, degree=(12,))
    assert linear_grids("polynomial", data, kfold(100, 3, 0), FamilyOptions(find_loss("squared"))) == []


def test_splines_find_curves_in_skewed_columns_among_noise():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(0, 2, 3000), rng.uniform(-3, 3, (3000, 9))])
    truth = np.log(X[:, 0]) + np.sin(3 * X[:, 1]) + X[:, 2]
    X[0, 2] = 1e12
    train = numeric(X[:1500], truth[:1500] + rng.normal(0, 0.5, 1500))
    model = grid_of("spline", train, alpha=(1,)).fit(train, 0)
    assert np.mean((model.predict(X[1500:]) - truth[1500:]) ** 2) < 0.1 * 0.5**2
    assert np.ptp(model.predict(np.outer([10, 1e12], np.arange(10) == 2))) == 0
    assert np.abs(model.predict(np.full((2, 10), 1e30) * [[1], [-1]])).max() < 2 * np.abs(truth).max()


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_splines_do_not_depend_on_units(loss):
    data = mixed()
    rescaled = replace(data, X=data.X * [1e-20, 1, 1e9, 1], y=data.y * 1e6, weight=data.weight * 1e-9)
    grid = grid_of("spline", data, loss=loss, alpha=(1,))
    np.testing.assert_allclose(
        grid.fit(rescaled, 0).predict(rescaled.X) / 1e6, grid.fit(data, 0).predict(data.X), atol=1e-5
    )


@pytest.mark.parametrize("family", ["linear", "ridge", "lasso", "polynomial", "spline"])
@pytest.mark.parametrize(("loss", "level"), [("squared", 0.25), ("absolute", 0), ("log", 0.25)])
@pytest.mark.parametrize("value", [5.0, np.nan])
def test_a_column_that_says_nothing_gives_the_trivial_predictor(family, loss, level, value):
    data = replace(numeric(np.full(24, value), np.tile([0.0, 0, 0, 1], 6)), n_classes=2 * (loss == "log"))
    folds = Folds("given", np.arange(24)[None] // 8, 3)
    grid = grid_of(family, data, folds, loss)
    answer = grid.cross_validate(data, folds, range(3), Scorer.named("brier" if loss == "log" else "mse"))
    np.testing.assert_allclose(grid.out_of_fold(data, folds, [answer], len(grid.settings) - 1), level, atol=1e-6)


@pytest.mark.parametrize(("family", "field"), [("ridge", "fills"), ("polynomial", "norms"), ("spline", "knots")])
def test_damaged_arrays_are_refused(family, field):
    model = grid_of(family, mixed()).fit(mixed(), 0)
    with pytest.raises(ValueError, match=r"disagree|match"):
        replace(model.design, **{field: getattr(model.design, field)[:-1]})
    with pytest.raises(ValueError, match="match"):
        replace(model, weights=model.weights[:-1])


def test_splines_find_a_curve_among_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (600, 40))
    truth = X[:, 0] ** 2 + X[:, 1]
    train = numeric(X[:100], truth[:100] + rng.normal(0, 0.3, 100))
    model = grid_of("spline", train, alpha=(1,)).fit(train, 0)
    assert np.mean((model.predict(X[100:]) - truth[100:]) ** 2) < 0.1 * truth.var()  # No straight line gets under 0.5.


def test_splines_on_very_many_columns_are_left_out_or_refused():
    data = numeric(np.zeros((10, 2500)), np.arange(10.0))
    assert linear_grids("spline", data, kfold(10, 2, 0), FamilyOptions(find_loss("squared"))) == []
    with pytest.raises(InputError, match="7,500 columns"):
        grid_of("spline", data)


def test_a_long_table_keeps_fewer_levels(monkeypatch):
    monkeypatch.setattr(linear_columns, "MOST_CELLS", 20 * ROWS)
    schema = Schema((Feature("shop", "category", tuple(f"s{code}" for code in range(40))),))
    data = Dataset(np.arange(ROWS)[:, None] % 40.0, np.arange(ROWS) % 7.0, schema)
    assert len(grid_of("linear", data).fit(data, 0).weights) == 16


def test_each_degree_and_alpha_is_one_candidate():
    options = FamilyOptions(find_loss("squared"), degree=(2, 1), alpha=(0, 1, 0.1), named=True)
    grids = linear_grids("polynomial", mixed(), FOLDS["holdout"], options)
    pairs = [(s.params["degree"], s.params["alpha"]) for grid in grids for s in grid.settings]
    assert sorted(pairs) == [(degree, alpha) for degree in (1, 2) for alpha in (0, 0.1, 1)]


def test_a_column_too_large_to_square_fails_with_its_cause():
    data = numeric(np.arange(10.0) * 1e200, np.arange(10.0))
    with pytest.raises(InputError, match="other units"):
        grid_of("lasso", data).fit(data, 0)


def test_a_winner_at_the_end_of_the_extended_grid_is_flagged():
    X = np.random.default_rng(0).normal(size=(60, 2))
    result = fw.select(X, X.sum(axis=1), models="ridge", diagnose=False, jobs=1).result
    assert result.best.params["alpha"] == pytest.approx(1e-8)
    assert "grid_edge" in [finding.code for finding in result.findings if finding.status == "flagged"]


def shops(levels, rows):
    schema = Schema((Feature("shop", "category", tuple(f"s{code}" for code in range(levels))),))
    codes = np.arange(rows) % levels
    return Dataset(codes[:, None].astype(float), np.sin(codes), schema)


def test_some_hundred_levels_each_get_their_own_effect():
    data = shops(200, 600)
    np.testing.assert_allclose(grid_of("linear", data).fit(data, 0).predict(data.X), data.y, atol=1e-9)
    assert not list(linear_columns.find_pooled_levels(data))


@pytest.mark.parametrize(("levels", "rows", "kept"), [(1000, 2000, 512), (200, 400_000, 64)])
def test_levels_that_get_no_indicator_are_reported(levels, rows, kept):
    data = shops(levels, rows)
    (finding,) = linear_columns.find_pooled_levels(data)
    assert linear_columns.learn_columns(data).width == kept
    assert finding.subject == "shop"
    assert finding.evidence == pytest.approx({"levels": levels, "kept": kept, "share": 1 - kept / levels})


@pytest.mark.parametrize("family", ["polynomial", "spline"])
def test_no_curve_is_fitted_to_rounding(family):
    x, y = np.random.default_rng(0).normal(size=(2, 60))
    plain, more = numeric(x, y), numeric(np.column_stack([x, np.where(y > 0, 0.1 + 0.2, 0.3)]), y)
    options = {"degree": (2,)} if family == "polynomial" else {"alpha": (1,)}
    expected, found = (grid_of(family, data, **options).fit(data, 0).predict(data.X) for data in (plain, more))
    np.testing.assert_allclose(found, expected, atol=1e-9)
