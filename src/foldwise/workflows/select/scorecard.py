"""A run's scorecard, chosen or not: its columns, its lines, and what it costs against the best other model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from foldwise.core.findings import Finding
from foldwise.core.options.scorecard import numbers_by_column
from foldwise.core.options.select import SelectOptions
from foldwise.core.options.values import finite_number
from foldwise.core.results.common import Comparison
from foldwise.core.results.scorecard import Card, CardLine, ScorecardSummary, Variable
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import quoted, say
from foldwise.data.dataset import Dataset
from foldwise.diagnosis.verdict import Probe
from foldwise.metrics.declaration import value_or_nan
from foldwise.metrics.inference import adjusted
from foldwise.metrics.registry import Metric, find_metric
from foldwise.models.pipeline import Pipeline
from foldwise.models.scorecard.family import ScorecardGrid
from foldwise.models.scorecard.fitting import fit_card
from foldwise.models.scorecard.predictor import Scorecard, card_of
from foldwise.models.scorecard.variables import Reading
from foldwise.search.choosing import Choice
from foldwise.search.leads import METHOD, PairedRows, error_in
from foldwise.search.recipe import Recipe
from foldwise.workflows.select.delivering import at_base_rate, delivered
from foldwise.workflows.select.fitting import every_row
from foldwise.workflows.select.partition import Partition


@dataclass(frozen=True)
class _Scored:
    """The scorecard's place among the contenders, and its grid."""

    position: int
    grid: ScorecardGrid


def _scored(choice: Choice) -> _Scored | None:
    for position, each in enumerate(choice.contenders):
        if each.ok and each.trial and isinstance(each.trial.grid, ScorecardGrid):
            return _Scored(position, each.trial.grid)
    return None


def by_feature(options: SelectOptions, name: str, partition: Partition) -> dict[str, tuple[float, ...]]:
    """The numbers of the option `name`, under the table's own spelling of each column."""
    found: dict[str, set[float]] = {}
    for spelt, numbers in numbers_by_column(name, getattr(options, name)).items():
        found.setdefault(partition.train.table.resolve(spelt), set()).update(numbers)
    return {column: tuple(sorted(numbers)) for column, numbers in found.items()}


def special_codes(options: SelectOptions, partition: Partition) -> dict[str, tuple[float, ...]]:
    """A code that `--na` names too is missing before it is binned, so a line of its own would never apply."""
    found = {}
    for column, codes in by_feature(options, "special", partition).items():
        missing = set(map(finite_number, _missing_codes(column, partition)))
        found[column] = tuple(code for code in codes if code not in missing)
    return found


def _missing_codes(column: str, partition: Partition) -> list[str]:
    table = partition.train.table
    return [code for code in table.codes_for(column) if not table.has(code.rpartition("=")[0])]


def with_codes_binned(findings: list[Finding], choice: Choice) -> list[Finding]:
    """An odd value is no trap for a chosen scorecard that gives it a bin of its own."""
    if (scored := _scored(choice)) is None or scored.position != choice.chosen:
        return findings

    def judged(finding: Finding) -> Finding:
        codes = finding.evidence.get("codes", [finding.evidence.get("value")])
        if not {*codes} <= {*scored.grid.rules.specials.get(finding.subject or "", ())}:
            return finding
        return replace(finding, status="passed", message=say("scorecard.code_binned", column=quoted(finding.subject)))

    return [judged(each) if each.code in ("missing_code", "extreme_value") else each for each in findings]


def with_scorecard(
    result: SelectResult,
    partition: Partition,
    choice: Choice,
    saved: Pipeline,
    options: SelectOptions,
    probes: Sequence[Probe],
) -> SelectResult:
    """A card that was not chosen is made as it would have been alone: calibrated, cut and refitted on its own terms."""
    if (scored := _scored(choice)) is None:
        return result
    rules, train, is_chosen = scored.grid.rules, partition.train.data, scored.position == choice.chosen
    data = every_row(partition) if options.refit else train
    if is_chosen:
        card, threshold = card_of(saved.predictor), saved.threshold
    else:
        alone = replace(choice, chosen=scored.position, recipe=Recipe(((scored.grid, 0),)))
        used = delivered(alone, options) or alone
        card, threshold = card_of(used.refitted(data)), used.threshold.value
    assert card is not None
    assert threshold is not None
    fitted = fit_card(data, rules)  # A predictor keeps nothing of the columns that it dropped.
    na = {feature.name: _missing_codes(feature.name, partition) for feature in data.schema.features}
    variables = Reading(fitted, card, rules, data, _samples(data, partition), na).variables()
    cut_off = card.scale.at(float(logit(threshold)))
    whole_cut_off, crossing = _in_whole_points(card, threshold, cut_off, at_base_rate(data, options.base_rate))
    written = Card(
        card.scale.points,
        card.scale.odds,
        card.scale.doubling,
        cut_off if math.isfinite(cut_off) else math.nan,
        _lines(card, variables),
        whole_cut_off=whole_cut_off,
        crossing=crossing,
        shrunk=fitted.is_shrunk,
    )
    return replace(
        result,
        variables=variables,
        scorecard=ScorecardSummary(is_chosen, written, _cost(choice, scored.position, probes)),
        model=replace(result.model, scorecard=written if is_chosen else None),
    )


def _in_whole_points(card: Scorecard, threshold: float, cut_off: float, data: Dataset) -> tuple[int | None, float]:
    """The whole cut-off that decides most like the threshold, and the share of the rows on which they still differ.

    Many rows can have one score, so the nearest whole number need not be the best.
    """
    if not math.isfinite(cut_off):
        return None, math.nan
    points, is_flagged = card.points(data.X), card.predict(data.X) >= threshold
    reach, below = len(card.columns) // 2 + 1, math.floor(cut_off)
    tried = [below + step for step in sorted(range(-reach, reach + 1), key=abs)]
    shares = [float(np.average((points <= each) != is_flagged, weights=data.weight)) for each in tried]
    return tried[int(np.argmin(shares))], min(shares)


def _samples(fitted: Dataset, partition: Partition) -> tuple[Dataset, Dataset] | None:
    """The training and test rows. A refit knows levels that the test rows were encoded without."""
    if (test := partition.test) is None:
        return None
    is_encoded = fitted.schema == test.data.schema
    return partition.train.data, test.data if is_encoded else replace(test.data, X=fitted.schema.encode(test.table))


def _lines(card: Scorecard, variables: list[Variable]) -> list[CardLine]:
    lines = [
        CardLine(variable.column, each.kind, each.label, each.points)
        for variable in variables
        for each in variable.bins
        if each.points is not None
    ]
    return lines or [CardLine(None, "base", say("scorecard.bin.base"), card.base_points)]


def _cost(choice: Choice, position: int, probes: Sequence[Probe]) -> list[Comparison]:
    validation, own = choice.validation, choice.contenders[position]
    data, rows, metric = validation.data, validation.folds.validation_rows, validation.scorer.metric
    others = [each for each in choice.contenders if each.ok and each is not own]
    probes = [each for each in probes if each.is_comparable]
    rivals = [each for each in probes if np.isfinite(each.out_of_fold).all()]
    if others:
        best = min(others, key=lambda each: metric.as_loss(each.candidate.cv))
        rivals.insert(0, Probe(best.candidate.name, best.candidate.cv, best.out_of_fold()))
    if not rivals:
        return []
    rival = min(rivals, key=lambda each: metric.as_loss(each.cv))
    first = validation.scorer.sample(data, rows, own.out_of_fold())
    # The verdict's own test, so that the two agree on whether the card is behind.
    tried = len(probes) if any(rival is each for each in probes) else 1

    def compared(by: Metric, scores: tuple[float, float]) -> Comparison:
        paired = PairedRows(by, first, rows, None if data.time is None else data.time[rows])
        lead = paired.lead(rival.out_of_fold, tried, scores)
        low, high = sorted(float(by.as_loss(end * error_in(by, scores[0]))) for end in (lead.gain.low, lead.gain.high))
        numbers = scores[0] - scores[1], low, high, lead.p_value, lead.p_value
        (pair,) = adjusted([Comparison(own.candidate.name, rival.name, by.name, "algorithms", *numbers, METHOD)], [by])
        return pair if lead.is_real else replace(pair, leader=None)

    pairs, auc = [compared(metric, (own.candidate.cv, rival.cv))], find_metric("auc")
    areas = value_or_nan(auc, first), value_or_nan(auc, replace(first, prediction=rival.out_of_fold))
    if metric.name != auc.name and math.isfinite(sum(areas)):
        pairs.append(compared(auc, areas))
    return pairs
