"""Validation curves, read from the scores that the selection stored."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise.core.results.diagnosis import ValidationCurve
from foldwise.core.results.selection import Candidate
from foldwise.diagnosis.evidence import Entry
from foldwise.diagnosis.verdict import is_scored
from foldwise.metrics.registry import Metric


def lines_through(entries: Sequence[Entry], metric: Metric) -> list[tuple[str, list[Entry]]]:
    """For each family and each parameter that varies in it, the entries along that parameter, simplest first.

    The other parameters stay at the family's best. Where that leaves the family's first parameter one point, as when
    each size of tree has a learning rate of its own, each of its values is shown at its best.
    """
    families: dict[str, list[Entry]] = {}
    for entry in entries:
        if is_scored(entry.candidate):
            families.setdefault(entry.candidate.family, []).append(entry)
    lines = []
    for members in families.values():
        ranked = sorted(members, key=lambda e: (metric.as_loss(e.candidate.cv), e.complexity))
        for place, parameter in enumerate(ranked[0].candidate.params):
            having = [entry for entry in ranked if parameter in entry.candidate.params]
            line = [e for e in having if _others(e.candidate, parameter) == _others(ranked[0].candidate, parameter)]
            if len(line) < 2 and place == 0:
                line = list({repr(e.candidate.params[parameter]): e for e in reversed(having)}.values())
            if len(line) >= 2:
                on_line = {id(entry) for entry in line}
                lines.append((parameter, sorted((e for e in members if id(e) in on_line), key=lambda e: e.complexity)))
    return lines


def curve_along(parameter: str, candidates: Sequence[Candidate], metric: Metric) -> ValidationCurve:
    """The curve through `candidates`, which come simplest first, with its best and one-se picks."""
    train, cv, se = np.array([(c.train, c.cv, c.se) for c in candidates]).T
    losses = metric.as_loss(cv)
    best = int(np.nanargmin(losses))
    simplest = int(np.flatnonzero(losses <= losses[best] + np.nan_to_num(se[best]))[0])
    fixed = {
        name: value
        for name, value in candidates[best].params.items()
        if name != parameter and all(repr(c.params.get(name)) == repr(value) for c in candidates)
    }
    values = [candidate.params[parameter] for candidate in candidates]
    return ValidationCurve(
        candidates[best].family, parameter, values, train, cv, se, best, simplest, fixed, metric.name
    )


def _others(candidate: Candidate, parameter: str) -> dict[str, Any]:
    # Users' values may be arrays or estimators, which do not compare plainly.
    return {name: repr(value) for name, value in candidate.params.items() if name != parameter}
