"""The order that the user gives the classes."""

from collections.abc import Sequence

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.core.errors import InputError
from foldwise.core.words import listing, quoted, say
from foldwise.data.cells.labels import positions, read_labels
from foldwise.data.frames import as_series


def places_in_order(classes: Sequence[str], order: Sequence[str]) -> Ints:
    """Where each class stands in `order`, which must name them all, and may name more.

    >>> places_in_order(["high", "low"], ["Low", "mid", "high"]).tolist()
    [2, 0]
    """
    if len(read_labels(as_series("classes", list(order))).names) < len(order):
        raise InputError(say("classes.named_twice", order=listing(map(quoted, order))))
    places = positions(classes, order)
    if lacking := [quoted(classes[at]) for at in np.flatnonzero(places < 0).tolist()]:
        raise InputError(say("classes.not_in_order", lacking=listing(lacking), order=listing(map(quoted, order))))
    return places


def in_order(classes: Sequence[str], order: Sequence[str] | None) -> list[int]:
    """The positions of the classes, from the first in `order` to the last; with none, as they are."""
    return np.argsort(places_in_order(classes, order)).tolist() if order else list(range(len(classes)))
