"""Each metric's value with its interval."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.results.common import Estimate
from foldwise.core.words import say
from foldwise.metrics.inference import intervals
from foldwise.metrics.inference.intervals import (
    NORMAL_QUANTILE,
    Interval,
    freedom_of,
    jackknife_error,
    t_quantile,
    wilson,
)
from foldwise.metrics.inference.measuring import Measured
from foldwise.metrics.inference.ranking import Ranking
from foldwise.metrics.inference.rare import FEW_UNITS, moved_counts, rare_class_reach, unseen_losses
from foldwise.metrics.inference.resamples import ByBlock, Cells
from foldwise.metrics.inference.survey import Survey
from foldwise.metrics.registry import Metric
from foldwise.metrics.summaries import Mean, Tally

# A standard error this small is what rounding leaves of none.
NO_SPREAD = 1e-12
# DeLong's variance is a difference of numbers near 1, so rounding leaves more of it.
NO_VARIANCE = 1e-14
# By Hanley and McNeil's variance, each row of a rare class makes an AUC as sure as about this many rows make a share.
AUC_WORTH = 3.0


@dataclass(frozen=True)
class _Bounded:
    """A value between two finite bounds, whose interval is made as for a share."""

    value: float
    bounds: Interval

    @property
    def width(self) -> float:
        return self.bounds[1] - self.bounds[0]

    @property
    def share(self) -> float:
        return (self.value - self.bounds[0]) / self.width

    def estimate(self, ends: Interval, se: float, method: str) -> Estimate:
        low, high = (self.bounds[0] + self.width * min(max(float(end), 0.0), 1.0) for end in ends)
        return Estimate(self.value, min(low, self.value), max(high, self.value), se, method)

    def stretched(self, found: Estimate, ends: Interval) -> Estimate:
        low, high = np.clip(ends, *self.bounds).tolist()
        return replace(found, low=min(found.low, low), high=max(found.high, high))

    def varies(self, se: float) -> bool:
        return se > NO_SPREAD and NO_SPREAD < self.share < 1 - NO_SPREAD

    def by_count(self, count: float, se: float) -> Estimate:
        """Where resampling shows no spread, as for a perfect score, the value is as sure as a share of `count`."""
        return self.estimate(wilson(self.share, max(count, 1.0)), se, "wilson")

    def by_error(self, se: float, quantile: float, method: str) -> Estimate:
        """Wilson's interval for the number of independent rows that would give a share this standard error."""
        count = self.share * (1 - self.share) * (self.width / se) ** 2
        return self.estimate(wilson(self.share, count, quantile), se, method)

    def by_logit(self, se: float, quantile: float, method: str) -> Estimate:
        return self.estimate(intervals.on_logit_scale(self.share, se / self.width, quantile), se, method)


def _no_interval(value: float) -> Estimate:
    return Estimate(value, reason=say("metrics.undefined.no_interval"))


def fewest_units(survey: Survey, blocks: int) -> float:
    """The independent units behind the rarest class."""
    rarest = float(survey.class_rows[survey.class_rows > 0].min())
    return min(rarest, blocks) if survey.grouped else rarest


def _effective_count(weights: Floats) -> float:
    """Kish's number of equal units that are worth these unequal ones."""
    return 1 / float(((weights / weights.sum()) ** 2).sum())


def tally_estimate(metric: Metric, tally: ByBlock, survey: Survey) -> Estimate:
    """A label metric, from its tally by block."""
    value = float(metric.of(tally.total))
    if math.isnan(value):
        return Estimate(value, reason=say(f"metrics.undefined.{metric.undefined}"))
    bounded, blocks = _Bounded(value, metric.bounds), len(tally.blocks.sums)
    if metric.interval == "wilson" and survey.plain:
        count = float(metric.formula(tally.total).bottom) * survey.rows / survey.weight
        return bounded.by_count(count, math.sqrt(value * (1 - value) / count))
    if survey.grouped and blocks < 2:
        return _no_interval(value)
    changes = tally.changes(metric, tally.left_out)
    if bounded.varies(se := jackknife_error(changes)):
        found = bounded.by_error(se, t_quantile(freedom_of(changes)), "jackknife")
    elif metric.interval == "wilson":
        found = bounded.by_count(_effective_count(metric.formula(tally.blocks).bottom), se)
    else:
        found = bounded.by_count(fewest_units(survey, blocks), se)
    if metric.interval == "wilson" or not isinstance(tally.total, Tally):
        return found
    if (moved := moved_counts(tally, survey)) is None:
        return found
    return bounded.stretched(found, rare_class_reach(metric, value, moved))


def _distance_ratios(distance: float, changes: Floats, rows: int, heavy_tailed: bool) -> Interval:
    """The ends for a distance from a perfect score, as multiples of it. Losses are skewed, so its log is used."""
    with np.errstate(all="ignore"):
        logs = np.log1p(changes / distance)
    logs = logs if np.isfinite(logs).all() else changes / distance
    # A few huge losses warn of others unseen, and those could only make the truth worse.
    reaches = (-t_quantile(len(logs) - 1), t_quantile(freedom_of(logs)))
    better, worse = (math.exp(min(reach * jackknife_error(logs), 100.0)) for reach in reaches)
    return better, worse + (unseen_losses(-changes / distance, rows) if heavy_tailed else 0.0)


def _loss_estimate(metric: Metric, value: float, measured: Measured) -> Estimate:
    summary, task, perfect = measured.summaries[metric.source], measured.model.settings.task, metric.perfect
    changes, (least, most) = summary.changes(metric, summary.left_out), metric.bounds_in(task)
    se = jackknife_error(changes)
    if math.isnan(se):
        return _no_interval(value)
    ratios = partial(
        _distance_ratios, rows=measured.survey.rows, heavy_tailed=not task.has_classes or metric.reads == "costs"
    )
    if math.isinf(least) and math.isinf(most):  # A signed metric, such as the bias.
        ends = value + np.array([-se, se]) * t_quantile(freedom_of(changes))
    elif value == perfect:
        ends = np.array([value, value])
    elif isinstance(total := summary.total, Mean) and isinstance(summary.left_out, Mean) and perfect == 0:
        # Made for the mean loss itself, so that RMSE's interval is the root of MSE's.
        means = np.array(ratios(float(total.mean), summary.left_out.mean - total.mean)) * total.mean
        ends = metric.of(Mean(np.column_stack([means, np.ones(2)])))
    else:
        ends = perfect + (value - perfect) * np.array(ratios(value - perfect, changes))
    low, high = np.clip(np.sort(ends), least, most).tolist()
    return Estimate(value, min(low, value), max(high, value), se, "jackknife")


def delong_variance(squares: Floats, mean: float, class_rows: Floats) -> float:
    """The variance of a mean placement, from the mean squares of the positives' and of the negatives'."""
    if class_rows.min() < 2:
        return math.nan
    variances = squares - mean**2
    return float((np.where(variances > NO_VARIANCE * squares, variances, 0.0) / (class_rows[::-1] - 1)).sum())


def _delong_error(ranking: Ranking, share: float, survey: Survey) -> float:
    return math.sqrt(delong_variance(ranking.squares / survey.class_weights[::-1], share, survey.class_rows))


def _ks_estimate(bounded: _Bounded, measured: Measured) -> Estimate:
    """Newcombe's interval at the best threshold; with weights or groups, for the rows that are worth as much."""
    survey, ranking = measured.survey, measured.rankings[0]
    cut, (negatives, positives) = ranking.cuts["ks"], survey.class_rows
    tpr, fpr = min(cut.tp / survey.class_weights[1], 1.0), min(cut.fp / survey.class_weights[0], 1.0)
    se = math.sqrt(tpr * (1 - tpr) / positives + fpr * (1 - fpr) / negatives)
    worth, quantile, method = 1.0, NORMAL_QUANTILE, "newcombe"
    if not survey.plain:
        left_out = measured.summaries["sweep"].left_out
        assert isinstance(left_out, Cells)
        sweep, at = left_out.sweep, int(np.flatnonzero(ranking.cells().thresholds == cut.threshold)[0])
        with np.errstate(all="ignore"):
            gaps = sweep.tp[:, at] / sweep.positives - sweep.fp[:, at] / sweep.negatives
        robust = jackknife_error(gaps)
        usable = robust > NO_SPREAD and se > NO_SPREAD
        worth = (se / robust) ** 2 if usable else fewest_units(survey, measured.blocks) / min(negatives, positives)
        se, quantile, method = robust, t_quantile(freedom_of(gaps)), "newcombe_jackknife"
    (high, high_rows), (low, low_rows) = sorted([(tpr, positives), (fpr, negatives)], reverse=True)
    return bounded.estimate(intervals.newcombe(high, high_rows * worth, low, low_rows * worth, quantile), se, method)


def _ranking_estimate(metric: Metric, value: float, measured: Measured) -> Estimate:
    bounded, survey, summary = _Bounded(value, metric.bounds), measured.survey, measured.summaries[metric.source]
    units = measured.blocks if measured.groups is None or metric.source != "groups" else measured.groups.used
    if units < 2:
        return _no_interval(value)
    if metric.interval == "newcombe":
        return _ks_estimate(bounded, measured)
    if metric.interval == "delong" and survey.plain and len(measured.rankings) == 1:
        se = bounded.width * _delong_error(measured.rankings[0], bounded.share, survey)
        quantile, method = NORMAL_QUANTILE, "delong"
    else:
        changes = summary.changes(metric, summary.left_out)
        se, method = jackknife_error(changes), "jackknife"
        quantile = t_quantile(min(freedom_of(changes), units - 1))
    if not bounded.varies(se):
        return bounded.by_count(min(fewest_units(survey, measured.blocks), units if survey.grouped else math.inf), se)
    found = (bounded.by_logit if metric.interval == "delong" else bounded.by_error)(se, quantile, method)
    if metric.needs_groups or (rarest := fewest_units(survey, survey.rows)) >= FEW_UNITS:
        return found
    # A handful of positives may all rank well by luck, and then show too little spread.
    worth = AUC_WORTH * len(measured.rankings) ** 2 if metric.interval == "delong" else 1.0
    least = bounded.by_count(worth * rarest, se)
    return bounded.stretched(found, (least.low, least.high))


def _list_estimate(metric: Metric, value: float, measured: Measured) -> Estimate:
    bounded, summary, units = (
        _Bounded(value, metric.bounds),
        measured.summaries[metric.summary_key],
        measured.units(metric),
    )
    changes = summary.changes(metric, summary.left_out)
    if units < 2 or math.isnan(se := jackknife_error(changes)):
        return _no_interval(value)
    if not bounded.varies(se):
        return bounded.by_count(measured.lists.used if measured.lists else units, se)
    return bounded.by_error(se, t_quantile(min(freedom_of(changes), units - 1)), "jackknife")


def estimate_of(metric: Metric, measured: Measured) -> Estimate:
    """A metric's value for one measured model, with its 95% interval, or the reason why either is undefined."""
    if metric.opaque and metric.name in measured.resampled:
        return measured.resampled[metric.name].estimate()
    value = measured.value(metric)
    if metric.ranks_lists and measured.lists is None and not metric.obstacle(measured.model.settings):
        return Estimate(value, reason=say("top_k.part_weights"))
    if math.isnan(value):
        return Estimate(value, reason=metric.reason(measured.model.settings))
    if metric.ranks_lists:
        return _list_estimate(metric, value, measured)
    if metric.needs == "labels" and math.isfinite(metric.bounds[1]):
        return tally_estimate(metric, measured.summaries[metric.source], measured.survey)
    if metric.needs == "ranking":
        return _ranking_estimate(metric, value, measured)
    return _loss_estimate(metric, value, measured)
