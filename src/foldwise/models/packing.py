"""A model as one JSON value and named plain arrays, and back. Nothing that is read is ever run."""

import json
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

import foldwise.models.calibration
import foldwise.models.exposure
import foldwise.models.linear.predictor
import foldwise.models.log_target
import foldwise.models.polynomial.predictor
import foldwise.models.simple
import foldwise.models.spline.predictor
import foldwise.models.trees.predictor  # noqa: F401  A kind of part is known once its module is loaded.
from foldwise.core.arrays import Arrays
from foldwise.core.results.document import plain, revive
from foldwise.data.cells.dates import AS_WRITTEN
from foldwise.data.schema import Schema
from foldwise.data.user_frame import FrameLayout
from foldwise.models.estimator import Model, model_from
from foldwise.models.family import families
from foldwise.models.pipeline import Pipeline
from foldwise.models.predictor import Part, Predictor
from foldwise.models.user.predictor import Foreign
from foldwise.models.user.storing import dumped, loaded


def pack(model: Model) -> tuple[dict[str, Any], Arrays]:
    """Raises InputError if the model holds a user's estimator that cannot be stored."""
    arrays: Arrays = {}
    return _packed(model.pipeline, "model", arrays), arrays


def unpack(spec: dict[str, Any], arrays: Arrays, trust: Sequence[str] = ()) -> Model:
    """Raises ValueError if the model is damaged, and InputError if it needs types that `trust` does not name."""
    try:
        pipeline = _unpacked(spec, arrays, trust)
        if not isinstance(pipeline, Pipeline):
            raise ValueError("not a model")
        pipeline.check()
    except (LookupError, TypeError, AttributeError, ExceptionGroup) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from error
    return model_from(pipeline)


def as_arrays(predictor: Predictor) -> Arrays:
    """One of our own predictors as part of a job's answer."""
    arrays: Arrays = {}
    spec = json.dumps(_packed(predictor, "model", arrays))
    return arrays | {"spec": np.frombuffer(spec.encode(), dtype=np.uint8)}


def from_arrays(arrays: Arrays) -> Predictor:
    predictor: Predictor = _unpacked(json.loads(arrays["spec"].tobytes()), arrays, ())
    return predictor


def _packed(value: Any, path: str, arrays: Arrays) -> Any:
    if isinstance(value, Part):
        names = [field.name for field in fields(value)]  # type: ignore[arg-type]
        return {"part": value.kind, "fields": {n: _packed(getattr(value, n), f"{path}.{n}", arrays) for n in names}}
    if isinstance(value, tuple | list):
        return [_packed(item, f"{path}.{position}", arrays) for position, item in enumerate(value)]
    if isinstance(value, Schema):
        return {"schema": plain(value, "en")}
    if isinstance(value, FrameLayout):
        return {"layout": plain(value, "en")}
    if isinstance(value, Foreign):
        arrays[path] = np.frombuffer(dumped(value.estimator), dtype=np.uint8)
        return {"skops": path}
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return {"array": path}
    return plain(value, "en")


def _unpacked(value: Any, arrays: Arrays, trust: Sequence[str]) -> Any:
    match value:
        case {"part": kind, "fields": given}:
            return _part_of_kind(kind).from_saved(
                {name: _unpacked(item, arrays, trust) for name, item in given.items()}
            )
        case {"schema": schema}:
            # The first release ignored the names of zones, and so its features do not say how they take them.
            features = [{"zones": AS_WRITTEN} | feature for feature in schema["features"]]
            return revive(Schema, schema | {"features": features})
        case {"layout": layout}:
            return revive(FrameLayout, layout)
        case {"skops": path}:
            return Foreign(loaded(arrays[path].tobytes(), trust))
        case {"array": path}:
            return arrays[path]
        case list():
            return tuple(_unpacked(item, arrays, trust) for item in value)
    return value


def _part_of_kind(kind: str) -> type[Part]:
    if kind not in Part.kinds:  # A family may keep its predictor in its own file.
        families()
    return Part.kinds[kind]
