"""The commands that put a selection's model to work."""

from foldwise.core.results.selection import SelectResult
from foldwise.core.words import say
from foldwise.report.blocks import Block, Code
from foldwise.report.delivery import USUAL_LEVEL


def usage_blocks(result: SelectResult) -> list[Block]:
    ranges = f" --interval {USUAL_LEVEL}" if result.intervals else ""
    commands = {
        "predict": f"foldwise predict RUN new.csv --out scored.csv{ranges}",
        "export": "foldwise export RUN --out model.sql",
        "drift": "foldwise drift RUN new.csv",
    }
    return [Code(say(f"report.work.{job}"), text, say(f"report.work.{job}_note")) for job, text in commands.items()]
