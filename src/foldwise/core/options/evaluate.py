"""What `evaluate` is asked to do."""

import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from foldwise.core.errors import InputError
from foldwise.core.options import kinds, shared
from foldwise.core.options.declaration import Kind, Option, flag
from foldwise.core.options.kinds import MOST_BINS, SWITCH, number, whole
from foldwise.core.options.values import is_cost_table
from foldwise.core.tasks import Task
from foldwise.core.words import say

# Names of columns, or arrays: which, only the table can tell.
PREDICTIONS = Kind(lambda name, value: value, "A,B", "joined")

# Which of them are metrics, only a higher layer can tell.
METRICS = Kind(lambda name, value: value if isinstance(value, Mapping) else kinds.items(name, value), "A,B", "joined")

# What tells the folder of a run of `select`.
RUN_FILES = ("result.json", "predictions.parquet")

Role = Literal["score", "pred", "proba"]

# What each option needs, to mean anything.
ONLY_FOR = {
    "positive": Task.BINARY,
    "beta": Task.BINARY,
    "threshold": "binary_scores",
    "flag_rate": "binary_scores",
    "bins": "binary_scores",
    "cost": "binary_scores",
    "group_weight": "binary_scores",
    "n_features": Task.REGRESSION,
    "power": Task.REGRESSION,
    "quantile": Task.REGRESSION,
}


@dataclass(frozen=True)
class EvaluateOptions(shared.TargetOptions):
    """`data` is a path, a frame or an Arrow table, and `target` names the truth in it. An array may stand wherever a
    column is named, and then `data` may be left out.

    Give one of `score`, `pred` and `proba`. The first two take several columns, or a dict of arrays, and every two are
    compared. Or give a fitted `model`, which is never refitted. Files that do not fit in `memory` are read in parts,
    with the same result.

    `data` may also be the folder of a run of `select`, whose test rows are then judged at its own cut-off.
    """

    verb = "evaluate"

    data: Annotated[Any, Option(kinds.TABLE.shown_as("FILE"), "columns", argument=True)] = None
    target: shared.Column = None
    _: KW_ONLY
    score: Annotated[Any, Option(PREDICTIONS, "columns")] = None
    pred: Annotated[Any, Option(PREDICTIONS, "columns")] = None
    proba: Annotated[Any, Option(PREDICTIONS.shown_as("CLASS1,CLASS2"), "columns")] = None
    model: Annotated[Any, Option(kinds.as_given(""), "columns")] = None
    features: shared.Columns = None
    task: shared.TaskName = None
    positive: shared.Positive = None
    classes: shared.ClassOrder = None
    lower_is_positive: Annotated[bool, Option(SWITCH, "columns")] = False
    reversed: shared.Columns = None
    weight: shared.Column = None
    group: shared.Column = None
    by: shared.Column = None

    metrics: Annotated[Any, Option(METRICS, "judging")] = None
    top: Annotated[Any, Option(kinds.DEPTHS, "judging")] = None
    threshold: Annotated[float | None, Option(number(shape="T"), "judging")] = None
    cost: shared.Cost = None
    flag_rate: shared.FlagRate = None
    beta: Annotated[float | None, Option(kinds.BETA, "judging")] = None
    bins: Annotated[int | None, Option(whole(1, MOST_BINS), "judging")] = None
    group_weight: shared.GroupWeight = None
    n_features: Annotated[int | None, Option(whole(0, shape="P"), "judging")] = None
    power: Annotated[float | None, Option(number(1, shape="P"), "judging")] = None
    quantile: Annotated[float | None, Option(number(0, 1, "Q"), "judging")] = None
    require: shared.Require = None

    seed: shared.Seed = 0
    scheduler: shared.Scheduler = None

    def check_together(self) -> None:
        shared.check_decisions(self.task, self.classes, self.flag_rate, self.threshold)
        if self.model is None and self.run_folder is not None and (self.target is None or self._lacks_predictions):
            return  # The run names them, and they are checked then.
        if self.target is None:
            raise InputError(say("evaluate.no_target"))
        given = [role for role in get_args(Role) if getattr(self, role) is not None]
        if self.data is None and (self.model is not None or self.features):
            raise InputError(say("outside.needs_table", flag="features=" if self.model is None else "model="))
        if self.model is None:
            self._check_predictions(given)
        elif given:
            raise InputError(say("outside.model_or_predictions", flag=f"{given[0]}="))
        elif self.lower_is_positive or self.reversed:
            first = flag("reversed" if self.reversed else "lower_is_positive")
            raise InputError(say("options.needs", first=first, second="--score"))

    @property
    def _lacks_predictions(self) -> bool:
        return all(getattr(self, role) is None for role in get_args(Role))

    @property
    def run_folder(self) -> Path | None:
        """The folder, if `data` is a saved run, its result or its table of predictions."""
        if not isinstance(self.data, str | os.PathLike):
            return None
        path = Path(os.path.expanduser(self.data))  # noqa: PTH111  Path's own raises on an unknown ~user.
        folder = path.parent if path.name in RUN_FILES else path
        return folder if all(os.access(folder / name, os.F_OK) for name in (*RUN_FILES, "model.json")) else None

    def _check_predictions(self, given: list[Role]) -> None:
        """A model's are checked too, once they stand in its place."""
        if len(given) != 1:
            raise InputError(say("evaluate.one_role"))
        task = None if self.task is None else Task(self.task)
        scored = bool(task and (task.has_positive or (self.top and not task.has_classes)))
        if task and not {"score": scored, "proba": task.has_classes, "pred": True}[self.role]:
            raise InputError(say("evaluate.role_for_task", role=self.role, task=task.label))
        if self.lower_is_positive and self.role != "score":
            raise InputError(say("options.needs", first="--lower-is-positive", second="--score"))
        if self.reversed and self.role != "score":
            raise InputError(say("options.needs", first="--reversed", second="--score"))
        if self.reversed and self.lower_is_positive:
            raise InputError(say("traps.reversed_twice"))
        if self.top and self.group is None:
            raise InputError(say("options.needs", first="--top", second="--group"))
        if self.group_weight is not None and self.group is None:
            raise InputError(say("options.needs", first="--group-weight", second="--group"))

    @property
    def role(self) -> Role:
        """Which option gives the predictions."""
        return "score" if self.score is not None else "pred" if self.pred is not None else "proba"

    def check_against(self, task: Task) -> None:
        """Refuse the options that would mean nothing in this task."""
        met: set[str] = {task, "binary_scores"} if task.has_positive and self.role != "pred" else {task}
        for name, need in ONLY_FOR.items():
            if (given := getattr(self, name)) is not None and need not in met and not is_cost_table(given):
                found = say("evaluate.need.binary_labels") if task.has_positive else task.label
                found = Task.BINARY.label if task.has_positive and need == Task.REGRESSION else found
                raise InputError(
                    say("evaluate.only_for", option=flag(name), need=say(f"evaluate.need.{need}"), found=found)
                )
