"""One model's predictions beside the truth, already checked."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.decisions import decided_classes
from foldwise.core.tasks import Task

Form = Literal["values", "labels", "scores", "probabilities"]

DEFAULT_THRESHOLD = 0.5
GROUP_WEIGHTINGS = ("rows", "positives", "equal")


@dataclass(frozen=True)
class Sample:
    """Rows with no missing value and a positive weight.

    `y` holds a regression's values, 1.0 for the positive class and 0.0 for the other, or class positions. `prediction`
    holds values, binary scores, or a row of probabilities for each row; with `form="labels"` it is coded as `y` is.
    A `threshold` of NaN means that the scores have none.
    """

    task: Task
    y: Floats
    prediction: Floats
    weight: Floats | None = None
    group: Ints | None = None
    # One of GROUP_WEIGHTINGS, or each row's part in its group's weight.
    group_weight: str | Floats = "rows"
    threshold: float = DEFAULT_THRESHOLD
    beta: float = 1.0
    n_features: int | None = None
    lower_is_positive: bool = False
    # Where rows were predicted more than once or by several models, the occasion of each. A group has a list for each.
    draw: Ints | None = None
    # Each row's class, coded as `y` is, from a model that decides in its own way.
    decided: Ints | None = None
    # Each class's place in the user's order, and the cost of each decision with the truth in rows, both by code.
    # Among several classes, `costs` give a row the class of least expected cost.
    grades: Floats | None = None
    costs: Floats | None = None
    # Where `y` and `prediction` are totals, what each row's rate was multiplied by. No metric reads it.
    exposure: Floats | None = None
    # The next three are read from the rows unless given. A part of a larger table is given the whole table's.
    form: Form | None = None
    n_classes: int | None = None
    # A regression's mean target and mean residual.
    centre: tuple[float, float] | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints | slice) -> "Sample":
        """The same predictions for `rows` only."""
        names = ("y", "prediction", "weight", "group", "group_weight", "draw", "decided", "exposure")
        columns = {name: getattr(self, name) for name in names}
        parts: dict[str, Any] = {name: held[rows] for name, held in columns.items() if isinstance(held, np.ndarray)}
        return replace(self, **parts)

    def prediction_form(self) -> Form:
        """What the predictions are. Binary scores are probabilities if all lie in [0, 1]."""
        if self.form is not None:
            return self.form
        if not self.task.has_classes:
            return "values"
        inside = self.prediction.min(initial=0.0) >= 0 and self.prediction.max(initial=1.0) <= 1
        return "probabilities" if inside else "scores"

    def class_count(self) -> int:
        """How many classes `y` is coded among."""
        if self.task.has_positive:
            return 2
        if self.prediction.ndim == 2:
            return int(self.prediction.shape[1])
        return self.n_classes or int(max(self.y.max(initial=0), self.prediction.max(initial=0))) + 1

    def oriented(self, scores: Any) -> Any:
        """Scores or thresholds turned so that higher is more positive. Turning them twice gives them back."""
        return 0.0 - scores if self.lower_is_positive else scores

    def probabilities(self) -> Floats:
        """The prediction as losses take it: where lower is positive, a score is the other class's probability."""
        return 1.0 - self.prediction if self.lower_is_positive else self.prediction

    def predicted_classes(self) -> Ints:
        """The class that each row is given, coded as `y` is."""
        if self.form == "labels":
            return self.prediction.astype(np.intp)
        if self.decided is not None:
            return self.decided
        return decided_classes(self.oriented(self.prediction), self.oriented(self.threshold), self.costs)
