"""A study from start to end."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from foldwise.core.aims import Aim
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding, guarded
from foldwise.core.options.select import SelectOptions
from foldwise.core.results.common import Run
from foldwise.core.results.selection import RowCounts, SelectResult
from foldwise.core.threads import limit_cores, one_blas_thread
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.provenance import describe_run
from foldwise.diagnosis.evidence import Entry, Evidence
from foldwise.diagnosis.feeding import feeding_findings
from foldwise.diagnosis.overall import diagnose
from foldwise.metrics.decisions import loaded_cost
from foldwise.metrics.own import declared_name
from foldwise.metrics.registry import find_metric
from foldwise.models.estimator import Model, model_from
from foldwise.search.choosing import Choice, Procedure, choose
from foldwise.search.comparing import comparisons
from foldwise.search.execution.jobs import Hooks, Runner
from foldwise.search.headline import corrected, nested
from foldwise.workflows.evaluate import score_sample
from foldwise.workflows.select import describing
from foldwise.workflows.select.checks.choice import CHOICE_CHECKS, edges_settled, missing_families
from foldwise.workflows.select.checks.splits import find_duplicates, find_fold_levels, find_rare_classes
from foldwise.workflows.select.checks.traps import remaining_traps, training_traps
from foldwise.workflows.select.coefficients import coefficient_support
from foldwise.workflows.select.coverage import interval_summary, ranges_of
from foldwise.workflows.select.delivering import at_base_rate, delivered, gives_estimates
from foldwise.workflows.select.explaining import explained
from foldwise.workflows.select.fitting import fitted_pipeline, refitted_pipeline, remembering
from foldwise.workflows.select.levels import tested_levels
from foldwise.workflows.select.outputs import as_given, cut_off_in_use
from foldwise.workflows.select.partition import Partition, partition_rows
from foldwise.workflows.select.procedure import procedure_for, requested_models
from foldwise.workflows.select.referencing import with_reference
from foldwise.workflows.select.rounds import Round, filled_in, following, hashed_columns, with_rounds
from foldwise.workflows.select.runners import library_versions, runner_for
from foldwise.workflows.select.samples import sample_summaries
from foldwise.workflows.select.scorecard import with_codes_binned, with_scorecard
from foldwise.workflows.select.testing import score_test_rows

# Shares of a budget by which the search, and then nesting and diagnosis, must end. The rest fits, scores and saves.
SEARCH_SHARE = 0.65
NESTED_SEARCH_SHARE = 0.15
CHECKS_SHARE = 0.85


@dataclass(frozen=True)
class Finished:
    """`predictions` holds the out-of-fold and test rows; `worst` the out-of-fold rows with the largest loss.

    `rows` is the frame of the ledger.
    """

    result: SelectResult
    model: Model
    predictions: pl.DataFrame
    worst: pl.DataFrame
    rows: pl.DataFrame


@dataclass(frozen=True)
class Clock:
    started: float
    budget: float | None

    def deadline(self, share: float) -> float | None:
        return None if self.budget is None else self.started + share * self.budget


def run_select(
    options: SelectOptions,
    hooks: Hooks | None = None,
    admit: Callable[[Aim], None] | None = None,
    earlier: Round | None = None,
) -> Finished:
    """Choose, test and diagnose. `admit` hears what the run is for, and may refuse it before anything is fitted."""
    clock = Clock(time.monotonic(), options.budget)
    options = _with_metric_named(options if earlier is None else following(options, earlier))
    options = replace(options, cost=loaded_cost(options.cost, options.classes, options.encoding))
    models = requested_models(options)
    with limit_cores(options.jobs), one_blas_thread():
        partition = partition_rows(options, with_frame=bool(models.estimators), earlier=earlier)
        if admit is not None:
            features = [feature.name for feature in partition.train.data.schema.features]
            admit(Aim.given(options.record(), partition.target.column, partition.target.classes, features))
        procedure = procedure_for(options, models, partition)
        run = describe_run(options, options.seed, partition.data_hash)
        run = replace(run, libraries=run.libraries | library_versions())
        users_code = [*models.estimators.items(), *([("cv", options.cv)] if options.lists_folds else [])]
        if procedure.scorer.metric.opaque:
            run.options["metric"] = procedure.scorer.name
            users_code.append((procedure.scorer.name, options.metric))
        if earlier is not None:  # Its folder may hold another run by the time that this one resumes.
            kept = partition.splitter.kept
            users_code.append(("split_from", (partition.train.numbers, kept and kept.block)))
        with runner_for(partition.train.data, options.scheduler, hooks or Hooks(), run, users_code) as runner:
            return _study(options, partition, procedure, runner, run, clock)


def _with_metric_named(options: SelectOptions) -> SelectOptions:
    """The options know no metrics, so this one is checked here, still before any row is read."""
    if options.metric is None or (name := declared_name(options.metric)) is None:
        return options
    metric = find_metric(name)
    if metric.needs_groups and options.group is None:
        raise InputError(say("options.needs", first=f"--metric {metric.name}", second="--group"))
    if metric.ranks_lists and options.base_rate is not None:
        raise InputError(say("top_k.base_rate", name=metric.name))
    return replace(options, metric=metric.name)


def _study(
    options: SelectOptions, partition: Partition, procedure: Procedure, runner: Runner, run: Run, clock: Clock
) -> Finished:
    data, target, seed = partition.train.data, partition.target, options.seed
    levels = tested_levels(partition, options)
    choice = choose(procedure, data, runner, clock.deadline(NESTED_SEARCH_SHARE if options.nested else SEARCH_SHARE))
    adjusted = delivered(choice, options)
    used = adjusted or choice
    pipeline = replace(fitted_pipeline(partition, used), ranges=ranges_of(choice))
    findings = [*partition.findings, *with_codes_binned(_training_checks(partition, choice, options.diagnose), choice)]
    findings += adjusted.findings() if adjusted else ()
    if procedure.scorer.metric.ranks_lists:  # Grades are meant to be a few whole values.
        findings = [each for each in findings if each.code != "few_values"]
    outer = nested(choice, runner, clock.deadline(CHECKS_SHARE), seed) if options.nested else None
    if options.nested and outer is None:
        findings.append(Finding("budget_cut", "flagged", "nested", say("checks.nested_cut")))
    searched_cut_off = adjusted.searched_cut_off(pipeline.threshold) if adjusted else pipeline.threshold
    evidence = _evidence(partition, choice, options, searched_cut_off)
    explanation = None
    if options.diagnose:
        explanation, findings = explained(choice, evidence, findings, clock.deadline(CHECKS_SHARE))
    diagnosed = diagnose(evidence, choice, options, runner, deadline=clock.deadline(CHECKS_SHARE), findings=findings)
    findings = edges_settled(findings, diagnosed.diagnosis) + diagnosed.findings

    # All is decided. Only now are the test rows read.
    test = partition.test and replace(partition.test, data=at_base_rate(partition.test.data, options.base_rate))
    tested = None if test is None else score_test_rows(partition, test, used, pipeline, options, levels)
    validation = None
    if tested is None:
        cut_off = evidence.threshold if pipeline.threshold is None else pipeline.threshold
        sample = as_given(replace(used.out_of_fold, threshold=cut_off), pipeline)
        name = choice.contenders[choice.chosen].candidate.name
        classes, metric = list(target.classes), procedure.scorer.metric
        validation, _ = score_sample(
            name, sample, classes, target.positive_name, cost=procedure.cost, seed=seed, chosen_by=metric
        )
    findings += tested.findings if tested else []
    findings += with_codes_binned(remaining_traps(partition, findings), choice)
    findings += _split_checks(data, test.data if test else None, choice, findings)
    saved = refitted_pipeline(partition, used, pipeline) if options.refit else pipeline

    candidates = diagnosed.candidates
    result = SelectResult(
        run=run,
        findings=findings,
        task=data.task,
        target=target.column,
        metric=procedure.scorer.name,
        better=procedure.scorer.metric.better,
        rule=procedure.rule,
        positive=target.positive_name,
        classes=list(target.classes),
        rows=RowCounts(
            len(data) + len(partition.gap.data if partition.gap else ()),
            len(test.data if test else ()),
            partition.dropped,
        ),
        split=describing.split_summary(choice.validation),
        candidates=candidates,
        chosen=candidates[choice.chosen],
        best=candidates[choice.best],
        simplest=candidates[choice.simplest],
        trivial=choice.trivial.candidate,
        comparisons=[*(tested.comparisons if tested else []), *comparisons(choice, seed)],
        estimate=tested.estimate if tested else outer.estimate if outer else corrected(choice, seed),
        test=tested.scores if tested else None,
        threshold=cut_off_in_use(used.threshold, pipeline),
        stability=tested.stability if tested else None,
        model=describing.model_summary(saved, options.refit, procedure.space.options.loss),
        diagnosis=diagnosed.diagnosis,
        validation=validation,
        champion=tested.champion if tested else None,
        nested=outer,
        cost=None if procedure.cost is None else dict(procedure.cost),
        coefficient_paths=describing.coefficient_paths(choice) if options.diagnose else [],
        explanation=explanation,
        fitted_curve=describing.fitted_curve(data, pipeline),
        intervals=interval_summary(pipeline, test.data if test else None, tested.prediction if tested else None),
        samples=sample_summaries(partition, used, pipeline, tested.scores if tested else None),
        by=tested.by if tested else [],
        calibration=adjusted.summary() if adjusted else None,
    )
    result = with_scorecard(result, partition, choice, saved, options, diagnosed.probes)
    predictions = describing.prediction_frame(partition, used, pipeline, tested.prediction if tested else None)
    unfounded = [] if gives_estimates(choice) else ["probability_of_actual"]
    worst = diagnosed.worst.drop(unfounded, strict=False)
    hashed = hashed_columns(partition.train, partition.roles)
    named = {"train": partition.train, "gap": partition.gap, "test": partition.test}
    sides = {name: side for name, side in named.items() if side is not None}
    ledger = filled_in(partition.ledger, sides, hashed, choice.validation.folds, partition.carried)
    result = with_rounds(
        describing.with_keys(result, partition, worst), ledger, hashed, partition.roles, partition.carried
    )
    fitted_on = list(sides.values()) if options.refit else [partition.train]
    saved = with_reference(remembering(saved, fitted_on, partition.roles), used, fitted_on, options.base_rate)
    thorough = options.diagnose and options.budget is None
    result = replace(result, coefficient_support=coefficient_support(used, saved, fitted_on, thorough=thorough))
    return Finished(result, model_from(saved, choice.recipe), predictions, worst, ledger.frame)


def _training_checks(partition: Partition, choice: Choice, with_probe: bool) -> list[Finding]:
    data = partition.train.data
    checks: dict[str, Callable[[], Iterable[Finding]]] = {
        "input_encoded": partial(feeding_findings, [each.trial for each in choice.contenders if each.trial]),
        "rare_class": partial(find_rare_classes, data, choice.validation.folds, partition.target),
        "family_unavailable": partial(missing_families, choice, with_probe),
        **{code: partial(check, choice) for code, check in CHOICE_CHECKS.items()},
    }
    found = [finding for code, check in checks.items() for finding in guarded(code, check)]
    return [*training_traps(partition, choice.validation.folds), *found]


def _split_checks(train: Dataset, test: Dataset | None, choice: Choice, so_far: list[Finding]) -> list[Finding]:
    folds, reported = choice.validation.folds, {finding.subject for finding in so_far if finding.code == "unseen_level"}
    duplicates = guarded("duplicate_rows", partial(find_duplicates, train, test, folds))
    return duplicates + guarded("unseen_level", partial(find_fold_levels, train, folds, reported))


def _evidence(partition: Partition, choice: Choice, options: SelectOptions, threshold: float | None) -> Evidence:
    validation, contenders = choice.validation, choice.contenders
    entries = [
        Entry(each.candidate, each.complexity, each.trial.grid if each.trial else None, each.setting)
        for each in contenders
    ]
    return Evidence(
        data=validation.data,
        folds=validation.folds,
        scorer=validation.scorer,
        classes=list(partition.target.classes),
        positive=partition.target.positive_name,
        entries=entries,
        trivial=choice.trivial.candidate,
        best=choice.best,
        chosen=choice.chosen,
        out_of_fold=lambda position: contenders[position].out_of_fold(),
        trivial_out_of_fold=choice.trivial.out_of_fold(),
        refit=choice.recipe,
        refit_seconds=choice.recipe.seconds(validation.data),
        selection_seconds=choice.seconds,
        table=partition.train.table,
        role_columns=tuple(partition.roles.by_role().values()),
        baseline=options.baseline,
        seed=options.seed,
        threshold=0.5 if threshold is None else threshold,
    )
