"""What each column of the table is for."""

from dataclasses import dataclass, fields, replace
from typing import Any

from foldwise.core.errors import InputError
from foldwise.core.options.declaration import flag
from foldwise.core.words import quoted, say
from foldwise.data.derived import needed_by
from foldwise.data.frames import as_series
from foldwise.data.intake.choices import ColumnChoices
from foldwise.data.table import Table

# These may be features too, if --features names them.
MAY_BE_FEATURES = ("weight", "group", "time", "group_weight")


@dataclass(frozen=True)
class Roles:
    """Columns by the table's own names."""

    target: str
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    fold_column: str | None = None
    champion: str | None = None
    group_weight: str | None = None
    exposure: str | None = None
    id: str | None = None

    def by_role(self) -> dict[str, str]:
        return {field.name: name for field in fields(self) if (name := getattr(self, field.name)) is not None}


def assign_roles(table: Table, choices: ColumnChoices) -> tuple[Table, Roles]:
    """The table gains a column for each array that stands in for one."""
    if choices.target is None:
        raise InputError(say("select.no_target"))
    found: dict[str, str] = {}
    for role in (field.name for field in fields(Roles)):
        value = getattr(choices, role)
        if value is None:
            continue
        table, found[role] = _column_for(table, role, value)
        if role != "target" and found[role] == found["target"] and role != "group_weight":
            raise InputError(say("select.is_the_target", flag=flag(role), column=found[role]))
    return table, Roles(**found)


def assign_test_roles(test: Table, roles: Roles, choices: ColumnChoices) -> tuple[Table, Roles]:
    """A test table has each role under the training table's name for it, and may be alone in having the champion.

    It goes without a role that was given as an array of the training rows.
    """
    arrays = [role for role in MAY_BE_FEATURES if not isinstance(getattr(choices, role), str | int | None)]
    roles = replace(roles, **{role: None for role in arrays if not test.has(getattr(roles, role))})  # type: ignore[arg-type]
    if choices.champion is not None and roles.champion is None:
        test, champion = _column_for(test, "champion", choices.champion)
        roles = replace(roles, champion=champion)
    for role, name in roles.by_role().items():
        if role != "fold_column" and not test.has(name):
            raise InputError(say("select.test_lacks_role", column=name, flag=flag(role)))
    return test, roles


def divide_arrays(choices: ColumnChoices, rows: int, test_rows: int) -> tuple[ColumnChoices, dict[str, Any]]:
    """Where an array runs on through the test table: the choices with its first part, and the rest by role."""
    arrays = {role: getattr(choices, role) for role in (*MAY_BE_FEATURES, "exposure", "id")}
    whole = {role: as_series(role, given) for role, given in arrays.items() if not isinstance(given, str | int | None)}
    whole = {role: values for role, values in whole.items() if len(values) == rows + test_rows}
    heads: dict[str, Any] = {role: values[:rows] for role, values in whole.items()}
    return replace(choices, **heads), {role: values[rows:] for role, values in whole.items()}


def _column_for(table: Table, role: str, value: Any) -> tuple[Table, str]:
    if isinstance(value, str | int):
        return table, table.resolve(str(value))
    name = _name_for(table, role, value)
    return table.with_array(name, value), name


def _name_for(table: Table, role: str, values: Any) -> str:
    own = getattr(values, "name", None)
    name = own if isinstance(own, str) and own.strip() else role
    # `select(frame, frame["y"])` means the frame's own column, which must then be no feature.
    if name == own and name in table.cells.columns and table.cells.get_column(name).equals(as_series(name, values)):
        return name
    while table.has(name):
        name += "*"
    return name


def _refuse_smuggled(offered: list[str], roles: Roles, choices: ColumnChoices) -> None:
    """No derived column may read the target, and no derived feature a column that is never a feature."""
    # Like a weight, an exposure is known before the outcome.
    barred = {name: role for role, name in roles.by_role().items() if role not in (*MAY_BE_FEATURES, "exposure")}
    features = needed_by(offered, choices.derived)
    for each in choices.derived:
        if each.name == roles.target:
            raise InputError(say("derive.is_target", name=quoted(each.name)))
        for operand in each.operands:
            facts = {"name": quoted(each.name), "column": quoted(operand.name)}
            if operand.name == roles.target:
                raise InputError(say("derive.reads_target", **facts))
            if operand.name in barred and each in features:
                raise InputError(say("derive.reads_role", flag=flag(barred[operand.name]), **facts))


def feature_names(table: Table, roles: Roles, choices: ColumnChoices) -> list[str]:
    """The columns that the user offers as features."""
    dropped = {table.resolve(name) for name in choices.drop or ()}
    if choices.features is None:
        taken = dropped | set(roles.by_role().values())
        offered = [name for name in table.names if name not in taken]
    else:
        offered = [name for name in dict.fromkeys(map(table.resolve, choices.features)) if name not in dropped]
        for role, name in roles.by_role().items():
            if name in offered and role not in MAY_BE_FEATURES:
                raise InputError(say("select.never_a_feature", column=name, flag=flag(role)))
        made = [each.name for each in choices.derived if each.name not in roles.by_role().values()]
        offered += [name for name in made if name not in (*offered, *dropped)]
    _refuse_smuggled(offered, roles, choices)
    if not offered:
        raise InputError(say("select.no_features"))
    for name in map(table.resolve, choices.categorical or ()):
        is_read = any(operand.name == name for each in choices.derived for operand in each.operands)
        if name not in offered and name not in roles.by_role().values() and not is_read:
            raise InputError(say("select.categorical_unused", column=name))
    return offered
