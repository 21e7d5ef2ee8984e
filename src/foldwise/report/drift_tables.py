"""Tables of stability: by column, by bin and by level."""

from foldwise.core.results.stability import DriftResult, Stability
from foldwise.core.words import say
from foldwise.plot.digits import UNDEFINED, count, fixed, p_value, percent
from foldwise.plot.shifts import bin_name, most_moved
from foldwise.plot.wording import LONGEST_FULL_NAME, short, term
from foldwise.report.blocks import TextTable
from foldwise.report.score_tables import MOST_ROWS, by_title, columns, cut_short

MOST_BINS = 100


def _cells(stability: Stability) -> list[str]:
    if not stability.band:
        return [say("plot.undefined"), UNDEFINED, UNDEFINED]
    return [fixed(stability.psi), term("band", stability.band), p_value(stability.p_value)]


def psi_table(result: DriftResult, most: int | None = MOST_ROWS) -> TextTable:
    """The columns that moved most come first, each with the bin that adds most to its PSI."""
    listed = {name: result.columns[name] for name in most_moved(result.columns)[:most]}
    rows = []
    for name, each in listed.items():
        moved = max(each.bins, key=lambda piece: piece.psi) if each.psi > 0 else None
        before, after = (percent(moved.reference_share), percent(moved.current_share)) if moved else ("", "")
        change = say("report.table.change", bin=bin_name(moved), before=before, after=after) if moved else ""
        rows.append([short(name, LONGEST_FULL_NAME), *_cells(each), change])
    notes = [
        say("report.reason", subjects=short(name), reason=each.reason) for name, each in listed.items() if each.reason
    ]
    return TextTable(
        say("report.table.psi"),
        [*columns("name"), "PSI", *columns("band", "p", "change")],
        "lrlrl",
        rows,
        [at for at, each in enumerate(listed.values()) if each.band in ("shifted", "unstable")],
        notes + cut_short(len(result.columns), most),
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
    """At each level, the column that moved most and every other that is not stable."""
    rows: list[list[str]] = []
    marked = []
    for level in result.by:
        for at, name in enumerate(most_moved(level.columns)):
            moved = level.columns[name].band in ("shifted", "unstable")
            if level.columns[name].band == "unstable":
                marked.append(len(rows))
            if moved or not at:
                rows.append([short(level.level), count(level.rows), short(name), *_cells(level.columns[name])])
    header = [*columns("level", "rows", "name"), "PSI", *columns("band", "p")]
    notes = [say("report.table.periods_note")] if len(result.columns) > 1 else []
    return TextTable(by_title(result), header, "lrlrlr", rows[:most], marked[:most], notes + cut_short(len(rows), most))
