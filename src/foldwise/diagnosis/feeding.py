"""Findings for users' estimators that could not be given the user's columns as they are."""

from collections.abc import Iterable

from foldwise.core.findings import Finding
from foldwise.core.words import listing, say
from foldwise.models.exposure import ExposedGrid, as_rates
from foldwise.models.user.family import UserGrid
from foldwise.models.user.feeds import EncodedFeed, OwnFeed
from foldwise.models.user.needs import changed_columns
from foldwise.search.trials import Trial


def feeding_findings(trials: Iterable[Trial]) -> list[Finding]:
    """One for each such estimator, flagged unless all that changed is that a frame of numbers became an array."""
    found: dict[str, Finding] = {}
    identifiers: set[tuple[str, str]] = set()
    for trial in dict.fromkeys(trials):
        grid, data = trial.grid, trial.validation.data
        if isinstance(trial.grid, ExposedGrid):
            grid, data = trial.grid.inner, as_rates(data, trial.grid.loss, copied=False)
        while hasattr(grid, "inner"):
            grid = grid.inner
        if not isinstance(grid, UserGrid) or not trial.answers or grid.family in found:
            continue
        feed, error = grid.feed_used(data, trial.in_order)
        if isinstance(feed, OwnFeed):
            read = {column.name for column in feed.layout.columns} - {column.name for column in feed.columns.values()}
            identifiers |= {(grid.family, name) for name in read}
        columns = changed_columns(feed, data)
        if error is None and not columns:
            continue
        how = say("estimators.fed.matrix" if isinstance(feed, EncodedFeed) else "estimators.fed.in_place")
        facts = {"name": grid.family, "columns": listing(columns, 6), "how": how}
        if error is None:
            message = say("estimators.encoded", **facts)
        else:
            key = "estimators.encoded_after_error" if columns else "estimators.array_after_error"
            message = say(key, error=error, **facts)
        found[grid.family] = Finding(
            "input_encoded", "flagged" if columns else "passed", grid.family, message, {"columns": columns}
        )
    return [*found.values(), *(_identifier_finding(*pair) for pair in sorted(identifiers))]


def _identifier_finding(name: str, column: str) -> Finding:
    message = say("estimators.gets_identifier", name=name, column=column)
    return Finding("id_column", "flagged", column, message, {"left_out": False, "estimator": name})
