"""A scorecard's bins as CASE expressions."""

from foldwise.core.arrays import Floats
from foldwise.models.scorecard.predictor import Bins, Scorecard, stored_as
from foldwise.models.sql.features import Features
from foldwise.models.sql.syntax import case, lookup, number, steps, total


def log_odds(card: Scorecard, features: Features) -> str:
    terms = [_by_bin(bins, effects, features) for bins, effects in zip(card.columns, card.effects, strict=True)]
    return features.query.value(total(card.intercept, terms))


def points(card: Scorecard, features: Features) -> str:
    terms = [
        _by_bin(bins, own.astype(float), features) for bins, own in zip(card.columns, card.bin_points, strict=True)
    ]
    return features.query.value(f"CAST({total(card.base_points, terms)} AS BIGINT)")


def _by_bin(bins: Bins, values: Floats, features: Features) -> str:
    x = features.value(bins.column)
    first = [(features.is_missing(bins.column), number(values[bins.missing]))]
    if bins.is_category:
        grouped = {float(level): values[group] for level, group in enumerate(bins.groups) if group >= 0}
        return case(first, lookup(x, grouped, values[bins.unseen]))
    for at, code in enumerate(bins.specials.tolist(), bins.ordinary):
        first += [(f"{x} = {number(stored)}", number(values[at])) for stored in stored_as(code)]
    return case(first, steps(x, bins.cuts.tolist(), [*map(number, values[: bins.ordinary])]))
