"""Results to and from strict JSON values."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, cast, get_origin

import numpy as np

from foldwise.core.tasks import Task
from foldwise.core.words import Text, translated

if TYPE_CHECKING:
    import cattrs

Value = TypeVar("Value")


def plain(value: Any, lang: str) -> Any:
    """`value` as lists, dicts, strings and finite numbers, with our sentences in `lang`."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist(), lang)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if is_dataclass(value):
        return {f.name: plain(getattr(value, f.name), lang) for f in fields(value) if f.metadata.get("json", True)}
    if isinstance(value, Mapping):
        return {str(key): plain(item, lang) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item, lang) for item in value]
    return translated(value, lang)


def revive(kind: type[Value], document: Any) -> Value:
    """The inverse of `plain`. A `Text` in the document stays one."""
    return _converter().structure(document, kind)


@cache
def _converter() -> "cattrs.Converter":
    """Kept, since it writes and compiles a function for each class that it meets."""
    import cattrs

    converter = cattrs.Converter()
    converter.register_structure_hook(float, lambda number, _: math.nan if number is None else float(number))
    converter.register_structure_hook(str, lambda text, _: text if isinstance(text, Text) else str(text))
    converter.register_structure_hook(Task, lambda name, _: Task(name))
    converter.register_structure_hook_func(
        lambda hint: cast(object, get_origin(hint)) is np.ndarray,
        lambda numbers, _: np.array(numbers, dtype=np.float64),
    )
    return converter
