"""Rounds of work on one table: the rows' keys, an earlier round's split, and the record for the next."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.aims import Aim
from foldwise.core.arrays import Bools, Ints
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.options.declaration import ARRAY, flag
from foldwise.core.options.select import SelectOptions
from foldwise.core.options.values import names
from foldwise.core.results.rounds import KeptSplit, Rounds
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import quoted, say
from foldwise.data.derived import raw_names
from foldwise.data.hashing import Hashes, row_hashes
from foldwise.data.intake.roles import Roles
from foldwise.data.intake.rows import UsableRows, refuse_missing
from foldwise.data.intake.side import Side
from foldwise.data.ledger import Ledger, Match, are_other_rows, match, numbered, same_targets
from foldwise.data.splits.folds import Folds
from foldwise.data.splits.kept import kept_blocks, kept_time_folds
from foldwise.data.splits.listed import ListedFolds
from foldwise.data.splits.scheme import DEFAULT_FOLDS

# The earlier round settles these, so they may only be repeated.
SETTLED = ("cv", "repeats", "gap", "test_size")
# These columns say where a new row belongs. Were one forgotten, it would also become a feature.
INHERITED = ("id", "group", "time", "fold_column")
HASHED_COLUMNS = 100
# With so many looks at the test rows, choices begin to fit them.
MANY_READS = 5


@dataclass(frozen=True)
class Round:
    """A finished run, as a later round or a comparison sees it. `readers` adds the other rounds known on its split."""

    name: str
    result: SelectResult
    predictions: pl.DataFrame
    ledger: Ledger
    readers: frozenset[str] = frozenset()

    @classmethod
    def of(cls, name: str, result: SelectResult, predictions: pl.DataFrame, rows: pl.DataFrame) -> "Round":
        """`rows` is its ledger's frame, which is empty for a run of format 1."""
        if rows.height:
            return cls(name, result, predictions, Ledger(rows))
        trained_only = result.rows.train - predictions.filter(split="validation")["row"].n_unique()
        test_file = "test" in result.run.options
        ledger = Ledger.from_predictions(predictions, test_file, trained_only and trained_only + result.rows.dropped)
        if result.split.scheme == "loo":
            ledger = Ledger(ledger.frame.drop("fold_0"))
        return cls(name, result, predictions, ledger)

    @property
    def rounds(self) -> Rounds:
        """A run of format 1 was the first round of its split."""
        known = self.result.rounds or first_round(self.result, self.ledger)
        readers = sorted({*known.readers, *self.readers})
        return replace(known, test_reads=len(readers), readers=readers)

    def refuse_other_target(self, target: str, classes: Sequence[str] | None) -> None:
        result = self.result
        if Aim(result.target, None, None).difference(Aim(target, None, None)):
            raise InputError(
                say("rounds.other_target", run=self.name, held=quoted(result.target), target=quoted(target))
            )
        if classes is not None and len(classes) != len(result.classes):
            facts = {"run": self.name, "target": quoted(target), "held": len(result.classes), "classes": len(classes)}
            raise InputError(say("rounds.other_classes", **facts))

    def paired(self, later: Ledger, hashes: tuple[Hashes, Hashes] | None, data_hash: str) -> tuple[Match, Bools]:
        """The later rows' places here and, for those that have one, whether their target is the same."""
        found = match(self.ledger, later, hashes, data_hash == self.result.run.data_hash)
        if not found.known.any():
            raise InputError(
                say("rounds.no_shared_keys" if found.by == "id" else "rounds.no_shared_rows", run=self.name)
            )
        alike = same_targets(self.ledger, later, found.place)
        if are_other_rows(later, alike):
            raise InputError(say("rounds.other_rows", run=self.name, rows=int((~alike).sum()), total=len(alike)))
        return found, alike


def following(options: SelectOptions, earlier: Round) -> SelectOptions:
    """The options, with what the earlier round settles. Refuses those that would split in another way."""
    before, given = earlier.result.run.options, options.record()
    usual = {"cv": DEFAULT_FOLDS, "test_size": 0.2}
    for name in SETTLED:
        is_open = name == "cv" and earlier.ledger.blocks is None and earlier.result.split.scheme != "loo"
        if name in given and given[name] != before.get(name, usual.get(name)) and not is_open:
            raise InputError(say("rounds.settled", flag=flag(name), run=earlier.name))
    for name in ("test", "fold_column"):
        if name in given and name not in before:
            raise InputError(say("rounds.settled", flag=flag(name), run=earlier.name))
    inherited: dict[str, Any] = {}
    for name in (name for name in (*SETTLED, *INHERITED) if name in before and name not in given):
        if isinstance(value := before[name], str | int | float) and not str(value).startswith("<"):
            inherited[name] = value
        elif value == ARRAY and name in ("group", "time"):
            raise InputError(say("rounds.needs_again", flag=flag(name), run=earlier.name))
    if earlier.result.split.scheme == "time" and "time" not in before and not options.lists_folds:
        raise InputError(
            say("rounds.needs_again", flag="cv=", run=earlier.name)
        )  # Only the splitter tells of a series.
    if options.test is not None:
        inherited.pop("test_size", None)
    return replace(options, **inherited)


def _keys(rows: UsableRows, column: str) -> pl.Series:
    labels = rows.table.groups(column)
    codes = labels.codes[rows.numbers]
    refuse_missing(rows.table, rows.numbers[codes < 0], "id", column)
    return pl.Series(labels.names, dtype=pl.String).gather(codes)


def ledger_of(tables: Sequence[UsableRows], roles: Roles) -> Ledger:
    """Of the table and of any test file, before they are split. Refuses keys that are missing or repeat."""
    frames = []
    for file, rows in enumerate(tables):
        truth = rows.truth[rows.numbers]
        actual = (
            pl.Series(truth) if rows.labels is None else pl.Series(rows.labels.names).gather(truth.astype(np.int64))
        )
        columns = {"row": rows.numbers.astype(np.int64), "actual": actual}
        frame = pl.DataFrame(columns | ({} if roles.id is None else {"id": _keys(rows, roles.id)}))
        frames.append(frame.with_columns(file=pl.lit(file, pl.Int8)))
    whole = pl.concat(frames)
    if roles.id is not None and len(repeats := (~whole["id"].is_first_distinct()).arg_true()):
        key = whole["id"][repeats[0]]
        first, second = (tables[f].table.place(row) for f, row in whole.filter(id=key)[:2, ["file", "row"]].rows())
        facts = {"key": quoted(key), "first": first, "second": second, "rows": len(repeats)}
        raise InputError(say("rounds.keys_repeat", column=quoted(roles.id), **facts))
    return Ledger(whole)


@dataclass(frozen=True)
class Carried:
    """What an `earlier` round says of the rows of this one's ledger."""

    earlier: Round
    found: Match

    @classmethod
    def of(
        cls, earlier: Round, ledger: Ledger, tables: Sequence[UsableRows], roles: Roles, data_hash: str
    ) -> "Carried":
        earlier.refuse_other_target(roles.target, None)
        hashes, na = None, tuple(names(earlier.result.run.options.get("na")))
        if earlier.ledger.has("cells") and not (earlier.ledger.has("id") and ledger.has("id")):
            with suppress(InputError):  # A column is gone, or reads in another way now.
                parts = [row_hashes(replace(r.table, na=na), earlier.rounds.hashed)[r.numbers] for r in tables]
                hashes = numbered(earlier.ledger["cells"]), numbered(np.concatenate(parts))
        return cls(earlier, earlier.paired(ledger, hashes, data_hash)[0])

    @property
    def was_test(self) -> Bools:
        return self.earlier.ledger.is_test[self.found.place] & self.found.known

    @property
    def test_share(self) -> float:
        return float(self.earlier.ledger.is_test.mean())

    def refuse_if_moved(self, is_test: Bools) -> None:
        """For test rows that a file or a column gives."""
        if moved := np.count_nonzero((is_test != self.was_test) & self.found.known):
            raise InputError(say("rounds.sides_disagree", rows=moved, run=self.earlier.name))
        if self.test_share and not is_test.any():
            raise InputError(say("rounds.test_rows_gone", run=self.earlier.name))

    def folds(self, places: Ints, train: Side, options: SelectOptions) -> Folds | None:
        """For the training rows, which stand at `places`. None where the earlier round has none to keep."""
        ledger, data, scheme = self.earlier.ledger, train.data, self.earlier.result.split.scheme
        if (blocks := ledger.blocks) is None:
            return None
        place = self.found.place[places]
        known = (place >= 0) & (ledger.frame["side"] == "train").to_numpy()[place]
        if not known.any():
            raise InputError(say("rounds.folds_gone"))
        if data.time is not None:
            if not ledger.has("cells") and options.gap:  # Format 1 does not tell a gap's rows from the first block's.
                known &= blocks[0, place] >= 0
            folds = kept_time_folds(known, blocks[0, place], data.time, options.gap)
            return replace(folds, scheme="holdout") if options.cv == "holdout" else folds
        block = kept_blocks(known, blocks[:, place], data.task.fold_strata(data.y), data.group, options.seed)
        return Folds(scheme, block, int(block.max()) + 1)

    def refuse_other_folds(self, places: Ints, folds: Folds) -> None:
        """A fold column decides for itself, and may no longer say what it did."""
        blocks, place = self.earlier.ledger.blocks, self.found.place[places]
        if blocks is not None and folds.scheme == "given":
            pairs = pl.DataFrame({"before": blocks[0, place], "now": folds.block[0]}).filter(place >= 0).unique()
            if not len(pairs) == pairs["before"].n_unique() == pairs["now"].n_unique():
                raise InputError(say("rounds.settled", flag="--fold-column", run=self.earlier.name))

    def summary(self) -> KeptSplit:
        known, ledger = int(self.found.known.sum()), self.earlier.ledger
        counted = self.earlier.result.rows
        folds = ledger.blocks is not None or self.earlier.result.split.scheme == "loo"
        gone = max(0, counted.train + counted.test - known)
        return KeptSplit(self.found.by, known, len(self.found.place) - known, gone, folds)


def hashed_columns(train: Side, roles: Roles) -> dict[str, str]:
    """The target and the columns that the model reads, by kind. No other column leaves a trace in a run."""
    schema = train.data.schema
    kinds: dict[str, str] = {operand.name: operand.kind for each in schema.derived for operand in each.operands}
    kinds |= {feature.name: feature.kind for feature in schema.features if not feature.was_empty}
    read = [name for name in raw_names([feature.name for feature in schema.features], schema.derived) if name in kinds]
    target = {roles.target: "category" if train.data.n_classes else "number"}
    return target | {name: kinds[name] for name in read[:HASHED_COLUMNS]}


def places_of(ledger: Ledger, side: Side, file: int = 0) -> Ints:
    """Where a side's rows stand in the ledger."""
    rows = np.flatnonzero(ledger["file"] == file)
    return rows[np.searchsorted(ledger["row"][rows], side.numbers)]


def filled_in(
    ledger: Ledger, sides: Mapping[str, Side], hashed: Mapping[str, str], folds: Folds, carried: Carried | None
) -> Ledger:
    """The ledger with what the split has made of each row. `sides` are by name."""
    where, cells = np.zeros(len(ledger), np.int64), np.zeros(len(ledger), np.uint64)
    for number, (name, side) in enumerate(sides.items()):
        places = places_of(ledger, side, int(ledger["file"][-1]) if name == "test" else 0)
        where[places] = number
        with suppress(InputError):  # Such test rows are found again by their keys or their places.
            cells[places] = row_hashes(side.table, hashed)
    key = numbered(cells)
    if carried is not None and carried.earlier.ledger.has("key"):
        key = np.where(carried.found.known, carried.earlier.ledger["key"][carried.found.place], key)
    data, places = sides["train"].data, places_of(ledger, sides["train"])
    of_training = {f"fold_{repeat}": block for repeat, block in enumerate(folds.block) if _are_blocks(folds)}
    for name, values in (("group", data.group), ("time", data.time)):
        if values is not None:
            of_training[name] = np.unique(values, return_inverse=True)[1]
    columns: dict[str, Any] = {"side": pl.Series(list(sides)).gather(where), "cells": cells, "key": key}
    for name, values in of_training.items():
        columns[name] = np.full(len(ledger), -1, np.int32)
        columns[name][places] = values
    if data.group_weight is not None:
        columns["group_weight"] = np.zeros(len(ledger))
        columns["group_weight"][places] = data.group_weight
    if "group" in columns and (test := sides.get("test")) is not None and test.data.group is not None:
        places = places_of(ledger, test, int(ledger["file"][-1]))
        columns["group"][places] = columns["group"].max() + 1 + np.unique(test.data.group, return_inverse=True)[1]
        if "group_weight" in columns and test.data.group_weight is not None:
            columns["group_weight"][places] = test.data.group_weight
    return Ledger(ledger.frame.with_columns(**columns))


def _are_blocks(folds: Folds) -> bool:
    """Whether the fold that validates each row says it all. A user's folds may overlap, or skip rows."""
    if isinstance(folds, ListedFolds):
        apart = len(folds.validation_rows) == np.count_nonzero(folds.block >= 0)
        return apart and folds.scheme != "time" and all(train is None for train in folds.trains)
    return folds.scheme != "loo"


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def first_round(result: SelectResult, ledger: Ledger) -> Rounds:
    """Runs that drew the same test rows have one origin. A command that is merely repeated is no further reader."""
    tested = ledger.frame.filter(side="test")
    origin = _short_hash(tested.select("row", "actual").write_csv().encode())
    reading = (result.run.data_hash, result.chosen.name, result.model.features, f"{result.estimate.value:.9g}")
    readers = [_short_hash(repr(reading).encode())] if tested.height else []
    return Rounds(len(readers), readers, origin)


def with_rounds(
    result: SelectResult, ledger: Ledger, hashed: dict[str, str], roles: Roles, carried: Carried | None
) -> SelectResult:
    """The result with its place among the rounds."""
    rounds = replace(first_round(result, ledger), hashed=hashed, id=roles.id)
    if carried is None:
        return replace(result, rounds=rounds)
    before = carried.earlier.rounds
    readers = sorted({*before.readers, *rounds.readers})
    rounds = replace(rounds, test_reads=len(readers), readers=readers, origin=before.origin, kept=carried.summary())
    return replace(result, rounds=rounds, findings=[*result.findings, *_findings(rounds, carried.earlier.name)])


def _findings(rounds: Rounds, run: str) -> Iterator[Finding]:
    kept = rounds.kept
    assert kept is not None
    counts = {"known": kept.known, "new": kept.new, "gone": kept.gone}
    message = say(
        "rounds.kept.split" if kept.folds else "rounds.kept.test_rows",
        run=run,
        how=say(f"rounds.matched.{kept.matched_by}"),
        reads=say("rounds.reads", count=rounds.test_reads) if rounds.test_reads else "",
        **counts,
    )
    yield Finding("split_kept", "flagged", None, message, counts | {"test_reads": rounds.test_reads})
    if kept.matched_by != "id" and kept.new and kept.gone:
        yield Finding("rows_unmatched", "flagged", None, say("rounds.unmatched", run=run, **counts), counts)
    yield from many_reads(rounds.test_reads)


def many_reads(count: int) -> Iterator[Finding]:
    if count >= MANY_READS:
        yield Finding("test_reused", "flagged", None, say("rounds.many_reads", count=count), {"test_reads": count})
