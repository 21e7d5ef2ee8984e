"""What `evaluate` answers."""

import math
from dataclasses import dataclass, field
from typing import Literal

from foldwise.core.arrays import Floats
from foldwise.core.findings import Finding
from foldwise.core.results.common import Comparison, Estimate, Requirement, Result
from foldwise.core.results.diagnosis import ErrorAnalysis
from foldwise.core.results.explanation import Explanation
from foldwise.core.tasks import Task


@dataclass(frozen=True)
class Confusion:
    """Weighted counts, with the truth in rows and the labels sorted or in the order of `--classes`."""

    labels: list[str]
    counts: list[list[float]]


@dataclass(frozen=True)
class ClassScores:
    """One class against the rest."""

    rows: float
    precision: Estimate
    recall: Estimate
    f1: Estimate


@dataclass(frozen=True)
class GainsBand:
    """`gain`, `capture` and `lift` down to `depth`; the other fields describe this band alone."""

    depth: float
    gain: float
    capture: float
    lift: float
    rows: float
    positives: float
    rate: float
    score_low: float
    score_high: float


@dataclass(frozen=True)
class Cutoff:
    """A threshold that is best by one criterion, which there has `value`: KS, F-beta or the total cost."""

    threshold: float
    value: float
    confusion: Confusion


@dataclass(frozen=True)
class GroupSpread:
    """The groups behind a GAUC, and the quantiles of their AUCs."""

    used: int
    skipped: int
    quantiles: dict[str, float]


@dataclass(frozen=True)
class ListCounts:
    """The groups behind the top-k metrics, and those skipped for holding no relevant row."""

    used: int
    skipped: int


@dataclass(frozen=True)
class Scores:
    """All that is measured of one model on one set of rows.

    `cutoffs` has the keys `ks`, `fbeta` and `cost`. `curves` holds thinned columns of equal length, where they apply:

    roc           threshold, fpr, tpr
    pr            threshold, recall, precision
    ks            threshold, depth, tpr, fpr
    gain          depth, gain, capture, lift
    thresholds    threshold, tp, fp, tn, fn: exact counts at each threshold
    calibration   predicted, observed, low, high, rows
    distribution  low, high, negative, positive: a histogram of the scores of each class
    group_auc     low, high, groups: a histogram of the groups' AUCs
    points        actual, predicted: a sample of a regression's rows, with the extremes
    bands         first, last, rows: bands of a regression's predictions. Their means are expected and actual, with
                  its low and high; covered, with covered_low and covered_high, is the share of targets not above them
    residuals     low, high, rows: a histogram of actual minus predicted
    """

    metrics: dict[str, Estimate]
    threshold: float = math.nan
    confusion: Confusion | None = None
    per_class: dict[str, ClassScores] = field(default_factory=dict)
    ks_band: Literal["none", "marginal", "good", "very_good", "suspicious"] | None = None
    ks_threshold: float = math.nan
    gains: list[GainsBand] = field(default_factory=list)
    cutoffs: dict[str, Cutoff] = field(default_factory=dict)
    groups: GroupSpread | None = None
    lists: ListCounts | None = None
    # A table of costs, laid out as `confusion` is.
    costs: list[list[float]] | None = None
    # Whether a row is positive when its score is at or below a cut-off.
    lower_is_positive: bool = False
    curves: dict[str, dict[str, Floats]] = field(default_factory=dict)


@dataclass(frozen=True)
class LevelScores:
    """The evaluation of the rows at one level of `--by`."""

    level: str
    rows: int
    models: dict[str, Scores]
    comparisons: list[Comparison]
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class EvaluateResult(Result):
    """Predictions made anywhere, judged against the truth."""

    kind: Literal["evaluate"] = "evaluate"
    task: Task
    rows: int
    positive: str | None
    models: dict[str, Scores]
    comparisons: list[Comparison]
    by: list[LevelScores]
    requirements: list[Requirement]
    # The costs of a false negative and a false positive, under `fn` and `fp`.
    cost: dict[str, float] | None = None
    # The metrics that were asked for, in order, and which way each is better.
    metrics: dict[str, Literal["higher", "lower"]] = field(default_factory=dict)
    # With features; and with a model.
    diagnosis: ErrorAnalysis | None = None
    explanation: Explanation | None = None

    @property
    def key_metrics(self) -> list[str]:
        """Those that a short table shows."""
        return list(dict.fromkeys([*self.metrics, *self.task.key_metrics]))
