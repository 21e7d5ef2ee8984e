"""What the test rows say against the choice: it loses to a constant, errs to one side, or falls short of validation."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from foldwise.core.arrays import Floats
from foldwise.core.findings import Finding, guarded
from foldwise.core.losses import IDENTITY, Loss
from foldwise.core.results.common import Estimate
from foldwise.core.words import say
from foldwise.diagnosis.row_losses import pull
from foldwise.diagnosis.wording import shown_facts
from foldwise.metrics.formulas.ordered import row_costs
from foldwise.metrics.inference import compare
from foldwise.metrics.registry import Metric
from foldwise.metrics.sample import Sample
from foldwise.models.simple import Constant
from foldwise.search.choosing import Choice
from foldwise.search.leads import error_in, independent_units

# The chance of a false alarm, of a lean or of a fall from validation.
LEVEL = 0.005
# A lean matters from this share of the errors' root mean square, which is a tenth of the squared error. For amounts
# and rates it also matters from this ratio of the totals.
LEAST_LEAN, LEAST_RATIO = 0.3, 1.25
# A fall from validation matters from this share of the error.
LEAST_FALL = 0.1
# The subject of a finding about the cut-off.
CUT_OFF = "threshold"


@dataclass(frozen=True)
class OnTestRows:
    """The chosen model on the test rows. `classes` are in the order of the sample's codes."""

    choice: Choice
    metric: Metric
    sample: Sample
    time: Floats | None
    headline: Estimate
    classes: list[str]
    # Whether the predictions estimate the target, as a user's margins and bare decisions do not.
    estimates: bool
    seed: int
    exposure: Floats | None = None

    @property
    def name(self) -> str:
        return self.choice.contenders[self.choice.chosen].candidate.name

    def findings(self) -> list[Finding]:
        checks: list[tuple[str, Callable[[], Iterator[Finding]]]] = [
            ("worse_than_trivial", self._against_trivial),
            ("worse_than_trivial", self._cost),
            ("worse_than_trivial", self._table_cost),
            ("biased", self._lean),
            ("worse_than_validation", self._fall),
        ]
        return [finding for code, check in checks for finding in guarded(code, check)]

    def _against_trivial(self) -> Iterator[Finding]:
        metric, trivial = self.metric, self._trivial()
        if trivial is None or math.isnan(level := metric.value(trivial)) or math.isnan(self.headline.value):
            return
        evidence = {"metric": metric.name, "model": self.headline.value, "trivial": level}
        if metric.as_loss(self.headline.value - level) <= 0:
            yield _finding("worse_than_trivial", False, self.name, "trivial_held", evidence)
            return
        p_value = compare(metric, self.name, self.sample, "trivial", trivial, self.seed).p_value
        key = "trivial_clearly_ahead" if p_value < 0.05 else "trivial_ahead"
        yield _finding("worse_than_trivial", True, self.name, key, evidence | {"p_value": p_value})

    def _trivial(self) -> Sample | None:
        """The best constant of the training rows. None if the test rows have a class that it does not know."""
        data, scorer = self.choice.validation.data, self.choice.validation.scorer
        constant = scorer.best_constant(data)
        prediction = Constant(constant).predict(self.sample.y) * (1 if self.exposure is None else self.exposure)
        if prediction.shape != self.sample.prediction.shape:
            return None
        return replace(self.sample, prediction=prediction, threshold=scorer.threshold, form=None, decided=None)

    def _cost(self) -> Iterator[Finding]:
        prices, sample = self.choice.procedure.cost, self.sample
        if prices is None or not sample.task.has_positive:
            return
        weight = np.ones(len(sample)) if sample.weight is None else sample.weight

        def cost(flagged: Any) -> float:
            return float(weight @ np.where(flagged, prices["fp"] * (1 - sample.y), prices["fn"] * sample.y))

        evidence = {"cost": cost(sample.predicted_classes() == 1), "flag_all": cost(True), "flag_none": cost(False)}
        loses = evidence["cost"] > min(evidence["flag_all"], evidence["flag_none"])
        # Costs are counted, and may differ in their last digit.
        written = {name: f"{value:,.10g}" if value.is_integer() else value for name, value in evidence.items()}
        message = say(f"outcome.cost_{'lost' if loses else 'held'}", **shown_facts(written))
        yield Finding("worse_than_trivial", "flagged" if loses else "passed", CUT_OFF, message, evidence)

    def _table_cost(self) -> Iterator[Finding]:
        sample = self.sample
        if sample.costs is None or not sample.task.column_per_class or self.metric.reads == "costs":
            return
        constants = self._shares @ sample.costs[sample.y.astype(np.intp)]
        evidence = {"mean_cost": self._mean(row_costs(sample)), "constant": float(constants.min())}
        loses, label = evidence["mean_cost"] > evidence["constant"] * (1 + 1e-9), self.classes[int(constants.argmin())]
        facts = shown_facts({"cost": evidence["mean_cost"], "constant": evidence["constant"], "label": label})
        message = say(f"classes.cost_{'lost' if loses else 'held'}", **facts)
        yield Finding("worse_than_trivial", "flagged" if loses else "passed", "cost", message, evidence)

    def _lean(self) -> Iterator[Finding]:
        sample = self.sample
        if not self.estimates:
            return
        if not sample.task.has_classes:
            # A right model of the mean is above most skewed values, and one of the median is below their mean.
            losses = dict.fromkeys([self.choice.procedure.space.options.loss, self.metric.loss_in(sample.task)])
            leans = all(self._values_lean(loss) for loss in losses)
            predicted, actual = self._mean(sample.prediction), self._mean(sample.y)
            side = "high" if self._mean(pull(next(iter(losses)), sample.y, sample.prediction)) < 0 else "low"
            rows = self._mean((sample.prediction > sample.y) == (side == "high"))
            evidence: dict[str, Any] = {"predicted": predicted, "actual": actual, "row_share": rows}
            yield _finding("biased", leans, self.name, f"values_{side}" if leans else "no_lean", evidence)
            return
        truth = sample.task.outcomes(sample.y, len(self.classes)).reshape(len(sample), -1)
        shares = zip(self.classes[-truth.shape[1] :], truth.T, sample.prediction.reshape(truth.shape).T, strict=True)
        leaning = [
            (label, self._mean(y), self._mean(p)) for label, y, p in shares if self._share_leans(y, p, truth.shape[1])
        ]
        if not leaning:
            yield _finding("biased", False, self.name, "no_lean", {})
            return
        label, actual, predicted = max(leaning, key=lambda each: abs(each[1] - each[2]))
        evidence = {"label": label, "predicted_share": predicted, "actual_share": actual}
        yield _finding("biased", True, self.name, f"share_{'high' if predicted > actual else 'low'}", evidence)

    def _values_lean(self, loss: Loss) -> bool:
        y, prediction = self.sample.y, self.sample.prediction
        pulls = pull(loss, y, prediction)
        large = abs(self._mean(pulls)) >= LEAST_LEAN * math.sqrt(self._mean(pulls**2))
        large = large or (loss.link is not IDENTITY and _far_apart(self._mean(y), self._mean(prediction)))
        exact = np.allclose(prediction, y, rtol=0, atol=1e-9 * float(np.abs(y).max()))
        return large and not exact and self._is_real(pulls, 0.0, 1)

    def _share_leans(self, y: Floats, chance: Floats, tests: int) -> bool:
        actual, predicted = self._mean(y), self._mean(chance)
        # With no positive at all the rows show no spread, so chance's own is the least allowed.
        least = float(self._shares**2 @ (chance * (1 - chance)))
        large = _far_apart(actual * (1 - predicted), predicted * (1 - actual))
        return large and self._is_real(y - chance, least, tests)

    def _is_real(self, pulls: Floats, least_variance: float, tests: int) -> bool:
        """Whether the mean is clear of 0, by every way in which rows move together."""
        mean, trained = self._mean(pulls), len(self.choice.validation.data)
        for unit in independent_units(np.arange(len(pulls)), self.sample.group, self.time):
            if (count := int(unit.max()) + 1) < 2:
                continue
            variance = (np.bincount(unit, self._shares * (pulls - mean)) ** 2).sum() * count / (count - 1)
            # The model's own level was learnt from a sample too.
            se = math.sqrt(max(variance, least_variance) * (1 + len(pulls) / trained))
            if abs(mean) <= se * stdtrit(count - 1, 1 - LEVEL / 2 / tests):
                return False
        return len(pulls) > 1

    @property
    def _shares(self) -> Floats:
        weight = np.ones(len(self.sample)) if self.sample.weight is None else self.sample.weight
        return np.asarray(weight / weight.sum())

    def _mean(self, values: Any) -> float:
        return float(self._shares @ values)

    def _fall(self) -> Iterator[Finding]:
        metric, tested, chosen = self.metric, self.headline, self.choice.contenders[self.choice.chosen].candidate
        validated = len(self.choice.validation.folds.validation_rows) / self.choice.validation.folds.repeats
        fall, ratio = float(metric.as_loss(tested.value - chosen.cv)), len(self.sample) / validated
        if math.isnan(fall) or math.isnan(tested.se):
            return
        # A few lucky rows or folds understate their own error, so each side also borrows the other's.
        of_test = np.fmax(tested.se, chosen.se / math.sqrt(ratio) if self.time is None else 0.0)
        of_cv = np.fmax(chosen.se, tested.se * math.sqrt(ratio))
        clear = fall > math.hypot(of_test, of_cv) * stdtrit(max(len(self.sample) - 1, 1), 1 - LEVEL)
        least = LEAST_FALL * error_in(metric, chosen.cv) + 1e-9 * error_in(metric, self.choice.trivial.candidate.cv)
        fell = bool(clear and fall >= least)
        evidence = {"metric": metric.name, "model": tested.value, "cv": chosen.cv}
        yield _finding("worse_than_validation", fell, self.name, "fell" if fell else "no_fall", evidence)


def _far_apart(first: float, second: float) -> bool:
    return max(first, second) >= LEAST_RATIO * min(first, second)


def _finding(code: str, flagged: bool, subject: str, key: str, evidence: Mapping[str, Any]) -> Finding:
    message = say(f"outcome.{key}", **shown_facts(evidence))
    return Finding(code, "flagged" if flagged else "passed", subject, message, dict(evidence))
