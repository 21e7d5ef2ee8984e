"""The cut-off that flags a given share of the rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from foldwise.core.findings import Finding
from foldwise.core.words import quoted, say
from foldwise.metrics.inference.ranking import ScoreColumns, SweepRequest, rank
from foldwise.metrics.inference.rows import Mapper, ModelColumns, Rows
from foldwise.metrics.ranking.cutoffs import above_all, best_cut, best_of, by_share
from foldwise.metrics.ranking.sweep import class_weights

# A share that is this much of the one asked for, or more, is as good as it.
CLOSE_ENOUGH = 0.9


def cut_at_flag_rate(
    rows: Rows, models: list[ModelColumns], rate: float, mapper: Mapper
) -> tuple[list[ModelColumns], list[Finding]]:
    """Each model with its own threshold, which flags as many of all the rows as `rate` allows."""
    cut_models, findings, criterion = [], list[Finding](), by_share(rate)
    for model in models:
        names, build = ["y", "weight", model.column_of(1)], partial(model.ranked, 1)
        positives, negatives = np.sum([class_weights(build(part.columns)) for part in rows.parts(names)], axis=0)
        scoring = ScoreColumns(names, build, float(positives), float(negatives))
        ranking = rank(rows, scoring, SweepRequest((), {"share": criterion}), mapper)
        cut = best_of([ranking.cuts["share"], best_cut(above_all(ranking.outline), criterion)])
        settings = replace(model.settings, threshold=float(model.settings.oriented(cut.threshold)))
        cut_models.append(replace(model, settings=settings))
        findings += short_of_flag_rate(model.name, rate, float((cut.tp + cut.fp) / (positives + negatives)))
    return cut_models, findings


def short_of_flag_rate(name: str, rate: float, share: float) -> Iterator[Finding]:
    """`share` is what the cut-off flags."""
    if share < CLOSE_ENOUGH * rate:
        evidence = {"flag_rate": rate, "flagged": share}
        message = say("calibration.flag_rate_missed", name=quoted(name), **evidence)
        yield Finding("flag_rate_missed", "flagged", name, message, evidence)
