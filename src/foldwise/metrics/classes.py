"""Which class is which: the positive one of two, and the class of each column of probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.results.scores import Confusion
from foldwise.core.words import Text, listing, say
from foldwise.data.cells.labels import EVIDENT_PAIRS, Labels, evident_positive, positions, unite
from foldwise.data.cells.spelling import quoted

PROBABILITY_PREFIX = "probability_"
# A row of probabilities may miss 1 by what rounding each to two decimals leaves, up to a limit.
ROUNDING = 0.0051
MOST_ROUNDING = 0.05


@dataclass(frozen=True)
class Classes:
    """The classes' names, sorted or in the user's order, and a binary task's positive one. A regression has none."""

    names: Sequence[str] = ()
    positive: str | None = None

    @property
    def codes(self) -> list[int]:
        """Each name's code in a sample's `y`."""
        if self.positive is None:
            return list(range(len(self.names)))
        return [int(name == self.positive) for name in self.names]

    @property
    def by_code(self) -> list[str]:
        """The names in the order of their codes."""
        return [self.names[place] for place in np.argsort(self.codes)]

    def confusion(self, by_code: ArrayLike) -> Confusion:
        """Counts in the order of the codes, laid out in the order of the names."""
        return Confusion(list(self.names), np.asarray(by_code, np.float64)[np.ix_(self.codes, self.codes)].tolist())


def named(names: Sequence[str]) -> Labels:
    """Labels with one row for each name."""
    return Labels(np.arange(len(names)), list(names), list(names))


def _find(label: object, names: list[str]) -> str:
    """A label by any spelling, with True and False standing for 1 and 0 as they do in Python."""
    known, asked = unite(named(names), named([str(label)]))
    if str(label) not in names and asked.codes[0] in known.codes:
        return known.names[int(asked.codes[0])]
    return names[named(names).find(label)]


def _other_of(name: str) -> str:
    pairs = (pair for pair in EVIDENT_PAIRS if positions([name], pair)[0] >= 0)
    return next((pair[1 - positions([name], pair)[0]] for pair in pairs), f"not {name}")


def binary_classes(names: list[str], positive: object) -> Classes:
    """Two classes from the one or two that were seen. The positive one is never guessed.

    >>> binary_classes(["0"], None), binary_classes(["bad", "good"], "BAD")
    (Classes(names=['0', '1'], positive='1'), Classes(names=['bad', 'good'], positive='bad'))
    """
    if len(names) > 2:
        raise InputError(say("metrics.not_two_classes", count=len(names), labels=listing(map(quoted, names))))
    chosen = evident_positive(names) if positive is None else positive
    if chosen is None:
        raise InputError(say("metrics.which_positive", labels=listing(map(quoted, names))))
    if len(names) == 1:
        names = unite(named(names), named([str(chosen)]))[0].names
    if len(names) == 1:
        names = unite(named(names), named([_other_of(names[0])]))[0].names
    return Classes(names, _find(chosen, names))


def check_predicted_labels(name: str, truth: Labels, predicted: Labels) -> None:
    """Refuse as labels what must be scores, or labels of another kind. Both columns have been united."""
    true, given = (
        np.bincount(labels.codes + 1, minlength=len(truth.names) + 1)[1:] > 0 for labels in (truth, predicted)
    )
    foreign = [truth.names[code] for code in np.flatnonzero(given & ~true)]
    fractions = any(text.lstrip("-").replace(".", "", 1).isdigit() and "." in text for text in foreign)
    if fractions or (np.count_nonzero(true) > 1 and not (true & given).any()):
        labels = listing(quoted(truth.names[code]) for code in np.flatnonzero(true))
        raise InputError(say("metrics.not_labels", name=name, values=listing(map(quoted, foreign), 4), labels=labels))


def probability_classes(
    columns: Sequence[str] | int, truth: Labels, positive: object, *, typed: bool = True
) -> tuple[Labels, Ints]:
    """The truth over all classes, and each column's class: by its name or, for a count of columns, in sorted order.

    That order is scikit-learn's, in which the text "10" comes before "9". A file's digits are not `typed` as text.
    """
    if isinstance(columns, int):
        if columns == 2 and len(truth.names) == 1:
            truth = unite(truth, named(binary_classes(truth.names, positive).names))[0]
        if columns != len(truth.names):
            labels = listing(map(quoted, truth.names))
            raise InputError(say("metrics.columns_for_classes", count=columns, classes=len(truth.names), labels=labels))
        are_text = typed and all(isinstance(value, str) for value in truth.values)
        return truth, np.argsort(truth.values, kind="stable") if are_text else np.arange(columns)
    is_label = positions(columns, truth.names) >= 0
    bare = [
        name[len(PROBABILITY_PREFIX) :] if name.lower().startswith(PROBABILITY_PREFIX) and not known else name
        for name, known in zip(columns, is_label, strict=True)
    ]
    truth, given = unite(truth, named(bare))
    if lacking := [name for code, name in enumerate(truth.names) if code not in given.codes]:
        facts = {"labels": listing(map(quoted, lacking)), "columns": listing(map(quoted, columns))}
        raise InputError(say("metrics.class_without_column", **facts))
    if len(set(given.codes.tolist())) < max(len(columns), 2):
        raise InputError(say("metrics.one_column_a_class", columns=listing(map(quoted, columns))))
    return truth, given.codes


def improbable_row(columns: Sequence[Floats], place: Callable[[int], Text]) -> InputError | None:
    """The refusal of the first row that is not a probability for each class.

    Raise it after the columns are matched to classes, since a class left out is the likelier cause.
    """
    total, outside = np.zeros(len(columns[0])), np.zeros(len(columns[0]), bool)
    for column in columns:
        total += column
        outside |= (column < 0) | (column > 1)
    if (wrong := outside | (np.abs(total - 1) > min(ROUNDING * len(columns), MOST_ROUNDING))).any():
        row = int(wrong.argmax())
        values = listing(f"{column[row]:g}" for column in columns)
        return InputError(say("metrics.not_probabilities", place=place(row), values=values, total=total[row]))
    return None
