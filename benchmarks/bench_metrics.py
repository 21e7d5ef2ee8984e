"""AUC, GAUC and a whole evaluation, against the fastest peers, with equal answers."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl
import rapidstats.metrics
import scors
from sklearn import metrics as sk

import foldwise as fw
from benchmarks.harness import Figure, best_time, speedup


def _scored(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """10% positives, and probabilities with an AUC near 0.8."""
    rng = np.random.default_rng(0)
    y = rng.random(rows) < 0.1
    return y, 1 / (1 + np.exp(2.9 - 1.2 * (1.2 * y + rng.standard_normal(rows))))


def _agree(name: str, ours: float, theirs: float) -> None:
    if not math.isclose(ours, theirs, rel_tol=1e-9):
        raise AssertionError(f"{name}: {ours} here, {theirs} from the peer")


def _auc(name: str, y: np.ndarray, score: np.ndarray, target: float) -> Figure:
    ours, value = best_time(lambda: fw.metrics.auc(y, score), 5)
    peers = {
        "rapidstats": best_time(lambda: rapidstats.metrics.roc_auc(y, score), 2),
        "scors": best_time(lambda: scors.roc_auc(y, score), 2),
    }
    for peer, (_, theirs) in peers.items():
        _agree(peer, value, theirs)
    fastest = min(peers, key=lambda peer: peers[peer][0])
    return speedup(f"auc, 10 million rows, {name}", ours, fastest, peers[fastest][0], target)


def aucs() -> Iterator[Figure]:
    y, score = _scored(10_000_000)
    yield _auc("distinct scores", y, score, 5)
    yield _auc("rounded to 3 decimals", y, score.round(3), 2)
    packed = 0.5 + 1e-9 * score
    packed[0] = 1e300
    yield _auc("packed within 1e-9, with an outlier", y, packed, 2)


def _scikit_learn(y: np.ndarray, score: np.ndarray) -> dict[str, float]:
    predicted = score >= 0.5
    return {
        "auc": sk.roc_auc_score(y, score),
        "average_precision": sk.average_precision_score(y, score),
        "log_loss": sk.log_loss(y, score),
        "brier": sk.brier_score_loss(y, score),
        "f1": sk.f1_score(y, predicted),
        "mcc": sk.matthews_corrcoef(y, predicted),
    }


def evaluation() -> Figure:
    y, score = _scored(5_000_000)
    y = y.astype(np.int64)
    ours, result = best_time(lambda: fw.evaluate(target=y, score=score))
    theirs, values = best_time(lambda: _scikit_learn(y, score), 1)
    for name, value in values.items():
        _agree(name, result.models["score"].metrics[name].value, value)
    return speedup("evaluate, 5 million rows, all metrics with intervals", ours, "scikit-learn's six", theirs, 5)


def _polars_gauc(frame: pl.DataFrame) -> float:
    positives, rows = pl.col("positives"), pl.col("rows")
    groups = frame.group_by("user").agg(
        ranks=(pl.col("score").rank() * pl.col("y")).sum(), positives=pl.col("y").sum(), rows=pl.len().cast(pl.Int64)
    )
    auc = (pl.col("ranks") - positives * (positives + 1) / 2) / (positives * (rows - positives))
    return groups.filter(positives > 0, positives < rows).select((auc * rows).sum() / rows.sum()).item()


def grouped() -> Figure:
    y, score = _scored(5_000_000)
    user = np.random.default_rng(1).integers(200_000, size=len(y))
    frame = pl.DataFrame({"y": y.astype(np.int64), "score": score, "user": user})
    ours, value = best_time(lambda: fw.metrics.gauc(y, score, user), 5)
    theirs, expected = best_time(lambda: _polars_gauc(frame))
    _agree("gauc", value, expected)
    return speedup("gauc, 5 million rows, 200,000 users", ours, "a Polars group-by", theirs, 2)


def run() -> Iterator[Figure]:
    yield from aucs()
    yield evaluation()
    yield grouped()
