"""What can be asked of `select`, checked before any row is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

from foldwise.core.errors import InputError
from foldwise.core.tasks import Task
from foldwise.core.words import say
from foldwise.data.options import byte_size, costs, names
from foldwise.metrics.registry import find_metric
from foldwise.workflows.select import parsing
from foldwise.workflows.select.parsing import flag

MOST_REPEATS = 100

PARSERS: dict[str, Callable[[Any], Any]] = {
    "task": lambda name: Task(parsing.one_of("task", name, tuple(Task))),
    "features": names,
    "drop": names,
    "categorical": names,
    "degree": parsing.degrees,
    "alpha": parsing.alphas,
    "l1_ratio": partial(parsing.number, "l1_ratio", low=0, high=1),
    "loss": partial(parsing.one_of, "loss", allowed=("squared", "absolute", "log")),
    "metric": lambda name: find_metric(str(name)).name,
    "cv": parsing.cross_validation,
    "repeats": partial(parsing.whole, "repeats", low=1, high=MOST_REPEATS),
    "gap": partial(parsing.whole, "gap", low=0, high=10**9),
    "test_size": partial(parsing.number, "test_size", low=0, high=0.95),
    "test": parsing.table_or_pair,
    "baseline": partial(parsing.number, "baseline"),
    "rule": partial(parsing.one_of, "rule", allowed=("best", "one-se")),
    "threshold": partial(parsing.number, "threshold", low=0, high=1),
    "cost": costs,
    "beta": partial(parsing.positive_number, "beta"),
    "budget": partial(parsing.positive_number, "budget"),
    "seed": partial(parsing.whole, "seed", low=0, high=2**32 - 1),
    "jobs": lambda jobs: None if str(jobs) == "-1" else parsing.whole("jobs", jobs, 1, 10**6),
    "memory": byte_size,
    **{name: partial(parsing.switch, name) for name in ("nested", "refit", "diagnose")},
}


@dataclass(frozen=True)
class SelectOptions:
    """`data` is a path, a pandas or Polars frame, an Arrow table or an array. Wherever a column is named, an array may
    stand instead. The other arguments are the flags of `foldwise select`, and take their text or Python values.

    `models` is a list of family names, or a dict that also holds scikit-learn estimators and `Search`es under names of
    your own. `test` is a table like `data`, or a pair of features and target.
    """

    data: Any
    target: Any
    _: KW_ONLY
    task: Task | None = None
    positive: Any = None
    features: Sequence[str] | None = None
    drop: Sequence[str] | None = None
    categorical: Sequence[str] | None = None
    weight: Any = None
    group: Any = None
    time: Any = None
    models: Any = None
    estimator: Sequence[str] | None = None
    degree: Any = None
    alpha: Any = None
    l1_ratio: float | None = None
    loss: str | None = None
    metric: str | None = None
    cv: Any = None
    repeats: int = 1
    fold_column: Any = None
    nested: bool = False
    gap: int = 0
    test_size: float | None = None
    test: Any = None
    refit: bool = False
    baseline: float | None = None
    champion: Any = None
    rule: str = "best"
    threshold: float | None = None
    cost: Mapping[str, float] | str | None = None
    beta: float = 1.0
    group_weight: Any = "rows"
    diagnose: bool = True
    budget: float | None = None
    seed: int = 0
    jobs: int | None = None
    scheduler: Any = None
    encoding: str | None = None
    sheet: str | None = None
    na: Sequence[Any] = ()
    memory: int | str | None = None

    def __post_init__(self) -> None:
        for name, parse in PARSERS.items():
            value = getattr(self, name)
            object.__setattr__(self, name, getattr(SelectOptions, name) if value is None else parse(value))
        self._refuse_clashes()

    @property
    def has_test_rows(self) -> bool:
        return self.test is not None or self.test_size != 0

    def _refuse_clashes(self) -> None:
        timed, given, repeated = self.time is not None, self.fold_column is not None, self.repeats > 1
        by_rows = isinstance(self.group_weight, str) and self.group_weight == "rows"
        clashes = [
            (timed and self.cv == "loo", "--time", "--cv loo", "time"),
            (timed and repeated, "--time", "--repeats", "time"),
            (timed and given, "--time", "--fold-column", "time"),
            (given and self.cv is not None, "--fold-column", "--cv", "given"),
            (given and repeated, "--fold-column", "--repeats", "given"),
            (repeated and isinstance(self.cv, str), "--repeats", f"--cv {self.cv}", "repeats"),
            (self.test is not None and self.test_size is not None, "--test", "--test-size", "test"),
            (self.champion is not None and not self.has_test_rows, "--champion", "--test-size 0", "champion"),
        ]
        for clash, first, second, why in clashes:
            if clash:
                raise InputError(say("select.clash", first=first, second=second, why=say(f"select.why.{why}")))
        needs = [
            (self.gap > 0 and not timed, flag("gap"), "--time"),
            (self.metric == "gauc" and self.group is None, "--metric gauc", "--group"),
            (not by_rows and self.group is None, flag("group_weight"), "--group"),
        ]
        for lacking, first, second in needs:
            if lacking:
                raise InputError(say("select.needs", first=first, second=second))
