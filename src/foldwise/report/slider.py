"""The exact counts that the page's cut-off slider steps through."""

import math
from typing import Any

from foldwise.core.results.scores import EvaluateResult, Scores
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import listing, say
from foldwise.plot.scored import charted_models, cutoff_text, positive_of, runs_downward, thinned
from foldwise.plot.wording import sentences, short
from foldwise.report.blocks import Slider
from foldwise.report.score_tables import outcomes
from foldwise.report.standings import front_runner_first

MOST_STOPS = 600
OUTCOMES = ("tp", "fp", "fn", "tn")


def _track(result: SelectResult | EvaluateResult, name: str, scores: Scores) -> dict[str, Any]:
    """One model's stops in rising order, with the cut-off in use and the best ones among them."""
    curve = thinned(scores.curves["thresholds"], MOST_STOPS)
    stops = {
        threshold: counts
        for threshold, *counts in zip(*(curve[field].tolist() for field in ("threshold", *OUTCOMES)), strict=True)
        if math.isfinite(threshold)
    }
    named = {"used": (scores.threshold, scores.confusion)}
    named |= {code: (each.threshold, each.confusion) for code, each in scores.cutoffs.items()}
    marks = {}
    for code, (threshold, confusion) in named.items():
        if confusion and math.isfinite(threshold) and (counts_there := outcomes(confusion, result.positive)):
            stops[threshold] = [counts_there[outcome] for outcome in OUTCOMES]
            marks[code] = threshold
    marks.pop("cost", None)  # The page finds that one itself, at the costs that are typed in.
    thresholds = sorted(stops)
    return {
        "name": short(name, 80),
        "thresholds": thresholds,
        "labels": [cutoff_text(result, scores, threshold) for threshold in thresholds],
        "counts": [stops[threshold] for threshold in thresholds],
        "marks": [[say(f"report.slider.jump.{code}"), thresholds.index(at)] for code, at in marks.items()],
    }


def slider_of(result: SelectResult | EvaluateResult) -> Slider | None:
    """The slider of a binary task's scores."""
    models = charted_models(result, "thresholds")
    tracks = [_track(result, name, models[name]) for name in front_runner_first(result, models)]
    if not (tracks := [track for track in tracks if track["thresholds"]]):
        return None
    downward = [short(name) for name, scores in models.items() if runs_downward(result, scores)]
    side = "below" if len(downward) == len(models) else "above"
    rule: str = say(f"report.slider.rule_{side}", label=positive_of(result))
    if downward and side == "above":
        rule = sentences(rule, say("traps.slider_reversed", names=listing(downward)))
    return Slider(positive_of(result), tracks, result.cost or {"fn": 1.0, "fp": 1.0}, rule)
