"""The choice as it will be used: calibrated, moved to a base rate, and cut at a share of the rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from foldwise.core.findings import Finding
from foldwise.core.losses import log_loss
from foldwise.core.options.select import SelectOptions
from foldwise.core.results.delivery import CalibrationSummary
from foldwise.core.results.selection import Threshold
from foldwise.data.dataset import Dataset
from foldwise.metrics.ranking.cutoffs import flagged_share, flagging_threshold
from foldwise.metrics.sample import Sample
from foldwise.models.calibration import Calibrated, CalibrationCurve, learn_curve
from foldwise.models.predictor import Predictor
from foldwise.search.choosing import Choice
from foldwise.workflows.evaluate.flagging import short_of_flag_rate

SCORED_ROWS = 50_000
# A model is coarse if its commonest score holds this share of the flag rate, and its scores are mostly ties.
COARSE_TIE, ROWS_A_SCORE = 0.02, 5


@dataclass(frozen=True)
class Delivered(Choice):
    """Stands for the `searched` choice from the final fit on. Its rows are weighted to any `base_rate`."""

    searched: Choice
    curve: CalibrationCurve | None
    is_learnt: bool
    base_rate: float | None
    flag_rate: float | None

    @cached_property
    def out_of_fold(self) -> Sample:
        prediction, validation = self.searched.out_of_fold.prediction, self.validation
        prediction = prediction if self.curve is None else self.curve(prediction)
        return validation.scorer.sample(validation.data, validation.folds.validation_rows, prediction)

    @cached_property
    def threshold(self) -> Threshold:
        if self.flag_rate is None:
            return self.procedure.cut_off(self.out_of_fold)
        return Threshold(flagging_threshold(self._scores_to_cut, self.flag_rate), "flag_rate", flag_rate=self.flag_rate)

    @cached_property
    def _scores_to_cut(self) -> Sample:
        """Each fold's model puts a tie at a score of its own, so a coarse model is cut by its final scores."""
        assert self.flag_rate is not None
        data = self.validation.data
        rows = np.sort(np.random.default_rng(0).permutation(len(data))[:SCORED_ROWS])
        own = self.validation.scorer.sample(data, rows, self._fitted.predict_inputs(data.inputs(rows)))
        ties = np.unique(own.prediction, return_counts=True)[1]
        is_coarse = len(ties) * ROWS_A_SCORE <= len(rows) and ties.max() >= COARSE_TIE * self.flag_rate * len(rows)
        return own if is_coarse else self.out_of_fold

    @cached_property
    def _fitted(self) -> Predictor:
        return self._curved(self.searched.predictor())

    def predictor(self) -> Predictor:
        return self._fitted

    def refitted(self, data: Dataset) -> Predictor:
        """Under a base rate, the correction allows for these rows' own share of positives."""
        if self.curve is None or self.base_rate is None:
            return self._curved(self.searched.refitted(data))
        curve = self.curve.moved(positive_share(data), positive_share(self.searched.validation.data))
        return Calibrated(self.searched.refitted(data), curve)

    def _curved(self, predictor: Predictor) -> Predictor:
        return predictor if self.curve is None else Calibrated(predictor, self.curve)

    def searched_cut_off(self, threshold: float | None) -> float | None:
        """The cut-off on the searched model's scores that decides its out-of-fold rows alike."""
        if threshold is None or self.curve is None:
            return threshold
        scores = self.searched.out_of_fold.prediction
        return float(scores[self.out_of_fold.prediction >= threshold].min(initial=np.nextafter(scores.max(), 2)))

    @property
    def scores_as_validated(self) -> bool:
        """Whether a test score can be held against `cv`, which knows nothing of a base rate or of this cut-off."""
        return self.base_rate is None and self.validation.scorer.metric.needs != "labels"

    def findings(self) -> Iterator[Finding]:
        if self.flag_rate is not None:
            share = flagged_share(self._scores_to_cut, self.threshold.value)
            yield from short_of_flag_rate(self.contenders[self.chosen].candidate.name, self.flag_rate, share)

    def summary(self) -> CalibrationSummary | None:
        if self.curve is None:
            return None
        after, before = self.out_of_fold, self.searched.out_of_fold.prediction
        method: Literal["line", "broken_line", "temperature"]
        method = "temperature" if before.ndim == 2 else "line" if self.curve.is_straight else "broken_line"
        losses = [float(np.average(log_loss(after.y, p), weights=after.weight)) for p in (before, after.prediction)]
        return CalibrationSummary(
            method if self.is_learnt else None,
            losses[0] if gives_estimates(self.searched) else math.nan,
            losses[1],
            math.nan if self.base_rate is None else self.base_rate,
            math.nan if self.base_rate is None else positive_share(self.searched.validation.data),
        )


def delivered(choice: Choice, options: SelectOptions) -> Delivered | None:
    """None if the choice is to be used as it is. Margins must be calibrated before they can have a base rate."""
    rate = options.base_rate
    if not options.calibrate and rate is None and options.flag_rate is None:
        return None
    validation, found = choice.validation, choice.out_of_fold
    curve, learns = None, options.calibrate or (rate is not None and not gives_estimates(choice))
    if learns:
        bends = len(choice.recipe.members) > 1 or not choice.recipe.members[0][0].stays_additive
        curve = learn_curve(
            found.y, found.prediction, found.weight, validation.folds.repeats, options.seed, may_bend=bends
        )
    if rate is not None:
        # In time or under a hold-out, the curve was learnt from other rows than the model.
        learnt_at = float(np.average(found.y, weights=found.weight)) if learns else math.nan
        learnt_at = learnt_at if 0 < learnt_at < 1 else positive_share(validation.data)
        curve = (curve or CalibrationCurve()).moved(learnt_at, rate)
        validation = replace(validation, data=at_base_rate(validation.data, rate))
    given: dict[str, Any] = {each.name: getattr(choice, each.name) for each in fields(Choice)}
    given["validation"] = validation
    return Delivered(
        **given, searched=choice, curve=curve, is_learnt=learns, base_rate=rate, flag_rate=options.flag_rate
    )


def gives_estimates(choice: Choice) -> bool:
    return all(grid.gives_estimates for grid, _ in choice.recipe.members)


def positive_share(data: Dataset) -> float:
    return float(np.average(data.y == 1, weights=data.weight))


def at_base_rate(data: Dataset, rate: float | None) -> Dataset:
    """The rows with the same total weight, of which the positives have `rate`. Rows of one class stay as they are."""
    if rate is None or not 0 < (share := positive_share(data)) < 1:
        return data
    factor = np.where(data.y == 1, rate / share, (1 - rate) / (1 - share))
    return replace(data, weight=factor if data.weight is None else factor * data.weight)
