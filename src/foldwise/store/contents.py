"""What a study holds besides its result: the model and three tables."""

from typing import TYPE_CHECKING, Protocol

import polars as pl

from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import say
from foldwise.store.archives import archive
from foldwise.store.checksums import sealed_model, sealed_table
from foldwise.store.documents import json_bytes
from foldwise.store.layout import ERRORS, MODEL, MODEL_ARRAYS, PREDICTIONS, ROWS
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

    @property
    def rows(self) -> pl.DataFrame: ...


def contents_files(contents: Contents, result: SelectResult) -> tuple[dict[str, bytes], list[Finding]]:
    """The model as JSON and plain arrays, and the tables. A model that cannot be stored is null, with a finding."""
    if isinstance(contents, SavedRun):  # Copied as they are, which needs no trust.
        names = (MODEL, MODEL_ARRAYS, PREDICTIONS, ERRORS, *([ROWS] if result.rounds else []))
        return {name: contents.content(name) for name in names}, []
    from foldwise.models.packing import pack

    frames = {PREDICTIONS: contents.predictions, ERRORS: contents.worst, ROWS: contents.rows}
    tables = {name: sealed_table(frame, result) for name, frame in frames.items()}
    try:
        spec, arrays = pack(contents.model)
    except InputError as error:
        message = say("store.model_not_saved", reason=error.args[0])
        finding = Finding("model_not_saved", "flagged", result.chosen.name, message)
        return {**tables, MODEL: json_bytes(None), MODEL_ARRAYS: archive({})}, [finding]
    content = archive(arrays, compressed=True)
    return {**tables, MODEL: json_bytes(sealed_model(spec, content, result)), MODEL_ARRAYS: content}, []
