"""The kinds of target. The command's help reads this, so it imports no NumPy."""

from enum import StrEnum
from typing import TYPE_CHECKING, Self

from foldwise.core.words import Text, say

if TYPE_CHECKING:
    from foldwise.core.arrays import Floats, Ints

_OF_SEVERAL_CLASSES = ("mean_cost", "accuracy", "weighted_kappa", "macro_f1", "log_loss", "auc")


class Task(StrEnum):
    """A kind of target, and the shape of its predictions. It is also its own name, as the JSON spells it.

    A regression predicts a value for each row, a binary task the positive class's score, and a multiclass task a row of
    probabilities. `y` holds values, 1.0 for the positive class and 0.0 for the other, or positions among the classes.

    >>> Task("binary").has_positive, Task.of_classes(3).default_metric
    (True, 'log_loss')
    """

    default_loss: str
    default_metric: str
    # The one metric that stands for an evaluation, and those that a short table shows.
    headline_metric: str
    key_metrics: tuple[str, ...]

    BINARY = "binary", "log", "log_loss", "auc", ("gauc", "auc", "ks", "log_loss", "accuracy", "precision", "recall")
    MULTICLASS = "multiclass", "log", "log_loss", "accuracy", _OF_SEVERAL_CLASSES
    REGRESSION = "regression", "squared", "mse", "rmse", ("rmse", "mae", "r2", "mse")

    def __new__(
        cls, name: str, loss: str = "", metric: str = "", headline: str = "", keys: tuple[str, ...] = ()
    ) -> Self:
        task = str.__new__(cls, name)
        task._value_ = name
        task.default_loss, task.default_metric, task.headline_metric, task.key_metrics = loss, metric, headline, keys
        return task

    def __repr__(self) -> str:
        return repr(self.value)

    @classmethod
    def of_classes(cls, count: int) -> "Task":
        """The task of a target with so many classes; a regression has none."""
        return cls.REGRESSION if count == 0 else cls.BINARY if count == 2 else cls.MULTICLASS

    @property
    def has_classes(self) -> bool:
        return self is not Task.REGRESSION

    @property
    def has_positive(self) -> bool:
        """Whether one class is the positive one, so that one score and a cut-off decide a row."""
        return self is Task.BINARY

    @property
    def column_per_class(self) -> bool:
        """Whether a prediction has a column for each class."""
        return self is Task.MULTICLASS

    @property
    def label(self) -> Text:
        """Its name within a sentence."""
        return say(f"metrics.task.{self}")

    def fold_strata(self, y: "Floats") -> "Ints":
        """What folds are balanced by. A regression's are not, since folds made alike would halve `se`."""
        return (y * self.has_classes).astype("int64")

    def outcomes(self, y: "Floats", n_classes: int) -> "Floats":
        """The target in the shape of a prediction: what a perfect model would predict."""
        return (y[:, None] == list(range(n_classes))).astype("float64") if self.column_per_class else y
