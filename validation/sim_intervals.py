"""Do 95% intervals cover the truth, and are two equally good models seldom called different?

The truth of each metric is its value on two million rows of the same kind. Each trial draws 400 rows and two models
whose errors are partly shared and alike in distribution.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from scipy.special import expit, softmax

from benchmarks.harness import Figure
from foldwise.core.tasks import Task
from foldwise.metrics.inference import estimate
from foldwise.metrics.inference.estimates import estimate_of
from foldwise.metrics.inference.measuring import measure
from foldwise.metrics.inference.paired import comparisons_of
from foldwise.metrics.inference.rows import held_samples
from foldwise.metrics.registry import METRICS
from foldwise.metrics.sample import Sample
from foldwise.workflows.evaluate.scoring import reported_metrics

ROWS = 400
POPULATION = 2_000_000
TRIALS = 1000
# KS covers close to the lower bound, nearer than a thousand trials can tell, and its interval is quick.
KS_TRIALS = 10_000
COVERAGE = (0.92, 0.985)
HARD_COVERAGE = (0.90, 1.0)
FALSE_LEADS = 0.07
FEW_POSITIVES = (3, 6, 12)
# The share of every source of variation that the rows of a group have in common.
WITHIN_GROUP = 0.3

Noise = Callable[[], np.ndarray]


def _binary(noise: Noise, centre: float = -1.95, signal: float = 1.6) -> tuple[np.ndarray, list[np.ndarray]]:
    """20% positives and an AUC near 0.82, by default."""
    risk = centre + signal * noise()
    y = risk + 1.7 * noise() > 0
    return y, [expit(risk + 0.5 * noise()) for _ in range(2)]


def _rare_and_clear(noise: Noise) -> tuple[np.ndarray, list[np.ndarray]]:
    """2% positives, most of which are found."""
    risk = -8 + 3.6 * noise()
    return risk + 1.2 * noise() > 0, [expit(risk + 0.5 * noise()) for _ in range(2)]


def _multiclass(noise: Noise, third: float = -0.6) -> tuple[np.ndarray, list[np.ndarray]]:
    def matrix() -> np.ndarray:
        return np.column_stack([noise() for _ in range(3)])

    utility = np.array([0.8, 0.0, third]) + 1.3 * matrix()
    return (utility + 1.2 * matrix()).argmax(axis=1), [softmax(utility + 0.5 * matrix(), axis=1) for _ in range(2)]


def _regression(noise: Noise) -> tuple[np.ndarray, list[np.ndarray]]:
    signal = 2 * noise()
    return signal + noise(), [signal + 0.2 + 0.6 * noise() for _ in range(2)]


def _heavy_tailed(noise: Noise) -> tuple[np.ndarray, list[np.ndarray]]:
    """Student's t with 3 degrees of freedom is added to the target."""
    y, predictions = _regression(noise)
    return y + noise() / np.sqrt(np.mean([noise() ** 2 for _ in range(3)], axis=0)), predictions


@dataclass(frozen=True)
class Setting:
    name: str
    task: str
    make: Callable[[Noise], tuple[np.ndarray, list[np.ndarray]]]
    group_rows: int = 1
    weighted: bool = False
    hard: bool = False

    def draw(self, rows: int, rng: np.random.Generator) -> list[Sample]:
        group = np.arange(rows) // self.group_rows if self.group_rows > 1 else None

        def noise() -> np.ndarray:
            own = rng.standard_normal(rows)
            if group is None:
                return own
            shared = rng.standard_normal(group[-1] + 1)[group]
            return math.sqrt(1 - WITHIN_GROUP) * own + math.sqrt(WITHIN_GROUP) * shared

        y, predictions = self.make(noise)
        weight = rng.lognormal(0, 0.6, rows) if self.weighted else None
        return [Sample(Task(self.task), y.astype(float), p, weight, group, beta=2.0, n_features=3) for p in predictions]


SETTINGS = [
    Setting("binary, 20% positives", "binary", _binary),
    Setting("binary, 40 groups of 10", "binary", _binary, group_rows=10),
    Setting("binary, weighted", "binary", _binary, weighted=True),
    Setting("three classes", "multiclass", _multiclass),
    Setting("three classes, 40 groups of 10", "multiclass", _multiclass, group_rows=10),
    Setting("regression", "regression", _regression),
    Setting("regression, 40 groups of 10", "regression", _regression, group_rows=10),
    Setting("binary, 2% positives", "binary", lambda noise: _binary(noise, -4.8), hard=True),
    Setting("binary, 2% positives and a strong score", "binary", _rare_and_clear, hard=True),
    Setting("three classes, one of 2%", "multiclass", lambda noise: _multiclass(noise, -3.0), hard=True),
    Setting("binary, a weak score", "binary", lambda noise: _binary(noise, -1.55, 0.65), hard=True),
    Setting("regression, heavy tails", "regression", _heavy_tailed, hard=True),
]


def rates(setting: Setting, trials: int = TRIALS) -> dict[str, tuple[float, float]]:
    """For each metric, among the trials in which it is defined: the coverage, and the share of false leads."""
    rng = np.random.default_rng(0)
    population = setting.draw(POPULATION, rng)[0]
    metrics = reported_metrics(population)
    truth = {metric.name: metric.value(population) for metric in metrics}
    covered, led = defaultdict(list), defaultdict(list)
    for trial in range(trials // 2 if setting.hard and population.task.has_classes else trials):
        measurement = measure(*held_samples(list(zip("ab", setting.draw(ROWS, rng), strict=True))), metrics, trial)
        for metric in metrics:
            if not math.isnan((found := estimate_of(metric, measurement.models[0])).value):
                covered[metric.name].append(found.low <= truth[metric.name] <= found.high)
        for comparison in comparisons_of(metrics, measurement):
            if not math.isnan(comparison.p_value):
                led[comparison.metric].append(comparison.p_value < 0.05)
    return {name: (float(np.mean(covered[name])), float(np.mean(led[name]))) for name in truth}


def false_leads_with(positives: int, trials: int = TRIALS) -> dict[str, float]:
    """Among 100 rows. The two models' errors are unrelated, so one often ranks every positive higher by luck."""
    rng, y, led = np.random.default_rng(0), 1.0 * (np.arange(100) < positives), defaultdict(list)
    metrics = [METRICS[name] for name in ("auc", "ks", "average_precision", "recall", "f1", "macro_f1")]
    for trial in range(trials):
        samples = [(name, Sample(Task.BINARY, y, expit(1.5 * y - 1.5 + rng.standard_normal(100)))) for name in "ab"]
        for comparison in comparisons_of(metrics, measure(*held_samples(samples), metrics, trial)):
            led[comparison.metric].append(comparison.p_value < 0.05)
    return {name: float(np.mean(found)) for name, found in led.items()}


def ks_coverage(setting: Setting) -> float:
    """Over `KS_TRIALS` trials, of which the first are those of `rates`."""
    rng, ks = np.random.default_rng(0), METRICS["ks"]
    truth = ks.value(setting.draw(POPULATION, rng)[0])
    estimates = (estimate(ks, setting.draw(ROWS, rng)[0], trial) for trial in range(KS_TRIALS))
    return float(np.mean([found.low <= truth <= found.high for found in estimates]))


def run() -> Iterator[Figure]:
    for setting, found in zip(SETTINGS, Parallel(n_jobs=-1)(map(delayed(rates), SETTINGS)), strict=True):
        if setting is SETTINGS[0]:
            found["ks"] = ks_coverage(setting), found["ks"][1]
        for name, (coverage, false_leads) in found.items():
            least, most = HARD_COVERAGE if setting.hard else COVERAGE
            met = least <= coverage <= most and false_leads <= FALSE_LEADS
            measured = f"covers {coverage:.1%}, false leads {false_leads:.1%}"
            yield Figure(f"{setting.name}: {name}", measured, f"{least:.0%} to {most:.1%}, at most 7%", met)
    for positives in FEW_POSITIVES:
        name, rate = max(false_leads_with(positives).items(), key=lambda pair: pair[1])
        yield Figure(f"{positives} positives: most false leads", f"{rate:.1%}, {name}", "7%", rate <= FALSE_LEADS)
