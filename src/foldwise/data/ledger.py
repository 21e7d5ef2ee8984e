"""A run's record of its rows, by which a later round or a comparison finds them again."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Bools, Ints
from foldwise.core.results.rounds import MatchedBy
from foldwise.data.cells.labels import positions
from foldwise.data.hashing import Hashes, mixed

# Targets that change value less often from row to row, as in a table sorted by class, prove nothing of the order.
LEAST_CHANGES = 20
# Rows under the same keys are other rows if their targets differ this much, as a share of what chance would give.
MOST_RELABELLED = 0.5
ROUNDING = 1e-6


@dataclass(frozen=True)
class Ledger:
    """One row for each usable row, in the order of the table and then of any test file.

    | column | holds |
    |---|---|
    | `row`, `file` | Its position from 0 in the table (file 0) or the test file (1) |
    | `actual` | Its target |
    | `side` | train, gap or test |
    | `fold_0`... | The fold that validates it in each repeat, or -1. Absent if the folds cannot be told so |
    | `id` | Its key, with `--id` |
    | `cells`, `key` | A hash of its cells, and the hash that it had in the first round that knew it |
    | `group`, `time` | Its group's number within its side and, in training, its time's rank, where the run had these |
    | `group_weight` | Its part in its group's weight, where a column gave that |
    """

    frame: pl.DataFrame

    def __len__(self) -> int:
        return self.frame.height

    def __getitem__(self, name: str) -> Any:
        return self.frame[name].to_numpy()

    def has(self, name: str) -> bool:
        return name in self.frame.columns

    @property
    def is_test(self) -> Bools:
        return (self.frame["side"] == "test").to_numpy()

    @property
    def blocks(self) -> Ints | None:
        """Repeats by rows."""
        folds = self.frame.select(pl.col("^fold_.*$"))
        return folds.to_numpy().T.astype(np.int64) if folds.width else None

    def places(self, predictions: pl.DataFrame) -> Ints:
        """Where each of a run's predictions stands here."""
        asked = predictions.select(pl.col("row").cast(pl.Int64), test=pl.col("split") == "test")
        return _found(asked, self.frame.select("row", test=pl.col("side") == "test"))

    @classmethod
    def from_predictions(cls, predictions: pl.DataFrame, test_file: bool, trained_only: int) -> "Ledger":
        """For a run that kept none. Of the `trained_only` rows that no fold validated, only the places are known."""
        is_test = pl.col("split") == "test"
        rows = predictions.with_columns(pl.col("row").cast(pl.Int64), file=(is_test & test_file).cast(pl.Int8))
        side = pl.when(is_test).then(pl.lit("test")).otherwise(pl.lit("train"))
        frame = rows.unique(["file", "row"]).select("file", "row", "actual", side=side)
        if trained_only:
            known = frame.filter(file=0)["row"].to_numpy()
            others = np.setdiff1d(np.arange(max(known.max() + 1, len(known) + trained_only)), known)
            frame = pl.concat([frame, pl.DataFrame({"row": others, "side": "train"})], how="diagonal")
        frame = frame.with_columns(pl.col("file").fill_null(0))
        validated = rows.filter(~is_test)
        if not validated.select("repeat", "row").is_duplicated().any():
            for (repeat,), part in validated.sort("repeat").group_by("repeat", maintain_order=True):
                folds = part.select("file", "row", pl.col("fold").alias(f"fold_{repeat}"))
                frame = frame.join(folds, on=["file", "row"], how="left")
        return cls(frame.with_columns(pl.col("^fold_.*$").fill_null(-1)).sort("file", "row"))


@dataclass(frozen=True)
class Match:
    """For each row of a later ledger, its `place` in an earlier one, or -1."""

    place: Ints
    by: MatchedBy

    @property
    def known(self) -> Bools:
        return self.place >= 0


def numbered(hashes: Hashes) -> Hashes:
    """Equal rows are told apart by their order."""
    turn = pl.DataFrame({"hash": hashes}).select(pl.int_range(pl.len()).over("hash")).to_series().to_numpy()
    return mixed(hashes + turn.astype(np.uint64))


def match(earlier: Ledger, later: Ledger, hashes: tuple[Hashes, Hashes] | None, same_data: bool) -> Match:
    """By `id` if both have one. Else by their `hashes`, and by position where the rows still stand as before."""
    if earlier.has("id") and later.has("id"):
        return Match(_found(later.frame.select("id"), earlier.frame.select("id")), "id")
    position = _found(later.frame.select("file", "row"), earlier.frame.select("file", "row"))
    alike = np.zeros(len(later), bool)
    alike[position >= 0] = same_targets(earlier, later, position)
    place = np.full(len(later), -1)
    if hashes is not None:
        place = _found(pl.DataFrame({"hash": hashes[1]}), pl.DataFrame({"hash": hashes[0]}))
    known = place >= 0
    if not known.all():
        stand_still = 2 * known.sum() > len(later) and (place == position)[known].all()
        targets = earlier.frame["actual"].gather(position[position >= 0]).drop_nulls()
        is_telling = same_data or targets.rle_id().n_unique() > LEAST_CHANGES
        if stand_still or (is_telling and alike[position >= 0].all()):
            # Their cells were changed, or a column is gone.
            moved_in = ~known & (position >= 0) & ~np.isin(position, place) & (alike | (len(earlier) == len(later)))
            return Match(np.where(moved_in, position, place), "position" if moved_in.any() else "cells")
    return Match(place, "cells")


def same_targets(earlier: Ledger, later: Ledger, place: Ints) -> Bools:
    """For each later row that has a `place`. A target that was not recorded counts as the same."""
    before, after = earlier.frame["actual"].gather(place[place >= 0]), later.frame["actual"].filter(place >= 0)
    unknown = (before.is_null() | after.is_null()).to_numpy()
    if before.dtype == after.dtype == pl.String:
        names, others = before.drop_nulls().unique().to_list(), after.drop_nulls().unique().to_list()
        respelt = {other: names[at] for other, at in zip(others, positions(others, names), strict=True) if at >= 0}
        return np.asarray((before == after.replace(respelt)).fill_null(True).to_numpy())
    numbers = [side.cast(pl.Float64, strict=False).to_numpy() for side in (before, after)]
    return np.asarray(np.isclose(numbers[0], numbers[1], rtol=ROUNDING, atol=0) | unknown)


def are_other_rows(later: Ledger, alike: Bools) -> bool:
    """Whether so many targets differ that corrected labels cannot explain it."""
    shares = later.frame["actual"].drop_nulls().unique_counts().to_numpy() / len(later)
    return bool(1 - alike.mean() > MOST_RELABELLED * (1 - np.square(shares).sum()))


def _found(asked: pl.DataFrame, known: pl.DataFrame) -> Ints:
    places = known.with_row_index("place").unique(known.columns, keep="first")
    joined = asked.join(places, on=known.columns, how="left", maintain_order="left")
    return joined["place"].cast(pl.Int64).fill_null(-1).to_numpy()
