"""`fw.evaluate`."""

from dataclasses import dataclass

from foldwise.api.outcomes import Evaluation, deliver
from foldwise.api.verbs import Delivery, verb
from foldwise.store.files import Location
from foldwise.workflows.evaluate import EvaluateOptions, run_evaluation


@dataclass(frozen=True)
class _Arguments(Delivery, EvaluateOptions):
    pass


@verb(EvaluateOptions, _Arguments)
def evaluate(options: EvaluateOptions, out: Location | None) -> Evaluation:
    """Judge predictions made anywhere: every metric with its interval, and paired comparisons between models.

    >>> evaluate(target=[0, 0, 1, 1], score=[0.1, 0.4, 0.35, 0.8]).models["score"].metrics["auc"].value
    0.75
    """
    return deliver(Evaluation, lambda: run_evaluation(options), [options.data], out)
