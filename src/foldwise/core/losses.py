"""What a fit minimises. Each loss is a value that knows all that the solvers, the trees and the blend need of it.

`y` holds a regression's values, 1.0 for the positive class, or class positions. `p` holds predicted values, the
positive class's probability, or a row of probabilities for each row.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar, TypeVar

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.tasks import Task
from foldwise.core.words import listing, say

LEAST_PROBABILITY = 1e-15


def predicted_classes(p: Floats, threshold: float = 0.5) -> Ints:
    """1 where the score reaches the threshold; among several classes, the first of the most probable."""
    return (p >= threshold).astype(np.intp) if p.ndim == 1 else p.argmax(axis=1)


def squared_loss(y: Floats, p: Floats) -> Floats:
    """(p - y)². For probabilities this is the Brier score, summed over the classes where each has a column.

    >>> squared_loss(np.array([0.0]), np.array([[0.5, 0.25, 0.25]]))
    array([0.375])
    """
    if p.ndim == 1:
        return np.square(p - y)
    error = p.copy()
    error[np.arange(len(y)), y.astype(np.intp)] -= 1.0
    squares: Floats = np.square(error).sum(axis=1)
    return squares


def absolute_loss(y: Floats, p: Floats) -> Floats:
    """|p - y|."""
    return np.abs(p - y)


def log_loss(y: Floats, p: Floats) -> Floats:
    """-ln of the probability given to the true class, which is taken as at least 1e-15.

    >>> log_loss(np.array([1.0, 1.0]), np.array([0.5, 0.0])).round(3)
    array([ 0.693, 34.539])
    """
    given = np.abs((1.0 - y) - p) if p.ndim == 1 else p[np.arange(len(y)), y.astype(np.intp)]
    return 0.0 - np.log(np.maximum(given, LEAST_PROBABILITY))


def zero_one_loss(y: Floats, p: Floats, threshold: float = 0.5) -> Floats:
    """1 where the predicted class is wrong."""
    return np.not_equal(predicted_classes(p, threshold), y).astype(np.float64)


@dataclass(frozen=True)
class Link:
    """A model adds its terms up to a `score`, which the link turns into a `prediction`. Saved models name it."""

    name: str
    score: Callable[[Floats], Floats]
    prediction: Callable[[Floats], Floats]


def _log_odds(p: Floats) -> Floats:
    from scipy.special import logit

    return np.asarray(logit(p) if p.ndim < 2 else np.log(p))


def _probabilities(score: Floats) -> Floats:
    from scipy.special import expit, softmax

    return np.asarray(expit(score) if score.ndim < 2 else softmax(score, axis=-1))


IDENTITY = Link("identity", np.asarray, np.asarray)
LOGIT = Link("logit", _log_odds, _probabilities)
LOGARITHM = Link("log", np.log, np.exp)
LINKS = {link.name: link for link in (IDENTITY, LOGIT, LOGARITHM)}


class Shape(Enum):
    """How a loss depends on the score, which decides how a linear model is solved under it."""

    QUADRATIC = auto()
    # Two straight lines that meet at the target.
    KINKED = auto()
    # The likelihood of classes, with a score for each where there are more than two.
    CLASS_LIKELIHOOD = auto()
    # Any other convex function of one score that has a curvature.
    SMOOTH = auto()


@dataclass(frozen=True)
class Loss(ABC):
    """A row's cost is `scale` times its loss. A fit minimises the weighted mean cost, plus any penalty."""

    name: ClassVar[str]
    shape: ClassVar[Shape] = Shape.SMOOTH
    tasks: ClassVar[tuple[Task, ...]] = (Task.REGRESSION,)
    link: ClassVar[Link] = IDENTITY
    scale: ClassVar[float] = 1.0
    # The metric that chooses when the user names none; None leaves that to the task.
    metric: ClassVar[str | None] = None
    # scikit-learn's criterion for a forest's splits.
    forest_criterion: ClassVar[str] = "squared_error"

    @abstractmethod
    def rows(self, y: Floats, p: Floats) -> Floats:
        """Each row's loss."""

    @abstractmethod
    def gradient(self, y: Floats, score: Floats) -> Floats:
        """The slope of each row's cost in its score."""

    @abstractmethod
    def curvature(self, y: Floats, score: Floats) -> Floats:
        """The slope of `gradient`."""

    @abstractmethod
    def tree_objective(self, n_classes: int) -> dict[str, Any]:
        """LightGBM's parameters for this loss."""

    def cost_and_gradient(self, y: Floats, score: Floats) -> tuple[Floats, Floats]:
        """Both at once, for a loss in which they share work. `y` broadcasts against `score`."""
        return self.scale * self.rows(y, self.link.prediction(score)), self.gradient(y, score)

    def best_constant(self, y: Floats, weight: Floats | None, n_classes: int = 0) -> Floats:
        """The best prediction that ignores the features: one number or, for more than two classes, one for each."""
        if n_classes > 2:
            counts = np.bincount(y.astype(np.int64), weight, n_classes)
            return np.asarray(counts / counts.sum())
        return np.array([np.average(y, weights=weight)])

    def admits(self, y: Floats) -> Bools:
        """Whether the loss is defined for each target."""
        return np.ones(len(y), dtype=np.bool_)

    def typical_curvature(self, y: Floats, weight: Floats | None, error_variance: float) -> float:
        """The mean cost's curvature near a fit whose errors have this variance."""
        score = self.link.score(self.best_constant(y, weight))
        return float(np.average(self.curvature(y, np.full(len(y), score[0])), weights=weight))

    def __str__(self) -> str:
        return self.name


Declared = TypeVar("Declared", bound=type[Loss])
LOSSES: dict[str, Loss] = {}


def declared(kind: Declared) -> Declared:
    """Offer the loss below under its name."""
    LOSSES[kind.name] = kind()
    return kind


def find_loss(name: object) -> Loss:
    """The loss of this name, forgiving case and spaces.

    >>> find_loss("Absolute").best_constant(np.array([1.0, 2.0, 90.0]), None)
    array([2.])
    """
    if (loss := LOSSES.get(str(name).strip().lower())) is None:
        raise InputError(say("common.unknown_loss", name=name, names=listing(LOSSES, len(LOSSES))))
    return loss


@declared
class Squared(Loss):
    """Least squares, which fits the mean."""

    name = "squared"
    shape = Shape.QUADRATIC
    scale = 0.5

    def rows(self, y: Floats, p: Floats) -> Floats:
        return squared_loss(y, p)

    def gradient(self, y: Floats, score: Floats) -> Floats:
        return score - y

    def curvature(self, y: Floats, score: Floats) -> Floats:
        return np.ones_like(score)

    def typical_curvature(self, y: Floats, weight: Floats | None, error_variance: float) -> float:
        return 1.0

    def tree_objective(self, n_classes: int) -> dict[str, Any]:
        return {"objective": "l2"}


@declared
class Absolute(Loss):
    """Least absolute deviations, which fits the median."""

    name = "absolute"
    shape = Shape.KINKED
    forest_criterion = "absolute_error"

    def rows(self, y: Floats, p: Floats) -> Floats:
        return absolute_loss(y, p)

    def gradient(self, y: Floats, score: Floats) -> Floats:
        return np.sign(score - y)

    def curvature(self, y: Floats, score: Floats) -> Floats:
        return np.zeros_like(score)

    def best_constant(self, y: Floats, weight: Floats | None, n_classes: int = 0) -> Floats:
        # Where half the weight lies on each side of a gap, the median is the gap's middle.
        below, above = (np.quantile(side * y, 0.5, weights=weight, method="inverted_cdf") for side in (1, -1))
        return np.array([(below - above) / 2])

    def typical_curvature(self, y: Floats, weight: Floats | None, error_variance: float) -> float:
        return float(1 / np.sqrt(error_variance))  # That of the parabola through a typical error.

    def tree_objective(self, n_classes: int) -> dict[str, Any]:
        return {"objective": "l1"}


@declared
class Log(Loss):
    """The log loss, which fits the classes' probabilities."""

    name = "log"
    shape = Shape.CLASS_LIKELIHOOD
    tasks = (Task.BINARY, Task.MULTICLASS)
    link = LOGIT
    forest_criterion = "gini"

    def rows(self, y: Floats, p: Floats) -> Floats:
        return log_loss(y, p)

    def gradient(self, y: Floats, score: Floats) -> Floats:
        truth = y if score.ndim == 1 else y[:, None] == np.arange(score.shape[1])
        return np.asarray(self.link.prediction(score) - truth)

    def curvature(self, y: Floats, score: Floats) -> Floats:
        p = self.link.prediction(score)
        return p * (1 - p)

    def typical_curvature(self, y: Floats, weight: Floats | None, error_variance: float) -> float:
        return error_variance  # Both are p (1 - p).

    def tree_objective(self, n_classes: int) -> dict[str, Any]:
        return {"objective": "binary"} if n_classes == 2 else {"objective": "multiclass", "num_class": n_classes}


SQUARED, ABSOLUTE, LOG = Squared(), Absolute(), Log()
