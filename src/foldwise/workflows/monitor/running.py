"""One pass over the current rows: score them, fill the bins, and keep what the effects and the metric need."""

import hashlib
import math
from dataclasses import replace

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.options.drift import DriftOptions
from foldwise.core.options.values import names
from foldwise.core.results.selection import SelectResult
from foldwise.core.results.stability import DriftResult, Monitoring
from foldwise.core.threads import one_blas_thread
from foldwise.core.words import quoted, say
from foldwise.data.cells.spelling import matching_names
from foldwise.data.dataset import Inputs
from foldwise.data.digest import Digest
from foldwise.data.provenance import describe_run
from foldwise.data.reader import Reading
from foldwise.data.table import Table
from foldwise.metrics.population import rounded_to
from foldwise.models.estimator import Model
from foldwise.models.inspection import Inspection
from foldwise.models.seen import SeenCount
from foldwise.workflows.drift.counting import Sizes, fingerprint, refuse_too_many_cells
from foldwise.workflows.drift.judging import judged
from foldwise.workflows.drift.levels import DriftLevels, levels_of
from foldwise.workflows.drift.samples import Batch, DriftSample, allowed_memory
from foldwise.workflows.monitor.deriving import Sources
from foldwise.workflows.monitor.effects import sample_size, shift_effects
from foldwise.workflows.monitor.performance import Outcomes, ScoredRows
from foldwise.workflows.monitor.sampling import Reservoir
from foldwise.workflows.monitor.watching import Watched, watched_columns


def run_monitor(options: DriftOptions, run: SelectResult, model: Model, scored: ScoredRows) -> DriftResult:
    """`run`, its `model` and the rows that it `scored` stand as the reference.

    Rows unlike the training rows are reported, and never refused.
    """
    pipeline = model.pipeline
    if (reference := pipeline.reference) is None:
        raise InputError(say("monitor.no_reference"))
    if options.against == "level":
        raise InputError(say("monitor.no_levels"))
    current, findings = _current_rows(options, run, model)
    _refuse_absent_columns(model, current.first)
    score = pipeline.score_name
    while matching_names(score, [feature.name for feature in pipeline.schema.features]):
        score += "_2"
    watched, noticed = watched_columns(pipeline, reference, score, options, current.first)
    levels = None if options.by is None else _levels(current, options)
    has_target = current.first.has(run.target) and not matching_names(run.target, names(options.drop))
    outcomes = Outcomes(run, pipeline, scored, current.first) if has_target else None
    scan = Scan(model, watched, options, levels, outcomes)
    with one_blas_thread():
        for batch in current.batches(current.first.names):
            scan.add(batch)
        shown = judged(
            describe_run(options, 0, hashlib.sha256((run.run.data_hash + scan.digest.text()).encode()).hexdigest()),
            options,
            scan.counters,
            levels,
            [*current.first.findings, *findings, *noticed],
        )
        kept = scan.sample.held
        training = {
            each.place: each.training for each in watched if each.place is not None and each.name in shown.columns
        }
        effects = {}
        if scan.sample.rows:
            effects = shift_effects(pipeline, kept["X"], kept["weight"], scan.sources, training, score)
    named = dict(enumerate(levels.names if levels else ()))
    performance, checked = outcomes.judged(named, bool(shown.periods)) if outcomes else (None, [])
    order = [name for name in dict.fromkeys([score, *effects, *shown.columns]) if name in shown.columns]
    means = (float(np.average(reference.score.values, weights=reference.score.weights)), scan.mean_score)
    # What is said of a column that was left out might quote its cells.
    unlike = [
        each for each in scan.inspection.findings() if each.subject in order and each.subject not in shown.calendar
    ]
    return replace(
        shown,
        findings=[*checked, *scan.seen.findings(), *unlike, *shown.findings],
        columns={name: shown.columns[name] for name in order},
        by=[replace(level, columns={name: level.columns[name] for name in order}) for level in shown.by],
        monitoring=Monitoring(
            run.chosen.name,
            score,
            reference.score_source,
            means[0] if pipeline.scores_a_number else math.nan,
            means[1] if pipeline.scores_a_number else math.nan,
            effects,
            performance,
        ),
    )


def _current_rows(options: DriftOptions, run: SelectResult, model: Model) -> tuple[DriftSample, list[Finding]]:
    """Weighted training rows stand for some population, so the current rows take their weights too if they have any."""
    of_reference, weight = options.weights
    if of_reference is not weight and of_reference is not None:
        raise InputError(say("monitor.one_weight"))
    reading = Reading(options.encoding, options.sheet, (*names(options.na), *model.schema.na))
    current = DriftSample(options.current, reading, None, weight, options.by, allowed_memory(options.memory))
    own = run.run.options.get("weight")
    if weight is not None or own is None:
        return current, []
    if isinstance(own, str) and current.first.has(own):
        current.weigh_by(own)
        return current, []
    return current, [Finding("weights_missing", "flagged", None, say("monitor.unweighted", column=quoted(own)))]


def _refuse_absent_columns(model: Model, table: Table) -> None:
    """Without any one of them there is no score, so `--drop` is no way out."""
    try:
        model.schema.locate(table.take([]))
    except InputError as error:
        raise InputError(say("monitor.cannot_score", cause=error.args[0])) from None


def _levels(current: DriftSample, options: DriftOptions) -> DriftLevels:
    levels = levels_of(current)
    levels.compare_with("whole", "asked" if options.against else "periods" if levels.are_periods else "run")
    return levels


class Scan:
    """Takes the current rows in batches, with the same outcome as for all at once."""

    def __init__(
        self,
        model: Model,
        watched: list[Watched],
        options: DriftOptions,
        levels: DriftLevels | None,
        outcomes: Outcomes | None,
    ) -> None:
        self._model, self._watched, self._levels, self._outcomes = model, watched, levels, outcomes
        self._sizes = Sizes(1 if levels is None else len(levels.names) + 1)
        self.counters = [each.counter(options, self._sizes) for each in watched]
        refuse_too_many_cells(self.counters)
        self.seen = SeenCount(model.schema, model.pipeline.seen)
        self.inspection, self.digest = Inspection(model.pipeline, self.seen), Digest()
        self.sample = Reservoir(sample_size(len(model.schema.features)))
        self.sources = Sources(model.schema)
        self._rows, self._score_sum, self._weight_sum = 0, 0.0, 0.0

    @property
    def mean_score(self) -> float:
        return self._score_sum / self._weight_sum if self._weight_sum else math.nan

    def add(self, batch: Batch) -> None:
        """Score some rows, and count them."""
        pipeline, table = self._model.pipeline, batch.table
        X = self._model.encoded(table)
        self.inspection.add(table, X)
        prediction = pipeline.predictor.predict_inputs(Inputs(X, table))
        own = pipeline.predictor.own_decisions(Inputs(X, table))
        score = pipeline.score(prediction, own)
        level = None if self._levels is None or batch.by is None else self._levels.codes(batch.by)
        self._sizes.add(len(table), level, batch.weight)
        located, spelt = pipeline.schema.locate(table)
        for each, counter in zip(self._watched, self.counters, strict=True):
            if counter.edges is not None:
                values: Floats = score if each.place is None else np.ascontiguousarray(X[:, each.place])
                counter.add_values(counter.after, rounded_to(each.precision, values), batch.weight, level)
            else:
                cells = each.cells(score) if each.place is None else located.column(spelt[each.place]).cells
                counter.add_cells(counter.after, cells, batch.weight, level)
        weight = np.ones(len(table)) if batch.weight is None else batch.weight
        rows, counted = self._rows + np.arange(len(table)), slice(None) if weight.all() else weight > 0
        self._rows += len(table)
        self._score_sum += float(score @ weight)
        self._weight_sum += float(weight.sum())
        self.sample.add({"X": X[counted], "weight": weight[counted], "row": rows[counted]})
        self.sources.add(located, rows, self.sample.held["row"])
        if self._outcomes is not None:
            decided = pipeline.decisions(prediction, own) if prediction.ndim == 2 else None
            self._outcomes.add(
                table, prediction, decided, weight, np.zeros(len(table), np.int16) if level is None else level
            )
        read = [*spelt, *(self._outcomes.columns if self._outcomes else ())]
        fingerprint(self.digest, replace(batch, table=located), list(dict.fromkeys(read)))
