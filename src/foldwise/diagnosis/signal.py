"""Whether the best candidate beats the trivial predictor: a one-sided paired test on out-of-fold row losses."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from foldwise.core.arrays import Floats, Ints
from foldwise.core.findings import Finding
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.diagnosis.row_losses import mean_by_row, outcomes, row_losses, squared_distance, units_of
from foldwise.diagnosis.wording import worded
from foldwise.metrics.inference.bootstrap import gain_p_value, resampled_values
from foldwise.metrics.registry import loss_label
from foldwise.models.scorer import Scorer

SIGNAL_LEVEL = 0.05
# A gain under this share of the trivial predictor's loss is rounding.
ROUNDING = 1e-9
FLIPS = 20_000
FLIPPED_UNITS = 48
MAXIMUM_DRAWS = 8_000
MOST_CORRELATED_CANDIDATES = 100
MOST_CORRELATED_UNITS = 5_000
# Each costs a call of the user's function for every resample.
MOST_RESAMPLED_CANDIDATES = 15


@dataclass(frozen=True)
class Signal:
    """`p_value` allows for the number of `candidates`. `units` counts the independent rows or groups."""

    found: bool
    p_value: float
    loss: str
    units: int
    candidates: int
    # Whether the test also took a gain after recalibration. It then serves margins, which have no `loss` to speak of.
    recalibrated: bool = False


@dataclass(frozen=True)
class Contest:
    """The trivial predictor's out-of-fold predictions for `rows`, against which others are held."""

    scorer: Scorer
    data: Dataset
    rows: Ints
    trivial: Floats

    def signal(self, best: Floats, others: Sequence[Callable[[], Floats]], tried: int, seed: int) -> Signal:
        """Test `best`, the pick of `tried` candidates. `others` give predictions, needed only if it is close."""
        if self.scorer.metric.opaque and (signal := self._by_bootstrap(best, others, tried, seed)):
            return signal
        base = row_losses(self.scorer, self.data, self.rows, self._rival())
        units = units_of(self.data, base.rows)
        random = np.random.default_rng(seed)

        def gains(prediction: Floats) -> Floats:
            gain = base.loss - row_losses(self.scorer, self.data, self.rows, prediction).loss
            return np.where(np.abs(gain) <= ROUNDING * base.loss.mean(), 0.0, gain)

        p = paired_p_value(gains(best), base.weight, units, random)
        if recalibrated := not base.own and self.data.task.has_classes:
            p = min(p, paired_p_value(self._recalibrated_gains(best), base.weight, units, random))
        adjusted = min(1.0, p * tried)
        if p <= SIGNAL_LEVEL < adjusted and others:
            # Neighbouring alphas are nearly one candidate, and Bonferroni would count a hundred of them.
            picks = np.unique(np.linspace(0, len(others) - 1, MOST_CORRELATED_CANDIDATES).round().astype(int))
            kept = random.permutation(units.max() + 1)[:MOST_CORRELATED_UNITS]
            sums = np.array([np.bincount(units, gains(others[i]()) * base.weight)[kept] for i in picks])
            adjusted = min(adjusted, max(p, _chance_of_maximum(p, sums, random)) * tried / len(others))
        return Signal(adjusted <= SIGNAL_LEVEL, adjusted, base.name, int(units.max()) + 1, tried, recalibrated)

    def _rival(self) -> Floats:
        """The constant to beat in row losses. Flagging every row is best in F1, but noise would beat its log loss."""
        metric, data = self.scorer.metric, self.data
        if metric.needs != "labels" or metric.rows:
            return self.trivial
        weight = None if data.weight is None else data.weight[self.rows]
        shares = metric.loss_in(data.task).best_constant(data.y[self.rows], weight, data.n_classes)
        return np.broadcast_to(shares, self.trivial.shape)

    def _by_bootstrap(
        self, best: Floats, others: Sequence[Callable[[], Floats]], tried: int, seed: int
    ) -> Signal | None:
        """A user's metric may reward what no row loss of ours does, so it is tested itself. None if it is undefined."""
        metric, unit = self.scorer.metric, self.rows if self.data.group is None else self.data.group[self.rows]

        def losses(prediction: Floats) -> Floats:
            sample = self.scorer.sample(self.data, self.rows, prediction)
            return metric.as_loss(np.append(metric.value(sample), resampled_values(metric, sample, unit, seed)))

        base, units = losses(self.trivial), len(np.unique(unit))
        gains = base - losses(best)
        if math.isnan(p := gain_p_value(gains[0], gains[1:], units)):
            return None
        adjusted = min(1.0, p * tried)
        if p <= SIGNAL_LEVEL < adjusted and others:
            picks = np.unique(np.linspace(0, len(others) - 1, MOST_RESAMPLED_CANDIDATES).round().astype(int))
            moves = np.array([base - losses(others[i]()) for i in picks])[:, np.isfinite(gains)]
            chance = _chance_of_maximum(p, moves, np.random.default_rng(seed))
            adjusted = min(adjusted, max(p, chance) * tried / len(others))
        return Signal(adjusted <= SIGNAL_LEVEL, adjusted, metric.name, units, tried)

    def _recalibrated_gains(self, prediction: Floats) -> Floats:
        """Gains in Brier score once the probabilities are shifted and scaled.

        AUC and its like do not mind miscalibration, so a class-weighted model must not pass for noise.
        """
        truth = outcomes(self.data, self.rows)
        weight = None if self.data.weight is None else self.data.weight[self.rows]
        shares = np.average(truth, axis=0, weights=weight)
        lean = prediction - np.average(prediction, axis=0, weights=weight)
        spread = np.average(lean**2, axis=0, weights=weight).sum()
        agreement = np.average(lean * (truth - shares), axis=0, weights=weight).sum()
        slope = agreement / spread if agreement > 0 and spread > ROUNDING**2 else 0.0
        gain = squared_distance(truth, shares) - squared_distance(truth, shares + slope * lean)
        return mean_by_row(self.rows, gain)


def paired_p_value(gain: Floats, weight: Floats, units: Ints, random: np.random.Generator) -> float:
    """The chance of so large a mean gain if there were none, with whole units as the observations.

    A t test serves a handful of groups, whose signs have too few patterns. Flipping signs serves a skewed target,
    where one huge gain holds t near 1 however plain the signal. Elsewhere the two agree.
    """
    sums, sizes = np.bincount(units, gain * weight), np.bincount(units, weight)
    count, total = len(sums), sums.sum()
    if count < 2 or not 0 < total < math.inf:
        return 1.0
    sums = sums / total
    spread = math.sqrt(((sums - sizes / sizes.sum()) ** 2).sum() * count / (count - 1))
    by_t = float(special.stdtr(count - 1, -1 / spread)) if spread > 0 else 0.0
    if by_t < 1 / FLIPS:
        return by_t
    ordered = np.sort(np.abs(sums))[::-1]
    large, rest = ordered[:FLIPPED_UNITS], ordered[FLIPPED_UNITS:]
    flipped = ((2.0 * random.integers(2, size=(FLIPS, len(large)), dtype=np.int8) - 1) * large).sum(axis=1)
    flipped += math.sqrt((rest**2).sum()) * random.standard_normal(FLIPS)
    return min(by_t, (1 + int(np.count_nonzero(flipped >= 1 - ROUNDING))) / (1 + FLIPS))


def _chance_of_maximum(p: float, sums: Floats, random: np.random.Generator) -> float:
    """The chance that any of statistics correlated as the rows of `sums` reaches the level `p`."""
    sums = sums[np.isfinite(sums).all(axis=1)]
    varied = sums[sums.std(axis=1) > 0]
    if len(varied) < 2:
        return p
    values, vectors = np.linalg.eigh(np.corrcoef(varied))
    root = (vectors * np.sqrt(values.clip(0))) @ vectors.T
    draws = random.standard_normal((MAXIMUM_DRAWS, len(varied))) @ root
    return float(np.mean(draws.max(axis=1) >= -special.ndtri(p)))


def signal_finding(signal: Signal, best: str, metric: str) -> Finding:
    """The `no_signal` finding, flagged or passed."""
    facts = {"p_value": signal.p_value, "loss": signal.loss, "units": signal.units, "candidates": signal.candidates}
    key = "signal" if signal.found else "no_signal" if signal.p_value > SIGNAL_LEVEL else "no_gain_in_metric"
    tested = say("diagnosis.ranking") if signal.recalibrated else loss_label(signal.loss)
    message = worded(key, facts | {"best": best, "loss": tested, "metric": metric})
    return Finding("no_signal", "passed" if signal.found else "flagged", best, message, facts)


def probe_signal_finding(signal: Signal, probe: str, best: str) -> Finding:
    """The `no_signal` finding, passed although no candidate found the signal."""
    facts = {"p_value": signal.p_value, "loss": signal.loss, "units": signal.units, "probe": probe}
    message = worded("probe_signal", facts | {"best": best, "loss": loss_label(signal.loss)})
    return Finding("no_signal", "passed", probe, message, facts)
