"""`fw.evaluate`."""

from foldwise.api.outcomes import Evaluation, deliver
from foldwise.core.options.signatures import taking
from foldwise.workflows.evaluate import EvaluateOptions, run_evaluation


@taking(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> Evaluation:
    """Judge predictions made anywhere: every metric with its interval, and paired comparisons between models.

    >>> evaluate(target=[0, 0, 1, 1], score=[0.1, 0.4, 0.35, 0.8]).models["score"].metrics["auc"].value
    0.75
    """
    return deliver(
        Evaluation, lambda: run_evaluation(options), [options.data], options.out, overwrite=options.overwrite
    )
