"""The names within a run's folder, and how to tell that a folder is one."""

import json
from pathlib import Path
from typing import Any

RESULT = "result.json"
SENTENCES = "sentences.json"
REPORT = "report.html"
PREDICTIONS = "predictions.parquet"
ERRORS = "errors.parquet"
ROWS = "rows.parquet"
MODEL = "model.json"
MODEL_ARRAYS = "model.npz"
FILES = (RESULT, SENTENCES, REPORT, PREDICTIONS, ERRORS, ROWS, MODEL, MODEL_ARRAYS)

# These exist only while a run is being made, or after it was cut short.
UNFINISHED = Path("unfinished.foldwise")
LOCK = UNFINISHED / "lock"
CHECKPOINTS = UNFINISHED / "checkpoints"
STAGED = UNFINISHED / "staged"
READY = UNFINISHED / "ready"


def locate(folder: Path, name: str) -> Path:
    """A run's file. One rename makes all new files `READY`; a kill may leave some of them still to be moved up."""
    ready = folder / READY / name
    return ready if ready.is_file() else folder / name


def is_result(document: Any) -> bool:
    """Whether a JSON value is a result of ours, of any format."""
    run = document.get("run") if isinstance(document, dict) else None
    return isinstance(run, dict) and "data_hash" in run and isinstance(document.get("format"), int)


def result_held(folder: Path) -> dict[str, Any] | None:
    """The document of the finished run in `folder`, if there is one."""
    try:
        document: dict[str, Any] = json.loads(locate(folder, RESULT).read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    return document if is_result(document) else None


def kind_held(folder: Path) -> str | None:
    """The verb whose finished run is in `folder`, if there is one."""
    document = result_held(folder)
    return None if document is None else str(document.get("kind"))
