"""A credit scorecard: its bins and points, its cut-off by cost, and how it does on loans that it has not seen.

Run `python examples/credit_scorecard.py`. It writes to runs/scorecard.
"""

from pathlib import Path

import polars as pl

import foldwise as fw

OUT = Path("runs/scorecard")

loans = pl.read_csv(Path(__file__).with_name("credit.csv"), null_values="NA").sample(fraction=1, shuffle=True, seed=0)
past, recent = loans.head(3500), loans.tail(-3500)

study = fw.select(
    past,
    "Status",
    positive="bad",
    models=["scorecard"],
    points=(600, 50, 20),  # 600 points stand for odds of 50 good to 1 bad, and every 20 more double the odds.
    monotone={"Income": "-", "Amount": "+"},
    edges={"Time": [24, 36, 48]},
    cost={"fn": 5, "fp": 1},  # A bad loan granted costs five good ones refused.
)
study.save(OUT)
study.export(OUT / "card.xlsx")
print(study.summary())
print(study.scorecard.filter(column="Income").select("bin", "rows", "rate", "woe", "points"))

scored = study.predict(recent, reasons=2)
print(scored.filter(prediction="bad").select("points", "reason_1", "reason_2").head(3))

# Few points mean a bad loan. foldwise never guesses the direction, so say it.
judged = fw.evaluate(scored, "Status", score="points", positive="bad", lower_is_positive=True)
card = judged.models["points"]
print(f"On recent loans: AUC {card.metrics['auc'].value:.3f}, KS {card.metrics['ks'].value:.3f} ({card.ks_band})")
for band in card.gains:
    print(f"  {band.score_low:.0f} to {band.score_high:.0f} points: {band.rate:4.0%} bad, lift so far {band.lift:.2f}")
fw.plot.ks(judged).save(OUT / "ks.svg")

score = fw.drift(study, recent).columns["probability_bad"]
print(f"PSI of the score: {score.psi:.3f} ({score.band})")
