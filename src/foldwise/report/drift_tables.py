"""Tables of stability: by column, by bin and by level."""

from foldwise.core.results.stability import DriftResult, Stability
from foldwise.core.words import say
from foldwise.plot.digits import UNDEFINED, count, fixed, p_value, percent
from foldwise.plot.monitoring import effect_text
from foldwise.plot.shifts import bin_name, in_order, most_moved
from foldwise.plot.wording import LONGEST_FULL_NAME, level_name, short, term
from foldwise.report.blocks import TextTable
from foldwise.report.score_tables import MOST_ROWS, by_title, columns, cut_short

MOST_BINS = 100
MOVED = ("shifted", "unstable")


def _cells(stability: Stability) -> list[str]:
    if not stability.band:
        return [say("plot.undefined"), UNDEFINED, UNDEFINED]
    return [fixed(stability.psi), term("band", stability.band), p_value(stability.p_value)]


def _effect_keys(result: DriftResult) -> tuple[str, ...]:
    """Among several classes, an effect names the probability that it is on."""
    if (run := result.monitoring) is None or not run.effects:
        return ()
    return ("effect", "per_row", *(["on"] if any(each.on != run.score for each in run.effects.values()) else []))


def _effect_cells(result: DriftResult, name: str) -> list[str]:
    width = len(_effect_keys(result))
    if (run := result.monitoring) is None or (effect := run.effects.get(name)) is None:
        return [""] * width
    return [effect_text(effect.value, run), effect_text(effect.per_row, run, signed=False), short(effect.on)][:width]


def psi_table(result: DriftResult, most: int | None = MOST_ROWS) -> TextTable:
    """Any score comes first, and then the columns that matter most, each with the bin that adds most to its PSI."""
    listed = {name: result.columns[name] for name in in_order(result)[:most]}
    rows = []
    for name, each in listed.items():
        moved = max(each.bins, key=lambda piece: piece.psi) if each.psi > 0 else None
        before, after = (percent(moved.reference_share), percent(moved.current_share)) if moved else ("", "")
        change = say("report.table.change", bin=bin_name(moved), before=before, after=after) if moved else ""
        cells = [fixed(each.psi), say("monitor.later"), ""] if name in result.calendar else _cells(each)
        rows.append([short(name, LONGEST_FULL_NAME), *cells, *_effect_cells(result, name), change])
    effects = [say(f"monitor.column.{key}") for key in _effect_keys(result)]
    notes = [
        say("report.reason", subjects=short(name), reason=each.reason) for name, each in listed.items() if each.reason
    ]
    return TextTable(
        say("report.table.psi"),
        [*columns("name"), "PSI", *columns("band", "p"), *effects, *columns("change")],
        "lrlr" + "rrl"[: len(effects)] + "l",
        rows,
        [at for at, (name, each) in enumerate(listed.items()) if each.band in MOVED and name not in result.calendar],
        notes + ([say("monitor.effects_note")] if effects else []) + cut_short(len(result.columns), most),
    )


def bins_table(name: str, stability: Stability) -> TextTable:
    rows = [
        [
            bin_name(piece),
            count(piece.reference_count),
            percent(piece.reference_share, aligned=True),
            count(piece.current_count),
            percent(piece.current_share, aligned=True),
            fixed(piece.psi),
        ]
        for piece in stability.bins[:MOST_BINS]
    ]
    header = [*columns("bin", "reference_rows", "share", "current_rows", "share"), "PSI"]
    return TextTable(short(name), header, "lrrrrr", rows, notes=cut_short(len(stability.bins), MOST_BINS))


def periods_table(result: DriftResult, most: int | None = MOST_ROWS) -> TextTable:
    """At each level, any score, the column that moved most, and every other that is not stable."""
    rows: list[list[str]] = []
    marked, score = [], result.monitoring and result.monitoring.score
    for level in result.by:
        ranked = most_moved(level.columns)
        for name in sorted(ranked, key=lambda name: name != score):
            moved = level.columns[name].band in MOVED
            if level.columns[name].band == "unstable":
                marked.append(len(rows))
            if moved or name in (score, ranked[0]):
                rows.append([level_name(level.level), count(level.rows), short(name), *_cells(level.columns[name])])
    header = [*columns("level", "rows", "name"), "PSI", *columns("band", "p")]
    notes = [say("report.table.periods_note")] if len(result.columns) > 1 else []
    return TextTable(by_title(result), header, "lrlrlr", rows[:most], marked[:most], notes + cut_short(len(rows), most))
