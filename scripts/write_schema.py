"""Write the JSON Schema of the results, from their classes: `python -m scripts.write_schema`."""

import inspect
import json
from dataclasses import fields, is_dataclass
from enum import EnumType
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

import foldwise
from foldwise.core.results.actions import ExportResult, PredictResult, SheetResult, TagsResult
from foldwise.core.results.rounds import CompareResult
from foldwise.core.results.scores import EvaluateResult
from foldwise.core.results.selection import SelectResult
from foldwise.core.results.stability import DriftResult
from foldwise.core.version import FORMAT

SCHEMA_FILE = Path(foldwise.__file__).with_name("results.schema.json")
RESULTS = (
    SelectResult,
    EvaluateResult,
    DriftResult,
    CompareResult,
    PredictResult,
    ExportResult,
    SheetResult,
    TagsResult,
)
# An undefined number is null.
SCALARS = {float: ["number", "null"], int: "integer", str: "string", bool: "boolean", NoneType: "null"}


def results_schema() -> dict[str, Any]:
    """What `--json` prints and `result.json` holds."""
    definitions: dict[str, Any] = {}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"foldwise results, format {FORMAT}",
        "description": "`kind` tells the results apart. Later releases may add keys, and values to enumerations.",
        "oneOf": [_schema(result, definitions) for result in RESULTS],
        "$defs": dict(sorted(definitions.items())),
    }


def _schema(hint: Any, definitions: dict[str, Any]) -> dict[str, Any]:
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any:
        return {}
    if origin is Literal:
        return {"enum": list(arguments)}
    if isinstance(hint, EnumType):
        return {"enum": [member.value for member in hint]}
    if origin in (Union, UnionType):
        return {"anyOf": [_schema(argument, definitions) for argument in arguments]}
    if origin in (list, np.ndarray):
        return {"type": "array", "items": _schema(arguments[0] if origin is list else float, definitions)}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(arguments[1], definitions)}
    if not is_dataclass(hint):
        return {"type": SCALARS[hint]}
    hints = get_type_hints(hint)
    keys = [field.name for field in fields(hint) if field.metadata.get("json", True)]
    definitions[hint.__name__] = {
        "description": inspect.cleandoc(hint.__doc__).replace("NaN", "null"),
        "type": "object",
        "properties": {key: _schema(hints[key], definitions) for key in keys},
        "required": keys,
    }
    return {"$ref": f"#/$defs/{hint.__name__}"}


if __name__ == "__main__":
    SCHEMA_FILE.write_text(json.dumps(results_schema(), indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
