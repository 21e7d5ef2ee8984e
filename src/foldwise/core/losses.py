"""What a fit minimises. Each loss is a value that knows all that the solvers, the trees and the blend need of it.

`y` holds a regression's values, 1.0 for the positive class, or class positions. `p` holds predicted values, the
positive class's probability, or a row of probabilities for each row.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from enum import Enum, auto
from numbers import Real
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.tasks import Task
from foldwise.core.words import Text, listing, say

LEAST_PROBABILITY = 1e-15
# Under the log link a score is held within this, so that a prediction and its square are finite and above 0.
LARGEST_LOGARITHM = 300.0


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


def deviance(y: Floats, p: Floats, power: float) -> Floats:
    """The Tweedie deviance for a power of 1 (Poisson), 2 (gamma), between or above. NaN where it is undefined.

    >>> deviance(np.array([0.0, 2.0, 0.0, 1.0]), np.array([1.5, 2.0, 0.0, -1.0]), 1).tolist()
    [3.0, 0.0, 0.0, nan]
    """
    with np.errstate(all="ignore"):
        # In terms of ln(y / p), so that neither a close prediction nor a power near 1 or 2 cancels its digits.
        y, p = np.broadcast_arrays(y, p)
        ratio = y / p
        gap = np.log(ratio)
        if power in (1, 2):
            half = ratio * gap - (ratio - 1) if power == 1 else (ratio - 1) - gap
        else:
            half = ratio * np.expm1((1 - power) * gap) / (1 - power) - np.expm1((2 - power) * gap) / (2 - power)
        half[y == 0] = 1 / (2 - power) if power < 2 else np.nan
        if power != 2:
            half *= p if power == 1 else p ** (2 - power)
        half[(y < 0) | (p < 0)] = np.nan
        return np.asarray(np.multiply(np.maximum(half, 0, out=half), 2, out=half))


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


def _exponential(score: Floats) -> Floats:
    return np.asarray(np.exp(np.clip(score, -LARGEST_LOGARITHM, LARGEST_LOGARITHM)))


IDENTITY = Link("identity", np.asarray, np.asarray)
LOGIT = Link("logit", _log_odds, _probabilities)
LOGARITHM = Link("log", np.log, _exponential)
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
    """A row's cost is `scale` times its loss. A fit minimises the weighted mean cost, plus any penalty.

    A loss's fields are its parameters, which users give under the same names.
    """

    name: ClassVar[str]
    shape: ClassVar[Shape] = Shape.SMOOTH
    tasks: ClassVar[tuple[Task, ...]] = (Task.REGRESSION,)
    link: ClassVar[Link] = IDENTITY
    scale: ClassVar[float] = 1.0
    # The metric that chooses when the user names none; None leaves that to the task.
    metric: ClassVar[str | None] = None
    # scikit-learn's criterion for a forest's splits.
    forest_criterion: ClassVar[str] = "squared_error"

    @property
    def parameters(self) -> dict[str, float]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def degree(self) -> float | None:
        """The k in `loss(e y, e p) = eᵏ loss(y, p)`. None for a loss that takes no exposure.

        Predicting a total as exposure times a rate is therefore a fit to the rates, with weights of exposureᵏ.
        """
        return None

    @property
    def least(self) -> float:
        """The lower end of the targets that the loss admits."""
        return -np.inf

    @property
    def admitted(self) -> Text:
        """The targets that `admits` accepts, within a sentence."""
        return say("losses.admits.some")

    def given(self, **parameters: Any) -> Self:
        """The loss with those of the parameters that are not None."""
        values = {name: value for name, value in parameters.items() if value is not None}
        for name, value in values.items():
            if name not in self.parameters:
                owners = [loss.name for loss in LOSSES.values() if name in loss.parameters]
                raise InputError(say("losses.foreign_parameter", name=name, loss=self.name, owners=listing(owners)))
            if not isinstance(value, Real) or not replace(self, **{name: float(value)}).can_be_fitted():
                raise InputError(say(f"losses.bad_{name}", value=value))
        return replace(self, **{name: float(value) for name, value in values.items()})

    def can_be_fitted(self) -> bool:
        """Whether its parameters are in their range."""
        return True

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


class Kinked(Loss):
    """`steepness * (|y - p| + tilt * (y - p))`, which fits the quantile `(1 + tilt) / 2`."""

    shape = Shape.KINKED
    forest_criterion = "absolute_error"
    steepness: ClassVar[float] = 1.0

    @property
    def share_below(self) -> float:
        """The share of targets that a good fit leaves below it."""
        return 0.5

    @property
    def tilt(self) -> float:
        return 2 * self.share_below - 1

    def gradient(self, y: Floats, score: Floats) -> Floats:
        return np.asarray(self.steepness * (np.sign(score - y) - self.tilt))

    def curvature(self, y: Floats, score: Floats) -> Floats:
        return np.zeros_like(score)

    def best_constant(self, y: Floats, weight: Floats | None, n_classes: int = 0) -> Floats:
        # Where the share ends in a gap between two targets, the answer is the gap's middle.
        sides = (y, self.share_below), (-y, 1 - self.share_below)
        below, above = (np.quantile(values, share, weights=weight, method="inverted_cdf") for values, share in sides)
        return np.array([(below - above) / 2])

    def typical_curvature(self, y: Floats, weight: Floats | None, error_variance: float) -> float:
        # That of the parabola through a typical error. Away from the median, fewer rows lie near the fit.
        return float(self.steepness * np.sqrt((1 - self.tilt**2) / error_variance))


@declared
class Absolute(Kinked):
    """Least absolute deviations, which fits the median."""

    name = "absolute"

    def rows(self, y: Floats, p: Floats) -> Floats:
        return absolute_loss(y, p)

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


class Deviance(Loss):
    """The deviance of a target whose variance grows as its mean to a `power`. It fits the mean, under a log link."""

    link = LOGARITHM
    scale = 0.5
    # It never makes a leaf of zeros alone, whose deviance on new rows would be infinite.
    forest_criterion = "poisson"
    power: float

    @property
    def degree(self) -> float:
        return 2 - self.power

    @property
    def least(self) -> float:
        return 0.0

    @property
    def admitted(self) -> Text:
        return say("losses.admits.from_zero" if self.power < 2 else "losses.admits.above_zero")

    def admits(self, y: Floats) -> Bools:
        return y >= 0 if self.power < 2 else y > 0

    def rows(self, y: Floats, p: Floats) -> Floats:
        return deviance(y, p, self.power)

    def gradient(self, y: Floats, score: Floats) -> Floats:
        mean = self.link.prediction(score)
        return np.asarray((mean - y) * mean ** (1 - self.power))

    def curvature(self, y: Floats, score: Floats) -> Floats:
        mean = self.link.prediction(score)
        return np.asarray(((2 - self.power) * mean + (self.power - 1) * y) * mean ** (1 - self.power))

    def tree_objective(self, n_classes: int) -> dict[str, Any]:
        if self.power in (1, 2):
            return {"objective": "poisson" if self.power == 1 else "gamma"}
        return {"objective": "tweedie", "tweedie_variance_power": self.power}


@declared
class Poisson(Deviance):
    """For counts, which are 0 or more. It fits the mean."""

    name = "poisson"
    metric = "poisson_deviance"
    power = 1.0


@declared
class Gamma(Deviance):
    """For amounts above 0 whose errors are in proportion to them. It fits the mean."""

    name = "gamma"
    metric = "gamma_deviance"
    power = 2.0


@declared
@dataclass(frozen=True)
class Tweedie(Deviance):
    """For amounts that are often exactly 0, and never below. It fits the mean."""

    name = "tweedie"
    metric = "tweedie_deviance"
    power: float = 1.5

    def can_be_fitted(self) -> bool:
        return 1 <= self.power <= 2  # Elsewhere it is not convex in the score.


@declared
@dataclass(frozen=True)
class Quantile(Kinked):
    """The pinball loss, which fits a quantile. For where too low and too high cost differently."""

    name = "quantile"
    metric = "pinball"
    steepness = 0.5
    forest_criterion = "squared_error"  # For the splits alone: the leaves are then given their quantiles.
    quantile: float = 0.5

    @property
    def share_below(self) -> float:
        return self.quantile

    @property
    def degree(self) -> float:
        return 1.0

    def can_be_fitted(self) -> bool:
        return 0 < self.quantile < 1

    def rows(self, y: Floats, p: Floats) -> Floats:
        return np.asarray(np.maximum(self.quantile * (y - p), (self.quantile - 1) * (y - p)) + 0.0)

    def tree_objective(self, n_classes: int) -> dict[str, Any]:
        return {"objective": "quantile", "alpha": self.quantile}


def exposure_degree(loss: Loss) -> float:
    """`loss.degree`, or the refusal of an exposure."""
    if loss.degree is None:
        owners = [other.name for other in LOSSES.values() if other.degree is not None]
        raise InputError(say("losses.no_exposure", loss=loss.name, owners=listing(owners)))
    return loss.degree


SQUARED, ABSOLUTE, LOG = Squared(), Absolute(), Log()
POISSON, GAMMA, TWEEDIE, QUANTILE = Poisson(), Gamma(), Tweedie(), Quantile()
