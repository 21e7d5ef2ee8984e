"""Coverage of the top-k intervals, and how often their paired test sees a lead between two equal models."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Figure
from foldwise.core.tasks import Task
from foldwise.metrics.inference.estimates import estimate_of
from foldwise.metrics.inference.measuring import measure
from foldwise.metrics.inference.paired import comparisons_of
from foldwise.metrics.inference.rows import held_samples
from foldwise.metrics.sample import Sample
from foldwise.metrics.top_k import top_metrics

LOGS = 300
METRICS = top_metrics(5)


def _two_models(users: int, rng: np.random.Generator) -> list[tuple[str, Sample]]:
    """Users differ in their number of rows and in how much they like. The two models are equally good, with ties."""
    user = np.repeat(np.arange(users), rng.integers(5, 40, size=users))
    taste = rng.normal(size=len(user))
    y = np.digitize(taste + rng.normal(size=users)[user] + rng.logistic(size=len(user)), [3, 4, 5]).astype(float)
    scores = (taste + rng.normal(size=(2, len(user)))).round(1)
    return [(name, Sample(Task.REGRESSION, y, score, group=user)) for name, score in zip("ab", scores, strict=True)]


def run() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    everyone = _two_models(40_000, rng)[0][1]
    truths = [metric.value(everyone) for metric in METRICS]
    for users in (30, 200):
        covered, leads = [], []
        for _ in range(LOGS):
            measured = measure(*held_samples(_two_models(users, rng)), METRICS, 0)
            found = [estimate_of(metric, measured.models[0]) for metric in METRICS]
            covered.append([each.low <= truth <= each.high for each, truth in zip(found, truths, strict=True)])
            leads.append([pair.p_value < 0.05 for pair in comparisons_of(METRICS, measured)])
        coverage, rate = np.mean(covered, axis=0), np.mean(leads, axis=0)
        shown = f"{coverage.min():.1%} to {coverage.max():.1%}"
        yield Figure(f"coverage of the six metrics at 5, {users} users", shown, "92%", coverage.min() >= 0.92)
        yield Figure(f"false leads, {users} users", f"{rate.min():.1%} to {rate.max():.1%}", "8%", rate.max() <= 0.08)
