"""An estimator that was fitted elsewhere, as a pipeline. It is never fitted, cloned or changed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.core.errors import InputError
from foldwise.core.words import listing, say
from foldwise.data.dataset import Inputs
from foldwise.data.intake.choices import ColumnChoices
from foldwise.data.intake.free_text import text_columns
from foldwise.data.intake.identifiers import find_identifiers
from foldwise.data.reader import read_table
from foldwise.data.schema import Schema, learn_schema
from foldwise.data.table import Table
from foldwise.data.user_frame import FrameLayout
from foldwise.metrics.classes import binary_classes
from foldwise.models.pipeline import Pipeline
from foldwise.models.user.feeds import Feed, OwnFeed
from foldwise.models.user.parts import first_parts, is_a, steps
from foldwise.models.user.predictor import Foreign, UserPredictor

# What LightGBM calls the columns of an array.
MADE_UP_NAME = re.compile(r"Column_\d+")


@dataclass(frozen=True)
class FeedAsFitted(Feed):
    """The user's columns under the `names` that the estimator knows or, if it was fitted to an `array`, as one."""

    own: OwnFeed
    names: tuple[str, ...]
    array: bool

    def __call__(self, inputs: Inputs) -> Any:
        rows, library = self.own(inputs), self.own.layout.library
        if self.array or (library == "numpy" and not self.names):
            return rows if library == "numpy" else rows.to_numpy()
        if self.own.flat or not self.names:
            return rows
        if library == "polars":
            return rows.rename(dict(zip(rows.columns, self.names, strict=True)))
        import pandas as pd

        return pd.DataFrame(rows).set_axis(list(self.names), axis=1).infer_objects()


def outside_pipeline(estimator: Any, table: Table, offered: Sequence[str], positive: Any) -> Pipeline:
    """`offered` are the columns for an estimator that does not know its own by name."""
    from sklearn import get_config

    names = _fitted_names(estimator)
    located = _located(names, estimator, table) if names else {}
    columns = list(located.values()) if names else _unnamed(estimator, offered)
    schema = readable_schema(table, columns)
    first = first_parts(estimator) if hasattr(estimator, "get_params") else [estimator]
    is_flat = len(columns) == 1 and all(is_a(part, "_VectorizerMixin") for part in first)
    own = OwnFeed(schema, FrameLayout.of(table, columns, schema), is_flat)
    feed = FeedAsFitted(own, tuple(located), not names and hasattr(estimator, "n_features_in_"))
    fitted, output = Foreign(estimator), get_config()["transform_output"]
    if not hasattr(estimator, "classes_"):
        return Pipeline(schema, UserPredictor(fitted, feed, np.arange(0), 0, output))
    if any(map(np.ndim, estimator.classes_)):
        raise InputError(say("outside.many_targets", count=len(estimator.classes_)))
    labels = read_table({"classes_": np.asarray(estimator.classes_)}).labels("classes_")
    if len(labels.names) < max(len(estimator.classes_), 2):
        raise InputError(say("outside.odd_classes", classes=listing(estimator.classes_)))
    codes, place = labels.codes.astype(np.int64), None
    if len(labels.names) == 2:
        place = labels.names.index(str(binary_classes(labels.names, positive).positive))
        codes = (codes == place).astype(np.int64)
    predictor = UserPredictor(fitted, feed, codes, len(codes), output)
    return Pipeline(schema, predictor, tuple(labels.names), tuple(labels.values), place)


def readable_schema(table: Table, columns: Sequence[str], categorical: Sequence[str] = ()) -> Schema:
    """Of those columns that we can read as numbers, dates, levels or sentences. Identifiers are none of these."""
    choices, features = ColumnChoices(None), []
    for name in columns:
        with suppress(InputError):
            text = [] if name in categorical else text_columns(table, [name], choices)
            (feature,) = learn_schema(table, [name], [name] if name in categorical else (), text).features
            is_key = feature.kind == "category" and find_identifiers(table, [name], choices)[1][0].status == "flagged"
            features += [] if is_key else [feature]
    return replace(learn_schema(table, []), features=tuple(features))


def is_unfitted(estimator: Any) -> bool:
    """As scikit-learn judges it, which may be wrong of a user's own class. So ask only after a failure."""
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return True
    except (TypeError, AttributeError):
        return False
    return False


def _fitted_names(estimator: Any) -> list[str]:
    known = (getattr(estimator, name, None) for name in ("feature_names_in_", "feature_names_"))
    names = [str(name) for name in next((each for each in known if each is not None), ())]
    return [] if all(map(MADE_UP_NAME.fullmatch, names)) else names


def _located(names: list[str], estimator: Any, table: Table) -> dict[str, str]:
    """The table's column for each name that the estimator reads."""
    if table.origin == "numpy" and table.has(f"x{len(names) - 1}") and not table.has(f"x{len(names)}"):
        return {name: f"x{place}" for place, name in enumerate(names)}
    # LightGBM keeps a name with its spaces as underscores.
    joined = {name.replace(" ", "_"): name for name in table.names}
    dropped = _dropped(estimator, names)
    found = {n: table.resolve(n) if table.has(n) else joined.get(n) for n in names if n not in dropped}
    if lacking := [name for name, column in found.items() if column is None]:
        raise InputError(say("outside.lacks_columns", columns=listing(lacking), source=table.title))
    return {name: str(column) for name, column in found.items()}


def _dropped(estimator: Any, names: list[str]) -> set[str]:
    """The columns that a ColumnTransformer at the start saw and left out. It does not ask for them again."""
    first = getattr(estimator, "best_estimator_", estimator)
    while inner := steps(first):
        first = inner[0][1]
    if not is_a(first, "ColumnTransformer"):
        return set()
    read: set[str] = set()
    for _, step, columns in first.transformers_:
        if isinstance(columns, slice):
            return set()
        keys = np.atleast_1d(columns)
        read |= set() if step == "drop" else set(np.array(names)[keys] if keys.dtype.kind in "iub" else keys)
    return set(names) - read


def _unnamed(estimator: Any, offered: Sequence[str]) -> list[str]:
    count = getattr(estimator, "n_features_in_", len(offered))
    if count != len(offered) or not offered:
        raise InputError(say("outside.column_count", count=count, given=len(offered), columns=listing(offered)))
    return list(offered)
