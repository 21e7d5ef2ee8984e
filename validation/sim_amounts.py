"""Counts and quantiles under an exposure: intervals, bands, and false alarms where the model is right."""

from collections.abc import Iterator

import numpy as np

import foldwise as fw
from benchmarks.harness import Figure

SCORED_TABLES, STUDIES, ROWS = 200, 20, 1000
METRICS = ("poisson_deviance", "tweedie_deviance", "pinball", "bias", "rmsle")


def policies(seed: int, rows: int, effect: float = 0.5) -> tuple[np.ndarray, ...]:
    """Columns, exposures, expected counts and counts."""
    rng = np.random.default_rng(seed)
    X, years = rng.normal(size=(rows, 4)), rng.uniform(0.05, 3, rows)
    mean = years * np.exp(-0.7 + effect * X[:, 0])
    return X, years, mean, rng.poisson(mean).astype(float)


def coverage() -> Iterator[Figure]:
    mean, y = policies(10**6, 2_000_000)[2:]
    given = {"tweedie_deviance": {"power": 1.5}, "pinball": {"quantile": 0.9}}
    truth = {name: getattr(fw.metrics, name)(y, mean, **given.get(name, {})) for name in METRICS}
    hits: dict[str, list[bool]] = {name: [] for name in (*METRICS, "bands")}
    for seed in range(SCORED_TABLES):
        mean, y = policies(seed, ROWS)[2:]
        scores = fw.evaluate(target=y, pred=mean, power=1.5, quantile=0.9).models["pred"]
        for name, value in truth.items():
            hits[name].append(scores.metrics[name].low <= value <= scores.metrics[name].high)
        bands = scores.curves["bands"]
        hits["bands"] += ((bands["low"] <= bands["expected"]) & (bands["expected"] <= bands["high"])).tolist()
    for name, each in hits.items():
        yield Figure(f"coverage of 95% intervals, {name}", f"{np.mean(each):.1%}", "92% or more", np.mean(each) >= 0.92)


def false_alarms() -> Iterator[Figure]:
    quick = {"models": ["linear"], "jobs": 1}
    counts = dict.fromkeys(("signal in noise", "segment, Poisson", "segment, quantile", "biased"), 0)
    for seed in range(STUDIES):
        X, years, _, y = policies(seed, ROWS, effect=0)
        noise = fw.select(X, y, exposure=years, diagnose=False, **quick)
        counts["signal in noise"] += noise.to_dict()["diagnosis"]["verdict"] != "no_signal"
        X, years, _, y = policies(seed, ROWS)
        # The noise follows the prediction. Added to the rate, it would follow the exposure, and make a true segment.
        amounts = years * (10 + X[:, 0]) * np.random.default_rng([seed, 1]).exponential(size=ROWS)
        for name, target, options in (("Poisson", y, {}), ("quantile", amounts, {"quantile": 0.9})):
            found = fw.select(X, target, exposure=years, **options, **quick).to_dict()
            counts[f"segment, {name}"] += bool(found["diagnosis"]["slices"])
            counts["biased"] += any(f["code"] == "biased" and f["status"] == "flagged" for f in found["findings"])
    for name, count in counts.items():
        yield Figure(f"false alarms: {name}", f"{count} in {STUDIES} tables", "3 or fewer", count <= 3)


def run() -> Iterator[Figure]:
    yield from coverage()
    yield from false_alarms()
