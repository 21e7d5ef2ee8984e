"""The door of `evaluate`: batches of the user's cells in, checked arrays out, and what was noticed on the way."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from foldwise.core.arrays import Arrays, Bools, Floats
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.options.evaluate import EvaluateOptions
from foldwise.core.tasks import Task
from foldwise.core.words import listing, say
from foldwise.data.cells.columns import Column
from foldwise.data.cells.labels import evident_positive, read_labels
from foldwise.data.cells.spelling import quoted
from foldwise.data.digest import Digest
from foldwise.data.table import Table
from foldwise.metrics.classes import improbable_row
from foldwise.metrics.inference.survey import scrambled
from foldwise.metrics.ranking.whole_scores import scores_in
from foldwise.metrics.settings import MOST_CLASSES
from foldwise.workflows.evaluate.fields import Batch, Field, Fields
from foldwise.workflows.evaluate.vocabulary import Vocabulary, group_keys

MOST_LEVELS = 1000
# A regression whose target has no more whole values than this may have been meant as classes.
FEW_VALUES = 20


def distinct_up_to(most: int, known: set[float] | None, values: Floats) -> set[float] | None:
    """The distinct numbers so far; None once there are more than `most`."""
    for tried in (values[: 50 * most], values):
        if known is None or len(known := known | set(np.unique(tried[~np.isnan(tried)])[: most + 1].tolist())) > most:
            return None
    return known


def _unlabelled(cells: pl.Series, whole: bool) -> Bools:
    """The rows with no label. Only the `whole` column can tell whether "NA" is one."""
    if whole and cells.dtype == pl.String:
        return read_labels(cells).codes < 0
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).is_null().to_numpy()


def _used_targets(fields: Fields, batch: Batch, target: Floats) -> Floats:
    """The targets of the rows that have every prediction and some weight."""
    lacking = [np.isnan(target), *(_unlabelled(Table.column(*batch[f]).cells, True) for f in fields.predictions)]
    batch, kept = _only(~np.any(lacking, axis=0), batch, {"y": target})
    return kept["y"][Table.weights(*batch[fields.shared["weight"]]) > 0] if "weight" in fields.shared else kept["y"]


def is_regression(options: EvaluateOptions, fields: Fields, budget: int | None, ranks_lists: bool = False) -> bool:
    """A numeric target with more than two values is a regression's, unless the options say otherwise.

    For top-k metrics it is graded relevance, which scores may rank too, and so are two values such as 0 and 5.
    """
    if options.classes:
        return False
    graded = ranks_lists and options.positive is None and options.role != "proba"
    if options.task is not None or (options.role != "pred" and not graded):
        return options.task is Task.REGRESSION
    values: set[float] | None = set()
    for _, batch in fields.batches(budget):
        table, name = batch[fields.shared["target"]]
        if table.column(name).is_empty():
            continue
        if not table.is_numeric(name):
            return False
        if distinct_up_to(FEW_VALUES, set(), target := table.numbers(name)) is None:
            return True
        if (values := distinct_up_to(2, values, _used_targets(fields, batch, target))) is None:
            return True
    if graded and options.role == "pred":
        return True
    return graded and bool(values) and evident_positive([f"{value:g}" for value in values or ()]) is None


class Intake:
    """Reads the fields into the arrays `y`, `weight`, `group`, `share`, `by`, and `p0`, `p1`... for the predictions.

    With features, `row` is each row's place in the table.
    Labels are given provisional numbers, which their vocabularies explain once all rows have been read.
    """

    def __init__(self, options: EvaluateOptions, fields: Fields, regression: bool, ranks_lists: bool = False) -> None:
        self.ranks_lists = ranks_lists
        self.options, self.fields, self.regression = options, fields, regression
        self.predictions = {f"p{at}": field for at, field in enumerate(fields.predictions)}
        self.judged = {"y": fields.shared["target"], **self.predictions}
        labelled = [] if regression else list(self.judged) if options.role == "pred" else ["y"]
        self.vocabularies = {array: Vocabulary(MOST_CLASSES) for array in labelled}
        self.levels = Vocabulary(MOST_LEVELS)
        self.digest = Digest()
        self.rows = self.dropped = self.weightless = self.groupless = 0
        self.heaviest = 0.0
        # Whether the target came from a file that holds only text.
        self.untyped_target = False
        self.missing: Counter[str] = Counter()
        self.improbable: set[str] = set()
        self.target_values: set[float] | None = set()
        self.bad_row: InputError | None = None
        self.noticed: list[Finding] = []

    def arrays(self, budget: int | None) -> Iterator[Arrays]:
        """The usable rows of each batch."""
        for table, batch in self.fields.batches(budget):
            for held in {id(held): held for held, _ in batch.values()}.values():
                self.digest.add(held.cells.iter_columns(), held.matrix)
            arrays = self._read(batch, whole=budget is None)
            self.rows += len(table)
            self.noticed = table.findings
            yield arrays

    def _read(self, batch: Batch, whole: bool) -> Arrays:
        read = partial(scores_in, is_whole_column=whole) if self.options.role == "score" else Column.numbers
        numeric = {a: Table.column(*batch[f]) for a, f in self.judged.items() if a not in self.vocabularies}
        arrays: Arrays = {array: read(column) for array, column in numeric.items()}
        self.untyped_target = batch[self.judged["y"]][0].sources[0].untyped
        complete = ~self._incomplete(batch, arrays, whole)
        if self.options.features:
            arrays["row"] = self.rows + np.arange(len(complete))
        # From every row, so that a level whose rows are all left out is still known.
        if by := self.fields.shared.get("by"):
            arrays["by"] = _numbered(self.levels, batch, by, "evaluate.too_many_levels")
        self.dropped += int(np.count_nonzero(~complete))
        batch, arrays = _only(complete, batch, arrays)
        for array, role in (("weight", "weight"), ("share", "group_weight")):
            if role in self.fields.shared:
                arrays[array] = Table.weights(*batch[self.fields.shared[role]])
        if "weight" in arrays:
            self.weightless += int(np.count_nonzero(arrays["weight"] == 0))
            self.heaviest = max(self.heaviest, arrays["weight"].max(initial=0.0))
            batch, arrays = _only(arrays["weight"] > 0, batch, arrays)
        self._watch(batch, arrays)
        return arrays | self._coded(batch)

    def _incomplete(self, batch: Batch, numbers: Arrays, whole: bool) -> Bools:
        incomplete = np.zeros(len(batch[self.judged["y"]][0]), bool)
        for array, field in self.judged.items():
            if array in numbers:
                missing = np.isnan(numbers[array])
            else:
                missing = _unlabelled(Table.column(*batch[field]).cells, whole)
            self.missing[field.name] += int(np.count_nonzero(missing))
            incomplete |= missing
        if self.ranks_lists:
            # As a list of its own, a relevant row would count as a perfect ranking.
            group = self.fields.shared["group"]
            alone = group_keys(*batch[group])[1]
            self.missing[group.name] += len(alone)
            incomplete[alone] = True
        return incomplete

    def _watch(self, batch: Batch, arrays: Arrays) -> None:
        if self.regression:
            self.target_values = distinct_up_to(FEW_VALUES, self.target_values, arrays["y"])
        elif self.options.role == "proba" and self.bad_row is None:
            columns = [arrays[array] for array in self.predictions]
            self.bad_row = improbable_row(columns, batch[self.judged["p0"]][0].place)

    def watch_scores(self, arrays: Arrays) -> None:
        """Note the scores that are not probabilities, among rows that are sure to be used."""
        if self.options.role == "score":
            scores = {array: arrays[array] for array in self.predictions}
            self.improbable |= {a for a, held in scores.items() if held.min(initial=0) < 0 or held.max(initial=1) > 1}

    def _coded(self, batch: Batch) -> Arrays:
        arrays: Arrays = {}
        for array, vocabulary in self.vocabularies.items():
            key = "evaluate.too_many_classes" if array == "y" else "evaluate.too_many_predicted"
            arrays[array] = _numbered(vocabulary, batch, self.judged[array], key)
        if group := self.fields.shared.get("group"):
            arrays["group"], alone = group_keys(*batch[group])
            if len(alone):
                # Nothing ties a row without a group to any other.
                arrays["group"][alone] = scrambled(self.groupless + np.arange(len(alone)), 0).view(np.int64)
                self.groupless += len(alone)
        return arrays


def too_many(key: str, field: Field, vocabulary: Vocabulary, examples: list[object]) -> InputError:
    """The refusal of a column with more labels than its limit."""
    values = listing(map(quoted, examples[:3]))
    return InputError(say(key, column=quoted(field.name), limit=vocabulary.most_labels, values=values))


def _numbered(vocabulary: Vocabulary, batch: Batch, field: Field, key: str) -> np.ndarray:
    numbers = vocabulary.add(Table.column(*batch[field]).cells)
    if vocabulary.overflow is not None:
        raise too_many(key, field, vocabulary, vocabulary.overflow.head(3).to_list())
    return numbers


def _only(kept: Bools, batch: Batch, arrays: Arrays) -> tuple[Batch, Arrays]:
    if kept.all():
        return batch, arrays
    taken = {id(table): table for table, _ in batch.values()}
    taken = {key: table.take(kept) for key, table in taken.items()}
    fewer = {field: (taken[id(table)], name) for field, (table, name) in batch.items()}
    return fewer, {array: values[kept] for array, values in arrays.items()}
