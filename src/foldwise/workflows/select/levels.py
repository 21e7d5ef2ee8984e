"""The levels of `--by` among the test rows. The column is only read, so it stays a feature if it was one."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.core.errors import InputError
from foldwise.core.options.select import SelectOptions
from foldwise.core.words import quoted, say
from foldwise.core.words.names import MISSING_LEVEL
from foldwise.data.cells.columns import time_order
from foldwise.data.frames import as_series
from foldwise.data.keys import names_a_key
from foldwise.workflows.select.partition import Partition

MOST_LEVELS = 200
ARRAY_NAME = "<by>"


@dataclass(frozen=True)
class TestedLevel:
    """`rows` are positions among the test rows."""

    name: str
    rows: Ints


def tested_levels(partition: Partition, options: SelectOptions) -> list[TestedLevel]:
    """In order of time, where they have one. It is called before any fit, so that a refusal is quick."""
    if options.by is None:
        return []
    if (test := partition.test) is None:
        raise InputError(say("samples.by_needs_test"))
    table, column = test.table, str(options.by) if isinstance(options.by, str | int) else ARRAY_NAME
    if column == ARRAY_NAME:
        values = as_series("by", options.by)
        if options.test is not None:
            raise InputError(say("samples.by_array_with_test"))
        total = partition.dropped + sum(len(side.data) for side in (partition.train, partition.gap, test) if side)
        if len(values) != total:
            raise InputError(say("data.lengths_differ", name="by", length=len(values), rows=total))
        table = table.with_array(column, values.gather(test.numbers))
    column = table.resolve(column)
    labels = table.groups(column) if names_a_key(column) or column == partition.roles.group else table.labels(column)
    if len(labels.names) > MOST_LEVELS:
        raise InputError(say("drift.too_many_periods", column=quoted(column), limit=MOST_LEVELS))
    named = [*((labels.names[at], at) for at in time_order(labels.names)), (MISSING_LEVEL, -1)]
    return [TestedLevel(name, rows) for name, at in named if len(rows := np.flatnonzero(labels.codes == at))]
