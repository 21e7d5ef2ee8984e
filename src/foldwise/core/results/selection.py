"""What `select` answers."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from foldwise.core.arrays import Floats
from foldwise.core.results.common import Comparison, Estimate, Result
from foldwise.core.results.delivery import CalibrationSummary, PredictionIntervals
from foldwise.core.results.diagnosis import Diagnosis, Verdict
from foldwise.core.results.explanation import Explanation
from foldwise.core.results.rounds import Rounds
from foldwise.core.results.samples import CoefficientSupport, SampleSummary
from foldwise.core.results.scorecard import Card, ScorecardSummary, Variable
from foldwise.core.results.scores import LevelScores, Scores
from foldwise.core.results.stability import Stability
from foldwise.core.tasks import Task

BLEND_NAME = "blend"
Standing = Literal["tied", "behind", "too_noisy"]


@dataclass(frozen=True)
class Candidate:
    """One family at one setting, with its scores in the selection metric.

    `train` and `cv` are its scores on the folds' training and validation rows. `se` is the standard error of `cv` over
    the `folds`, as in glmnet. As losses, `bias_gap` is `train` less the reference, and `variance_gap` is `cv` less
    `train`. `tied_with_best` is None where the rows are too noisy to tell.
    """

    name: str
    family: str
    params: dict[str, Any]
    train: float = math.nan
    cv: float = math.nan
    se: float = math.nan
    folds: list[float] = field(default_factory=list)
    verdict: Verdict | None = None
    status: Literal["ok", "failed", "dropped", "skipped"] = "ok"
    reason: str | None = None
    # Whether it is as good as the best, by a paired test on out-of-fold rows; None where that cannot be told.
    tied_with_best: bool | None = None
    # As losses: training minus reference, and validation minus training.
    bias_gap: float = math.nan
    variance_gap: float = math.nan
    standing: Standing | None = None
    # The blend's only: the `cv` that it had to beat, that of the best single model picked on the other folds.
    single_cv: float = math.nan

    @property
    def is_blend(self) -> bool:
        """Whether it mixes other candidates, whose `weights` are then its `params`."""
        return self.family == BLEND_NAME


@dataclass(frozen=True)
class RowCounts:
    """`train` counts all rows outside the test set."""

    train: int
    test: int
    dropped: int = 0


@dataclass(frozen=True)
class SplitSummary:
    """How the rows were split. The sizes are those of the first repeat's folds, at most the first twenty."""

    scheme: Literal["kfold", "holdout", "loo", "given", "time"]
    folds: int
    repeats: int
    stratified: bool
    grouped: bool
    train_rows: list[int]
    validation_rows: list[int]


@dataclass(frozen=True)
class Threshold:
    """The cut-off on the positive class's probability or margin; NaN, with no source, unless the task is binary."""

    value: float
    source: Literal["user", "cost", "metric", "flag_rate", "estimator", "default"] | None
    scale: Literal["probability", "margin"] = "probability"
    flag_rate: float = math.nan


@dataclass(frozen=True)
class ModelSummary:
    """The saved model. `coefficients` are by column, on the original scale; for several classes, by class first."""

    fitted_on: Literal["train", "all"]
    features: list[str]
    coefficients: dict[str, Any] | None = None
    intercept: Any = None
    # What our families minimised, and the scale on which the coefficients add up. Runs of format 1 name neither.
    loss: str | None = None
    loss_parameters: dict[str, float] = field(default_factory=dict)
    link: str | None = None
    # The column that the model's rate is multiplied by.
    exposure: str | None = None
    # Only where the saved model is a scorecard.
    scorecard: Card | None = None


@dataclass(frozen=True)
class CoefficientPath:
    """The standardised coefficients of a penalised family against alpha: the largest ones only, fitted to `rows`."""

    family: str
    alphas: Floats
    coefficients: dict[str, Floats]
    rows: int


@dataclass(frozen=True)
class FittedCurve:
    """With one numeric feature: a sample of the training rows, and the chosen model's predictions along a grid."""

    column: str
    x: Floats
    y: Floats
    grid: Floats
    fitted: Floats


@dataclass(frozen=True)
class Nested:
    """What the whole procedure chose in each outer fold, and how that scored there."""

    choices: list[str]
    families: list[str]
    scores: list[float]
    # The shares of outer folds that chose the final choice, and its family.
    same_choice: float
    same_family: float
    estimate: Estimate


@dataclass(frozen=True, kw_only=True)
class SelectResult(Result):
    """Which model to use, how good it is, and why."""

    kind: Literal["select"] = "select"
    task: Task
    target: str
    metric: str
    better: Literal["higher", "lower"]
    rule: Literal["best", "one-se"]
    positive: str | None
    classes: list[str]
    rows: RowCounts
    split: SplitSummary
    candidates: list[Candidate]
    chosen: Candidate
    best: Candidate
    simplest: Candidate
    trivial: Candidate
    # Over folds, the chosen against the trivial predictor and each other family's best; on the test rows, against
    # the trivial predictor and the champion.
    comparisons: list[Comparison]
    estimate: Estimate
    test: Scores | None
    threshold: Threshold
    stability: Stability | None
    model: ModelSummary
    diagnosis: Diagnosis
    # The chosen model's out-of-fold scores, only when there are no test rows. They flatter it: it was picked on them.
    validation: Scores | None = None
    champion: Scores | None = None
    nested: Nested | None = None
    cost: dict[str, float] | None = None
    coefficient_paths: list[CoefficientPath] = field(default_factory=list)
    fitted_curve: FittedCurve | None = None
    explanation: Explanation | None = None
    rounds: Rounds | None = None
    intervals: PredictionIntervals | None = None
    calibration: CalibrationSummary | None = None
    # Wherever a scorecard was among the candidates, chosen or not.
    scorecard: ScorecardSummary | None = None
    variables: list[Variable] = field(default_factory=list)
    # The training, validation and test rows side by side; the test scores at each level of `--by`.
    samples: list[SampleSummary] = field(default_factory=list)
    by: list[LevelScores] = field(default_factory=list)
    coefficient_support: list[CoefficientSupport] = field(default_factory=list)
