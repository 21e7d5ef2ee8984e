"""The answers in plain sentences, for the terminal and the page alike."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from foldwise.core.results.common import Requirement
from foldwise.core.results.diagnosis import Step
from foldwise.core.results.rounds import CompareResult
from foldwise.core.results.scores import EvaluateResult
from foldwise.core.results.selection import Candidate, SelectResult
from foldwise.core.results.stability import DriftResult
from foldwise.core.words import listing, say
from foldwise.core.words.names import model_label
from foldwise.metrics.top_k import FORMULAS as TOP_K
from foldwise.plot.choice import ranked
from foldwise.plot.digits import alike, apart, beside, count, fixed, number, percent, setting
from foldwise.plot.shifts import band_text, has_moved, judged_columns, most_moved
from foldwise.plot.wording import brief_name, level_name, metric_name, sentences, short, shown, term
from foldwise.report import cautions, delivery
from foldwise.report.blocks import Remark, Remarks

# A model is not recommended as it stands if a change that was tried removes this share of its error.
LARGE_GAIN = 0.1


def context(result: SelectResult | EvaluateResult | DriftResult | CompareResult) -> str:
    """The task and the rows."""
    if isinstance(result, CompareResult):
        return say("compare.context", rows=count(result.rows), how=say(f"rounds.matched.{result.matched_by}"))
    if isinstance(result, DriftResult) and result.monitoring:
        sides = {side: count(rows) for side, rows in result.rows.items()}
        return say("monitor.context", model=short(model_label(result.monitoring.model)), **sides)
    if isinstance(result, DriftResult):
        return say(
            "report.context.drift", reference=count(result.rows["reference"]), current=count(result.rows["current"])
        )
    task = term("task", "ranking" if _ranks_grades(result) else result.task)
    if isinstance(result, EvaluateResult):
        rows = say("report.context.evaluate", task=task, rows=count(result.rows))
    else:
        tested = "select" if result.rows.test else "select_untested"
        rows = say(f"report.context.{tested}", task=task, train=count(result.rows.train), test=count(result.rows.test))
    if result.positive is None:
        return rows
    why = [each.message for each in result.findings if each.code == "positive_class" and each.status == "passed"]
    return sentences(rows, *(why or [say("report.context.positive", label=short(result.positive))]))


def _ranks_grades(result: SelectResult | EvaluateResult) -> bool:
    """Whether a numeric target is judged by the order of each group's rows."""
    if result.task.has_classes:
        return False
    if isinstance(result, SelectResult):
        return result.metric.partition("@")[0] in TOP_K and "@" in result.metric
    return all(scores.lists and "mse" not in scores.metrics for scores in result.models.values())


def blend(result: SelectResult) -> str | None:
    """What a chosen blend is made of, by family."""
    if not result.chosen.is_blend:
        return None
    families = {each.name: each.family for each in result.candidates}
    shares: dict[str, float] = defaultdict(float)
    for name, weight in result.chosen.params.get("weights", {}).items():
        shares[short(term("family", families.get(name, name)))] += weight
    if len(shares) == 1:
        return say("report.choice.blend_of_one", count=len(result.chosen.params["weights"]), name=next(iter(shares)))
    parts = [
        say("report.choice.part", name=name, share=f"{shares[name]:.0%}")
        for name in sorted(shares, key=lambda name: -shares[name])
    ]
    return say("report.choice.blend", parts=say("report.and").join(parts)) if parts else None


def rule_of(result: SelectResult) -> str:
    """Why the choice was made: it is the `only` candidate, the `best`, or the `simplest` that is near the best."""
    return "only" if len(result.candidates) == 1 else "best" if result.chosen.name == result.best.name else "simplest"


def large_gain(result: SelectResult) -> str | None:
    """The share of the error that the best change tried removed, if that is too much to pass over."""
    gain = max((step.gain.value for step in result.diagnosis.next_steps if step.gain), default=0.0)
    return f"{gain:.0%}" if gain >= LARGE_GAIN else None


def choice(result: SelectResult) -> str:
    """What was chosen, and by which rule."""
    rule, top = rule_of(result), ranked(result)[0]
    if rule == "best" and top.cv != result.best.cv:
        rule = "blend_refused" if top.is_blend else "blend_preferred" if result.best.is_blend else rule
    gain = large_gain(result)
    if result.diagnosis.verdict == "no_signal":
        rule = "no_signal"
    elif cautions.is_unfit(result) or misses_signal(result):
        rule = "not_yet"
    elif gain:
        rule = "improvable"
    sentence = say(
        f"report.choice.{rule}",
        name=brief_name(result, result.chosen.name),
        best=brief_name(result, result.best.name),
        metric=metric_name(result.metric),
        count=count(len(result.candidates)),
        gain=gain,
    )
    return sentences(sentence, blend(result))


def misses_signal(result: SelectResult) -> bool:
    """Whether only a probe beats the trivial predictor."""
    return any(each.code == "no_signal" and "probe" in each.evidence for each in result.findings)


def blend_hurdle(result: SelectResult) -> str | None:
    """The figure that decided for or against the blend, where the table alone would suggest the opposite."""
    mixed = next((each for each in result.candidates if not math.isnan(each.single_cv)), None)
    if mixed is None or ranked(result)[0].cv == result.best.cv:
        return None
    cv, single = apart(mixed.cv, mixed.single_cv)
    return say("report.choice.hurdle", cv=cv, single=single)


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


def beside_trivial(result: SelectResult, *, cut_off: bool = False) -> str | None:
    """The trivial predictor's figure on the test rows, unless an alarm has given it."""
    finding = cautions.against_trivial(result, cut_off=cut_off)
    return finding.message if finding and finding.status == "passed" else None


def verdict_name(result: SelectResult, candidate: Candidate | None = None) -> str:
    """A candidate's verdict, or the choice's. Against the best model's own score, just right is no bill of health."""
    code = candidate.verdict if candidate else result.diagnosis.verdict
    if code == "just_right" and result.diagnosis.reference.source == "best":
        is_best = (candidate or result.chosen).name == result.best.name
        in_doubt = (candidate or result.chosen).standing == "too_noisy"
        return say(f"report.verdict.name.{'best' if is_best else 'in_doubt' if in_doubt else 'near_best'}")
    return term("verdict", code or "unclear")


def _verdict_meaning(result: SelectResult) -> str:
    diagnosis, reference = result.diagnosis, result.diagnosis.reference
    key: str = diagnosis.verdict or "none"
    if key == "just_right":
        improvable = reference.source == "best" and any(step.options for step in diagnosis.next_steps)
        key = "improvable" if improvable else f"just_right_{reference.source}"
    if key == "unclear" and diagnosis.drifted(result.chosen.variance_gap):
        key = "drift"
    return say(f"report.verdict.{key}", baseline=setting(reference.value), tolerance=number(diagnosis.tolerance, 2))


def verdict(result: SelectResult) -> str:
    """What the verdict means, and the probe that it rests on."""
    reference, probe = result.diagnosis.reference, None
    if reference.source == "probe":
        scores = {"probe": beside(reference.value, result.chosen.cv), "cv": number(result.chosen.cv)}
        probe = say(
            "report.verdict.probe",
            name=brief_name(result, str(reference.model)),
            metric=metric_name(result.metric),
            **scores,
        )
    return sentences(_verdict_meaning(result), probe)


def fit_in_brief(result: SelectResult) -> str | None:
    """Whether it could be better, without the figures. An alarm from the test rows outranks what validation says."""
    if result.diagnosis.verdict == "no_signal" or cautions.alarms(result):
        return None
    return sentences(_verdict_meaning(result), more_data(result))


def more_data(result: SelectResult) -> str | None:
    """Whether more rows would help, if that was looked into."""
    diagnosis = result.diagnosis
    if not diagnosis.learning_curve or diagnosis.verdict == "no_signal":
        return None
    return say(f"report.more_data.{'bias' if diagnosis.verdict == 'underfit' else diagnosis.more_data}")


def cutoff(result: SelectResult) -> str | None:
    """The cut-off that `predict` uses, and what it costs."""
    if not result.threshold.source:
        return None
    if result.threshold.source == "flag_rate":
        facts = {"value": setting(result.threshold.value), "rate": percent(result.threshold.flag_rate)}
        scale = say(f"calibration.scale.{result.threshold.scale}")
        cut = say("calibration.cutoff", label=short(result.positive), scale=scale, **facts)
        return sentences(cut, delivery.flagged(result), beside_trivial(result, cut_off=True))
    own = result.threshold.scale == "margin" or result.threshold.source == "estimator"
    sentence = say(
        f"estimators.cutoff.{result.threshold.scale}" if own else f"report.cutoff.{result.threshold.source}",
        value=setting(result.threshold.value),
        label=short(result.positive),
        metric=metric_name(result.metric),
    )
    return sentences(sentence, beside_trivial(result, cut_off=True))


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
    """At which levels of `--by` a column has moved by more than chance explains."""
    if not result.by:
        return None
    judged = set(judged_columns(result))
    moved = [
        level_name(each.level)
        for each in result.by
        if any(has_moved(one) for name, one in each.columns.items() if name in judged)
    ]
    key = "report.drift.periods_moved" if moved else "report.drift.periods_stable"
    found = say(key, count=count(len(moved)), total=count(len(result.by)), names=listing(map(short, moved), 4))
    return sentences(found, result.against_reason)


def requirements(conditions: Sequence[Requirement]) -> str | None:
    """Whether the gate is passed."""
    if not conditions:
        return None
    if not (failed := [short(each.subject) for each in conditions if not each.holds]):
        return say("report.requirements.held", total=count(len(conditions)))
    names = listing(dict.fromkeys(failed), 3)
    return say("report.requirements.failed", failed=count(len(failed)), total=count(len(conditions)), names=names)


def _advice(result: SelectResult, step: Step) -> str:
    """A step without the finding that it quotes, which stands in a list of its own."""
    text = shown(step.message)
    for finding in result.findings:
        if finding.code == step.evidence.get("finding"):
            text = text.replace(say("plot.between_sentences") + shown(finding.message), "")
    return short(text, 1500)


def next_steps(result: SelectResult) -> Remarks:
    """The diagnosis's advice, most useful first."""
    steps = [Remark(_advice(result, step)) for step in result.diagnosis.next_steps]
    # The diagnosis never reads the test rows, so what they call for is added here.
    steps = (
        [Remark(say("report.alarm.step")), *steps]
        if cautions.alarms(result) and result.diagnosis.verdict != "no_signal"
        else steps
    )
    return Remarks(say("report.next_steps"), steps, numbered=True)


def tried_in_vain(result: SelectResult) -> str | None:
    """What foldwise tried without a gain and, if nothing gained, that there is no flag to add."""
    diagnosis = result.diagnosis
    if diagnosis.rejected is None or diagnosis.verdict == "no_signal":
        return None
    told = [
        say(f"report.tried.{key}", changes=say("report.tried.joint").join(short(step.message, 300) for step in steps))
        for key, steps in (("in_vain", diagnosis.rejected), ("no_time", diagnosis.untried))
        if steps
    ]
    gained = any(step.options for step in diagnosis.next_steps)
    return sentences(None if gained else say("report.tried.nothing"), *told) or None


def has_gaps(result: SelectResult) -> bool:
    """Against the model's own score, the two gaps are one number with two signs."""
    chosen = result.chosen
    return result.diagnosis.reference.value != chosen.cv and not math.isnan(chosen.bias_gap + chosen.variance_gap)
