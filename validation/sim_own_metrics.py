"""Does a user's function, of which only the values are known, get an interval and a test as sound as ours do?"""

from collections.abc import Iterator

import numpy as np
from sklearn.dummy import DummyRegressor

import foldwise as fw
from benchmarks.harness import Figure
from foldwise.metrics.inference.estimates import estimate_of
from foldwise.metrics.inference.measuring import measure
from foldwise.metrics.inference.paired import comparisons_of
from foldwise.metrics.inference.rows import held_samples
from foldwise.metrics.own import metric_for
from validation.sim_intervals import FALSE_LEADS, HARD_COVERAGE, POPULATION, ROWS, SETTINGS

TRIALS = 150
NOISE_TABLES = 100


def median_error(truth, prediction):
    return np.median(abs(truth - prediction))


def pinball_90(truth, prediction):
    return np.maximum(0.9 * (truth - prediction), 0.1 * (prediction - truth)).mean()


def squared_error(truth, prediction):
    return np.mean((truth - prediction) ** 2)


def found_share(truth, prediction):
    return (truth * prediction).sum() / truth.sum()


def mean_f1(truth, prediction):
    hits, wrong = np.bincount(truth[truth == prediction], minlength=2), np.count_nonzero(truth != prediction)
    return np.mean(2 * hits / np.maximum(2 * hits + wrong, 1))


CASES = [
    ("regression", fw.Metric(median_error), TRIALS),
    ("regression, 40 groups of 10", fw.Metric(pinball_90), 2 * TRIALS),
    ("binary, 20% positives", fw.Metric(found_share, "higher", "labels"), TRIALS),
    ("binary, 2% positives", fw.Metric(mean_f1, "higher", "labels"), TRIALS),
    ("regression, heavy tails", fw.Metric(squared_error), 2 * TRIALS),
]


def rates(name, given, trials):
    """The share of trials with an interval, the coverage of those intervals, and the share of false leads."""
    setting, rng = next(each for each in SETTINGS if each.name == name), np.random.default_rng(0)
    population = setting.draw(POPULATION, rng)[0]
    metric = metric_for(given, population.task, (0, 1) if population.task.has_classes else ())
    truth, covered, led = metric.value(population), [], []
    for trial in range(trials):
        measurement = measure(*held_samples(list(zip("ab", setting.draw(ROWS, rng), strict=True))), [metric], trial)
        estimates = (estimate_of(metric, model) for model in measurement.models)
        covered += [found.low <= truth <= found.high for found in estimates if found.reason is None]
        led.append(next(comparisons_of([metric], measurement)).p_value < 0.05)
    return len(covered) / (2 * trials), np.mean(covered), np.mean(led)


def finds_no_signal(seed):
    rng = np.random.default_rng(seed)
    options = {"models": {"constant": DummyRegressor(strategy="quantile", quantile=0.9)}, "diagnose": False, "jobs": 1}
    study = fw.select(rng.normal(size=(300, 2)), rng.lognormal(size=300), metric=fw.Metric(pinball_90), **options)
    return study.diagnosis.verdict == "no_signal"


def run() -> Iterator[Figure]:
    for name, given, trials in CASES:
        given_share, coverage, false_leads = rates(name, given, trials)
        measured = f"an interval in {given_share:.0%}, covers {coverage:.1%}, false leads {false_leads:.1%}"
        met = coverage >= HARD_COVERAGE[0] and false_leads <= FALSE_LEADS
        yield Figure(f"{name}: {given.function.__name__}", measured, "90%, at most 7%", met)
    right = np.mean([finds_no_signal(seed) for seed in range(NOISE_TABLES)])
    yield Figure("noise: the best constant under a pinball loss is no_signal", f"{right:.0%}", "90%", right >= 0.9)
