"""Columns that name the rows, and so say nothing about new ones."""

from collections.abc import Sequence

import numpy as np

from foldwise.core.findings import Finding
from foldwise.core.words import say
from foldwise.data.intake.choices import ColumnChoices
from foldwise.data.keys import may_name_a_key
from foldwise.data.table import Table

LEAST_ROWS = 20
DISTINCT_SHARE = 0.95
# A counter with the test rows taken out still fills this share of its range.
COUNTER_DENSITY = 0.5
GLANCE_ROWS = 1000


def find_identifiers(
    table: Table, names: list[str], choices: ColumnChoices, text: Sequence[str] = ()
) -> tuple[list[str], list[Finding]]:
    """The features that are left, and the findings. Free `text`, a column in `--features` or a lone one is kept."""
    coded = {table.resolve(name) for name in choices.categorical or ()}
    found = {
        name: sure
        for name in names
        if name not in text and (sure := _identifies(table, name, name in coded)) is not None
    }
    # A lone counter is the x of a curve.
    found = {name: sure for name, sure in found.items() if sure or len(names) > 1}
    left_out = [name for name, sure in found.items() if sure and choices.features is None]
    left_out = left_out if len(left_out) < len(names) else []
    findings = [
        Finding(
            "id_column",
            "flagged",
            name,
            say("checks.id_left_out" if name in left_out else "checks.id_kept", column=name),
            {"left_out": name in left_out},
        )
        for name in found
    ]
    passed = Finding("id_column", "passed", None, say("checks.no_id"))
    return [name for name in names if name not in left_out], findings or [passed]


def _identifies(table: Table, name: str, coded: bool) -> bool | None:
    """True for an identifier, False for a counter that may yet mean something, and None for any other column."""
    if len(table) < LEAST_ROWS:
        return None
    if name in table.matrix_names and table.matrix is not None and not coded:
        values = table.matrix[:, table.matrix_names[name]]
    elif coded or (kind := table.kind(name)) == "category":
        labels = table.groups(name)
        known = int(np.count_nonzero(labels.codes >= 0))
        return (known >= len(table) / 2 and len(labels.names) >= DISTINCT_SHARE * known) or None
    elif kind == "number":
        values = table.numbers(name)
    else:
        return None
    glance = values[:GLANCE_ROWS]
    if not (glance == np.round(glance)).all() or len(np.unique(values)) < DISTINCT_SHARE * len(values):
        return None
    if may_name_a_key(name):
        return True
    is_counter = len(np.unique(values)) == len(values) >= COUNTER_DENSITY * (np.ptp(values) + 1)
    return False if is_counter else None
