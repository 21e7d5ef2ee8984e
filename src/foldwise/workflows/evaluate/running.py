"""`evaluate` from start to finish, and the same scoring for a sample already in hand."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.options.declaration import ARRAY
from foldwise.core.options.evaluate import EvaluateOptions
from foldwise.core.options.values import Condition, conditions
from foldwise.core.results.common import Requirement
from foldwise.core.results.scores import EvaluateResult, LevelScores, Scores
from foldwise.core.tasks import Task
from foldwise.core.words import listing, say
from foldwise.core.words.names import level_label
from foldwise.data.cells.spelling import quoted
from foldwise.data.intake.indexes import index_mismatches
from foldwise.data.provenance import describe_run
from foldwise.metrics.classes import Classes
from foldwise.metrics.decisions import cut_off_prices, loaded_cost
from foldwise.metrics.inference.measuring import measure
from foldwise.metrics.inference.paired import adjusted, comparisons_of
from foldwise.metrics.inference.rows import Mapper, ModelColumns, Rows, held_samples
from foldwise.metrics.own import declared_name, metrics_for
from foldwise.metrics.registry import Metric, find_metric, metrics_of
from foldwise.metrics.sample import Sample
from foldwise.metrics.top_k import top_metrics
from foldwise.workflows.evaluate.bands import bands_of, rate_bands
from foldwise.workflows.evaluate.calibration import calibration_of
from foldwise.workflows.evaluate.checks import Judged, findings_of
from foldwise.workflows.evaluate.fields import Field, Fields
from foldwise.workflows.evaluate.flagging import cut_at_flag_rate
from foldwise.workflows.evaluate.intake import Intake, is_regression
from foldwise.workflows.evaluate.scoring import reported_metrics, scores_of
from foldwise.workflows.evaluate.settling import settle
from foldwise.workflows.evaluate.sketches import sketch
from foldwise.workflows.evaluate.thresholds import DEFAULT_BINS, CutoffOptions
from foldwise.workflows.evaluate.workspace import open_workspace

# Found at a level of `by`, these change how its numbers read, so the result's own findings name the levels.
RAISED_FROM_LEVELS = ("one_class", "reversed_score")


# What overflows is reported as undefined, with its reason.
@np.errstate(over="ignore", invalid="ignore")
def _judge(
    level: str,
    rows: Rows,
    models: list[ModelColumns],
    classes: Classes,
    cutoff_options: CutoffOptions,
    asked: Sequence[Metric],
    seed: int,
    mapper: Mapper = map,
) -> LevelScores:
    metrics = reported_metrics(models[0].settings, asked)
    # One level may lack a class, say, and that should not cost the others their results.
    measurement = measure(rows, models, metrics, seed, mapper, cutoff_options.widen, forgiving=bool(level))
    judged = []
    for position, measured in enumerate(measurement.models):
        drawn = sketch(rows, measured, position, mapper)
        scores = scores_of(metrics, measured, position, drawn, classes, cutoff_options)
        calibration = calibration_of(drawn, measured.survey.plain) if "calibration" in drawn.sums else None
        if calibration:
            scores = replace(scores, curves=scores.curves | {"calibration": calibration.curve})
        if drawn.points is not None:
            scores = replace(scores, curves=scores.curves | {"bands": bands_of(rows, measured, drawn.points, mapper)})
        judged.append(Judged(measured, scores, classes, calibration))
    ranking = [metric for metric in metrics if not metric.signed]
    comparisons = [pair for pair in comparisons_of(ranking, measurement) if not math.isnan(pair.difference)]
    by_name = {each.measured.model.name: each.scores for each in judged}
    return LevelScores(level, len(rows), by_name, adjusted(comparisons, metrics), findings_of(judged))


def score_sample(
    name: str,
    sample: Sample,
    classes: list[str],
    positive: str | None,
    *,
    cost: Mapping[str, float] | None = None,
    bins: int = DEFAULT_BINS,
    seed: int = 0,
    chosen_by: Metric | None = None,
    level: str = "",
) -> tuple[Scores, list[Finding]]:
    """All that `evaluate` says of one model. `classes` are in the order of the tables, and empty for a regression."""
    if sample.task.column_per_class:
        sample = replace(sample, n_classes=len(classes))
    rows, models = held_samples([(name, sample)])
    asked = chosen_by.companions if chosen_by and not chosen_by.obstacle(sample) else []
    whole = _judge(level, rows, models, Classes(classes, positive), CutoffOptions(cost, bins), asked, seed)
    scores = whole.models[name]
    if sample.exposure is not None:
        scores = replace(scores, curves=scores.curves | {"bands": rate_bands(sample, sample.exposure, seed)})
    return scores, whole.findings


def _with_parameters(asked: list[Metric], options: EvaluateOptions, task: Task) -> list[Metric]:
    """Giving a metric's parameter asks for that metric."""
    given = {name: value for name in ("power", "quantile") if (value := getattr(options, name)) is not None}
    implied = [metric for metric in metrics_of(task) if given.keys() & metric.parameters]
    return list({metric.name: metric.given(**given) for metric in (*asked, *implied)}.values())


def _required_metric(condition: Condition, asked: list[Metric], settings: Sample) -> Metric:
    named = {metric.name.lower(): metric for metric in asked}
    metric = named.get(condition.metric.lower()) or find_metric(condition.metric, settings.task)
    if metric.listed and metric not in reported_metrics(settings, asked):
        raise InputError(say("evaluate.cannot_require", condition=condition.text, why=metric.reason(settings)))
    return metric


def _requirements(
    wanted: list[Condition], whole: LevelScores, levels: list[LevelScores], empty: list[str]
) -> Iterator[Requirement]:
    for condition in wanted:
        for part in (whole, *levels):
            for name, scores in part.models.items():
                value = getattr(scores.metrics[condition.metric], condition.part)
                level = None if part is whole else part.level
                yield Requirement(condition.text, name, level, value, condition.holds(value))
        yield from (Requirement(condition.text, name, at, math.nan, False) for at in empty for name in whole.models)


def _empty_levels(by: Field | None, empty: list[str]) -> Iterator[Finding]:
    if by is not None and empty:
        message = say("traps.empty_level", column=quoted(by.name), levels=listing(map(level_label, empty)))
        yield Finding("empty_level", "flagged", by.name, message, {"levels": empty})


def _level_findings(whole: LevelScores, levels: list[LevelScores]) -> Iterator[Finding]:
    known = {(finding.code, finding.subject) for finding in whole.findings if finding.status == "flagged"}
    where: dict[tuple[str, str | None], list[str]] = {}
    for level in levels:
        for finding in level.findings:
            if finding.status == "flagged" and finding.code in RAISED_FROM_LEVELS:
                where.setdefault((finding.code, finding.subject), []).append(level.level)
    for (code, subject), names in where.items():
        if (code, subject) not in known:
            message = say(f"evaluate.at_levels.{code}", name=quoted(subject), levels=listing(map(level_label, names)))
            yield Finding(code, "flagged", subject, message, {"levels": names})


@dataclass(frozen=True)
class Evaluated:
    """With features, `worst` holds the rows with the largest loss."""

    result: EvaluateResult
    worst: pl.DataFrame | None = None


def run_evaluation(options: EvaluateOptions) -> Evaluated:
    """Read the predictions, score each model, compare them, and hold them to the requirements."""
    wanted = conditions(options.require)
    # What can be refused is, before any row is read. A condition may name one of the user's own metrics.
    listed = list(options.metrics.values()) if isinstance(options.metrics, Mapping) else options.metrics or []
    names = [declared_name(each) for each in listed]
    names += [condition.metric for condition in wanted if None not in names or "@" in condition.metric]
    top = [metric.name for k in options.top or () for metric in top_metrics(k)]
    task = None if options.task is None else Task(options.task)
    ranking = [name for name in [*names, *top] if name is not None and find_metric(name, task).ranks_lists]
    if ranking and options.group is None:
        raise InputError(say("options.needs", first=ranking[0], second="--group"))
    as_given, model = options, None
    if options.model is not None:
        # It loads scikit-learn, which a file of predictions has no need of.
        from foldwise.workflows.evaluate.given_model import given_model

        model = given_model(options)
        options = model.options
    fields = Fields(options)
    options = replace(options, cost=loaded_cost(options.cost, options.classes, options.encoding))
    with open_workspace(options, fields) as space:
        intake = Intake(
            options, fields, is_regression(options, fields, space.batch_bytes, bool(ranking)), bool(ranking)
        )
        problem = settle(intake, space.collect(intake.arrays(space.batch_bytes)), space.collect)
        if model is not None:
            problem = replace(problem, models=[replace(problem.models[0], name=model.name)])
        if options.flag_rate is not None:
            cut, missed = cut_at_flag_rate(problem.rows, problem.models, options.flag_rate, space.mapper)
            problem = replace(problem, models=cut, findings=[*problem.findings, *missed])
        asked = metrics_for(options.metrics or (), problem.task, problem.labels) + metrics_for(top, problem.task)
        asked = _with_parameters(asked, options, problem.task)
        cost = cut_off_prices(problem.classes.by_code, options.cost)
        cutoff_options = CutoffOptions(cost, options.bins or DEFAULT_BINS)
        required = [_required_metric(condition, asked, problem.models[0].settings) for condition in wanted]
        required = [each if each in asked else each.for_target(problem.task, problem.labels) for each in required]
        wanted = [replace(condition, metric=metric.name) for condition, metric in zip(wanted, required, strict=True)]
        # With scores of a graded target, a required metric may be the only one there is.
        asked += [metric for metric in required if metric.ranks_lists and metric not in asked]
        judging = (problem.models, problem.classes, cutoff_options, [*required, *asked], options.seed, space.mapper)
        examined = None
        if options.features:
            from foldwise.workflows.evaluate.examining import Examiner

            examined = Examiner(options, fields, problem, asked, space.batch_bytes, model).examine()
        parts = problem.rows.split("by", len(problem.levels)) if problem.levels else []
        # The last level is that of the rows with none.
        empty = [level for level, rows in zip(problem.levels[:-1], parts, strict=False) if not len(rows)]
        judged = []
        for level, rows in [("", problem.rows), *zip(problem.levels, parts, strict=True)]:
            if len(rows):
                judged.append(_judge(level, rows, *judging))
            rows.discard()
    whole, *levels = judged
    run = describe_run(as_given, options.seed, intake.digest.text())
    given = [*fields.shared.items(), *((options.role, field) for field in fields.predictions if model is None)]
    run.options.update({option: ARRAY for option, field in given if field.array is not None})
    if asked:
        run.options["metrics"] = [metric.name for metric in asked]
    result = EvaluateResult(
        run=run,
        findings=[
            *index_mismatches({name: getattr(as_given, name) for name in options.declared()}),
            *(model.findings if model else ()),
            *problem.findings,
            *whole.findings,
            *_level_findings(whole, levels),
            *_empty_levels(fields.shared.get("by"), empty),
            *(examined.findings if examined else ()),
        ],
        task=problem.task,
        rows=whole.rows,
        positive=problem.classes.positive,
        models=whole.models,
        comparisons=whole.comparisons,
        by=levels,
        requirements=list(_requirements(wanted, whole, levels, empty)),
        cost=cost,
        metrics={metric.name: metric.better for metric in asked},
        diagnosis=examined.analysis if examined else None,
        explanation=examined.explanation if examined else None,
    )
    return Evaluated(result, examined.worst if examined else None)
