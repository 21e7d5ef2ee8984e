"""Which model is ahead, and whether its lead is real."""

import math
from collections.abc import Iterable

from foldwise.core.findings import Finding
from foldwise.core.results.common import Comparison, Result
from foldwise.core.results.scores import EvaluateResult
from foldwise.core.results.selection import Candidate, SelectResult
from foldwise.core.words import listing, say
from foldwise.metrics.registry import METRICS, find_metric
from foldwise.plot.choice import comparison_groups, disputes_signal, finalists, leader_first
from foldwise.plot.digits import alike, number, p_clause
from foldwise.plot.scored import featured, value_of
from foldwise.plot.wording import brief_name, estimate_text, level_name, metric_name, sentences, short, shown
from foldwise.report import cautions

MOST_LEADS = 6


def _mention(result: Result, name: str) -> str:
    if isinstance(result, SelectResult) and name == result.trivial.name:
        return say("report.lead.trivial")
    return say("report.quoted", name=brief_name(result, name) if isinstance(result, SelectResult) else short(name))


def lead(result: Result, comparison: Comparison) -> str:
    """Whether one model's lead over another is real."""
    comparison = leader_first(comparison)
    a, b, metric = _mention(result, comparison.a), _mention(result, comparison.b), metric_name(comparison.metric)
    if math.isnan(comparison.difference) or math.isnan(comparison.p_adjusted):
        return say("report.lead.untested", a=a, b=b, metric=metric)
    difference, bounds = comparison.difference, (comparison.low, comparison.high)
    direction = "chance" if not comparison.leader else "higher" if difference > 0 else "lower"
    if direction == "lower":
        difference, bounds = -difference, (-bounds[1], -bounds[0])
    gap, low, high = alike(difference, *bounds)
    evidence = p_clause(comparison.p_adjusted)
    if evidence != p_clause(comparison.p_value):
        evidence = say("report.lead.adjusted", p=evidence)
    if not math.isnan(comparison.low):
        evidence = say("report.lead.evidence", low=low, high=high, p=evidence)
    return say(f"report.lead.{direction}", a=a, b=b, metric=metric, gap=gap, evidence=evidence).strip()


def leading_metric(result: EvaluateResult) -> str:
    """The metric that speaks for an evaluation: the first of its key metrics that is defined."""
    order = [code for code in result.key_metrics if code not in METRICS or not METRICS[code].signed]
    defined = [code for code in order if any(not math.isnan(value_of(s, code)) for s in result.models.values())]
    return defined[0] if defined else next(iter(next(iter(result.models.values())).metrics))


def _sign(result: EvaluateResult, metric: str) -> int:
    return 1 if (result.metrics.get(metric) or find_metric(metric).better) == "higher" else -1


def front_runner(result: EvaluateResult) -> str:
    """The model with the best value of the leading metric."""
    metric = leading_metric(result)
    return featured(result.models, metric, _sign(result, metric))[0]


def front_runner_first(result: SelectResult | EvaluateResult, names: Iterable[str]) -> list[str]:
    """For what shows one model at a time: it opens on the one that the sentences speak of."""
    first = brief_name(result, result.chosen.name) if isinstance(result, SelectResult) else front_runner(result)
    return sorted(names, key=lambda name: name != first)


def standing(result: EvaluateResult) -> str:
    """The front runner's value."""
    metric, name = leading_metric(result), front_runner(result)
    estimate = estimate_text(result.models[name].metrics[metric])
    key = "report.standing.one" if len(result.models) == 1 else "report.standing.several"
    return say(key, name=short(name), metric=metric_name(metric), estimate=estimate, count=len(result.models))


def _on_test_rows(result: SelectResult, comparison: Comparison) -> bool:
    """Only the champion is met there; under hold-out, the candidates too are compared as fitted models."""
    return comparison.b not in {each.name for each in (result.trivial, *result.candidates)}


def _by_rows(result: SelectResult, signal: Finding) -> str:
    if result.diagnosis.verdict == "no_signal":
        return say("report.lead.no_signal")
    if "probe" in signal.evidence or "p_value" not in signal.evidence:
        return shown(signal.message)
    return say("report.lead.by_rows", p=p_clause(signal.evidence["p_value"]))


def against_champion(result: SelectResult) -> str | None:
    """How it fared against today's model, without the figures."""
    met = next((each for each in result.comparisons if _on_test_rows(result, each)), None)
    if met is None or math.isnan(met.p_adjusted):
        return None
    outcome = "champion_tied" if not met.leader else "champion_ahead" if met.leader == met.b else "champion"
    return say(f"report.lead.{outcome}", name=short(met.b))


def _study_leads(result: SelectResult) -> list[str]:
    def told(comparison: Comparison, place: str) -> str:
        sentence = lead(result, comparison)
        return say(f"report.lead.where.{place}", sentence=sentence[0].lower() + sentence[1:])

    trivial = [each for each in result.comparisons if each.b == result.trivial.name][:1]
    parts = [told(each, "validation") for each in trivial]
    # The test over rows decides whether there is signal. Where the weaker one over folds differs, it must not speak.
    if trivial and disputes_signal(result, trivial[0]):
        parts = [_by_rows(result, each) for each in result.findings if each.code == "no_signal"]
    if cautions.loses_to_trivial(result) and result.diagnosis.verdict != "no_signal":
        scores = {"cv": number(result.chosen.cv), "trivial": number(result.trivial.cv)}
        parts = [say("report.lead.did_not_hold", metric=metric_name(result.metric), **scores)]
    champion = [each for each in result.comparisons if _on_test_rows(result, each)]
    return parts + [told(each, "test") for each in champion[:1]]


def leads(result: SelectResult | EvaluateResult) -> list[str]:
    """The comparisons that matter most: against the trivial predictor and the champion, or of the front runner."""
    if isinstance(result, SelectResult):
        return _study_leads(result)
    groups = comparison_groups(result)
    pairs = groups.get(("models", leading_metric(result)), next(iter(groups.values()), []))
    if len(pairs) > MOST_LEADS:
        pairs = [each for each in pairs if front_runner(result) in (each.a, each.b)]
    return [lead(result, each) for each in sorted(pairs, key=lambda each: abs(each.difference))[:MOST_LEADS]]


def rivals(result: SelectResult) -> str | None:
    """Which other families the validation rows cannot tell from the choice."""
    others = [each for each in result.comparisons if each.b != result.trivial.name and not _on_test_rows(result, each)]
    if not others:
        return None
    others.sort(key=lambda each: abs(each.difference))
    ahead, tied = [each.b for each in others if each.leader == each.b], [each.b for each in others if not each.leader]
    if result.chosen.standing and result.chosen.name == result.best.name:
        return _standings(
            result, [each for each in finalists(result) if each.standing and each.name != result.best.name]
        )
    return sentences(
        say("report.rivals.ahead", names=_listed(result, ahead)) if ahead else None,
        say("report.rivals.tied", names=_listed(result, tied)) if tied else None,
        None if ahead or tied else say("report.rivals.beaten"),
    )


def _listed(result: SelectResult, names: Iterable[str]) -> str:
    return listing((brief_name(result, name) for name in names), 3)


def _standings(result: SelectResult, others: list[Candidate]) -> str:
    """By the test on rows, which also marks the table."""
    names = {code: [each.name for each in others if each.standing == code] for code in ("tied", "too_noisy")}
    told = [say(f"report.rivals.rows_{code}", names=_listed(result, some)) for code, some in names.items() if some]
    return sentences(*told) or say("report.rivals.beaten")


def weakest_level(result: EvaluateResult) -> str:
    """The level of `--by` at which the front runner does worst."""
    name, metric = front_runner(result), leading_metric(result)
    levels = {
        each.level: each.models[name] for each in result.by if not math.isnan(value_of(each.models[name], metric))
    }
    if not levels:
        return say("report.levels.undefined" if result.by else "report.levels.none", metric=metric_name(metric))
    level, scores = featured(levels, metric, -_sign(result, metric))
    estimate = estimate_text(scores.metrics[metric])
    return say(
        "report.levels.weakest",
        name=short(name),
        level=level_name(level),
        metric=metric_name(metric),
        estimate=estimate,
    )
