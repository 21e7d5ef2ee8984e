"""What a study holds besides its result: the model and two tables."""

import io
from typing import TYPE_CHECKING, Protocol

import polars as pl

from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.words import say
from foldwise.store.archives import archive
from foldwise.store.documents import json_bytes
from foldwise.store.layout import ERRORS, MODEL, MODEL_ARRAYS, PREDICTIONS
from foldwise.store.saved import SavedRun

if TYPE_CHECKING:
    from foldwise.models.estimator import Model


class Contents(Protocol):
    """A study's parts, fresh from the selection or in a saved run."""

    @property
    def model(self) -> "Model": ...

    @property
    def predictions(self) -> pl.DataFrame: ...

    @property
    def worst(self) -> pl.DataFrame: ...


def contents_files(contents: Contents, model_name: str) -> tuple[dict[str, bytes], list[Finding]]:
    """The model as JSON and plain arrays, and the tables. A model that cannot be stored is null, with a finding."""
    if isinstance(contents, SavedRun):  # Copied as they are, which needs no trust.
        return {name: contents.content(name) for name in (MODEL, MODEL_ARRAYS, PREDICTIONS, ERRORS)}, []
    from foldwise.models.packing import pack

    tables = {PREDICTIONS: _parquet(contents.predictions), ERRORS: _parquet(contents.worst)}
    try:
        spec, arrays = pack(contents.model)
    except InputError as error:
        finding = Finding("model_not_saved", "flagged", model_name, say("store.model_not_saved", reason=error.args[0]))
        return {**tables, MODEL: json_bytes(None), MODEL_ARRAYS: archive({})}, [finding]
    return {**tables, MODEL: json_bytes(spec), MODEL_ARRAYS: archive(arrays, compressed=True)}, []


def _parquet(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()
