"""A credit scorecard: a lasso logistic model, its cut-off by cost, its scores as points, and their stability.

Run `python examples/credit_scorecard.py`. It writes to runs/scorecard.
"""

from pathlib import Path

import numpy as np
import polars as pl

import foldwise as fw

# 600 points stand for odds of 50 good to 1 bad, and every 20 more double the odds.
BASE_POINTS, BASE_ODDS, POINTS_TO_DOUBLE = 600, 50, 20
OUT = Path("runs/scorecard")

loans = pl.read_csv(Path(__file__).with_name("credit.csv"), null_values="NA").sample(fraction=1, shuffle=True, seed=0)
past, recent = loans.head(3500), loans.tail(-3500)

# The sparsest model that is about as good as the best. A bad loan granted costs five good ones refused.
study = fw.select(past, "Status", positive="bad", models=["lasso"], rule="one-se", cost={"fn": 5, "fp": 1})
study.save(OUT)
print(study.summary())


def with_points(rows):
    bad = study.model.predict_proba(rows)[:, list(study.model.classes_).index("bad")]
    points = BASE_POINTS + POINTS_TO_DOUBLE * np.log2((1 - bad) / bad / BASE_ODDS)
    return rows.with_columns(points=points.round())


# Few points mean a bad loan. foldwise never guesses the direction, so say it.
scored = fw.evaluate(with_points(recent), "Status", score="points", positive="bad", lower_is_positive=True)
card = scored.models["points"]
print(f"On recent loans: AUC {card.metrics['auc'].value:.3f}, KS {card.metrics['ks'].value:.3f} ({card.ks_band})")
for band in card.gains:
    print(f"  {band.score_low:.0f} to {band.score_high:.0f} points: {band.rate:4.0%} bad, lift so far {band.lift:.2f}")
fw.plot.ks(scored).save(OUT / "ks.svg")

points = fw.drift(with_points(past), with_points(recent), columns=["points"]).columns["points"]
print(f"PSI of the points: {points.psi:.3f} ({points.band})")
