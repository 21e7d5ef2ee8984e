"""`fw.evaluate`."""

from dataclasses import replace

from foldwise.api.outcomes import Evaluation, deliver
from foldwise.core.options.signatures import taking
from foldwise.core.options.values import names
from foldwise.core.results.scores import EvaluateResult
from foldwise.store.files import input_paths
from foldwise.store.seen_notes import noted_findings
from foldwise.workflows.evaluate import EvaluateOptions, run_evaluation


@taking(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> Evaluation:
    """Judge predictions made anywhere: every metric with its interval, and paired comparisons between models.

    >>> evaluate(target=[0, 0, 1, 1], score=[0.1, 0.4, 0.35, 0.8]).models["score"].metrics["auc"].value
    0.75
    """
    return deliver(Evaluation, lambda: _evaluated(options), [options.data], options.out, overwrite=options.overwrite)


def _evaluated(options: EvaluateOptions) -> EvaluateResult:
    result = run_evaluation(options)
    judged = [*result.models, *names(result.run.options.get("proba"))]
    return replace(result, findings=[*noted_findings(input_paths([options.data]), judged), *result.findings])
