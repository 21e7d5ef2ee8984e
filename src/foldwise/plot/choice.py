"""How the model was chosen: the split, the leaderboard, and the differences between models."""

import math
from collections import Counter
from dataclasses import replace

from foldwise.core.results.common import Comparison, Result
from foldwise.core.results.selection import Candidate, SelectResult
from foldwise.core.words import say
from foldwise.plot.digits import count, number
from foldwise.plot.marks import (
    BLUE,
    GREY,
    ORANGE,
    PALE,
    ROW_HEIGHT,
    SKY,
    Figure,
    Row,
    category,
    chart,
    guide,
    key,
    mark,
    measure,
    spanning,
    tips,
)
from foldwise.plot.wording import heading, metric_name, model_name, sentences, short, term

MOST_FOLDS = 10
MOST_BARS = 20


def ranked(result: SelectResult) -> list[Candidate]:
    """The candidates from the best `cv` down; those without one come last."""
    sign = 1 if result.better == "lower" else -1
    return sorted(result.candidates, key=lambda each: math.inf if math.isnan(each.cv) else sign * each.cv)


def finalists(result: SelectResult) -> list[Candidate]:
    """Each family's best, with the chosen and the best of all, in the order of `ranked`."""
    leaders = {result.best.family: result.best.name}
    for candidate in ranked(result):
        leaders.setdefault(candidate.family, candidate.name)
    names = {result.chosen.name, *leaders.values()}
    return [candidate for candidate in ranked(result) if candidate.name in names]


def split_summary(result: SelectResult) -> str:
    """The split, in words."""
    split, rows = result.split, result.rows
    return sentences(
        say(f"plot.split.scheme.{split.scheme}", rows=count(rows.train), folds=count(split.folds)),
        say("plot.split.repeats", repeats=split.repeats) if split.repeats > 1 else None,
        say("plot.split.stratified") if split.stratified else None,
        say("plot.split.grouped") if split.grouped else None,
        say("plot.split.test_rows", rows=count(rows.test)) if rows.test else say("plot.split.no_test"),
    )


def _fold_parts(result: SelectResult, fold: int) -> list[tuple[str, int, int]]:
    """Where a fold's parts lie, if the rows were put in the order of the folds."""
    split, total = result.split, result.rows.train
    train, validation = split.train_rows[fold], split.validation_rows[fold]
    if split.scheme == "time":
        end = total - sum(split.validation_rows[fold + 1 :]) if len(split.train_rows) == split.folds else 0
        start = max(train, end - validation)
        return [("train", 0, train), ("validation", start, start + validation)]
    start = train if split.scheme == "holdout" else sum(split.validation_rows[:fold])
    return [("train", 0, start), ("validation", start, start + validation), ("train", start + validation, total)]


def split_figures(result: Result) -> list[Figure]:
    if not isinstance(result, SelectResult):
        return []
    total, test = result.rows.train, result.rows.test
    bars = {
        say("plot.split.fold", fold=fold + 1): _fold_parts(result, fold)
        for fold in range(min(len(result.split.train_rows), MOST_FOLDS))
    }
    bars[say("plot.split.final")] = [("train", 0, total), ("test", total, total + test)]
    parts = {part: say(f"plot.part.{part}") for part in ("train", "validation", "test")[: 3 if test else 2]}
    rows = [
        {"bar": bar, "part": parts[part], "start": start, "end": end, "rows": end - start}
        for bar, pieces in bars.items()
        for part, start, end in pieces
        if end > start
    ]
    layer = mark(
        "bar",
        {"height": 16},
        x=measure("start", say("plot.axis.rows"), ",d", domain=[0, total + test], nice=False),
        x2="end",
        y=category("bar", bars),
        color=key("part", parts.values(), ["#c9d3df", BLUE, ORANGE]),
        tooltip=tips(part=None, rows=say("plot.axis.rows")),
    )
    return [Figure("split", say("plot.split.title"), split_summary(result), chart(rows, layer, height=22 * len(bars)))]


def _intervals(rows: list[Row], title: str, roles: dict[str, str], scale: Row, *behind: Row) -> Row:
    """A point with its error bar on each line; the first role is drawn filled, so that it shows in grey too."""
    y = category("label", [row["label"] for row in rows], labelLimit=340, grid=True, gridColor=PALE, domain=False)
    x, colour = measure("value", title, **{"padding": 12, **scale}), key("role", roles, list(roles.values()))
    shape = key("role", roles, ["diamond", "circle", "square"])
    return chart(
        rows,
        *behind,
        mark("rule", {"strokeWidth": 2}, x=x | {"field": "low"}, x2="high", y=y, color=colour),
        mark(
            "point",
            {"filled": True, "size": 110, "opacity": 1},
            x=x,
            y=y,
            color=colour,
            shape=shape,
            tooltip=tips(name=None, value=title),
        ),
        height=ROW_HEIGHT * len(rows) + 8,
    )


def leaderboard_figures(result: Result) -> list[Figure]:
    if not isinstance(result, SelectResult):
        return []
    chosen, tied, other = (say(f"plot.leaderboard.{role}") for role in ("chosen", "tied", "other"))
    scored = [each for each in finalists(result) if math.isfinite(each.cv)]
    drawn = [each for at, each in enumerate(scored) if at < MOST_BARS or each.name == result.chosen.name]
    families = Counter(each.family for each in drawn)
    rows: list[Row] = [
        {
            "label": short(term("family", each.family))
            if families[each.family] == 1
            else model_name(result, each.name),
            "name": model_name(result, each.name),
            "value": each.cv,
            "low": each.cv - each.se,
            "high": each.cv + each.se,
            "role": chosen if each.name == result.chosen.name else tied if each.tied_with_best else other,
        }
        for each in [*drawn, result.trivial]
        if math.isfinite(each.cv)
    ]
    used = {row["role"] for row in rows}
    roles: dict[str, str] = {
        role: colour for role, colour in ((chosen, BLUE), (tied, SKY), (other, GREY)) if role in used
    }
    metric = metric_name(result.metric)
    title = say(f"plot.leaderboard.axis_{result.better}", metric=heading(metric))
    scale = spanning(row[field] for row in rows for field in ("low", "value"))
    summary = say(
        "plot.leaderboard.summary",
        metric=metric,
        cv=number(result.chosen.cv),
        trivial=number(result.trivial.cv),
    )
    return [Figure("leaderboard", say("plot.leaderboard.title"), summary, _intervals(rows, title, roles, scale))]


def comparison_groups(result: Result) -> dict[tuple[str, str], list[Comparison]]:
    """The comparisons by question and metric."""
    groups: dict[tuple[str, str], list[Comparison]] = {}
    for comparison in getattr(result, "comparisons", []):
        groups.setdefault((comparison.question, comparison.metric), []).append(comparison)
    return groups


def leader_first(comparison: Comparison) -> Comparison:
    """The same comparison, told from the side of the model that is really ahead."""
    return turned_to(comparison, comparison.leader)


def turned_to(comparison: Comparison, name: str | None) -> Comparison:
    """The same comparison, told from the side of the model `name`."""
    if name != comparison.b:
        return comparison
    low, high = -comparison.high, -comparison.low
    return replace(comparison, a=comparison.b, b=comparison.a, difference=-comparison.difference, low=low, high=high)


def disputes_signal(result: Result, comparison: Comparison) -> bool:
    """Whether this is a comparison with the trivial predictor that differs from the test which decides the verdict."""
    if not isinstance(result, SelectResult) or comparison.b != result.trivial.name:
        return False
    if result.threshold.source == "metric" and comparison.leader == result.trivial.name:
        return True  # The folds were scored at the untuned cut-off, at which the model will not be used.
    return (comparison.leader == result.chosen.name) == (result.diagnosis.verdict == "no_signal")


def _differences_figure(result: Result, comparisons: list[Comparison]) -> Figure:
    real, chance = say("plot.differences.real"), say("plot.differences.chance")
    drawn = sorted(comparisons[:MOST_BARS], key=lambda each: abs(each.difference))
    # Where one model stands against many, its name would only crowd out theirs.
    one_against_many = len(drawn) > 1 and len({each.a for each in drawn}) == 1
    drawn = drawn if one_against_many else [*map(leader_first, drawn)]
    metric, pairs = metric_name(drawn[0].metric), [(model_name(result, c.a), model_name(result, c.b)) for c in drawn]
    rows = [
        {
            "label": b if one_against_many else f"{short(a, 30)} − {short(b, 30)}",
            "name": f"{a} − {b}",
            "value": each.difference,
            "low": each.low,
            "high": each.high,
            "role": real if each.leader else chance,
        }
        for each, (a, b) in zip(drawn, pairs, strict=True)
    ]
    facts = {"real": sum(bool(each.leader) for each in comparisons), "total": len(comparisons)}
    summary = sentences(
        say("plot.differences.against", name=pairs[0][0]) if one_against_many else None,
        say("plot.differences.summary", **facts)
        if len(drawn) > 1
        else say("plot.differences.one_real" if drawn[0].leader else "plot.differences.one_chance"),
        say("plot.differences.holm")
        if len(drawn) > 1 and any(not c.leader and c.low * c.high > 0 for c in drawn)
        else None,
        say("plot.differences.disputed") if any(disputes_signal(result, each) for each in comparisons) else None,
    )
    spec = _intervals(
        rows, say("plot.differences.axis", metric=metric), {real: BLUE, chance: GREY}, {"zero": True}, guide(x=0)
    )
    title = say(f"plot.differences.title_{drawn[0].question}", metric=metric)
    return Figure("differences", title, summary, spec, drawn[0].metric, wide=True)


def differences_figures(result: Result) -> list[Figure]:
    groups = [
        [each for each in group if math.isfinite(each.difference)] for group in comparison_groups(result).values()
    ]
    return [_differences_figure(result, group) for group in groups if group]
