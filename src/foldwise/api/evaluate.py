"""`fw.evaluate`."""

from dataclasses import replace
from typing import Any

from foldwise.api.evaluated_run import as_in_run
from foldwise.api.evaluation import Evaluation
from foldwise.api.load import load_study
from foldwise.api.study import Study
from foldwise.core.findings import Finding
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
        options = replace(_with_own_metric(options, options.model), model=options.model.model)
    if options.out is None:
        return _evaluated(options)
    from foldwise.store.drafts import Draft

    # A bad folder is refused before the work starts.
    with Draft(expanded(options.out), "evaluate", input_paths([options.data]), overwrite=options.overwrite) as draft:
        evaluation = _evaluated(options)
        evaluation._finish(draft)
    return evaluation


def _with_own_metric(options: EvaluateOptions, study: Study) -> EvaluateOptions:
    """Unless others are asked for, its own metric leads: a model of a quantile would look biased by any other."""
    own = METRICS.get(study.metric.partition("@")[0])
    leads = study.metric != study.task.default_metric and (options.group is not None or not (own and own.needs_groups))
    if not own or not leads or options.metrics:
        return options
    settings: dict[str, Any] = {
        name: study.run.options.get(name) for name in own.parameters if getattr(options, name, 0) is None
    }
    return replace(options, metrics=[study.metric], **settings)


def _evaluated(options: EvaluateOptions) -> Evaluation:
    source, noticed = options.data, list[Finding]()
    if options.model is None and (folder := options.run_folder) is not None:
        study = load_study(folder)
        options, noticed = as_in_run(options, study)
        options = options if options.data is source else _with_own_metric(options, study)
    done, inputs = run_evaluation(options), input_paths([source])
    if options.data is not source:
        done.result.run.options["data"] = str(source)
    judged = [*done.result.models, *names(done.result.run.options.get("proba"))]
    result = replace(done.result, findings=[*noticed, *noted_findings(inputs, judged), *done.result.findings])
    return Evaluation(result, inputs, worst=done.worst)
