"""What the user said of the table's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from foldwise.core.tasks import Task
from foldwise.data.derived import Derived


@dataclass(frozen=True)
class ColumnChoices:
    """The checked options of the same names. A column is a name or an array."""

    target: Any
    task: Task | None = None
    positive: Any = None
    classes: Sequence[str] | None = None
    features: Sequence[str] | None = None
    drop: Sequence[str] | None = None
    categorical: Sequence[str] | None = None
    text: Sequence[str] | None = None
    weight: Any = None
    exposure: Any = None
    group: Any = None
    time: Any = None
    fold_column: Any = None
    champion: Any = None
    group_weight: Any = None
    id: Any = None
    monotone: Mapping[str, str] | None = None
    # The columns that `derive` has added to the table.
    derived: Sequence[Derived] = ()

    @classmethod
    def of(cls, options: object, **given: Any) -> Self:
        """From a verb's options, which need not have them all."""
        found = {field.name: getattr(options, field.name) for field in fields(cls) if hasattr(options, field.name)}
        return cls(**found | given)
