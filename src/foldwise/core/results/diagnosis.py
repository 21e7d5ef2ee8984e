"""Why a model errs, and what to do next."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from foldwise.core.arrays import Floats
from foldwise.core.results.common import Estimate

Verdict = Literal["just_right", "underfit", "overfit", "unclear", "no_signal"]
MoreData = Literal["helps", "no", "unclear"]
SliceKind = Literal["biased", "noisy"]


@dataclass(frozen=True)
class Reference:
    """The level that verdicts are held against, in the selection metric."""

    value: float
    source: Literal["user", "best", "probe"]
    # The probe's name.
    model: str | None = None


@dataclass(frozen=True)
class Forecast:
    """The validation score expected at `rows` training rows, with its 95% range.

    `gain` is the share of today's error, or distance from a perfect score, that would go.
    """

    rows: int
    value: float
    low: float
    high: float
    gain: float = math.nan


@dataclass(frozen=True)
class LearningCurve:
    """Training and validation scores against the number of training rows."""

    metric: str
    rows: Floats
    train: Floats
    validation: Floats
    se: Floats
    forecast: Forecast | None
    more_data: MoreData


@dataclass(frozen=True)
class ValidationCurve:
    """Scores along one parameter, simplest first. `best` and `simplest` (the one-se pick) are positions."""

    family: str
    parameter: str
    values: list[Any]
    train: Floats
    cv: Floats
    se: Floats
    best: int
    simplest: int
    # The parameters that are held still along the curve.
    fixed: dict[str, Any] = field(default_factory=dict)
    metric: str | None = None


@dataclass(frozen=True)
class BiasVariance:
    """The terms of the expected squared error or Brier score. `bias2` and `noise` are NaN where they are unknown."""

    loss: Literal["squared", "brier"]
    error: float
    variance: float
    bias2_plus_noise: float
    bias2: float
    noise: float
    noise_source: Literal["truth", "baseline"] | None
    # How many rows each model was fitted to.
    rows: int | None = None


@dataclass(frozen=True)
class BiasVarianceCurve:
    """The terms along one parameter, simplest first."""

    parameter: str
    values: list[Any]
    terms: list[BiasVariance]
    family: str | None = None


@dataclass(frozen=True)
class Slice:
    """A segment whose out-of-fold errors are not what the model's own predictions lead one to expect.

    Its residuals lean to one side if it is `biased`. If it is `noisy`, its `loss` exceeds `expected_loss`, that of
    other rows with the same predictions. `other_loss` is that of all other rows. `error_share` is the share of all
    error that lies in it, and `excess_share` the part of that beyond the expected. `p_value` allows for the search.
    """

    rule: str
    columns: list[str]
    rows: int
    loss: float
    other_loss: float
    error_share: float
    p_value: float
    excess_share: float = math.nan
    kind: SliceKind | None = None
    # The mean of predicted minus actual: in the target's units, or as a probability of the class `label`.
    bias: float = math.nan
    label: str | None = None
    expected_loss: float = math.nan
    # Of a model that gives only margins, `bias` is NaN, and this alone says to which side a biased segment errs.
    side: Literal["high", "low"] | None = None


@dataclass(frozen=True)
class ConfusedPair:
    """How often one class was taken for another, out of fold."""

    actual: str
    predicted: str
    rows: int
    error_share: float


@dataclass(frozen=True)
class WorstRow:
    """An out-of-fold row with a large loss. `line` is its line in the file, or its position in a frame."""

    line: int
    actual: str
    predicted: str
    loss: float
    features: dict[str, str | None]


@dataclass(frozen=True)
class ErrorAnalysis:
    """Where an evaluated `model` fails. The fields mean what a selection's `Diagnosis` does by them."""

    model: str
    slices: list[Slice]
    confused: list[ConfusedPair]
    worst_rows: list[WorstRow]
    row_loss: str
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Tag:
    """A cause that a person saw in some of the worst rows, with its shares of all error and of the tagged rows."""

    tag: str
    rows: int
    error_share: float
    row_share: float


@dataclass(frozen=True)
class TagRanking:
    """The tags, costliest first; how many rows the sheet has, how many are tagged, and their shares of all error."""

    tags: list[Tag]
    rows: int
    tagged_rows: int
    sheet_error_share: float
    tagged_error_share: float


@dataclass(frozen=True)
class Step:
    """One piece of advice; `message` cites its evidence.

    A step that foldwise can carry out has been tried on the same folds. Its `options` are arguments of `select`, to be
    laid over the run's own, and `gain` is the share of the error that it removed.

    Such a step's `code` is `read_as_missing`, `log_target`, `log_link`, `read_as_category`, `match_loss`, `widen_grid`,
    `add_family`, `drop_column` or `take_best`. Advice for a person has the code of a finding, or `reduce_bias`,
    `reduce_variance`, `close_gap`, `follow_drift`, `at_baseline`, `more_rows`, `rows_unclear`, `better_features`,
    `fix_segment`, `separate_classes`, `more_effort`, `read_errors` or `set_baseline`.
    """

    code: str
    message: str
    evidence: dict[str, Any]
    options: dict[str, Any] | None = None
    gain: Estimate | None = None


@dataclass(frozen=True)
class Diagnosis:
    """The chosen model's verdict, and the evidence about it. `notes` say what was sampled or left out.

    `probes` has the `cv` of the models that were fitted to see what the candidates miss. `rejected` lists the changes
    that were tried in vain, and `untried` those there was no time for. With a time column, `drift` is the part of the
    variance gap that is there because later rows are harder.
    """

    verdict: Verdict | None
    reference: Reference
    tolerance: float
    more_data: MoreData = "unclear"
    learning_curve: LearningCurve | None = None
    validation_curves: list[ValidationCurve] = field(default_factory=list)
    bias_variance: BiasVariance | None = None
    bias_variance_curve: BiasVarianceCurve | None = None
    slices: list[Slice] = field(default_factory=list)
    confused: list[ConfusedPair] = field(default_factory=list)
    worst_rows: list[WorstRow] = field(default_factory=list)
    next_steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The row loss of the slices, pairs and worst rows: squared, absolute, log, brier or zero_one.
    row_loss: str | None = None
    # With a time column: how much of the chosen model's variance gap is there because later rows are harder.
    drift: float = math.nan
    # The `cv` of each model that was fitted only to see what the candidates miss.
    probes: dict[str, float] = field(default_factory=dict)
    # The changes that were tried without a clear gain; None if none were looked for.
    rejected: list[Step] | None = None
    # Those that there was a reason to try, but no time.
    untried: list[Step] = field(default_factory=list)

    def drifted(self, variance_gap: float) -> bool:
        """Whether harder later rows make up most of the chosen model's variance gap."""
        return 2 * self.drift > variance_gap > 0
