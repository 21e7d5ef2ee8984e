"""`fw.select`."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from foldwise.api.rounds import round_of
from foldwise.api.study import Study
from foldwise.core.aims import Aim
from foldwise.core.options.signatures import taking
from foldwise.search.execution.jobs import Hooks
from foldwise.store.drafts import Draft
from foldwise.store.files import expanded, input_paths
from foldwise.workflows.select import SelectOptions, run_select
from foldwise.workflows.select.running import Finished

RUNS = Path("runs")


@taking(SelectOptions)
def select(options: SelectOptions) -> Study:
    """Choose a model by cross-validation, score it once on rows set aside, and say why it errs.

    With `out`, finished fits are checkpointed there, and the same call resumes after an interruption.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> study = select(X, 3 * X[:, 0] + 1, models=["linear"], diagnose=False)
    >>> study.model.predict(np.array([[2.0, 5.0]])).round(6).tolist()
    [7.0]
    """
    if options.out is None:
        finished = _run(options)
        return Study(finished.result, finished, _inputs(options))
    return select_and_save(options)


def select_and_save(options: SelectOptions, progress: Callable[[str, float], None] | None = None) -> Study:
    """Select with checkpoints, and save in `out` or else in a new folder that is named after the data."""
    inputs, out = _inputs(options), options.out
    folder = RUNS / run_name(options.data) if out is None else expanded(out)
    with Draft(folder, "select", inputs, numbering=out is None, overwrite=options.overwrite) as draft:
        finished = _run(options, Hooks(progress, draft.checkpoints), draft.admit)
        study = Study(finished.result, finished, inputs)
        study._finish(draft)
    return study


def _run(options: SelectOptions, hooks: Hooks | None = None, admit: Callable[[Aim], None] | None = None) -> Finished:
    earlier = options.split_from
    finished = run_select(options, hooks, admit, None if earlier is None else round_of(earlier, "split_from"))
    if isinstance(earlier, Study) and finished.result.rounds is not None:
        earlier._later_readers.update(finished.result.rounds.readers)
    return finished


def run_name(data: object) -> str:
    """The table's name without its endings; for a pattern, that of the folder.

    >>> run_name("in/credit.v2.csv.gz"), run_name("logs/*.parquet"), run_name("-")
    ('credit.v2', 'logs', 'data')
    """
    path = Path(data if isinstance(data, str | os.PathLike) and data != "-" else "data").absolute()
    name = next(part for part in reversed(path.parts) if not re.search(r"[*?]", part))
    return Path(name.removesuffix(".gz")).stem.strip(".") or "data"


def _inputs(options: SelectOptions) -> list[Path]:
    return input_paths([options.data, options.test])
