"""Rows as columns of arrays, taken a part at a time, and where each model's predictions are among them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from foldwise.core.arrays import Arrays, Floats, Ints
from foldwise.core.threads import cores, map_threads
from foldwise.metrics.ranking.ordering import CHUNK_ROWS, chunks, deal
from foldwise.metrics.ranking.sweep import ranked_rows
from foldwise.metrics.sample import Sample

Answer = TypeVar("Answer")
# Like the built-in `map`, which is the local one: answers in order, and items drawn only as they are needed.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

CHUNKS_AT_ONCE = 8
CHUNK_CELLS = 4 * CHUNK_ROWS


class RowBlock(NamedTuple):
    """Consecutive rows, the first of which is at `start` in the whole."""

    start: int
    columns: Arrays

    @property
    def size(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def positions(self) -> Ints:
        return np.arange(self.start, self.start + self.size)


class Rows(Protocol):
    """A table in memory or on disk."""

    def __len__(self) -> int: ...

    @property
    def fits(self) -> bool:
        """Whether the rows come as one part."""

    def parts(self, names: Sequence[str] | None = None) -> Iterator[RowBlock]:
        """The rows in order, with those of the named columns that the table has."""

    def ranges(self, key: str, build: Callable[[RowBlock], Arrays], names: Sequence[str]) -> list["Rows"]:
        """What `build` makes of the named columns, in rising ranges of its column `key`. A range fits or is one tie."""

    def split(self, code: str, count: int) -> list["Rows"]:
        """The rows that have each value, from 0 up to `count`, in the column `code`."""

    def attach(self, name: str, pieces: Iterable[tuple[Ints, Floats]]) -> None:
        """Add a column from pieces of positions and values, which come in any order."""

    def discard(self) -> None:
        """Free the rows' space."""


class HeldRows:
    """Rows in memory: one part."""

    fits = True

    def __init__(self, columns: Arrays) -> None:
        self.columns = dict(columns)

    def __len__(self) -> int:
        return RowBlock(0, self.columns).size

    def parts(self, names: Sequence[str] | None = None) -> Iterator[RowBlock]:
        yield RowBlock(0, {name: self.columns[name] for name in names or self.columns if name in self.columns})

    def ranges(self, key: str, build: Callable[[RowBlock], Arrays], names: Sequence[str]) -> list[Rows]:
        return [HeldRows(build(part)) for part in self.parts(names)]

    def split(self, code: str, count: int) -> list[Rows]:
        slots = [self.columns[code][chunk].astype(np.int32) for chunk in chunks(len(self))]
        return [HeldRows(columns) for columns in deal(self.columns, slots, count)]

    def attach(self, name: str, pieces: Iterable[tuple[Ints, Floats]]) -> None:
        self.columns[name] = np.empty(len(self))
        for positions, values in pieces:
            self.columns[name][positions] = values

    def discard(self) -> None:
        self.columns = {name: values[:0].copy() for name, values in self.columns.items()}


@dataclass(frozen=True)
class ModelColumns:
    """The columns that hold one model's predictions. `settings` is a sample of no rows that says how to read them."""

    name: str
    columns: tuple[str, ...]
    settings: Sample
    # The column of the classes that it decided on, if they do not follow from its predictions.
    decided: str = ""

    @property
    def needs(self) -> list[str]:
        """The columns that a pass over this model's rows reads."""
        return ["y", "weight", "group", *self.columns, *filter(None, [self.decided])]

    def sample(self, columns: Arrays) -> Sample:
        """The model's predictions for some rows."""
        held = [columns[name] for name in self.columns]
        return replace(
            self.settings,
            y=columns["y"].astype(np.float64, copy=False),
            prediction=held[0] if len(held) == 1 else np.column_stack(held),
            weight=columns.get("weight"),
            decided=columns.get(self.decided),
        )

    def ranked(self, against: int, columns: Arrays) -> Arrays:
        """The columns that ranking needs, for one class against the rest."""
        score = columns[self.column_of(against)]
        return ranked_rows(
            replace(self.settings, y=columns["y"], prediction=score, weight=columns.get("weight")), against
        )

    def column_of(self, against: int) -> str:
        """The column that scores a class."""
        return self.columns[against if len(self.columns) > 1 else 0]


def held_samples(samples: Sequence[tuple[str, Sample]]) -> tuple[HeldRows, list[ModelColumns]]:
    """Named samples of the same rows, as a table and its models."""
    first = samples[0][1]
    shared = {
        "y": first.y,
        "weight": first.weight,
        "group": first.group,
        "share": first.group_weight,
        "draw": first.draw,
    }
    columns: Arrays = {name: values for name, values in shared.items() if isinstance(values, np.ndarray)}
    if "group" in columns:
        columns["group"] = columns["group"].astype(np.int64, copy=False)
    models = []
    for at, (name, sample) in enumerate(samples):
        own = {f"p{at}.{k}": values for k, values in enumerate(sample.prediction.reshape(len(sample), -1).T)}
        columns |= {column: np.ascontiguousarray(values, np.float64) for column, values in own.items()}
        classes = None if not sample.task.has_classes else sample.class_count()
        settings = replace(sample.take(np.arange(0)), form=sample.prediction_form(), n_classes=classes)
        decided = {} if sample.decided is None else {f"p{at}.decided": sample.decided}
        columns |= decided
        models.append(ModelColumns(name, tuple(own), settings, *decided))
    return HeldRows(columns), models


def _fold_part(work: Callable[[RowBlock], Answer], merge: Callable[[Answer, Answer], Answer], part: RowBlock) -> Answer:
    def on_chunk(chunk: slice) -> Answer:
        return work(RowBlock(part.start + chunk.start, {name: values[chunk] for name, values in part.columns.items()}))

    stretches = chunks(part.size, min(CHUNK_ROWS, CHUNK_CELLS // len(part.columns) + 1))
    windows = (stretches[window] for window in chunks(len(stretches), min(2 * cores(), CHUNKS_AT_ONCE)))
    return reduce(merge, (answer for window in windows for answer in map_threads(on_chunk, window)))


def fold_rows(
    work: Callable[[RowBlock], Answer],
    merge: Callable[[Answer, Answer], Answer],
    parts: Iterable[RowBlock],
    mapper: Mapper,
) -> Answer:
    """Summarise each chunk of each part with `work`, and merge the summaries in the rows' order."""
    answer: Answer = reduce(merge, mapper(partial(_fold_part, work, merge), parts))
    return answer
