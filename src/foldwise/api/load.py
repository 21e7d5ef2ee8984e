"""`fw.load`."""

from collections.abc import Sequence
from pathlib import Path

from foldwise.api.evaluation import Evaluation
from foldwise.api.outcomes import Drift, RunComparison
from foldwise.api.study import Study
from foldwise.core.errors import InputError
from foldwise.core.options.signatures import in_language
from foldwise.core.options.values import names
from foldwise.core.results.rounds import CompareResult
from foldwise.core.results.scores import EvaluateResult
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import say
from foldwise.store.files import Location
from foldwise.store.saved import SavedRun

TABLES = ("data", "test", "reference", "current")


def load(
    path: Location, *, trust: str | Sequence[str] = (), lang: str | None = None
) -> Study | Evaluation | Drift | RunComparison:
    """Open a saved run, as the kind of outcome that it was. Nothing in the run is executed.

    A study's model is opened when it is first used. If it is a user's own estimator, `trust` must name each type
    in it that skops does not know to be harmless; the error lists them.

    >>> import tempfile, foldwise as fw
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     load(fw.evaluate(target=[1.5, 2.0, 4.0], pred=[1.0, 2.5, 4.5]).save(folder)).rows
    3
    """
    with in_language(lang):
        saved = SavedRun(path, names(trust))
        result = saved.result
        # The tables that the run was made from are spared too. A name from a run is never taken as a pattern.
        inputs = [Path(name).absolute() for key in TABLES if isinstance(name := result.run.options.get(key), str)]
        if isinstance(result, SelectResult):
            return Study(result, saved, inputs, saved.folder)
        if isinstance(result, EvaluateResult):
            return Evaluation(result, inputs, saved.folder, saved)
        if isinstance(result, CompareResult):
            return RunComparison(result, inputs, saved.folder)
        return Drift(result, inputs, saved.folder)


def load_study(path: Location, trust: str | Sequence[str] = ()) -> Study:
    """Open a run that must be one of `select`."""
    outcome = load(path, trust=trust)
    if not isinstance(outcome, Study):
        raise InputError(say("store.not_a_study", path=path, held=outcome.kind))
    return outcome


def load_examined(path: Location) -> Study | Evaluation:
    """Open a run that may hold worst rows."""
    outcome = load(path)
    if not isinstance(outcome, Study | Evaluation):
        raise InputError(say("store.not_a_study", path=path, held=outcome.kind))
    return outcome
