"""NDCG@10 of 100,000 users with 50 shuffled rows each, against the fastest of three Polars group-bys."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

import foldwise as fw
from benchmarks.harness import Figure, best_time, speedup

USERS, ROWS, K = 100_000, 50, 10
DISCOUNTS = 1 / np.log2(np.arange(K) + 2)


def _by_sums(frame: pl.DataFrame, shown: pl.Expr, best: pl.Expr) -> float:
    discount = 1 / (pl.int_range(pl.len().clip(upper_bound=K)) + 2).log(2)
    users = frame.group_by("user").agg(dcg=(shown * discount).sum(), ideal=(best * discount).sum())
    return users.filter(pl.col("ideal") > 0).select((pl.col("dcg") / pl.col("ideal")).mean()).item()


def _by_heads(frame: pl.DataFrame, shown: pl.Expr, best: pl.Expr) -> float:
    """Quicker, since it may assume that every user has K rows."""
    users = frame.group_by("user").agg(shown=shown, best=best)
    dcg, ideal = (users[name].list.to_array(K).to_numpy() @ DISCOUNTS for name in ("shown", "best"))
    return float((dcg[ideal > 0] / ideal[ideal > 0]).mean())


def _ndcg(name: str, y: np.ndarray, score: np.ndarray, user: np.ndarray) -> Figure:
    frame, grade = pl.DataFrame({"y": y, "score": score, "user": user}), pl.col("y")
    shown, best = grade.sort_by("score", descending=True).head(K), grade.sort(descending=True).head(K)
    ours, value = best_time(lambda: fw.metrics.ndcg(y, score, user, k=K), 5)
    peers = [
        best_time(partial(_by_sums, frame, shown, best), 2),
        best_time(partial(_by_heads, frame, shown, best), 2),
        best_time(partial(_by_heads, frame, grade.top_k_by("score", K), best), 2),
    ]
    if not all(math.isclose(value, theirs, rel_tol=1e-9) for _, theirs in peers):
        raise AssertionError(f"{value} here, {peers} from Polars")
    return speedup(f"ndcg@10, 100,000 users x 50 rows, {name}", ours, "a Polars group-by", min(peers)[0], 3)


def run() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    user, taste = rng.permutation(np.repeat(np.arange(USERS), ROWS)), rng.standard_normal(USERS * ROWS)
    score = taste + rng.standard_normal(len(user))
    yield _ndcg("10% clicked", (taste > 1.28).astype(np.int64), score, user)
    yield _ndcg("grades 0 to 4", np.digitize(taste, [0, 0.7, 1.3, 2]), score, user)
