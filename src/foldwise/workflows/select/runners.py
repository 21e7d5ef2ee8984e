"""Where a run's jobs are performed, and under which fingerprint their answers are kept."""

import hashlib
import inspect
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from foldwise.core.results.common import Run
from foldwise.core.results.document import plain
from foldwise.data.dataset import Dataset
from foldwise.metrics.own import function_of
from foldwise.models.user.family import Search
from foldwise.search.execution.executors import Executor
from foldwise.search.execution.jobs import Hooks
from foldwise.search.execution.local import LocalExecutor
from foldwise.search.execution.runner import JobRunner

FITTING_LIBRARIES = ("scipy", "scikit-learn", "numba", "lightgbm")


@cache
def library_versions() -> dict[str, str]:
    """Read once, since parsing their metadata takes a good part of a small selection's time."""
    return {name: version(name) for name in FITTING_LIBRARIES}


@contextmanager
def runner_for(
    data: Dataset, scheduler: Any, hooks: Hooks, run: Run, users_code: Sequence[tuple[str, Any]]
) -> Iterator[JobRunner]:
    checkpoints = hooks.checkpoints(_fingerprint(run, users_code)) if hooks.checkpoints else None
    place: AbstractContextManager[Executor] = closing(LocalExecutor(data))
    if scheduler is not None:
        from foldwise.search.execution.cluster import cluster_executor

        place = cluster_executor(scheduler, data)
    with place as executor:
        yield JobRunner(executor, checkpoints, hooks.progress)


def _fingerprint(run: Run, users_code: Sequence[tuple[str, Any]]) -> str:
    """Of the data, the options, the versions, and the settings and code of the user's estimators and metric."""
    digest = hashlib.sha256(json.dumps(plain(run, "en"), sort_keys=True).encode())
    for name, given in users_code:
        from joblib.externals.loky.backend.reduction import dumps

        estimator = given.estimator if isinstance(given, Search) else function_of(given) or given
        try:
            digest.update(name.encode() + bytes(dumps(given)))
        except Exception:  # What cannot be pickled cannot be recognised again, so its fits are never reused.
            digest.update(os.urandom(16))
        # A pickle names a module's classes and functions, and would miss an edit to them.
        for part in [estimator, *(estimator.get_params().values() if hasattr(estimator, "get_params") else ())]:
            with suppress(TypeError, OSError):
                digest.update(Path(inspect.getfile(part if inspect.isroutine(part) else type(part))).read_bytes())
    return digest.hexdigest()
