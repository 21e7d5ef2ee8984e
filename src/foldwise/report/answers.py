"""The answers in plain sentences, for the terminal and the page alike."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from foldwise.plot.choice import comparison_groups, ranked
from foldwise.plot.digits import alike, beside, count, fixed, number, p_clause, percent, setting
from foldwise.plot.scored import featured, value_of
from foldwise.plot.shifts import band_text, most_moved
from foldwise.plot.wording import estimate_text, metric_name, sentences, short, term
from foldwise.report.blocks import Remark, Remarks
from foldwise.results.common import Comparison, Requirement, Result
from foldwise.results.scores import EvaluateResult
from foldwise.results.selection import SelectResult
from foldwise.results.stability import DriftResult
from foldwise.words import listing, say

# Of these, the first that is defined speaks for an evaluation; the sign is that of "better".
LEADING_METRICS = {"gauc": 1, "auc": 1, "accuracy": 1, "rmse": -1, "log_loss": -1}
MOST_LEADS = 6


def context(result: SelectResult | EvaluateResult | DriftResult) -> str:
    """The task and the rows."""
    if isinstance(result, DriftResult):
        return say(
            "report.context.drift", reference=count(result.rows["reference"]), current=count(result.rows["current"])
        )
    task = term("task", result.task)
    if isinstance(result, EvaluateResult):
        rows = say("report.context.evaluate", task=task, rows=count(result.rows))
    else:
        tested = "select" if result.rows.test else "select_untested"
        rows = say(f"report.context.{tested}", task=task, train=count(result.rows.train), test=count(result.rows.test))
    if result.positive is None:
        return rows
    why = [each.message for each in result.findings if each.code == "positive_class" and each.status == "passed"]
    return sentences(rows, *(why or [say("report.context.positive", label=short(result.positive))]))


def blend(result: SelectResult) -> str | None:
    """What a chosen blend is made of, by family."""
    if result.chosen.family != "blend":
        return None
    families = {each.name: each.family for each in result.candidates}
    shares: dict[str, float] = defaultdict(float)
    for name, weight in result.chosen.params.get("weights", {}).items():
        shares[short(term("family", families.get(name, name)))] += weight
    parts = [
        say("report.choice.part", name=name, share=f"{shares[name]:.0%}")
        for name in sorted(shares, key=lambda name: -shares[name])
    ]
    return say("report.choice.blend", parts=say("report.and").join(parts)) if parts else None


def choice(result: SelectResult) -> str:
    """What was chosen, and by which rule."""
    rule = "only" if len(result.candidates) == 1 else "best" if result.chosen.name == result.best.name else "simplest"
    top = ranked(result)[0]
    if rule == "best" and top.cv != result.best.cv:
        rule = (
            "blend_refused" if top.family == "blend" else "blend_preferred" if result.best.family == "blend" else rule
        )
    sentence = say(
        f"report.choice.{rule}",
        name=short(result.chosen.name),
        best=short(result.best.name),
        metric=metric_name(result.metric),
        count=count(len(result.candidates)),
    )
    return sentences(sentence, blend(result))


def headline_source(result: SelectResult) -> str:
    """Where the headline comes from."""
    method = result.estimate.method if result.estimate.method in ("test", "nested") else "bbc"
    return say(f"report.headline.source.{method}", rows=count(result.rows.test))


def headline(result: SelectResult) -> str:
    """The value to expect on unseen rows."""
    estimate, metric = result.estimate, metric_name(result.metric)
    if math.isnan(estimate.value):
        return sentences(say("report.headline.undefined", metric=metric), estimate.reason)
    value, low, high = alike(estimate.value, estimate.low, estimate.high)
    facts = {"metric": metric, "value": value, "low": low, "high": high, "source": headline_source(result)}
    if math.isnan(estimate.low):
        return sentences(say("report.headline.bare", **facts), estimate.reason)
    return say("report.headline.full", **facts)


def optimism(result: SelectResult) -> str | None:
    """The warning that goes with a corrected headline."""
    return say("report.headline.optimistic") if result.estimate.method == "bbc" else None


def verdict(result: SelectResult) -> str:
    """What the verdict means."""
    code, reference = result.diagnosis.verdict, result.diagnosis.reference
    if code == "just_right":
        return say(
            f"report.verdict.just_right_{reference.source}",
            baseline=setting(reference.value),
            tolerance=number(result.diagnosis.tolerance, 2),
        )
    return say(f"report.verdict.{code or 'none'}")


def more_data(result: SelectResult) -> str | None:
    """Whether more rows would help, if that was looked into."""
    diagnosis = result.diagnosis
    return say(f"report.more_data.{diagnosis.more_data}") if diagnosis.learning_curve else None


def cutoff(result: SelectResult) -> str | None:
    """The cut-off that `predict` uses."""
    if not result.threshold.source:
        return None
    return say(
        f"report.cutoff.{result.threshold.source}",
        value=setting(result.threshold.value),
        label=short(result.positive),
        metric=metric_name(result.metric),
    )


def _mention(result: Result, name: str) -> str:
    if isinstance(result, SelectResult) and name == result.trivial.name:
        return say("report.lead.trivial")
    return say("report.quoted", name=short(name))


def lead(result: Result, comparison: Comparison) -> str:
    """Whether one model's lead over another is real."""
    a, b, metric = _mention(result, comparison.a), _mention(result, comparison.b), metric_name(comparison.metric)
    if math.isnan(comparison.difference) or math.isnan(comparison.p_adjusted):
        return say("report.lead.untested", a=a, b=b, metric=metric)
    difference, bounds = comparison.difference, (comparison.low, comparison.high)
    if comparison.leader == comparison.b:
        a, b, difference, bounds = b, a, -difference, (-bounds[1], -bounds[0])
    direction = "chance" if not comparison.leader else "higher" if difference > 0 else "lower"
    if direction == "lower":
        difference, bounds = -difference, (-bounds[1], -bounds[0])
    gap, low, high = alike(difference, *bounds)
    evidence = p_clause(comparison.p_adjusted)
    if not math.isnan(comparison.low):
        evidence = say("report.lead.evidence", low=low, high=high, p=evidence)
    return say(f"report.lead.{direction}", a=a, b=b, metric=metric, gap=gap, evidence=evidence).strip()


def leading_metric(result: EvaluateResult) -> str:
    """The metric that speaks for an evaluation."""
    order = ["accuracy"] if result.task == "multiclass" else list(LEADING_METRICS)
    defined = [code for code in order if any(not math.isnan(value_of(s, code)) for s in result.models.values())]
    return defined[0] if defined else next(iter(next(iter(result.models.values())).metrics))


def front_runner(result: EvaluateResult) -> str:
    """The model with the best value of the leading metric."""
    metric = leading_metric(result)
    return featured(result.models, metric, LEADING_METRICS.get(metric, 1))[0]


def standing(result: EvaluateResult) -> str:
    """The front runner's value."""
    metric, name = leading_metric(result), front_runner(result)
    estimate = estimate_text(result.models[name].metrics[metric])
    key = "report.standing.one" if len(result.models) == 1 else "report.standing.several"
    return say(key, name=short(name), metric=metric_name(metric), estimate=estimate, count=len(result.models))


def _lowered(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def leads(result: SelectResult | EvaluateResult) -> list[str]:
    """The comparisons that matter most: against the trivial predictor and the champion, or of the front runner."""
    groups = comparison_groups(result)
    if isinstance(result, SelectResult):
        on_test = [each for each in result.comparisons if each.question == "models"]
        against = {each.b: each for each in reversed(on_test)} | {c.b: c for c in on_test if c.metric == result.metric}
        over_folds = [each for each in groups.get(("algorithms", result.metric), []) if each.b == result.trivial.name]
        return [
            say(f"report.lead.where.{each.question}", sentence=_lowered(lead(result, each)))
            for each in (*over_folds, *against.values())
        ]
    pairs = groups.get(("models", leading_metric(result)), next(iter(groups.values()), []))
    if len(pairs) > MOST_LEADS:
        pairs = [each for each in pairs if front_runner(result) in (each.a, each.b)]
    return [lead(result, each) for each in pairs[:MOST_LEADS]]


def rivals(result: SelectResult) -> str | None:
    """Which other families the folds cannot tell from the choice."""
    pairs = comparison_groups(result).get(("algorithms", result.metric), [])
    others = sorted((c for c in pairs if result.trivial.name not in (c.a, c.b)), key=lambda each: abs(each.difference))
    if not others:
        return None
    ahead = [each.leader for each in others if each.leader not in (None, result.chosen.name)]
    tied = [each.b if each.a == result.chosen.name else each.a for each in others if not each.leader]
    return sentences(
        say("report.rivals.ahead", names=listing(map(short, ahead), 3)) if ahead else None,
        say("report.rivals.tied", names=listing(map(short, tied), 3)) if tied else None,
        None if ahead or tied else say("report.rivals.beaten"),
    )


def nested_choice(result: SelectResult) -> str | None:
    """How often the whole procedure makes the same choice."""
    if not (nested := result.nested):
        return None
    shares = {"choice": percent(nested.same_choice), "family": percent(nested.same_family)}
    return say("report.nested.summary", folds=len(nested.choices), **shares)


def drift(result: DriftResult) -> str:
    """How many columns moved, and which moved most."""
    bands = Counter(each.band for each in result.columns.values())
    name = most_moved(result.columns)[0]
    if not result.columns[name].band:
        return say("report.drift.undefined")
    band = str(result.columns[name].band)
    case = (
        "one" if len(result.columns) == 1 else "unstable_only" if band == "unstable" and not bands["shifted"] else band
    )
    return say(
        f"report.drift.{case}",
        band=band_text(result.columns[name]),
        name=short(name),
        psi=fixed(result.columns[name].psi),
        unstable=count(bands["unstable"]),
        shifted=count(bands["shifted"]),
        total=count(len(result.columns)),
    )


def periods(result: DriftResult) -> str | None:
    """At which levels of `--by` a column has moved."""
    if not result.by:
        return None
    moved = [
        each.level for each in result.by if any(one.band in ("shifted", "unstable") for one in each.columns.values())
    ]
    key = "report.drift.periods_moved" if moved else "report.drift.periods_stable"
    return say(key, count=count(len(moved)), total=count(len(result.by)), names=listing(map(short, moved), 4))


def requirements(conditions: Sequence[Requirement]) -> str | None:
    """Whether the gate is passed."""
    if not conditions:
        return None
    failed = sum(not each.holds for each in conditions)
    return say(
        "report.requirements.failed" if failed else "report.requirements.held", failed=failed, total=len(conditions)
    )


def checks(result: Result) -> str:
    """How many checks found something."""
    statuses = Counter(each.status for each in result.findings)
    facts = {"count": count(statuses["flagged"]), "total": count(statuses["flagged"] + statuses["passed"])}
    case = "some" if statuses["flagged"] else "none"
    broke = say("report.distrust.broke", count=count(statuses["error"])) if statuses["error"] else None
    return sentences(say(f"report.distrust.{case}", **facts), broke)


def distrust(result: Result, most: int, overflow: str = "report.more_in_json") -> Remarks:
    """The findings that were flagged, and the checks that broke. The sentence `overflow` counts those left out."""
    raised = [each for each in result.findings if each.status in ("flagged", "error")]
    # Fifty of one kind must neither fill the list nor push the only one of another kind off its end.
    seen: Counter[str] = Counter()
    turns = []
    for finding in raised:
        seen[finding.code] += 1
        turns.append(seen[finding.code])
    kept = sorted(sorted(range(len(raised)), key=turns.__getitem__)[:most])
    kept = [at for at in kept if turns[at] <= most / 2]
    items = [Remark(short(raised[at].message, 1500), raised[at].code) for at in kept]
    if len(raised) > len(kept):
        items.append(Remark(say(overflow, count=count(len(raised) - len(kept)))))
    return Remarks(say("report.distrust.title"), items, "warn")


def next_steps(result: SelectResult) -> Remarks:
    """The diagnosis's advice, most useful first."""
    steps = [Remark(short(step.message, 1500)) for step in result.diagnosis.next_steps]
    return Remarks(say("report.next_steps"), steps, numbered=True)


def gaps(result: SelectResult) -> str | None:
    """The two gaps behind the verdict."""
    chosen, reference = result.chosen, result.diagnosis.reference
    if math.isnan(chosen.bias_gap) or math.isnan(chosen.variance_gap):
        return None
    return say(
        "report.gaps.summary",
        reference=number(reference.value),
        source=say(f"report.gaps.source.{reference.source}"),
        bias=beside(chosen.bias_gap, chosen.cv),
        variance=beside(chosen.variance_gap, chosen.cv),
    )
