"""Learning curves.

Every size is fitted twice in each fold, to subsets that share no row. Their luck then largely cancels against the fit
to all the rows, which makes the curve's last step far more precise than one subset would, and they give the variance.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.core.arrays import Arrays, Floats, Ints
from foldwise.core.results.diagnosis import Forecast, LearningCurve
from foldwise.core.results.selection import Candidate
from foldwise.data.dataset import Dataset
from foldwise.diagnosis.curves.forecast import outlook
from foldwise.diagnosis.curves.jobs import Predict, Refit, RefitFold
from foldwise.diagnosis.curves.subsets import Chains, latest
from foldwise.diagnosis.row_losses import units_of
from foldwise.metrics.registry import Metric
from foldwise.models.scorer import Scorer
from foldwise.models.simple import Constant
from foldwise.search.execution.jobs import Job

LEAST_TRAINING_ROWS = 5
# Groups and ties in time can make two sizes nearly one.
LEAST_GROWTH = 1.05
# With fewer folds than this, each is cut into blocks, to have something to take a standard error over.
ENOUGH_BLOCKS = 5
LEAST_BLOCK_ROWS = 20
# An error under this share of the trivial predictor's is rounding.
NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Size:
    """One point of the curve: in each trial the subsets to fit, and then the answers of `Refit`."""

    share: float
    subsets: list[tuple[Ints, ...]]
    answers: list[Arrays] = field(default_factory=list)

    @property
    def rows(self) -> float:
        return float(np.mean([len(subset) for subsets in self.subsets for subset in subsets]))

    def jobs(
        self,
        name: str,
        trials: Sequence[RefitFold],
        predict: Predict,
        scorer: Scorer | None,
        seconds: Callable[[int], float],
        threaded: bool = False,
    ) -> list[Job]:
        """A job for each trial."""
        return [
            Job(
                f"diagnosis/{name}/{self.share:g}/{trial.number}",
                Refit(predict, subsets, trial.validation, scorer),
                sum(seconds(len(subset)) for subset in subsets),
                threaded,
            )
            for trial, subsets in zip(trials, self.subsets, strict=True)
        ]


def sizes_of(data: Dataset, trials: Sequence[RefitFold], shares: Sequence[float], seed: int) -> list[Size]:
    """The subsets for falling `shares` of the training rows, leaving out those that are too small or too alike."""
    if data.time is None:
        chains = [Chains(data, trial.train, np.random.default_rng([seed, trial.number])) for trial in trials]
    sizes: list[Size] = []
    larger = float(np.mean([len(trial.train) for trial in trials]))
    for share in shares:
        if share == 1:
            sizes.append(Size(share, [(trial.train,) for trial in trials]))
            continue
        if data.time is None:
            size = Size(share, [chain.pair(share) for chain in chains])
        else:
            size = Size(share, [(latest(data.time, trial.train, share),) for trial in trials])
        smallest = min(min(map(len, subsets), default=0) for subsets in size.subsets)
        if smallest >= LEAST_TRAINING_ROWS and size.rows * LEAST_GROWTH <= larger:
            sizes.append(size)
            larger = size.rows
    return sizes


def halves_of(data: Dataset, trials: Sequence[RefitFold], share: float, seed: int) -> Size | None:
    """Two random subsets with no row in common, in each trial. Earlier and later rows would differ by drift too."""
    sizes = sizes_of(data if data.time is None else replace(data, time=None, group=None), trials, [share], seed)
    return sizes[0] if sizes else None


def curve_of(
    data: Dataset,
    scorer: Scorer,
    trials: Sequence[RefitFold],
    sizes: Sequence[Size],
    known: Candidate | None,
    scored_share: float,
) -> LearningCurve | None:
    """The curve through answered `sizes`, of which the first is all the rows; None if fewer than two have a score.

    The trials hold `scored_share` of the validation rows. The curve is scaled to end at the `known` score on all.
    """
    metric = scorer.metric
    scores, weights = _block_scores(data, scorer, trials, sizes)
    defined = np.isfinite(scores[:, 0])
    scores, weights = scores[defined], weights[defined]
    kept = np.flatnonzero(np.isfinite(scores).all(axis=0))[::-1]
    if len(kept) < 2 or len(scores) == 0:
        return None
    rows = np.array([sizes[i].rows for i in kept]).round()
    train = np.array([_defined_mean(np.concatenate([a["train"] for a in sizes[i].answers])) for i in kept])
    errors = error_of(metric, scores[:, kept])
    if known is not None and (today := np.average(errors[:, -1], weights=weights)) > 0:
        errors = errors * (error_of(metric, known.cv) / today)
    mean = np.average(errors, axis=0, weights=weights)
    se = _standard_errors(errors, weights)
    if known is not None and mean[-1] > 0:
        # The level is known from all the folds; only each point's ratio to the last comes from the trials.
        ratio = mean / mean[-1]
        se = np.hypot(known.se * ratio, _standard_errors(errors - ratio * errors[:, -1:], weights))
        se[-1] = known.se
    validation = _score_of(metric, mean)
    if mean[-1] <= NEGLIGIBLE * _trivial_error(data, scorer, trials[0].validation):
        return LearningCurve(metric.name, rows, train, validation, se, None, "no")
    gap = 1 - float(error_of(metric, train[-1])) / mean[-1]
    # Two or three folds can agree by luck, which their blocks seldom do.
    noise = np.fmax(se[-1], _standard_errors(errors, weights)[-1] * math.sqrt(scored_share)) / mean[-1]
    ahead = outlook(rows, errors, weights, np.nan_to_num(noise, nan=1.0), gap, can_rise=data.time is not None)
    value, *ends = _score_of(metric, np.array([ahead.ratio, ahead.low, ahead.high]) * mean[-1]).tolist()
    forecast = Forecast(2 * int(rows[-1]), value, min(ends), max(ends), 1 - ahead.ratio)
    return LearningCurve(metric.name, rows, train, validation, se, forecast, ahead.more_data)


def error_of(metric: Metric, score: Floats | float) -> Floats:
    """How far a score is from perfect, so that 2% of the error means the same for accuracy as for the error rate."""
    return np.asarray(metric.as_loss(np.asarray(score)) - metric.as_loss(metric.perfect))


def _score_of(metric: Metric, error: Floats) -> Floats:
    return np.asarray(np.clip(metric.as_loss(error + metric.as_loss(metric.perfect)), *metric.bounds))


def _block_scores(
    data: Dataset, scorer: Scorer, trials: Sequence[RefitFold], sizes: Sequence[Size]
) -> tuple[Floats, Floats]:
    """Validation scores by block and size, and the blocks' weights."""
    scores, weights = [], []
    for place, trial in enumerate(trials):
        for block in _blocks(data, trial.validation, math.ceil(ENOUGH_BLOCKS / len(trials))):
            rows = trial.validation[block]
            fits = [size.answers[place]["predictions"][:, 0] for size in sizes]
            scores.append([_defined_mean(np.array([scorer(data, rows, p[block]) for p in fit])) for fit in fits])
            weights.append(len(rows) if data.weight is None else data.weight[rows].sum())
    return np.array(scores), np.array(weights, dtype=np.float64)


def _blocks(data: Dataset, rows: Ints, wanted: int) -> list[Ints]:
    """Positions of `rows`, dealt into blocks of whole groups, with the classes spread over them."""
    unit = units_of(data, rows)
    if data.group is None and data.n_classes:
        unit = np.argsort(np.argsort(data.y[rows], kind="stable"))
    count = max(1, min(wanted, len(rows) // LEAST_BLOCK_ROWS, int(unit.max()) + 1))
    return [np.flatnonzero(unit % count == block) for block in range(count)]


def _standard_errors(values: Floats, weights: Floats) -> Floats:
    spread = np.average((values - np.average(values, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
    return np.asarray(np.sqrt(spread / (len(values) - 1 or np.nan)))


def _defined_mean(values: Floats) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else math.nan


def _trivial_error(data: Dataset, scorer: Scorer, rows: Ints) -> float:
    score = scorer(data, rows, Constant(scorer.best_constant(data)).predict(data.X[rows]))
    return float(np.nan_to_num(error_of(scorer.metric, score)))
