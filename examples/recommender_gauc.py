"""Why a recommender is judged by GAUC: a model can win on AUC by knowing who clicks, and rank nothing for anyone.

Run `python examples/recommender_gauc.py`. It writes to runs/recommender.
"""

from pathlib import Path

import numpy as np
import polars as pl

import foldwise as fw

USERS, SHOWN = 500, 40
OUT = Path("runs/recommender")

random = np.random.default_rng(0)
user = np.repeat(np.arange(USERS), SHOWN)
eagerness = random.normal(-1.5, 1.5, USERS)[user]
taste = random.normal(size=user.size)


def probability(log_odds):
    return 1 / (1 + np.exp(-log_odds))


log = pl.DataFrame(
    {
        "user": user,
        "clicked": random.random(user.size) < probability(eagerness + taste),
        "knows_users": probability(eagerness + random.normal(0, 0.1, user.size)),
        "knows_taste": probability(-1.2 + 0.7 * taste),
    }
)

# With a group, the intervals and the tests resample whole users too.
result = fw.evaluate(log, "clicked", score=["knows_users", "knows_taste"], group="user")
for name, scores in result.models.items():
    auc, gauc = scores.metrics["auc"], scores.metrics["gauc"]
    print(f"{name}: AUC {auc.value:.3f}, GAUC {gauc.value:.3f} ({gauc.low:.3f} to {gauc.high:.3f})")
for comparison in result.comparisons:
    if comparison.metric in ("auc", "gauc"):
        print(f"Ahead in {comparison.metric}: {comparison.leader}")

result.save(OUT)
fw.plot.auc_by_group(result).save(OUT / "auc_by_group.svg")
