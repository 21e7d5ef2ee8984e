"""A run's scorecard, in sentences and tables."""

from collections.abc import Iterator

from foldwise.core.results.common import Estimate
from foldwise.core.results.scorecard import Card, Variable
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import say
from foldwise.plot.digits import UNDEFINED, count, fixed, percent, setting
from foldwise.plot.scorecard import bins_figures
from foldwise.plot.wording import LONGEST_FULL_NAME, brief_name, estimate_text, metric_name, sentences, short
from foldwise.report.blocks import Block, Code, TextTable, figures, folded, present
from foldwise.report.score_tables import MOST_ROWS, cut_short

THIN_ROWS = 30


def card_summary(result: SelectResult) -> str | None:
    """Whether the card is the model, its size, its scale and its cut-off."""
    if (found := result.scorecard) is None:
        return None
    card, kept, positive = found.card, sum(each.kept for each in result.variables), short(result.positive)
    unchosen = None if found.chosen else say("scorecard.not_chosen", model=brief_name(result, result.chosen.name))
    if not kept:
        return sentences(unchosen, say("scorecard.empty", points=card.lines[0].points))
    scale = {name: setting(getattr(card, name)) for name in ("points", "odds", "doubling")}
    return sentences(
        unchosen,
        say("scorecard.chosen", lines=count(len(card.lines)), kept=count(kept), total=count(len(result.variables))),
        say("scorecard.scale", positive=positive, **scale),
        None if card.whole_cut_off is None else _cut_off(card, positive),
        say("scorecard.shrunk") if card.shrunk else None,
    )


def _cut_off(card: Card, positive: str) -> str:
    crossing = say("scorecard.crossing", share=percent(card.crossing)) if card.crossing else None
    return sentences(say("scorecard.cut_off", points=card.whole_cut_off, positive=positive), crossing)


def card_notes(result: SelectResult) -> list[str]:
    """What it takes to work the card's figures out again from its counts."""
    calibration, options = result.calibration, result.run.options
    holds = {
        "refitted": result.model.fitted_on == "all" and result.test,
        "calibrated": calibration and options.get("calibrate"),
        "base_rate": calibration and options.get("base_rate"),
    }
    return [say(f"scorecard.note.{key}") for key, applies in holds.items() if applies]


def card_cost(result: SelectResult) -> str | None:
    """What is given up by using the card in place of the best other model."""
    if (found := result.scorecard) is None or result.diagnosis.verdict == "no_signal":
        return None
    if not found.cost:
        return say("scorecard.no_rival")
    first = found.cost[0]
    differences = say("common.comma").join(
        say(
            "scorecard.difference",
            metric=metric_name(each.metric),
            difference=estimate_text(Estimate(each.difference, each.low, each.high)),
        )
        for each in found.cost
    )
    standing = "level" if first.leader is None else "ahead" if first.leader == first.a else "behind"
    return say(f"scorecard.{standing}", rival=brief_name(result, first.b), differences=differences)


def card_lines(result: SelectResult) -> list[str | None]:
    """For the terminal."""
    return [card_summary(result), card_cost(result), say("scorecard.export")] if result.scorecard else []


def card_blocks(result: SelectResult) -> list[Block]:
    if result.scorecard is None:
        return []
    kept = [each for each in result.variables if each.kept]
    binned = [each for each in result.variables if each.bins and not each.kept][:MOST_ROWS]
    rounding = say("scorecard.rounding", slack=setting(len(kept) / 2)) if kept else None
    charts = present(say("scorecard.figure.key") if kept else None, figures(bins_figures(result)))
    return present(
        sentences(card_summary(result), rounding),
        kept_table(result),
        *(charts if result.scorecard.chosen else [folded(say("scorecard.figure.folded"), *charts)]),
        folded(say("scorecard.title.tables"), *(_bins_table(result, each) for each in kept)),
        dropped_table(result),
        folded(say("scorecard.title.dropped_tables"), *(_bins_table(result, each) for each in binned)),
    )


def card_usage(result: SelectResult) -> list[Block]:
    command = Code(say("scorecard.write"), "foldwise export RUN --out card.xlsx", say("scorecard.write_note"))
    return [command] if result.scorecard else []


def _header(*keys: str, **facts: str) -> list[str]:
    return [say(f"scorecard.column.{key}", **facts) for key in keys]


def kept_table(result: SelectResult) -> TextTable | None:
    if result.scorecard is None:
        return None
    kept, rows = [each for each in result.variables if each.kept], []
    for each in kept:
        points = [line.points for line in each.bins if line.points is not None]
        rows.append(
            [
                short(each.column),
                fixed(each.iv, 3),
                fixed(each.psi, 3),
                count(sum(line.rows > 0 for line in each.bins)),
                say(f"scorecard.trend.{each.trend}") if each.trend else UNDEFINED,
                fixed(each.coefficient, 2),
                say("scorecard.column.span", low=min(points), high=max(points)),
            ]
        )
    notes = [
        say("scorecard.note.psi" if result.test else "scorecard.note.no_psi"),
        *(say("scorecard.note.of", column=short(each.column), note=each.note) for each in kept if each.note),
        *card_notes(result),
    ]
    title = say("scorecard.title.kept" if result.scorecard.chosen else "scorecard.title.kept_unchosen")
    header = _header("column", "iv", "psi", "bins", "trend", "coefficient", "range")
    return TextTable(title, header, "lrrrlrr", rows, notes=notes)


def dropped_table(result: SelectResult, most: int = MOST_ROWS) -> TextTable:
    dropped = [each for each in result.variables if not each.kept]
    rows = [[short(each.column), fixed(each.iv, 3), sentences(each.note, each.reason)] for each in dropped[:most]]
    notes = cut_short(len(dropped), most)
    return TextTable(say("scorecard.title.dropped"), _header("column", "iv", "reason"), "lrl", rows, notes=notes)


def _bins_table(result: SelectResult, variable: Variable) -> TextTable:
    rows = [
        [
            short(each.label, LONGEST_FULL_NAME),
            count(each.rows) + " †" * (0 < each.rows < THIN_ROWS),
            percent(each.share, aligned=True),
            percent(each.rate, aligned=True),
            fixed(each.woe, 3) + " *" * each.smoothed,
            *([str(each.points)] if variable.kept else []),
        ]
        for each in variable.bins
        if each.rows or variable.kept
    ]
    keys = ["bin", "rows", "share", "rate", "woe", *["points"] * variable.kept]
    title = say("scorecard.title.bins", column=short(variable.column), iv=fixed(variable.iv, 3))
    header = _header(*keys, positive=short(result.positive))
    return TextTable(title, header, "l" + "r" * (len(keys) - 1), rows, notes=[*_bin_notes(result, variable)])


def _bin_notes(result: SelectResult, variable: Variable) -> Iterator[str]:
    if any(each.smoothed for each in variable.bins):
        yield say("scorecard.note.smoothed")
    if any(0 < each.rows < THIN_ROWS for each in variable.bins):
        yield say("scorecard.note.thin", rows=THIN_ROWS)
    if variable.kept and not all(each.rows for each in variable.bins):
        yield say("scorecard.note.neutral")
    if result.run.options.get("weight") is not None:
        yield say("scorecard.note.weighted")
