"""What can be asked of `select`, checked before any row is read."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from itertools import islice
from typing import Annotated, Any

from foldwise.core.errors import InputError
from foldwise.core.options import kinds, scorecard, shared
from foldwise.core.options.declaration import Kind, Option
from foldwise.core.options.kinds import COLUMN, SWITCH, above_zero, as_given, items, number, one_of, refusal, whole
from foldwise.core.options.values import finite_number, names
from foldwise.core.words import quoted, say

LEAST_EFFORT, MOST_EFFORT = 0.01, 100
MOST_REPEATS = 100
MOST_DEGREE = 100
MOST_ALPHAS = 1000
MOST_LISTED_FOLDS = 10_000
SIGNS: dict[str | float, str] = {"+": "+", "-": "-", 1: "+", -1: "-"}


def _degrees(name: str, value: Any) -> tuple[int, ...]:
    """
    >>> _degrees("degree", "1:3,8"), _degrees("degree", range(1, 3)), _degrees("degree", 2)
    ((1, 2, 3, 8), (1, 2), (2,))
    """
    found: set[int] = set()
    for item in items(name, value):
        ends = [
            whole(1, MOST_DEGREE).check(name, end) for end in (item.split(":") if isinstance(item, str) else [item])
        ]
        if len(ends) > 2 or ends[0] > ends[-1]:
            raise refusal(name, item, say("options.rule.range"))
        found.update(range(ends[0], ends[-1] + 1))
    return tuple(sorted(found))


def _alphas(name: str, value: Any) -> tuple[float, ...]:
    """Largest first."""
    found = {number(low=0).check(name, item) for item in items(name, value)}
    if len(found) > MOST_ALPHAS:
        raise InputError(say("options.too_many_alphas", count=len(found), most=MOST_ALPHAS))
    return tuple(sorted(found, reverse=True))


def _loss(name: str, value: Any) -> str:
    from foldwise.core.losses import find_loss  # Imports NumPy, which the help must not wait for.

    return find_loss(value).name


def _folds(name: str, value: Any) -> Any:
    """A number of folds, "loo", "holdout", a scikit-learn splitter, or pairs of training and validation rows."""
    if type(value).__name__ == "LeaveOneOut":
        return "loo"
    if not isinstance(value, str | bytes | type) and hasattr(value, "split"):
        return value
    if isinstance(value, Iterator | list | tuple):
        return list(islice(value, MOST_LISTED_FOLDS + 1))
    word = re.sub(r"[-_ ]", "", str(value).lower())
    if word in ("loo", "leaveoneout", "holdout"):
        return "holdout" if word == "holdout" else "loo"
    count = finite_number(value)
    if count is None or not count.is_integer() or count < 2:
        raise refusal(name, value, say("options.rule.cv"))
    return int(count)


def _table_or_pair(name: str, value: Any) -> Any:
    """A list of features and target becomes a tuple; a list of rows stays a table."""
    is_pair = isinstance(value, list) and len(value) == 2 and len(getattr(value[0], "shape", ())) == 2
    return tuple(value) if is_pair else value


def _one_name(name: str, value: Any) -> str:
    if not isinstance(value, str) and (not isinstance(value, list | tuple) or len(value) != 1):
        raise refusal(name, value, say("traps.one_column"))
    return value if isinstance(value, str) else str(value[0])


def _expressions(name: str, value: Any) -> tuple[str, ...]:
    """Each as NAME=EXPRESSION. The expressions themselves are checked with the table.

    >>> _expressions("derive", {"area": "w*d"}), _expressions("derive", ' "is new" = age=0 ')
    (('area=w*d',), ('is new=age=0',))
    """
    if isinstance(value, Mapping):
        value = [
            f"{key}={text}" if isinstance(text, str) and "=" not in str(key) else key for key, text in value.items()
        ]
    found: dict[str, str] = {}
    for item in value if isinstance(value, list | tuple) else [value]:
        column, _, text = (part.strip() for part in str(item).partition("="))
        if not isinstance(item, str) or not (column := column.strip('"')) or not text or column[-1] in "<>!":
            raise InputError(say("derive.shape", given=quoted(item)))
        if column in found:
            raise InputError(say("derive.twice", name=quoted(column)))
        found[column] = text
    return tuple(f"{column}={text}" for column, text in found.items())


def _signs(name: str, value: Any) -> dict[str, str] | None:
    """Each column's + or -. The columns themselves are checked with the table.

    >>> _signs("monotone", 'Income=-, "Debt, net"=+'), _signs("monotone", {"Age": -1})
    ({'Income': '-', 'Debt, net': '+'}, {'Age': '-'})
    """
    listed = re.findall(r'(?:"[^"]*"|[^,])+', value) if isinstance(value, str) else value
    if isinstance(listed, list | tuple):
        pairs = [(item, *str(item).rpartition("=")[::2]) for item in listed if str(item).strip()]
    elif isinstance(value, Mapping):
        pairs = [(f"{column}={sign}", str(column), sign) for column, sign in value.items()]
    else:
        pairs = [(value, "", "")]
    found: dict[str, str] = {}
    for given, spelt, typed in pairs:
        column, sign = spelt.strip().strip('"'), SIGNS.get(finite_number(typed) or str(typed).strip())
        if not column or sign is None:
            raise InputError(say("monotone.shape", given=quoted(given)))
        if found.setdefault(column, sign) != sign:
            raise InputError(say("monotone.both_ways", column=quoted(column)))
    return found or None


FOLDS = Kind(_folds, "K|loo|holdout")
MODELS = Kind(lambda name, value: value, "A,B", "joined")
ESTIMATORS = Kind(lambda name, value: names(value), "MODULE:NAME", "each")


@dataclass(frozen=True)
class SelectOptions(shared.TargetOptions):
    """`data` is a path, a pandas or Polars frame, an Arrow table or an array. Wherever a column is named, an array may
    stand instead. The other arguments are the flags of `foldwise select`, and take their text or Python values.

    `models` is a list of family names, or a dict that also holds scikit-learn estimators and `Search`es under names of
    your own. `test` is a table like `data`, or a pair of features and target. `cv` also takes a scikit-learn
    splitter, or pairs of training and validation rows. `split_from` also takes a study, and `derive`, `monotone`,
    `edges` and `special` a dict.
    """

    verb = "select"

    data: Annotated[Any, Option(kinds.TABLE, "columns", argument=True)]
    target: shared.Target
    _: KW_ONLY
    task: shared.TaskName = None
    positive: shared.Positive = None
    classes: shared.ClassOrder = None
    features: shared.Columns = None
    drop: shared.Columns = None
    categorical: shared.Columns = None
    text: shared.Columns = None
    weight: shared.Column = None
    exposure: shared.Column = None
    group: shared.Column = None
    time: shared.Column = None
    id: shared.Column = None
    by: shared.Column = None
    derive: Annotated[Any, Option(Kind(_expressions, "NAME=SQL", "each"), "columns")] = None

    models: Annotated[Any, Option(MODELS, "candidates")] = None
    estimator: Annotated[shared.Names, Option(ESTIMATORS, "candidates")] = None
    degree: Annotated[Any, Option(Kind(_degrees, "1:10|1,2,5", "joined"), "candidates")] = None
    alpha: Annotated[Any, Option(Kind(_alphas, "0.1,1", "joined"), "candidates")] = None
    l1_ratio: Annotated[float | None, Option(number(0, 1, "R"), "candidates")] = None
    loss: Annotated[str | None, Option(Kind(_loss, "NAME"), "candidates")] = None
    power: Annotated[float | None, Option(number(1, 2, "P"), "candidates")] = None
    quantile: Annotated[float | None, Option(number(0, 1, "Q"), "candidates")] = None
    transform: Annotated[str | None, Option(one_of(("log",)), "candidates")] = None
    monotone: Annotated[Any, Option(Kind(_signs, "A=+,B=-", "joined"), "candidates")] = None
    points: Annotated[Any, Option(scorecard.POINTS, "candidates")] = None
    edges: Annotated[Any, Option(scorecard.EDGES, "candidates")] = None
    special: Annotated[Any, Option(scorecard.SPECIAL, "candidates")] = None

    cv: Annotated[Any, Option(FOLDS, "splits")] = None
    repeats: Annotated[int, Option(whole(1, MOST_REPEATS), "splits")] = 1
    fold_column: Annotated[Any, Option(COLUMN, "splits")] = None
    nested: Annotated[bool, Option(SWITCH, "splits")] = False
    gap: Annotated[int, Option(whole(0, 10**9), "splits")] = 0
    test_size: Annotated[float | None, Option(number(0, 0.95, "SHARE"), "splits")] = None
    test: Annotated[Any, Option(Kind(_table_or_pair, "FILE", holds_rows=True), "splits")] = None
    split_from: Annotated[Any, Option(as_given("RUN"), "splits")] = None
    refit: Annotated[bool, Option(SWITCH, "splits")] = False

    metric: Annotated[Any, Option(as_given("NAME"), "judging")] = None
    rule: Annotated[str, Option(one_of(("best", "one-se")), "judging")] = "best"
    baseline: Annotated[float | None, Option(number(shape="VALUE"), "judging")] = None
    champion: Annotated[Any, Option(COLUMN, "judging")] = None
    reversed: Annotated[shared.Names, Option(Kind(_one_name, "COL", "once"), "judging")] = None
    threshold: Annotated[float | None, Option(number(0, 1, "T"), "judging")] = None
    cost: shared.Cost = None
    flag_rate: shared.FlagRate = None
    calibrate: Annotated[bool, Option(SWITCH, "judging")] = False
    base_rate: Annotated[float | None, Option(kinds.share(), "judging")] = None
    beta: Annotated[float, Option(kinds.BETA, "judging")] = 1.0
    group_weight: shared.GroupWeight = "rows"
    diagnose: Annotated[bool, Option(SWITCH, "judging")] = True

    effort: Annotated[float, Option(number(LEAST_EFFORT, MOST_EFFORT, "MULTIPLE"), "running")] = 1.0
    budget: Annotated[float | None, Option(above_zero(shape="SECONDS"), "running")] = None
    seed: shared.Seed = 0
    jobs: shared.Jobs = None
    scheduler: shared.Scheduler = None

    @property
    def has_test_rows(self) -> bool:
        return self.test is not None or self.test_size != 0

    @property
    def expressions(self) -> dict[str, str]:
        """Those of `derive`, by name."""
        return dict(item.split("=", 1) for item in self.derive or ())

    @property
    def lists_folds(self) -> bool:
        """Whether `cv` is a splitter, or pairs of rows."""
        return not isinstance(self.cv, int | str | None)

    def check_together(self) -> None:
        shared.check_decisions(self.task, self.classes, self.flag_rate, self.threshold)
        if self.champion is None:
            object.__setattr__(self, "champion", self.reversed)
        elif self.reversed and isinstance(self.champion, str):
            spellings = {"".join(str(name).casefold().split()) for name in (self.champion, self.reversed)}
            if len(spellings) > 1:
                raise InputError(say("traps.reversed_not_champion", column=self.reversed, champion=self.champion))
        timed, repeated = self.time is not None, self.repeats > 1
        by_rows = isinstance(self.group_weight, str) and self.group_weight == "rows"
        clashes = [
            (self.exposure is not None and self.transform is not None, "--exposure", "--transform", "exposure"),
            (timed and self.cv == "loo", "--time", "--cv loo", "time"),
            (timed and repeated, "--time", "--repeats", "time"),
            (repeated and self.lists_folds, "--repeats", "cv=", "listed"),
            (repeated and isinstance(self.cv, str), "--repeats", f"--cv {self.cv}", "repeats"),
            (self.test is not None and self.test_size is not None, "--test", "--test-size", "test"),
            (self.champion is not None and not self.has_test_rows, "--champion", "--test-size 0", "champion"),
        ]
        for clash, first, second, why in clashes:
            if clash:
                raise InputError(say("options.clash", first=first, second=second, why=say(f"options.why.{why}")))
        needs = [
            (self.gap > 0 and not timed and self.split_from is None, "--gap", "--time"),
            (not by_rows and self.group is None, "--group-weight", "--group"),
        ]
        for lacking, first, second in needs:
            if lacking:
                raise InputError(say("options.needs", first=first, second=second))
