"""What an estimator can read, and so which feed it gets. It gets the user's own columns unless it cannot take them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.words import listing, say
from foldwise.data.dataset import Dataset
from foldwise.data.user_frame import FrameLayout, UserColumn
from foldwise.models.user.feeds import EncodedFeed, Feed, OwnFeed
from foldwise.models.user.parts import every_part, first_parts, is_a, is_frozen, library, settings, steps, wrapped

# What these libraries' estimators read is known. Any other code is the user's own, and may read anything.
KNOWN_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "foldwise")
READ_TEXT = ("ColumnTransformer", "_BaseEncoder", "_VectorizerMixin", "DummyClassifier", "DummyRegressor", "Model")
MOST_HISTOGRAM_LEVELS = 255
NUMBERS = ("integer", "float", "boolean")
# Settings that speak of columns by their place or name.
OF_COLUMNS = (
    *("monotone_constraints", "monotonic_cst", "interaction_constraints", "interaction_cst"),
    *("categorical_features", "categorical_feature", "feature_types", "feature_weights"),
)


def feeds_for(estimator: Any, data: Dataset) -> list[Feed]:
    """The feed to use, and any to fall back on if the fit raises. Only a fit shows what the user's own code reads."""
    if data.frame is None:
        return [_matrix(estimator, data)]
    first, layout = first_parts(estimator), _columns_for(estimator, data.frame.layout, data)
    own = OwnFeed(data.schema, layout, len(layout.columns) == 1 and all(map(_reads_one_column, first)))
    if any(map(is_frozen, first)):
        return [own]
    if all(map(_is_known, first)) and not any(map(_reads_text, first)):
        return _feeds_of_numbers(estimator, own, data)
    dates = tuple(j for j, column in own.columns.items() if column.holds == "date")
    feeds: list[Feed] = [own, replace(own, as_numbers=dates)] if dates else [own]
    return (
        feeds if any(map(_reads_text, first)) or _speaks_of_columns(estimator) else [*feeds, _matrix(estimator, data)]
    )


def _feeds_of_numbers(estimator: Any, own: OwnFeed, data: Dataset) -> list[Feed]:
    """For an estimator that is known to read numbers, and at most categories besides."""
    features, columns = data.schema.features, own.columns
    levels = [
        j for j, column in columns.items() if features[j].kind not in ("number", "date") and column.holds != "boolean"
    ]
    most_levels = max(len(feature.levels) for feature in features)
    in_place = own.layout.library != "numpy" and all(_takes_categories(p, most_levels) for p in first_parts(estimator))
    if levels and (not in_place or any(feature.kind == "text" for feature in features)):
        if _speaks_of_columns(estimator):
            raise InputError(say("estimators.columns_would_move", columns=listing(features[j].name for j in levels)))
        return [_matrix(estimator, data)]
    feed = replace(
        own,
        as_numbers=tuple(j for j, c in columns.items() if j not in levels and c.holds not in NUMBERS),
        as_categories=tuple(j for j in levels if columns[j].holds != "category"),
        fill=_fill(estimator, data),
    )
    # Libraries refuse a mixture of names and numbers, and some refuse punctuation.
    are_plain = all(isinstance(c.label, str) and not set(c.label) & set('[]{}<:,"') for c in columns.values())
    would_move = most_levels > 0 and _speaks_of_columns(estimator)
    return [feed] if are_plain or would_move else [feed, _matrix(estimator, data)]


def _matrix(estimator: Any, data: Dataset) -> EncodedFeed:
    return EncodedFeed(data.schema, "matrix", _fill(estimator, data))


def changed_columns(feed: Feed, data: Dataset) -> list[str]:
    """The features whose values the estimator gets in another form than the user's."""
    features = data.schema.features
    if isinstance(feed, OwnFeed):
        return [features[j].name for j in sorted({*feed.as_numbers, *feed.as_categories, *feed.with_gaps(data.X)})]
    assert isinstance(feed, EncodedFeed)
    filled = np.asarray(np.isnan(data.X).any(axis=0) & ~np.isnan(feed.fill))
    return [feature.name for j, feature in enumerate(features) if feature.kind != "number" or filled[j]]


def _columns_for(estimator: Any, layout: FrameLayout, data: Dataset) -> FrameLayout:
    """The features, and any identifier that the estimator names, or whose absence would move the columns it counts."""
    first, features = first_parts(estimator), [feature.name for feature in data.schema.features]
    if len(first) == 1 and is_frozen(first[0]) and hasattr(first[0], "feature_names_in_"):
        by_name = {column.name: column for column in layout.columns}
        if all(name in by_name for name in first[0].feature_names_in_):
            return replace(layout, columns=tuple(by_name[name] for name in first[0].feature_names_in_))
    if len(features) == len(layout.columns):
        return layout
    counted = [getattr(part, "n_features_in_", None) == len(layout.columns) for part in first if is_frozen(part)]
    mentions = list(_mentions([_column_settings(part) for part in every_part(estimator)]))
    if any(counted) or any(not isinstance(mention, str) for mention in mentions):
        return layout
    return layout.only([*features, *(column.name for column in layout.columns if _is_named(column, estimator))])


def _is_named(column: UserColumn, estimator: Any) -> bool:
    values = [
        _column_settings(part)
        if library(part) == "sklearn" and not is_a(part, "FunctionTransformer")
        else settings(part)
        for part in every_part(estimator)
    ]
    return any(isinstance(mention, str) and mention == column.name for mention in _mentions(values))


def _column_settings(part: Any) -> list[Any]:
    if is_a(part, "ColumnTransformer"):
        return [columns for _, _, columns in part.transformers]
    own = {} if is_frozen(part) else settings(part)
    chosen = [own[name] for name in OF_COLUMNS if own.get(name) is not None]
    return [list(value) if isinstance(value, Mapping) else value for value in chosen if not _is_word(value)]


def _is_word(value: Any) -> bool:
    return isinstance(value, str) and value in ("from_dtype", "auto", "pairwise", "no_interactions", "")


def _mentions(value: Any) -> Iterator[Any]:
    """The names and places in a setting."""
    if isinstance(value, str | int | slice | np.integer | np.bool_):
        yield value
    elif isinstance(value, Mapping):
        yield from _mentions([*value, *value.values()])
    elif isinstance(value, list | tuple | set | range) or getattr(value, "ndim", 0) == 1:
        yield from (mention for item in value for mention in _mentions(item))


def _speaks_of_columns(estimator: Any) -> bool:
    return any(_column_settings(part) for part in first_parts(estimator))


def _is_known(part: Any) -> bool:
    """A step that may hand text on leaves it open what the next one reads."""
    hands_on = is_a(part, "SimpleImputer") and part.strategy in ("most_frequent", "constant")
    return library(part) in KNOWN_LIBRARIES and not hands_on and not is_a(part, "FunctionTransformer")


def _reads_text(part: Any) -> bool:
    named_categories = is_a(part, "BaseHistGradientBoosting") and not isinstance(part.categorical_features, str | None)
    return named_categories or (is_a(part, *READ_TEXT) and _is_known(part))


def _reads_one_column(part: Any) -> bool:
    if is_frozen(part):
        return all(map(_reads_one_column, first_parts(part.estimator)))
    return is_a(part, "_VectorizerMixin", "IsotonicRegression")


def _takes_categories(part: Any, most_levels: int) -> bool:
    if is_a(part, "BaseHistGradientBoosting"):
        return part.categorical_features == "from_dtype" and most_levels <= MOST_HISTOGRAM_LEVELS
    return is_a(part, "LGBMModel") or bool(getattr(part, "enable_categorical", False))


def _fill(estimator: Any, data: Dataset) -> Floats:
    """What stands in for a missing number: the rows' mean, or NaN where the estimator copes."""
    if _takes_gaps(estimator):
        return np.full(data.X.shape[1], np.nan)
    return np.asarray(np.ma.filled(np.ma.average(np.ma.masked_invalid(data.X), axis=0, weights=data.weight), 0.0))


def _takes_gaps(part: Any) -> bool:
    from sklearn.utils import get_tags

    if inner := [step for _, step in steps(part)]:
        return any(map(_imputes, inner)) or all(map(_takes_gaps, inner))
    if library(part) == "sklearn" and wrapped(part) and not is_a(part, "BaseWeightBoosting"):
        return all(map(_takes_gaps, wrapped(part)))
    return hasattr(part, "__sklearn_tags__") and bool(get_tags(part).input_tags.allow_nan)


def _imputes(step: Any) -> bool:
    return any("Imputer" in type(part).__name__ for part in every_part(step))
