"""What ties a study's files to each other. It finds accidents: whoever forges a file can forge its checksum.

How each checksum is made is part of the run format.
"""

import hashlib
import io
import json
from typing import TYPE_CHECKING, Any

from foldwise.core.results.document import plain
from foldwise.core.results.scores import EvaluateResult
from foldwise.core.results.selection import SelectResult
from foldwise.store.layout import MODEL, MODEL_ARRAYS, RESULT

if TYPE_CHECKING:
    import polars as pl

KEY = "checksums"
TABLE_KEY = "foldwise.result"


def sealed_model(spec: dict[str, Any], arrays: bytes, result: SelectResult) -> dict[str, Any]:
    """The model's JSON, with the checksums of itself, of its arrays and of its result."""
    return spec | {KEY: _model_checksums(spec, arrays, result)}


def odd_model_file(sealed: dict[str, Any], arrays: bytes, result: SelectResult) -> str | None:
    """The name of the file that is not the one that was saved with the others."""
    found = _model_checksums({key: value for key, value in sealed.items() if key != KEY}, arrays, result)
    odd = [name for name, checksum in found.items() if sealed[KEY][name] != checksum]
    return None if not odd else MODEL_ARRAYS if odd == [MODEL_ARRAYS] else MODEL


def sealed_table(frame: "pl.DataFrame", result: SelectResult | EvaluateResult) -> bytes:
    """The bytes of a Parquet file that names its result."""
    buffer = io.BytesIO()
    frame.write_parquet(buffer, metadata={TABLE_KEY: result_checksum(result)})
    return buffer.getvalue()


def table_belongs(content: bytes, result: SelectResult | EvaluateResult) -> bool:
    """A table that names no result was saved before tables did."""
    import polars as pl

    return pl.read_parquet_metadata(io.BytesIO(content)).get(TABLE_KEY) in (None, result_checksum(result))


def result_checksum(result: SelectResult | EvaluateResult) -> str:
    """Of a few facts that tell runs apart, so that a result may be saved again, in any language and release."""
    if isinstance(result, EvaluateResult):
        worst = [[row.line, row.loss] for row in result.diagnosis.worst_rows] if result.diagnosis else []
        return _of_json(plain([result.run.data_hash, list(result.models), worst], "en"))
    run, chosen = result.run, result.chosen
    facts = [run.data_hash, run.seed, result.target, chosen.name, result.model.fitted_on]
    numbers = [float(number) for number in (chosen.cv, result.estimate.value, result.threshold.value)]
    return _of_json(plain([*facts, *numbers], "en"))


def _model_checksums(spec: dict[str, Any], arrays: bytes, result: SelectResult) -> dict[str, str]:
    return {MODEL: _of_json(spec), MODEL_ARRAYS: hashlib.sha256(arrays).hexdigest(), RESULT: result_checksum(result)}


def _of_json(value: Any) -> str:
    """Of the value and not of the file, whose line ends a checkout may change."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
