"""Two fitted models on the same rows: is the lead real?"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.results.common import Comparison
from foldwise.core.words import say
from foldwise.metrics.inference.bootstrap import LEAST_DEFINED, bootstrap_error
from foldwise.metrics.inference.estimates import NO_SPREAD, delong_variance, fewest_units
from foldwise.metrics.inference.intervals import ALPHA, NORMAL_QUANTILE, freedom_of, t_quantile
from foldwise.metrics.inference.measuring import Measured, Measurement
from foldwise.metrics.inference.rare import FEW_UNITS
from foldwise.metrics.inference.resamples import bootstrapped
from foldwise.metrics.registry import METRICS, Metric
from foldwise.metrics.summaries import Summary


class _Test(NamedTuple):
    low: float
    high: float
    p_value: float
    method: str


def _by_error(difference: float, se: float, freedom: float, units: float, method: str) -> _Test:
    """A t test. It is never surer than a sign test in which all the `units` agree, which is all that can be said
    where every unit shows the same difference.
    """
    from scipy.special import stdtr

    if math.isnan(se):
        return _Test(math.nan, math.nan, math.nan, method)
    by_signs = min(0.5 ** (units - 1), 1.0)
    if se <= NO_SPREAD * abs(difference):
        p_value = 1.0 if difference == 0 else by_signs
        end = difference if difference == 0 or p_value < ALPHA else math.nan
        return _Test(end, end, p_value, method)
    if units < FEW_UNITS:
        freedom = min(freedom, max(units - 1, 1))
    reach, p_value = t_quantile(freedom) * se, float(2 * stdtr(freedom, -abs(difference) / se))
    if p_value < ALPHA <= by_signs:
        return _Test(math.nan, math.nan, by_signs, method)
    return _Test(difference - reach, difference + reach, max(p_value, by_signs), method)


def _resting_on(metric: Metric, measured: Measured) -> float:
    """The independent units that a metric rests on: for recall the positives, however many negatives there are."""
    if metric.interval == "wilson":
        return float(np.count_nonzero(metric.formula(measured.summaries[metric.source].blocks).bottom))
    if metric.needs in ("labels", "ranking") and not metric.needs_groups:
        return fewest_units(measured.survey, measured.blocks)
    return measured.blocks


def _mcnemar(difference: float, first_only: float, second_only: float, rows: int) -> _Test:
    """The exact test, and Agresti and Min's interval, which adds half a row to each cell."""
    from scipy.special import betainc

    fewer, more = sorted([first_only, second_only])
    p_value = 1.0 if more == fewer else min(2 * float(betainc(more, fewer + 1, 0.5)), 1.0)
    middle = difference * rows / (rows + 2)
    reach = NORMAL_QUANTILE * math.sqrt(((fewer + more + 1) / (rows + 2) - middle**2) / (rows + 2))
    return _Test(min(middle - reach, difference), max(middle + reach, difference), p_value, "mcnemar")


def _textbook_test(metric: Metric, difference: float, sums: Floats, measured: Measured) -> _Test | None:
    survey = measured.survey
    if metric.test == "mcnemar":
        return _mcnemar(difference, float(sums[0]), float(sums[1]), survey.rows)
    if metric.test == "delong" and measured.model.settings.task.has_positive:
        width = metric.bounds[1] - metric.bounds[0]
        with np.errstate(all="ignore"):
            variance = delong_variance(sums[2:] / survey.class_rows[::-1], difference / width, survey.class_rows)
        return _by_error(difference, width * math.sqrt(variance), math.inf, _resting_on(metric, measured), "delong")
    return None


def _bootstrap_test(metric: Metric, difference: float, changes: Floats, first: Measured, second: Measured) -> _Test:
    """A t test with the bootstrap's standard error, which unlike a count of replicates can give a small p-value."""
    units = first.units(metric)
    defined = changes[np.isfinite(changes)]
    a, b = (model.summaries[metric.summary_key] for model in (first, second))
    left_out = a.changes(metric, a.left_out) - b.changes(metric, b.left_out)
    # Where the metric is undefined without some one unit, no replicate shows how that unit might have differed.
    enough = units > 1 and len(defined) >= LEAST_DEFINED * len(changes) and np.isfinite(left_out).all()
    signs = min(units, _resting_on(metric, first), _resting_on(metric, second))
    # A bootstrap's variance is short by one part in the number of units that the metric rests on.
    resting = max(signs, 2) if signs < FEW_UNITS else units
    se = float(defined.std(ddof=1)) * math.sqrt(resting / (resting - 1)) if enough else math.nan
    return _by_error(difference, se, min(freedom_of(left_out), units - 1), signs, "paired_bootstrap")


def _function_test(metric: Metric, difference: float, first: Measured, second: Measured) -> _Test:
    """The same t test, from a user's function's own values in each replicate."""
    a, b = first.resampled[metric.name], second.resampled[metric.name]
    se = bootstrap_error(a.replicates - b.replicates, a.units)
    units = a.units if metric.needs == "values" else min(a.units, fewest_units(first.survey, a.units))
    return _by_error(difference, se, max(min(units, len(a.replicates)) - 1, 1), units, "paired_bootstrap")


def comparisons_of(metrics: Sequence[Metric], measurement: Measurement) -> Iterator[Comparison]:
    """Each two models in each metric, first minus second. The difference is NaN where either lacks the metric."""
    models = measurement.models
    replicates: dict[Hashable, dict[int, Summary]] = {}

    def changes(metric: Metric, at: int) -> Floats:
        if (key := metric.summary_key) not in replicates:
            having = {k: m.summaries[key] for k, m in enumerate(models) if key in m.summaries}
            drawn = bootstrapped(list(having.values()), models[0].seed)
            replicates[key] = dict(zip(having, drawn, strict=True))
        return models[at].summaries[key].changes(metric, replicates[key][at])

    for metric in metrics:
        values, (least, most) = [model.value(metric) for model in models], metric.bounds
        for a, b in combinations(range(len(models)), 2):
            first, difference, test = models[a], values[a] - values[b], None
            if abs(difference) <= NO_SPREAD * abs(values[a]):
                difference = 0.0
            if math.isnan(difference):
                test = _Test(math.nan, math.nan, math.nan, "none")
            elif metric.opaque:
                test = _function_test(metric, difference, first, models[b])
            elif (a, b) in measurement.pairs:
                test = _textbook_test(metric, difference, measurement.pairs[a, b], first)
            if test is None:
                test = _bootstrap_test(metric, difference, changes(metric, a) - changes(metric, b), first, models[b])
            low, high = np.clip([test.low, test.high], least - most, most - least).tolist()
            names = (first.model.name, models[b].model.name, metric.name)
            yield Comparison(*names, "models", difference, low, high, test.p_value, test.p_value, test.method)


def _with_reason(pair: Comparison) -> Comparison:
    gaps = {"no_difference": pair.difference, "no_test": pair.p_value, "few_for_interval": pair.low}
    why = next((why for why, number in gaps.items() if math.isnan(number)), None)
    return pair if pair.reason or why is None else replace(pair, reason=say(f"metrics.undefined.{why}"))


def adjusted(comparisons: Sequence[Comparison], metrics: Sequence[Metric] = ()) -> list[Comparison]:
    """Holm's correction among the pairs of each metric and question.

    Each pair also gets its leader if it has one, and the reason for any number that it lacks.
    """
    families: dict[tuple[str, str], list[int]] = {}
    for at, comparison in enumerate(comparisons):
        if not math.isnan(comparison.p_value):
            families.setdefault((comparison.metric, comparison.question), []).append(at)
    corrected, by_name = list(map(_with_reason, comparisons)), METRICS | {metric.name: metric for metric in metrics}
    for (name, _), family in families.items():
        p_adjusted = 0.0
        for passed, at in enumerate(sorted(family, key=lambda at: comparisons[at].p_value)):
            pair = corrected[at]
            p_adjusted = max(p_adjusted, min((len(family) - passed) * pair.p_value, 1.0))
            better = pair.a if by_name[name].as_loss(pair.difference) < 0 else pair.b
            real = p_adjusted < ALPHA and pair.difference != 0
            corrected[at] = replace(pair, p_adjusted=p_adjusted, leader=better if real else None)
    return corrected
