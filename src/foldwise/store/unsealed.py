"""Models that were saved with no checksum: their arrays must fit their JSON, and both must fit the result.

The checks read the saved values and not today's classes, since these files never change. What keeps a kernel within
its arrays is checked by each part when it is built, for every run.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from foldwise.core.arrays import Arrays
from foldwise.core.results.selection import SelectResult

Fields = dict[str, Any]
Features = list[dict[str, Any]]

MOST_BIN = 255
# The arrays of each kind of part that must hold finite numbers, and those that must hold whole ones.
_DESIGN = {"fills": "f", "numbers": "i", "with_gaps": "i", "level_columns": "i", "levels": "i"}
_MONOMIALS = _DESIGN | {"centres": "f", "units": "f", "parents": "i", "factors": "i"}
TYPES = {
    "blend": {"weights": "f"},
    "linear": {"weights": "f", "intercept": "f"},
    "columns": _DESIGN,
    "monomials": _MONOMIALS,
    "orthogonal": _MONOMIALS | {"overlaps": "f", "norms": "f"},
    "splines": _DESIGN | {"knots": "f", "heights": "f", "scales": "f", "shapes": "i"},
    "binning": {"source": "i", "bounds": "i", "table": "f"},
    "trees": {"leaves": "f", "base": "f", "classes": "i", "threshold": "i"},
    "user": {"classes": "i"},
}


def check_model(spec: Fields, arrays: Arrays, result: SelectResult) -> None:
    """Raise ValueError, or whatever a malformed value raises, unless the three are of one model."""
    named: set[str] = set()
    parts = list(_parts(spec, arrays, named))
    _require(named == set(arrays), "there are arrays that the model does not name")
    pipeline = parts[0][1]
    features = pipeline["schema"]["schema"]["features"]
    _check_against(pipeline, [feature["name"] for feature in features], result)
    for kind, fields in parts:
        for name, expected in TYPES.get(kind, {}).items():
            array = fields[name]
            is_sound = array.dtype.kind in "iu" if expected == "i" else np.isfinite(array).all()
            _require(is_sound or not array.size, f"the {name} of the {kind} are not the numbers that they should be")
        for check in RANGES.get(kind, ()):
            check(fields, features)
        if "n_classes" in fields:
            count = len(pipeline["classes"])
            _require(fields["n_classes"] == count and _within(fields["classes"], count), "a class is out of range")
    if [kind for kind, _ in parts] == ["pipeline", "linear", "columns"] and result.model.coefficients:
        shown = list(_numbers(result.model.coefficients))
        _require(np.isin(shown, parts[1][1]["weights"]).all(), "the coefficients are not those of the result")


def _parts(value: Any, arrays: Arrays, named: set[str]) -> Iterator[tuple[str, Fields]]:
    """Each part's kind and fields, outermost first, with arrays in the place of their names."""
    match value:
        case {"part": kind, "fields": fields}:
            held = {key: item["array"] for key, item in fields.items() if isinstance(item, dict) and "array" in item}
            yield kind, fields | {key: arrays[name] for key, name in held.items()}
            yield from _parts(list(fields.values()), arrays, named)
        case {"array": name} | {"skops": name}:
            named.add(name)
        case list():
            for item in value:
                yield from _parts(item, arrays, named)


def _check_against(pipeline: Fields, names: list[str], result: SelectResult) -> None:
    _require(names == result.model.features, "the features are not those of the result")
    _require(pipeline["classes"] == result.classes, "the classes are not those of the result")
    if result.positive is not None:
        _require(pipeline["classes"][pipeline["positive"]] == result.positive, "the positive class is not the result's")
        cut = result.threshold.value
        _require(math.isnan(cut) or pipeline["threshold"] == cut, "the cut-off is not that of the result")


def _design(fields: Fields, features: Features) -> None:
    levels = _level_counts(features)
    numbers, gaps, coded = (fields[name].astype(np.int64) for name in ("numbers", "with_gaps", "level_columns"))
    _require(all(_within(columns, len(features)) for columns in (numbers, gaps, coded)), "a column is out of range")
    _require(len(set(numbers)) == len(numbers) and (levels[numbers] < 0).all(), "the numeric columns are other ones")
    _require(_within(fields["levels"], levels[coded]), "a level is out of range")


def _polynomial(fields: Fields, features: Features) -> None:
    _require(_within(fields["factors"], len(fields["numbers"])), "a term's column is out of range")
    _require(np.all(fields["units"]) and np.all(fields.get("norms", 1)), "a term's scale is 0")


def _splines(fields: Fields, features: Features) -> None:
    for knots in np.split(fields["knots"], np.cumsum(fields["shapes"][:, 0]))[:-1]:
        _require(len(knots) >= 2 and (np.diff(knots) > 0).all(), "a spline's knots are out of order")


def _binning(fields: Fields, features: Features) -> None:
    _require(_within(fields["source"], len(features)), "a column is out of range")
    tables = np.split(fields["table"], fields["bounds"][1:-1])
    counts = _level_counts(features)[fields["source"]]
    for levels, is_lookup, table in zip(counts, fields["is_lookup"], tables, strict=True):
        _require(is_lookup == (levels >= 0), "the binned columns are other ones")
        if is_lookup:
            _require(len(table) == levels + 2 and _within(table, MOST_BIN + 1), "a level's bin is out of range")
        else:
            _require(len(table) <= MOST_BIN and (np.diff(table) >= 0).all(), "a column's bins are out of order")


def _blend(fields: Fields, features: Features) -> None:
    _require((fields["weights"] >= 0).all() and np.isclose(fields["weights"].sum(), 1), "the blend is no weighted mean")


def _feed(fields: Fields, features: Features) -> None:
    _require(fields["schema"]["schema"]["features"] == features, "the estimator is fed other columns")
    _require(fields["fill"].shape == (len(features),), "the fills do not match the columns")


RANGES: dict[str, tuple[Callable[[Fields, Features], None], ...]] = {
    "columns": (_design,),
    "monomials": (_design, _polynomial),
    "orthogonal": (_design, _polynomial),
    "splines": (_design, _splines),
    "binning": (_binning,),
    "blend": (_blend,),
    "feed": (_feed,),
}


def _level_counts(features: Features) -> Any:
    """-1 for a column that is no category."""
    return np.array([len(feature["levels"]) if feature["kind"] == "category" else -1 for feature in features])


def _within(values: Any, end: Any) -> bool:
    return bool(((values >= 0) & (values < end)).all())


def _numbers(coefficients: Any) -> Iterator[float]:
    for value in coefficients.values():
        yield from _numbers(value) if isinstance(value, dict) else [value]


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
