"""Every command's arguments and flags. Their help is in the catalogue, and their defaults in the options classes."""

from dataclasses import dataclass
from typing import Any, Literal

from foldwise.core.errors import InputError
from foldwise.core.words import listing, say

# A `list` is written with commas and may be repeated; `each` is repeated and never split. `off` is --no-NAME.
Kind = Literal["argument", "text", "column", "number", "count", "list", "each", "on", "off"]


@dataclass(frozen=True)
class Flag:
    """`name` is the Python option's; `shape` stands for its value in the help."""

    name: str
    shape: str = ""
    kind: Kind = "text"
    required: bool = False

    @property
    def spelling(self) -> str:
        if self.kind == "argument":
            return self.shape
        return ("--no-" if self.kind == "off" else "--") + self.name.replace("_", "-")

    def value(self, typed: Any) -> Any:
        """The option's value from what was typed."""
        if self.kind in ("number", "count"):
            try:
                return float(typed) if self.kind == "number" else int(typed)
            except ValueError:
                raise InputError(say(f"cli.not_a_{self.kind}", flag=self.spelling, given=typed)) from None
        if self.kind == "column":
            # Whoever writes --by a --by b expects both, and must not be given the last in silence.
            if len(set(typed)) > 1:
                raise InputError(say("cli.one_column", flag=self.spelling, given=listing(typed)))
            return typed[0]
        if self.kind == "list":
            return ",".join(typed)
        if self.kind == "each":
            return list(typed)
        return False if self.kind == "off" else typed


RUN = Flag("run", "RUN", "argument")
TARGET = Flag("target", "COL", "column", required=True)
TASK = Flag("task", "binary|multiclass|regression")
POSITIVE = Flag("positive", "LABEL")
CATEGORICAL = Flag("categorical", "A,B", "list")
WEIGHT = Flag("weight", "COL", "column")
GROUP = Flag("group", "COL", "column")
GROUP_WEIGHT = Flag("group_weight", "rows|positives|equal|COL")
THRESHOLD = Flag("threshold", "T", "number")
COST = Flag("cost", "fn=5,fp=1", "list")
BETA = Flag("beta", "B", "number")
BINS = Flag("bins", "N", "count")
BY = Flag("by", "COL", "column")
REQUIRE = Flag("require", "CONDITION", "each")
SEED = Flag("seed", "N", "count")
SCHEDULER = Flag("scheduler", "ADDRESS")
ENCODING = Flag("encoding", "NAME")
SHEET = Flag("sheet", "NAME")
READING = (ENCODING, SHEET, Flag("na", "CODE,CODE", "list"), Flag("memory", "SIZE"))
PRINTING = (Flag("json", kind="on"), Flag("lang", "en|zh"), Flag("quiet", kind="on"))

# By command, then by the heading that they stand under in the help.
COMMANDS: dict[str, dict[str, tuple[Flag, ...]]] = {
    "select": {
        "columns": (
            Flag("data", "DATA", "argument"),
            TARGET,
            TASK,
            POSITIVE,
            Flag("features", "A,B", "list"),
            Flag("drop", "A,B", "list"),
            CATEGORICAL,
            WEIGHT,
            GROUP,
            Flag("time", "COL", "column"),
        ),
        "candidates": (
            Flag("models", "A,B", "list"),
            Flag("estimator", "MODULE:NAME", "each"),
            Flag("degree", "1:10|1,2,5", "list"),
            Flag("alpha", "0.1,1", "list"),
            Flag("l1_ratio", "R", "number"),
            Flag("loss", "squared|absolute|log"),
        ),
        "splits": (
            Flag("cv", "K|loo|holdout"),
            Flag("repeats", "N", "count"),
            Flag("fold_column", "COL", "column"),
            Flag("nested", kind="on"),
            Flag("gap", "N", "count"),
            Flag("test_size", "SHARE", "number"),
            Flag("test", "FILE"),
            Flag("refit", kind="on"),
        ),
        "judging": (
            Flag("metric", "NAME"),
            Flag("rule", "best|one-se"),
            Flag("baseline", "VALUE", "number"),
            Flag("champion", "COL", "column"),
            THRESHOLD,
            COST,
            BETA,
            GROUP_WEIGHT,
            Flag("diagnose", kind="off"),
        ),
        "running": (Flag("budget", "SECONDS", "number"), SEED, Flag("jobs", "N", "count"), SCHEDULER),
        "reading": READING,
        "output": (Flag("out", "FOLDER"), *PRINTING),
    },
    "evaluate": {
        "columns": (
            Flag("data", "FILE", "argument"),
            TARGET,
            Flag("score", "A,B", "list"),
            Flag("pred", "A,B", "list"),
            Flag("proba", "CLASS1,CLASS2", "list"),
            TASK,
            POSITIVE,
            Flag("lower_is_positive", kind="on"),
            WEIGHT,
            GROUP,
            BY,
        ),
        "judging": (THRESHOLD, COST, BETA, BINS, GROUP_WEIGHT, Flag("n_features", "P", "count"), REQUIRE),
        "running": (SEED, SCHEDULER),
        "reading": READING,
        "output": (Flag("out", "FOLDER"), *PRINTING),
    },
    "drift": {
        "columns": (
            Flag("reference", "REFERENCE", "argument"),
            Flag("current", "CURRENT", "argument"),
            Flag("columns", "A,B", "list"),
            CATEGORICAL,
            WEIGHT,
            BY,
        ),
        "judging": (BINS, Flag("edges", "500,600,700", "list"), REQUIRE),
        "reading": READING,
        "output": (Flag("out", "FOLDER"), *PRINTING),
    },
    "predict": {
        "reading": (RUN, Flag("data", "DATA", "argument"), Flag("trust", "TYPE", "list"), *READING),
        "output": (Flag("out", "FILE", required=True), *PRINTING),
    },
    "report": {"output": (RUN, Flag("out", "FILE"), *PRINTING)},
    "errors": {
        "reading": (RUN, Flag("rows", "N", "count"), Flag("tags", "FILE"), ENCODING, SHEET),
        "output": (Flag("out", "FILE"), *PRINTING),
    },
}


def flags_of(command: str) -> list[Flag]:
    """One command's arguments and flags, in the order of its help."""
    return [flag for flags in COMMANDS[command].values() for flag in flags]
