"""`fw.drift`."""

from dataclasses import replace
from typing import Any

from foldwise.api.evaluated_run import scored_rows
from foldwise.api.load import load_study
from foldwise.api.outcomes import Drift, Outcome, deliver
from foldwise.api.study import Study
from foldwise.core.errors import InputError
from foldwise.core.options.signatures import taking
from foldwise.core.options.values import names
from foldwise.core.results.stability import DriftResult
from foldwise.core.words import say
from foldwise.data.files.paths import is_path
from foldwise.store import layout
from foldwise.store.files import expanded
from foldwise.workflows.drift import DriftOptions, run_drift


@taking(DriftOptions)
def drift(options: DriftOptions) -> Drift:
    """Measure how far each column has moved from a reference sample or a run, by its population stability index.

    >>> drift({"age": list(range(1000))}, {"age": list(range(500, 1500))}).columns["age"].band
    'unstable'
    """
    if not _is_a_run(options.reference):
        return deliver(Drift, lambda: run_drift(options), [options.reference, options.current], options.out)
    return deliver(Drift, lambda: _monitored(options), [options.current], options.out)


def _is_a_run(given: Any) -> bool:
    if not is_path(given):
        return isinstance(given, Outcome)
    path = expanded(given)
    return path.name == layout.RESULT or bool(layout.kind_held(path)) or (path / layout.UNFINISHED).is_dir()


def _monitored(options: DriftOptions) -> DriftResult:
    from foldwise.workflows.monitor import run_monitor  # It loads the models, which two tables have no need of.

    study = load_study(options.reference, names(options.trust)) if is_path(options.reference) else options.reference
    if not isinstance(study, Study):
        raise InputError(say("rounds.not_a_study", type=type(study).__name__))
    recorded = replace(options, reference=study.path) if study is options.reference and study.path else options
    return run_monitor(recorded, study.result, study.model, lambda: scored_rows(study))
