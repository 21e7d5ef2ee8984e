"""The manual's table of metrics is made from the registry. Run this file to write it again."""

import math
from pathlib import Path

from foldwise.metrics.registry import metrics_of

PAGE = Path(__file__).parents[2] / "docs" / "metrics.md"
START, END = "<!-- table of metrics -->\n", "<!-- end of table -->\n"
NAMES = {"wilson": "Wilson", "delong": "DeLong", "newcombe": "Newcombe", "mcnemar": "McNemar"}


def row(metric):
    ends = [f"{end:g}" if math.isfinite(end) else "∞" if end > 0 else "-∞" for end in metric.bounds]
    methods = [NAMES.get(method, method) for method in (metric.interval, metric.test)]
    cells = [
        f"`{metric.name}`",
        metric.definition,
        ", ".join(metric.tasks),
        "nearer 0" if metric.signed else metric.better,
        " to ".join(ends),
        *methods,
    ]
    return f"| {' | '.join(cells)} |\n"


def current_page():
    header = "| metric | definition | tasks | better | range | interval | paired test |\n" + "|---" * 7 + "|\n"
    page = PAGE.read_text(encoding="utf-8")
    return page[: page.index(START)] + START + header + "".join(map(row, metrics_of(None))) + page[page.index(END) :]


def test_the_table_is_current():
    assert PAGE.read_text(encoding="utf-8") == current_page(), f"Run: python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
