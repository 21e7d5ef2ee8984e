"""The textbook study: a noisy curve, degrees and alphas, the penalties' contours, and the three terms of the error.

Run `python examples/textbook.py`. It writes its figures to runs/textbook.
"""

from pathlib import Path

import altair as alt
import numpy as np
import polars as pl
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import foldwise as fw

ROWS, NOISE = 120, 0.3
OUT = Path("runs/textbook")
OUT.mkdir(parents=True, exist_ok=True)


def noisy_curve(rows, random):
    x = random.uniform(-1, 1, (rows, 1))
    truth = np.sin(np.pi * x[:, 0])
    return x, truth + random.normal(0, NOISE, rows), truth


X, y, _ = noisy_curve(ROWS, np.random.default_rng(0))
table = {"x": X[:, 0], "y": y}

# 1. Too low a degree underfits, and too high a degree overfits.
by_degree = fw.select(table, "y", models=["polynomial"], degree=range(1, 26), rule="one-se")
for candidate in by_degree.candidates:
    if (degree := candidate.params["degree"]) in (1, by_degree.chosen.params["degree"], 25):
        print(f"degree {degree}: training {candidate.train:.3g}, validation {candidate.cv:.3g}, {candidate.verdict}")
fw.plot.fitted_curve(by_degree).save(OUT / "fitted_curve.svg")
fw.plot.validation_curve(by_degree).save(OUT / "degrees.svg")

# 2. A penalty tames the highest degree.
by_alpha = fw.select(table, "y", models=["polynomial"], degree=[25], alpha=np.logspace(-8, 2, 21).tolist())
print(f"penalised, with alpha {by_alpha.chosen.params['alpha']:.1g}: validation {by_alpha.chosen.cv:.3g}")
fw.plot.validation_curve(by_alpha).save(OUT / "alphas.svg")


# 3. A penalised fit lies where a contour of the loss touches one of the penalty. The lasso's has corners, at zeros.
def contours(name, l1_ratio, features, target):
    fit = fw.linear.LinearRegressor(alpha=0.7, l1_ratio=l1_ratio, standardize=False).fit(features, target).coef_
    free = fw.linear.LinearRegressor().fit(features, target).coef_
    print(f"{name}: weights {fit[0]:.2f} and {fit[1]:.2f}")
    angles = np.linspace(0, 2 * np.pi, 201)
    circle, power = np.column_stack([np.cos(angles), np.sin(angles)]), 2 - l1_ratio
    shape = np.linalg.cholesky(np.cov(features.T))
    lines = {
        "penalty": circle / np.linalg.norm(circle, power, axis=1, keepdims=True) * np.linalg.norm(fit, power),
        "loss": free + circle @ np.linalg.inv(shape) * np.linalg.norm((fit - free) @ shape),
    }
    points = pl.concat(pl.DataFrame({"w1": w[:, 0], "w2": w[:, 1], "of": of, "at": angles}) for of, w in lines.items())
    axes = alt.X("w1").scale(domain=[-2, 4]), alt.Y("w2").scale(domain=[-3, 3])
    outline = (
        alt.Chart(points, title=name).mark_line().encode(*axes, color=alt.Color("of", title="contour of"), order="at")
    )
    return outline + alt.Chart(pl.DataFrame({"w1": fit[:1], "w2": fit[1:]})).mark_point(color="black").encode(*axes)


random = np.random.default_rng(1)
features = random.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], 400)
target = features @ [2, 0.3] + random.normal(0, NOISE, 400)
(contours("ridge", 0, features, target) | contours("lasso", 1, features, target)).save(OUT / "contours.svg")

# 4. With the true function known, the expected error splits into bias, variance and noise.
model = make_pipeline(PolynomialFeatures(include_bias=False), fw.linear.LinearRegressor())
curve = fw.diagnosis.bias_variance_curve(
    model, parameter="polynomialfeatures__degree", values=range(1, 10), simulator=noisy_curve, rows=50, rounds=40
)
for degree, terms in zip(curve.values, curve.terms, strict=True):
    print(f"{degree}: bias² {terms.bias2:.3f} + variance {terms.variance:.3f} + noise {terms.noise:.3f}")
fw.plot.bias_variance(curve).save(OUT / "error_terms.svg")
