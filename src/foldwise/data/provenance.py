"""The record of how a result was made."""

import os
import sys
from collections.abc import Mapping
from dataclasses import MISSING, fields
from enum import Enum
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.results.common import Run
from foldwise.data.options import Condition

# These say where and how fast the work is done, and cannot change its result.
UNRECORDED = ("jobs", "scheduler", "memory")
# A list given for one of these is data, not a list of names or settings.
COLUMN_OPTIONS = ("data", "reference", "current", "test", "target", "weight", "group", "time", "by", "fold_column")
MOST_LISTED = 1000
ARRAY = "<array>"


def describe_run(options: Any, seed: int, data_hash: str) -> Run:
    """A run's record, with the fields of the dataclass `options` that differ from their defaults."""
    given = {}
    for field in fields(options):
        if field.name in UNRECORDED or field.name.startswith("_") or not field.init:
            continue
        value = getattr(options, field.name)
        is_column = field.name in COLUMN_OPTIONS and isinstance(value, list | tuple | Mapping)
        described = ARRAY if is_column else _describe(value)
        default = field.default if field.default_factory is MISSING else field.default_factory()
        if default is MISSING or (described != _describe(default) and described not in (None, [], {})):
            given[field.name] = described
    libraries = {"python": sys.version.split()[0], "numpy": np.__version__, "polars": pl.__version__}
    return Run(seed, given, data_hash, libraries=libraries)


def _describe(value: Any) -> Any:
    if isinstance(value, np.generic):
        return _describe(value.item())
    if isinstance(value, Enum):
        return value.value
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike | Condition):
        return str(value)
    if isinstance(value, Mapping):
        return {str(key): _describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_describe(item) for item in value] if len(value) <= MOST_LISTED else ARRAY
    return ARRAY if hasattr(value, "shape") or isinstance(value, pl.LazyFrame) else f"<{type(value).__name__}>"
