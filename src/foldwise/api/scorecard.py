"""A run's scorecard as frames."""

import polars as pl

from foldwise.core.errors import InputError
from foldwise.core.results.document import plain
from foldwise.core.results.scorecard import ScorecardSummary
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import language, say

FLOAT, WHOLE, TEXT = pl.Float64, pl.Int64, pl.String
CARD = {"column": TEXT, "bin": TEXT, "points": WHOLE, "kind": TEXT, "low": FLOAT, "high": FLOAT, "rows": WHOLE}
CARD |= {"positives": WHOLE, "share": FLOAT, "rate": FLOAT, "woe": FLOAT, "iv": FLOAT}
VARIABLES = {"column": TEXT, "kept": pl.Boolean, "iv": FLOAT, "psi": FLOAT, "coefficient": FLOAT, "trend": TEXT}
VARIABLES |= {"dropped": TEXT, "reason": TEXT, "note": TEXT}


def summary_of(result: SelectResult) -> ScorecardSummary:
    """Raises InputError if the run has no card."""
    if result.scorecard is not None:
        return result.scorecard
    from foldwise.models.scorecard.family import ScorecardFamily

    tried = [each for each in result.candidates if each.family == ScorecardFamily.name]
    raise InputError(say("scorecard.not_scored", reason=tried[0].reason) if tried else say("scorecard.absent"))


def card_frame(result: SelectResult) -> pl.DataFrame:
    lines = summary_of(result).card.lines
    kept = [each for each in result.variables if each.kept]
    rows = [plain(line, language()) | {"column": each.column} for each in kept for line in each.bins]
    rows = rows or plain(lines, language())
    return pl.DataFrame([row | {"bin": row["label"]} for row in rows], schema=CARD)


def variables_frame(result: SelectResult) -> pl.DataFrame:
    summary_of(result)
    return pl.DataFrame(plain(result.variables, language()), schema=VARIABLES)


def further_sheets(result: SelectResult) -> dict[str, pl.DataFrame]:
    """What a workbook holds beside the card."""
    from foldwise.report.scorecard import card_cost, card_notes, card_summary

    options = result.run.options
    notes = [card_summary(result), card_cost(result), say("scorecard.note.neutral"), *card_notes(result)]
    notes += [say("scorecard.note.weighted")] * (options.get("weight") is not None)
    notes += [say("scorecard.note.derived", definition=each) for each in options.get("derive", ())]
    return {
        "variables": variables_frame(result),
        "notes": pl.DataFrame({"note": [str(each) for each in notes if each]}),
    }
