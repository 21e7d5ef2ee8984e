"""What `evaluate` is asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, get_args

from foldwise.core.errors import InputError
from foldwise.core.tasks import Task
from foldwise.core.words import say
from foldwise.data.options import byte_size, conditions, costs, names
from foldwise.data.reader import Reading
from foldwise.metrics.registry import find_metric
from foldwise.metrics.settings import checked_settings, flag

Role = Literal["score", "pred", "proba"]

# What each option needs, to mean anything.
ONLY_FOR = {
    "positive": Task.BINARY,
    "beta": Task.BINARY,
    "threshold": "binary_scores",
    "bins": "binary_scores",
    "cost": "binary_scores",
    "group_weight": "binary_scores",
    "n_features": Task.REGRESSION,
}


@dataclass(frozen=True)
class EvaluateOptions:
    """`data` is a path, a frame or an Arrow table, and `target` names the truth in it. An array may stand wherever a
    column is named, and then `data` may be left out.

    Give one of `score` (binary scores), `pred` (labels or values) and `proba` (one model's probabilities, a column a
    class). The first two take several columns, or a dict of arrays, and every two are compared.

    `positive` names the positive class where it is not evident. A row is predicted positive when its score reaches
    `threshold` (0.5 for probabilities), from above or, with `lower_is_positive`, from below. `beta` (1) is F-beta's,
    `bins` (10) the gains table's, and `n_features` adjusted R²'s. `cost`, such as "fn=5,fp=1", adds the cut-off of
    least cost. Rows of one `group` are resampled together, and give GAUC, weighted by `group_weight`: "rows" (the
    default), "positives", "equal" or a column. `by` repeats the result for each level of a column. `require` holds
    conditions such as "auc.low>=0.8".

    Files that do not fit in `memory` are read in parts, with the same result; with `scheduler`, a Dask cluster's
    workers summarise the parts.
    """

    data: Any = None
    target: Any = None
    _: KW_ONLY
    score: Any = None
    pred: Any = None
    proba: Any = None
    task: Task | None = None
    positive: Any = None
    lower_is_positive: bool = False
    threshold: float | None = None
    beta: float | None = None
    bins: int | None = None
    weight: Any = None
    group: Any = None
    group_weight: Any = None
    by: Any = None
    n_features: int | None = None
    cost: str | Mapping[str, float] | None = None
    require: str | Sequence[str] | None = None
    seed: int = 0
    encoding: str | None = None
    sheet: str | None = None
    na: str | float | Sequence[str | float] | None = None
    memory: str | int | None = None
    scheduler: Any = None

    def __post_init__(self) -> None:
        if self.target is None:
            raise InputError(say("evaluate.no_target"))
        if sum(getattr(self, role) is not None for role in get_args(Role)) != 1:
            raise InputError(say("evaluate.one_role"))
        if self.task is not None and self.task not in tuple(Task):
            raise InputError(say("evaluate.bad_task", task=self.task))
        object.__setattr__(self, "task", self.task and Task(self.task))
        if self.task and not {"score": self.task.has_positive, "proba": self.task.has_classes, "pred": True}[self.role]:
            raise InputError(say("evaluate.role_for_task", role=self.role, task=self.task.label))
        if self.lower_is_positive and self.role != "score":
            raise InputError(say("evaluate.needs", option="--lower-is-positive", other="--score"))
        if self.group_weight is not None and self.group is None:
            raise InputError(say("evaluate.needs", option="--group-weight", other="--group"))
        for condition in conditions(self.require):
            find_metric(condition.metric, self.task)
        numbers = {name: getattr(self, name) for name in ("threshold", "beta", "bins", "n_features")}
        settled = checked_settings(**numbers, seed=self.seed or 0) | {
            "cost": None if self.cost is None else costs(self.cost),
            "require": [condition.text for condition in conditions(self.require)] or None,
            "na": list(self.reading.na) or None,
            "memory": None if self.memory is None else byte_size(self.memory),
        }
        for name, value in settled.items():
            object.__setattr__(self, name, value)

    @property
    def role(self) -> Role:
        """Which option gives the predictions."""
        return "score" if self.score is not None else "pred" if self.pred is not None else "proba"

    @property
    def reading(self) -> Reading:
        return Reading(self.encoding, self.sheet, names(self.na))

    def check_against(self, task: Task) -> None:
        """Refuse the options that would mean nothing in this task."""
        met: set[str] = {task, "binary_scores"} if task.has_positive and self.role != "pred" else {task}
        for name, need in ONLY_FOR.items():
            if getattr(self, name) is not None and need not in met:
                found = say("evaluate.need.binary_labels") if task.has_positive else task.label
                found = Task.BINARY.label if task.has_positive and need == Task.REGRESSION else found
                raise InputError(
                    say("evaluate.only_for", option=flag(name), need=say(f"evaluate.need.{need}"), found=found)
                )
