"""`evaluate` on a run of `select`: its saved predictions, judged at its own cut-off."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.api.study import Study
from foldwise.core.findings import Finding
from foldwise.core.options.evaluate import EvaluateOptions
from foldwise.core.options.values import is_cost_table
from foldwise.core.words import say
from foldwise.data.cells.spelling import matching_names
from foldwise.data.ledger import Ledger
from foldwise.store import layout
from foldwise.store.files import expanded

TRUTH = "actual"


def as_in_run(options: EvaluateOptions, study: Study) -> tuple[EvaluateOptions, list[Finding]]:
    """The options, with the run's own wherever none was given.

    A folder stands for its test rows, or its out-of-fold rows if it has none. Its table of predictions, with the
    columns to judge named, is read whole, as any other file is.
    """
    result, frame = study.result, study.predictions
    is_named = any(each is not None for each in (options.score, options.pred, options.proba))
    given: dict[str, Any] = {} if is_named else _predictions(study, frame.columns)
    if options.target is None or (isinstance(options.target, str) and matching_names(options.target, [result.target])):
        given["target"] = TRUTH
    findings = []
    if not (is_named and expanded(options.data).name == layout.PREDICTIONS):
        given["data"] = rows = _at_base_rate(scored_rows(study), result.positive, result.run.options.get("base_rate"))
        if options.group is None and "group" in rows.columns:
            given["group"] = "group"
            weighting = "group_weight" if "group_weight" in rows.columns else result.run.options.get("group_weight")
            given |= {"group_weight": weighting} if options.group_weight is None and result.positive else {}
        given |= {"weight": "weight"} if options.weight is None and "weight" in rows.columns else {}
        message = say(f"samples.of_run.{'test' if result.rows.test else 'validation'}", rows=len(rows))
        findings.append(Finding("from_run", "flagged", None, message))
    options = replace(options, **given)
    own: dict[str, Any] = {"classes": result.run.options.get("classes")}
    if options.role == "proba" and is_cost_table(cost := result.run.options.get("cost")):
        own["cost"] = cost
    own |= _cut_off(options, study)
    own = {name: value for name, value in own.items() if getattr(options, name) is None and value is not None}
    if "threshold" in own:
        findings.append(Finding("from_run", "flagged", None, say("samples.of_run.cut_off", value=own["threshold"])))
    return replace(options, **own), findings


def scored_rows(study: Study) -> pl.DataFrame:
    """Its predictions for the test rows, or else the out-of-fold rows, with the numbers and weights of any groups."""
    frame, ledger = study.predictions, Ledger(study._contents.rows)
    rows = frame.filter(split="test") if study.result.rows.test else frame.filter(repeat=0)
    if not ledger.has("group"):
        return rows
    noted = ledger.frame.select("^group(_weight)?$")[ledger.places(rows)]
    # Earlier releases noted no groups of test rows.
    return rows if (noted["group"] < 0).any() else rows.with_columns(noted)


def _predictions(study: Study, columns: list[str]) -> dict[str, Any]:
    result = study.result
    scores = [name for kind in ("probability", "margin") if (name := f"{kind}_{result.positive}") in columns]
    if result.positive is not None:
        return {"score": scores} if scores else {"pred": ["prediction"], "positive": result.positive}
    if result.classes and f"probability_{result.classes[0]}" in columns:
        return {"proba": result.classes}
    return {"pred": ["prediction"], "task": result.task}


def _cut_off(options: EvaluateOptions, study: Study) -> dict[str, Any]:
    """The run's, if the one score that is judged is the run's own for the class that is taken as positive."""
    result, score = study.result, options.score
    listed = [score] if isinstance(score, str) else score if isinstance(score, list | tuple) else []
    if result.positive is None or len(listed) != 1 or not isinstance(listed[0], str):
        return {}
    if options.lower_is_positive or options.reversed:
        return {}
    for label in result.classes:
        is_its_score = matching_names(listed[0], [f"{result.threshold.scale}_{label}"])
        if is_its_score and (options.positive is None or matching_names(str(options.positive), [label])):
            cut = result.threshold.value
            cut = cut if label == result.positive else float(np.nextafter(1 - cut, 2))
            return {"positive": label, "threshold": cut if options.flag_rate is None else None}
    return {}


def _at_base_rate(rows: pl.DataFrame, positive: str | None, rate: float | None) -> pl.DataFrame:
    """Weighted as the run weighted them for its own scores."""
    if rate is None:
        return rows
    weight, is_positive = (
        pl.col("weight") if "weight" in rows.columns else pl.repeat(1.0, pl.len()),
        pl.col(TRUTH) == positive,
    )
    share = (weight * is_positive).sum() / weight.sum()
    return rows.with_columns(
        weight=weight * pl.when(is_positive).then(rate / share).otherwise((1 - rate) / (1 - share))
    )
