"""Two runs compared, in sentences and tables, for the terminal and the page alike."""

import math

from foldwise.core.results.rounds import CompareResult
from foldwise.core.words import say
from foldwise.core.words.names import model_label
from foldwise.plot.choice import differences_figures
from foldwise.plot.digits import UNDEFINED, alike, beside, count, number, p_value
from foldwise.plot.wording import heading, metric_name, sentences, short
from foldwise.report import answers, cautions
from foldwise.report.blocks import Block, Card, Overview, Remark, Remarks, Section, TextTable, Tone, figures, present

MOST_FINDINGS = 12
LONGEST_NAME = 60
LONGEST_CHANGE = 600
TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "tied": "plain", "too_noisy": "warn"}


def _names(result: CompareResult) -> dict[str, str]:
    return {"first": short(result.first.name, LONGEST_NAME), "second": short(result.second.name, LONGEST_NAME)}


def _verdict(result: CompareResult) -> str:
    return say(f"compare.verdict.{result.verdict}", metric=metric_name(result.metric), **_names(result))


def _shares(result: CompareResult) -> dict[str, str]:
    """The change in the error, which is the gain with its sign turned."""
    shares = {"value": -result.gain.value, "low": -result.gain.high, "high": -result.gain.low}
    return {name: f"{share:+z.1%}" if math.isfinite(share) else UNDEFINED for name, share in shares.items()}


def _gain(result: CompareResult) -> str | None:
    if not math.isfinite(result.gain.low):
        return result.comparisons[0].reason
    return say("compare.gain", **_shares(result), **_names(result))


def _reads(result: CompareResult) -> str | None:
    return say("compare.reads", count=result.test_reads) if result.test_reads else None


def _scores(result: CompareResult) -> TextTable:
    rows = []
    for each in result.comparisons:
        before, after = result.first.scores[each.metric], result.second.scores[each.metric]
        change, low, high = alike(-each.difference, -each.high, -each.low)
        cells = [number(before), beside(after, before), change, say("compare.interval", low=low, high=high)]
        rows.append([heading(metric_name(each.metric)), *cells, p_value(each.p_adjusted), short(each.leader or "")])
    words = [say(f"compare.column.{name}") for name in ("metric", "change", "interval", "p", "ahead")]
    header = [words[0], *_names(result).values(), *words[1:]]
    return TextTable(say("compare.scores"), header, "lrrrrrl", rows, [0], [say("compare.method")])


def _changes(result: CompareResult) -> Remarks:
    items = [Remark(short(each.message, LONGEST_CHANGE)) for each in result.changes]
    return Remarks(say("compare.changes"), items or [Remark(say("compare.change.none"))])


def _cautions(result: CompareResult) -> list[Block]:
    return present(cautions.distrust(result, MOST_FINDINGS), cautions.notices(result, MOST_FINDINGS))


def summary(result: CompareResult) -> tuple[list[str | None], list[Block]]:
    """The terminal's opening sentences, and what follows them."""
    return [_verdict(result), _gain(result), _reads(result)], [*_cautions(result), _changes(result), _scores(result)]


def compare_overview(result: CompareResult) -> Overview:
    shares, verdict = _shares(result), say(f"compare.card.{result.verdict}")
    cards = [
        Card(say("report.column.verdict"), verdict, _verdict(result), TONES[result.verdict]),
        Card(
            say("compare.card.error"),
            shares["value"],
            say("report.card.interval", low=shares["low"], high=shares["high"]),
        ),
    ]
    if result.test_reads:
        cards.append(Card(say("compare.card.reads"), count(result.test_reads), say("compare.card.unused")))
    title = say("compare.title", **_names(result))
    lists = [_changes(result), *_cautions(result)]
    return Overview(say("compare.kind"), title, answers.context(result), cards, sentences(_gain(result)), lists)


def compare_sections(result: CompareResult) -> list[Section]:
    runs = [
        [short(run.name, LONGEST_NAME), short(model_label(run.chosen)), metric_name(run.metric)]
        for run in (result.first, result.second)
    ]
    models = TextTable(
        say("compare.models"), [say(f"compare.column.{name}") for name in ("run", "model", "by")], "lll", runs
    )
    blocks = present(_scores(result), figures(differences_figures(result)[:1]), models)
    return [Section("lead", say("compare.question"), sentences(_verdict(result), _gain(result)), blocks)]
