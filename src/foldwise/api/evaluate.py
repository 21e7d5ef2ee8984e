"""`fw.evaluate`."""

from dataclasses import replace
from typing import Any

from foldwise.api.evaluation import Evaluation
from foldwise.api.study import Study
from foldwise.core.options.signatures import taking
from foldwise.core.options.values import names
from foldwise.metrics.registry import METRICS
from foldwise.store.files import expanded, input_paths
from foldwise.store.seen_notes import noted_findings
from foldwise.workflows.evaluate import EvaluateOptions, run_evaluation


@taking(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> Evaluation:
    """Judge predictions or a model made anywhere: every metric with its interval, and paired comparisons.

    >>> evaluate(target=[0, 0, 1, 1], score=[0.1, 0.4, 0.35, 0.8]).models["score"].metrics["auc"].value
    0.75
    """
    if isinstance(options.model, Study):
        options = _of_study(options, options.model)
    if options.out is None:
        return _evaluated(options)
    from foldwise.store.drafts import Draft

    # A bad folder is refused before the work starts.
    with Draft(expanded(options.out), "evaluate", input_paths([options.data]), overwrite=options.overwrite) as draft:
        evaluation = _evaluated(options)
        evaluation._finish(draft)
    return evaluation


def _of_study(options: EvaluateOptions, study: Study) -> EvaluateOptions:
    """Unless others are asked for, its own metric leads: a model of a quantile would look biased by any other."""
    own = METRICS.get(study.metric.partition("@")[0])
    leads = study.metric != study.task.default_metric and (options.group is not None or not (own and own.needs_groups))
    if not own or not leads or options.metrics:
        return replace(options, model=study.model)
    settings: dict[str, Any] = {
        name: study.run.options.get(name) for name in own.parameters if getattr(options, name, 0) is None
    }
    return replace(options, model=study.model, metrics=[study.metric], **settings)


def _evaluated(options: EvaluateOptions) -> Evaluation:
    done, inputs = run_evaluation(options), input_paths([options.data])
    judged = [*done.result.models, *names(done.result.run.options.get("proba"))]
    result = replace(done.result, findings=[*noted_findings(inputs, judged), *done.result.findings])
    return Evaluation(result, inputs, worst=done.worst)
