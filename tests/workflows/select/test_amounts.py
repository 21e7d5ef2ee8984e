"""Counts, amounts, quantiles and exposure, from the options to the saved run."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance
from sklearn.model_selection import KFold

import foldwise as fw
from foldwise.cli.entry import exit_code

QUICK = {"models": ["linear"], "diagnose": False, "cv": 3, "jobs": 1}


def policies(rows=400, effect=1.0, seed=0):
    rng = np.random.default_rng(seed)
    x, z, years = rng.normal(size=rows), rng.normal(size=rows), rng.uniform(0.05, 4, rows)
    rate = np.exp(effect * (0.6 * x - 0.3 * z))
    return pl.DataFrame({"x": x, "z": z, "years": years, "claims": rng.poisson(years * rate)}), rate


def flagged(study):
    return {each.code: each for each in study.findings if each.status == "flagged"}


def test_cross_validation_under_an_exposure_is_that_of_statsmodels():
    frame = policies()[0]
    X, y, years = sm.add_constant(frame["x", "z"].to_numpy()), frame["claims"].to_numpy(), frame["years"].to_numpy()
    models = {"linear": "linear", "theirs": PoissonRegressor(alpha=0, tol=1e-9)}
    result = fw.select(frame, "claims", exposure="years", models=models, cv=KFold(4), test_size=0, diagnose=False)
    fitted, constant = np.empty((2, len(y)))
    for train, held in KFold(4).split(X):
        fit = sm.GLM(y[train], X[train], sm.families.Poisson(), exposure=years[train]).fit()
        fitted[held] = fit.predict(X[held], exposure=years[held])
        constant[held] = years[held] * y[train].sum() / years[train].sum()
    found = result.to_dict()
    assert (found["metric"], found["model"]["features"]) == ("poisson_deviance", ["x", "z"])
    assert [each["cv"] for each in found["candidates"]] == pytest.approx([mean_poisson_deviance(y, fitted)] * 2)
    assert found["trivial"]["cv"] == pytest.approx(mean_poisson_deviance(y, constant))
    assert result.predictions.sort("row")["prediction"].to_numpy() == pytest.approx(fitted, rel=1e-4)


def test_every_setting_of_a_path_is_judged_on_totals():
    frame, options = policies()[0], QUICK | {"exposure": "years", "models": ["ridge"]}
    path, alone = (fw.select(frame, "claims", alpha=alphas, **options).chosen for alphas in ([9, 0.01], 0.01))
    assert (path.name, path.cv, path.train) == (alone.name, pytest.approx(alone.cv), pytest.approx(alone.train))


@pytest.mark.parametrize("family", ["spline", "forest", "boosting"])
def test_every_family_finds_a_quantile(family):
    rng = np.random.default_rng(0)
    x, years = rng.uniform(1, 5, (1200, 1)), rng.uniform(0.5, 2, 1200)
    y = years * x[:, 0] * rng.exponential(size=1200)
    model = fw.select(x, y, quantile=0.9, exposure=years, **QUICK | {"models": [family]}).model
    assert np.abs(model.predict(x, exposure=1) / (x[:, 0] * np.log(10)) - 1).mean() < 0.25  # The median is off by 0.7.


def test_a_penalty_has_the_scale_of_an_offset():
    frame = policies()[0]
    X, y, years = frame["x", "z"].to_numpy(), frame["claims"].to_numpy(), frame["years"].to_numpy()
    study = fw.select(X, y, exposure=years, models=["ridge"], alpha=0.5, test_size=0, diagnose=False)
    Z = sm.add_constant((X - X.mean(axis=0)) / X.std(axis=0))
    theirs = sm.GLM(y, Z, sm.families.Poisson(), exposure=years).fit_regularized(alpha=[0, 0.5, 0.5], L1_wt=0)
    assert study.model.predict(X, exposure=years) == pytest.approx(years * np.exp(Z @ theirs.params), rel=1e-3)
    with pytest.raises(fw.InputError, match="lack the exposure"):
        study.model.predict(X)


@pytest.mark.parametrize("family", ["spline", "polynomial", "forest", "boosting"])
def test_every_family_learns_the_rate_and_survives_saving(family, tmp_path):
    frame, rate = policies(450)
    study = fw.select(frame, "claims", exposure="years", **QUICK | {"models": [family]})
    study.save(tmp_path / "run")
    model = fw.load(tmp_path / "run").model
    found = model.predict(frame, exposure=1)
    assert np.abs(np.log(found / rate)).mean() < 0.6 * np.abs(np.log(rate)).mean()
    assert model.predict(frame) == pytest.approx(found * frame["years"].to_numpy())
    assert model.predict(frame) == pytest.approx(study.model.predict(frame))


def test_the_exposure_alone_is_neither_signal_nor_a_leak():
    rng = np.random.default_rng(0)
    people = rng.lognormal(8, 2, 300)
    study = fw.select(rng.normal(size=(300, 2)), rng.poisson(people / 10), exposure=people, **QUICK)
    assert study.to_dict()["diagnosis"]["verdict"] == "no_signal"
    assert "leak" not in flagged(study)


@pytest.mark.parametrize("cv", [2, "loo"])
def test_the_trivial_rate_is_the_best_under_any_metric(cv):
    years = np.tile([1.0, 2.0, 9.0], 14)
    y = years * np.tile([1.0, 2.0, 5.0], 14)
    study = fw.select(np.arange(42.0)[:, None], y, exposure=years, metric="mae", test_size=0, **QUICK | {"cv": cv})
    assert study.to_dict()["trivial"]["cv"] == pytest.approx(np.abs(5 * years - y).mean())


@pytest.mark.parametrize("asked", [{"quantile": 0.9}, {"metric": "pinball@0.9"}])
def test_a_quantile_is_fitted_judged_and_not_called_biased(asked):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 5, (1000, 1))
    study = fw.select(x, x[:, 0] * rng.exponential(size=1000), **asked, **QUICK)
    assert study.model.predict([[4.0]]) == pytest.approx([4 * np.log(10)], rel=0.15)
    test = study.predictions.filter(split="test")
    assert study.estimate.value == pytest.approx(mean_pinball_loss(test["actual"], test["prediction"], alpha=0.9))
    assert not {"biased", "skewed_target"} & flagged(study).keys()


def test_the_command_from_select_to_predict(tmp_path, capsys):
    frame, data, run, new = policies()[0], tmp_path / "data.csv", tmp_path / "run", tmp_path / "new.csv"
    pl.concat([frame, frame.head(1).with_columns(years=0.0, claims=pl.lit(0, pl.Int64))]).write_csv(data)
    flags = "--target claims --loss tweedie --power 1.2 --exposure years --models ridge,spline,blend --cv 3 --json"
    assert exit_code(["select", str(data), *flags.split(), "--refit", "--out", str(run)]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["metric"], result["model"]["loss_parameters"]) == ("tweedie_deviance", {"power": 1.2})
    assert [each["code"] for each in result["findings"] if each["status"] == "error"] == []
    assert any(each["evidence"].get("cause") == "no_exposure" for each in result["findings"])
    assert "Actual against expected" in (run / "report.html").read_text("utf-8")
    pl.DataFrame({"x": 0.5, "z": 0.0, "years": [0.0, 1.0] + [1000.0] * 20}).write_csv(new)
    assert exit_code(["predict", str(run), str(new), "--out", str(tmp_path / "out.csv")]) == 0
    assert pl.read_csv(tmp_path / "out.csv")["prediction"][:3].to_list() == pytest.approx([0, 1.35, 1350], rel=0.15)
    pl.DataFrame({"x": 0.5, "z": 0.0, "years": [1.0, None]}).write_csv(new)
    assert exit_code(["predict", str(run), str(new), "--out", str(tmp_path / "bad.csv")]) == 2
    assert "line 3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cells", "options", "words"),
    [
        ({"claims": -1}, {"loss": "poisson"}, "0 or more.*-1 at row 8"),
        ({"claims": 0}, {"loss": "gamma"}, "above 0.*row 8.*tweedie"),
        ({"claims": 0}, {"metric": "mape"}, "other than 0.*row 8"),
        ({"years": -1.0}, {"exposure": "years"}, "negative at row 8"),
        ({"years": None}, {"exposure": "years"}, "missing at row 8"),
        ({"years": 0.0}, {"exposure": "years"}, "is 0 at row 8"),
        ({}, {"exposure": "years", "loss": "squared"}, "takes no exposure"),
        ({}, {"exposure": "years", "features": ["x", "years"]}, "--exposure"),
        ({}, {"loss": "poisson", "quantile": 0.9}, "has no quantile"),
        ({}, {"quantile": 1}, "between 0 and 1"),
    ],
)
def test_what_cannot_be_fitted_is_refused(cells, options, words):
    frame = policies(60)[0].with_columns(pl.col("claims") + 1)
    for column, value in cells.items():
        frame[7, column] = value
    with pytest.raises(fw.InputError, match=words):
        fw.select(frame, "claims", **options, **QUICK)


def test_claims_of_0_and_1_are_counts():
    frame = policies(100)[0].with_columns(pl.col("claims").clip(0, 1))
    assert fw.select(frame, "claims", loss="poisson", **QUICK).to_dict()["task"] == "regression"


@pytest.mark.parametrize(
    ("draw", "flag"),
    [
        (lambda rng: rng.poisson(2, 300), "--loss poisson"),
        (lambda rng: rng.lognormal(5, 1, 300).round(), "--loss gamma"),
        (lambda rng: rng.lognormal(5, 1, 300).round() * (rng.random(300) < 0.3), "--loss tweedie"),
        (lambda rng: rng.normal(100, 10, 300), None),
        (lambda rng: rng.integers(0, 11, 300), None),
    ],
)
def test_a_count_or_a_skewed_amount_is_told_its_flag(draw, flag):
    rng = np.random.default_rng(0)
    found = flagged(fw.select(rng.normal(size=(300, 1)), draw(rng), **QUICK))
    told = [found[code].message for code in ("count_target", "skewed_target") if code in found]
    assert [flag in message for message in told] == [True] * bool(flag)


def test_under_an_exposure_the_bands_are_of_the_rate():
    rng = np.random.default_rng(0)
    risky, years = rng.integers(2, size=3000), rng.uniform(1, 30, 3000)
    claims = rng.poisson(years * np.where(risky, 0.4, 0.1))
    study = fw.select(risky[:, None], claims, exposure=years, test_size=0.5, models=["linear"], diagnose=False)
    bands = study.test.curves["bands"]
    assert bands["expected"] == pytest.approx([0.1, 0.4], rel=0.1)
    assert bands["actual"] == pytest.approx([0.1, 0.4], rel=0.1)
    assert "rate" in str(fw.plot.actual_expected(study).to_dict())
