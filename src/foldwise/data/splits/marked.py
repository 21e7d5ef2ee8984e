"""A column that marks each row's fold, or its role: train, valid or test."""

import re
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Bools, Ints
from foldwise.core.errors import InputError
from foldwise.core.words import listing, say
from foldwise.data.splits.scheme import Splitter
from foldwise.data.table import Table

SPELLINGS = {
    "train": ("train", "training", "trn", "tr", "learn", "learning", "训练", "建模"),
    "valid": ("valid", "validation", "validate", "val", "vld", "va", "tune", "tuning", "验证"),
    "test": ("test", "testing", "tst", "te", "oot", "outoftime", "测试"),
}
# These words mean the first of their roles that no other value of the column has taken.
EITHER = {
    **dict.fromkeys(("dev", "devel", "development", "开发"), ("train", "valid")),
    **dict.fromkeys(("eval", "evaluation", "评估"), ("valid", "test")),
    **dict.fromkeys(("holdout", "heldout", "留出"), ("test", "valid")),
}
FILLER = re.compile(r"[\W_]+|(?:data ?set|set|data|split|sample|rows|样本|数据|集)s?\W*$")
NUMBERED = re.compile(r"(?:fold|cv|第)?[0-9]+折?")


@dataclass(frozen=True)
class MarkedRows:
    """For each row of the table, whether it is a test row, and the fold that validates it: -1 if none does."""

    is_test: Bools
    fold: Ints

    @property
    def validates(self) -> bool:
        """Whether the column makes folds. One of train and test alone leaves that to the other options."""
        return bool((self.fold >= 0).any())

    @property
    def validates_once(self) -> bool:
        return len(np.unique(self.fold[self.fold >= 0])) == 1

    def applied_to(self, splitter: Splitter, rows: Ints) -> Splitter:
        """The splitter of the training `rows`."""
        return replace(splitter, given=self.fold[rows]) if self.validates else splitter


def read_marks(table: Table, column: str, rows: Ints) -> MarkedRows:
    """The marks of `rows`, none of which is missing."""
    labels = table.labels(column)
    codes = labels.codes[rows]
    words = {int(code): FILLER.sub("", labels.names[code].lower()) for code in np.unique(codes)}
    roles = _roles(words)
    for code, word in words.items():
        if roles and code not in roles and not NUMBERED.fullmatch(word) and set(roles.values()) != {"test"}:
            facts = {"value": labels.names[code], "place": table.place(rows[np.argmax(codes == code)])}
            raise InputError(
                say("splits.unknown_role", column=column, roles=listing(map(labels.names.__getitem__, roles)), **facts)
            )
    if len(roles) == len(words) and "train" not in roles.values():
        raise InputError(say("splits.no_training_role", column=column))

    def marked(role: str) -> Bools:
        return np.isin(codes, [code for code in roles if roles[code] == role])

    fold = np.where(marked("train") | marked("test"), -1, np.where(marked("valid"), len(labels.names), codes))
    marks = MarkedRows(np.zeros(len(table), dtype=np.bool_), np.full(len(table), -1))
    marks.is_test[rows], marks.fold[rows] = marked("test"), fold
    return marks


def _roles(words: dict[int, str]) -> dict[int, str]:
    """
    >>> _roles({0: "dev", 1: "train", 2: "holdout"}), _roles({0: "dev", 1: "oot"})
    ({1: 'train', 0: 'valid', 2: 'test'}, {1: 'test', 0: 'train'})
    """
    roles = {code: role for code, word in words.items() for role, known in SPELLINGS.items() if word in known}
    for code, word in words.items():
        if free := [role for role in EITHER.get(word, ()) if role not in roles.values()]:
            roles[code] = free[0]
    # Among folds named after states or sites, a lone "VA" or "TR" is one more name.
    is_name = (
        len(roles) == 1 and len(words) > 2 and len(words[next(iter(roles))]) == 2 and words[next(iter(roles))].isascii()
    )
    return {} if is_name else roles
