"""A selection in plain words, for someone who reads no further: the model, its quality, and whether to trust it."""

import math
from dataclasses import replace

from foldwise.core.errors import InputError
from foldwise.core.results.common import Estimate
from foldwise.core.results.scores import EvaluateResult, Scores
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import Text, say
from foldwise.metrics.registry import Metric, find_metric
from foldwise.plot.digits import alike, count, number, percent
from foldwise.plot.scored import positive_of, value_of
from foldwise.plot.wording import finding_name, heading, metric_name, sentences, short, term
from foldwise.report import answers, cautions
from foldwise.report.blocks import Bar, Card, Tone

LONGEST_NAME = 40
MOST_REASONS = 3
LEAST_SAVING = 0.01


def model_card(result: SelectResult) -> Card:
    chosen = result.chosen
    family = term("family", chosen.family)
    rule = say(f"brief.model.{answers.rule_of(result)}", count=count(len(result.candidates)))
    name = (
        heading(family) if isinstance(family, Text) else short(family, LONGEST_NAME)
    )  # A user's name is left as typed.
    gain = answers.large_gain(result)
    better = gain and say("brief.model.improvable", gain=gain)
    return Card(
        say("brief.model.label"), name, sentences(rule, answers.blend(result), better), "warn" if gain else "plain"
    )


def _declared(result: SelectResult) -> Metric | None:
    """None for a user's own metric, of which no perfect score is known."""
    try:
        metric = find_metric(result.metric)
    except InputError:
        return None
    return metric if metric.better == result.better else None


def _trivial_score(result: SelectResult) -> float:
    """On the rows of the headline; NaN where the run did not score it there."""
    if not result.test:
        return result.trivial.cv
    finding = cautions.against_trivial(result)
    return float(finding.evidence.get("trivial", math.nan)) if finding else math.nan


def _readable(result: SelectResult) -> tuple[str, Estimate, float]:
    """The metric's name, the headline and the trivial score. A squared error is given in the target's own units."""
    metric, estimate, trivial = _declared(result), result.estimate, _trivial_score(result)
    if metric and metric.squared_error and not result.task.has_classes:
        scores = (estimate.value, estimate.low, estimate.high, trivial)
        value, low, high, level = (abs(metric.squared_error.from_metric(x, lambda: math.nan)) ** 0.5 for x in scores)
        if math.isfinite(value):
            return metric_name("rmse"), replace(estimate, value=value, low=low, high=high), level
    return metric_name(result.metric), estimate, trivial


def _standing(result: SelectResult) -> tuple[str, Tone]:
    """The model beside the trivial predictor, in a few words."""
    metric, (_, estimate, trivial) = _declared(result), _readable(result)
    if result.diagnosis.verdict == "no_signal":
        return say("brief.quality.no_better"), "bad"
    if math.isnan(lead := (trivial - estimate.value) * (1 if result.better == "lower" else -1)):
        return say("brief.quality.unknown"), "plain"
    if lead <= 0:
        return say("brief.quality.worse" if lead else "brief.quality.no_better"), "bad"
    if metric is None or not math.isfinite(metric.perfect) or trivial == metric.perfect:
        return say("brief.quality.better"), "plain"
    if (saving := lead / abs(trivial - metric.perfect)) < LEAST_SAVING:
        return say("brief.quality.barely"), "warn"
    # Only a model without any error is said to save all of it.
    return say("brief.quality.saves", share=f"{saving if saving >= 1 else min(saving, 0.99):.0%}"), "plain"


def quality_card(result: SelectResult) -> Card:
    (metric, estimate, trivial), (words, tone) = _readable(result), _standing(result)
    label = say("brief.quality.label")
    if math.isnan(estimate.value):
        return Card(label, heading(say("plot.undefined")), estimate.reason or "")
    value, low, high = alike(estimate.value, estimate.low, estimate.high)
    scores = {"model": (estimate.value, value), "trivial": (trivial, alike(trivial, estimate.low, estimate.high)[0])}
    known = {who: each for who, each in scores.items() if math.isfinite(each[0])}
    longest = max((score for score, _ in known.values()), default=0.0)
    bars = [
        Bar(say(f"brief.quality.{who}"), text, score / longest if score > 0 else 0.0)
        for who, (score, text) in known.items()
    ]
    detail = sentences(
        say(f"brief.quality.{result.better}", metric=heading(metric), source=answers.headline_source(result)),
        None if math.isnan(estimate.low) else say("brief.quality.interval", low=low, high=high),
    )
    return Card(label, words, detail, tone, bars)


def quality_sentence(result: SelectResult) -> str:
    """What the card says, for a terminal."""
    metric, estimate, trivial = _readable(result)
    if math.isnan(estimate.value + trivial):
        return answers.headline(result)
    value, low, high = alike(estimate.value, estimate.low, estimate.high)
    told = value if math.isnan(estimate.low) else say("brief.quality.with_interval", value=value, low=low, high=high)
    facts = {"metric": metric, "estimate": told, "source": answers.headline_source(result)}
    level = alike(trivial, estimate.low, estimate.high)[0]
    return sentences(say("brief.quality.sentence", words=_standing(result)[0], trivial=level, **facts), estimate.reason)


def in_practice(result: SelectResult) -> str | None:
    """What the test scores come to, if there is any signal."""
    return None if result.test is None or result.diagnosis.verdict == "no_signal" else plainly(result, result.test)


def plainly(result: SelectResult | EvaluateResult, scores: Scores) -> str | None:
    """What some scores come to, without a metric's name. For lists, single rows' scores are beside the point."""
    if scores.lists:
        return None
    if result.task.has_positive and math.isfinite(auc := value_of(scores, "auc")):
        return say(
            "brief.practice.pairs", label=positive_of(result), share=percent(round(auc, 2) if auc < 0.99 else auc)
        )
    if scores.confusion and math.isfinite(accuracy := value_of(scores, "accuracy")):
        sizes = [sum(row) for row in scores.confusion.counts]
        return say("brief.practice.classes", share=percent(accuracy), commonest=percent(max(sizes) / sum(sizes)))
    miss = value_of(scores, "mae")
    return say("brief.practice.values", miss=number(miss, 3)) if math.isfinite(miss) else None


def trust_card(result: SelectResult) -> Card:
    label, doubts = say("brief.trust.label"), cautions.doubts(result)
    if result.diagnosis.verdict == "no_signal":
        return Card(label, say("brief.trust.no"), say("brief.trust.no_signal"), "bad")
    if not doubts and answers.misses_signal(result):
        return Card(label, say("brief.trust.not_yet"), say("brief.trust.missed"), "bad")
    if not doubts and _standing(result)[1] == "bad":
        return Card(label, say("brief.trust.not_yet"), say("brief.trust.no_lead"), "bad")
    if not doubts:
        return Card(label, say("brief.trust.yes"), say("brief.trust.clean"), "good")
    kinds = list(
        dict.fromkeys(finding_name(e.code) if e.status == "flagged" else say("brief.trust.broke") for e in doubts)
    )
    reasons = say("brief.trust.joint").join(kinds[:MOST_REASONS])
    detail = say("brief.trust.many" if kinds[MOST_REASONS:] else "brief.trust.reasons", reasons=reasons)
    if answers.misses_signal(result) or cautions.is_unfit(result):
        return Card(label, say("brief.trust.not_yet"), detail, "bad")
    return Card(label, say("brief.trust.with_care"), detail, "warn")
