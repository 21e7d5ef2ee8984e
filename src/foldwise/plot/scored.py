"""The scored models of a result, and their curves cut down to what a page can carry."""

import math
from collections.abc import Mapping

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.results.common import Result
from foldwise.core.results.scores import EvaluateResult, Scores
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import say
from foldwise.plot.digits import number, rounded
from foldwise.plot.marks import MOST_SERIES, Row, rows_of
from foldwise.plot.wording import brief_name, short

# For all the models of one chart together.
MOST_POINTS = 1200
CUTOFF_DIGITS = 6

Curve = Mapping[str, Floats]


def scored_models(result: Result) -> dict[str, Scores]:
    """Each model's scores: for `select`, the choice and the champion on the test rows, or else out of fold."""
    if isinstance(result, EvaluateResult):
        return result.models
    if not isinstance(result, SelectResult):
        return {}
    champion = result.run.options.get("champion")
    champion_name = champion if isinstance(champion, str) and champion != "<array>" else say("plot.champion")
    models = {brief_name(result, result.chosen.name): result.test or result.validation, champion_name: result.champion}
    return {name: scores for name, scores in models.items() if scores}


def charted_models(result: Result, curve: str) -> dict[str, Scores]:
    """The models that have `curve`, as many as colours can tell apart."""
    having = [
        (name, scores)
        for name, scores in scored_models(result).items()
        if any(np.isfinite(column).any() for column in scores.curves.get(curve, {}).values())
    ]
    return dict(having[:MOST_SERIES])


def spread_out(models: Mapping[str, Scores], histogram: str) -> dict[str, Scores]:
    """The models whose histogram has a width: one value alone draws nothing."""
    return {name: s for name, s in models.items() if s.curves[histogram]["low"][0] < s.curves[histogram]["high"][-1]}


def value_of(scores: Scores, metric: str) -> float:
    """A metric's value; NaN if it was not measured."""
    return scores.metrics[metric].value if metric in scores.metrics else math.nan


def featured(models: Mapping[str, Scores], metric: str, sign: int = 1) -> tuple[str, Scores]:
    """The model that a figure's sentence speaks of: the one with the highest `metric`, or the lowest by `sign`."""
    return max(models.items(), key=lambda model: np.nan_to_num(sign * value_of(model[1], metric), nan=-math.inf))


def about(name: str, models: Mapping[str, Scores], sentence: str) -> str:
    """A sentence that says which model it speaks of, where there are several."""
    return sentence if len(models) == 1 else say("plot.about", name=short(name), sentence=sentence)


def titled(title: str, name: str, models: Mapping[str, object]) -> str:
    """The title of a figure that is drawn once for each model."""
    return title if len(models) == 1 else say("plot.titled", title=title, subject=short(name))


def thinned(curve: Curve, most: int) -> Curve:
    """About `most` points of a curve, with its ends and each column's extremes.

    >>> thinned({"y": np.array([1.0, 2, 9, 2, 2, 2, 3])}, 2)["y"].tolist()
    [1.0, 9.0, 3.0]
    """
    length = len(next(iter(curve.values())))
    if length <= most:
        return curve
    columns = [column for column in curve.values() if not np.isnan(column).all()]
    if {"tpr", "fpr"} <= set(curve):
        columns.append(np.nan_to_num(curve["tpr"] - curve["fpr"]))
    extremes = [find(column) for column in columns for find in (np.nanargmin, np.nanargmax)]
    kept = np.union1d(np.linspace(0, length - 1, most).round().astype(int), np.array(extremes, dtype=int))
    return {name: column[kept] for name, column in curve.items()}


def curve_rows(models: Mapping[str, Scores], curve: str, *fields: str) -> list[Row]:
    """The points of each model's curve, with its name in `series` and their order in `step`."""
    rows = []
    for name, scores in models.items():
        points = thinned({field: scores.curves[curve][field] for field in fields}, MOST_POINTS // len(models))
        rows += rows_of({**points, "step": range(len(points[fields[0]]))}, series=series_name(name))
    return rows


def series_name(name: str) -> str:
    """A model's name as every point of its curve carries it."""
    return short(name, 60)


def positive_of(result: Result) -> str:
    """The positive class's label."""
    return short(getattr(result, "positive", None), 60)


def runs_downward(result: Result, scores: Scores) -> bool:
    """Whether low scores are positive. A run of format 1 says so in its options alone."""
    return scores.lower_is_positive or bool(result.run.options.get("lower_is_positive"))


def cutoff_text(result: Result, scores: Scores, threshold: float) -> str:
    """A cut-off that can be copied into `--threshold`: rounding never moves it past the rows that score exactly it."""
    if not math.isfinite(threshold):
        return number(threshold)
    digits, up = CUTOFF_DIGITS, runs_downward(result, scores)
    if bins := scores.curves.get("distribution"):
        low, high = bins["low"][0], bins["high"][-1]
        up ^= bool(threshold < low if up else threshold > high)  # It takes no row, and must not begin to.
        digits += (
            int(math.log10(max(abs(low), abs(high), high - low) / (high - low))) if 0 < high - low < math.inf else 0
        )
    return rounded(threshold, digits, up=up)
