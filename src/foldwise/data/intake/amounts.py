"""Counts and amounts as a target: the rows that a loss admits, their exposure, and when to suggest such a loss."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.arrays import Bools, Floats
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.losses import Loss
from foldwise.core.words import Text, say
from foldwise.data.table import Table

# Fewer rows say too little of a target's shape.
LEAST_ROWS = 30
# A count is worth its own loss when it often comes near 0, where the squared loss predicts below it. A Poisson count
# with a mean of 6 has this skewness. Ratings and other scales have less.
COUNT_SKEWNESS = 0.4
# An amount is skewed from this skewness, if its spread is at least this share of its mean.
AMOUNT_SKEWNESS, AMOUNT_SPREAD = 1.2, 0.6
# Skewness is judged with this share of the largest values clipped, so that one wild row does not decide.
TAIL = 0.005


def check_exposure(table: Table, column: str, exposure: Floats, needed: Bools | bool = True) -> None:
    """Refuse a missing or negative `exposure` in the table's rows that are `needed`."""
    if len(rows := np.flatnonzero(needed & ~(exposure >= 0))):
        key = "losses.missing_exposure" if np.isnan(exposure[rows[0]]) else "losses.negative_exposure"
        raise InputError(say(key, column=column, place=table.place(rows[0])))


def unexposed_rows(table: Table, column: str, truth: Floats, used: Bools) -> Bools:
    """Those of the `used` rows whose exposure is 0. They can teach nothing, and their target must be 0 too."""
    exposure = table.numbers(column)
    check_exposure(table, column, exposure, used)
    unexposed = used & (exposure == 0)
    if len(rows := np.flatnonzero(unexposed & (truth != 0))):
        facts = {"column": column, "place": table.place(rows[0]), "value": truth[rows[0]], "rows": len(rows)}
        raise InputError(say("losses.target_without_exposure", **facts))
    return np.asarray(unexposed)


def refuse_unadmitted(table: Table, column: str, y: Floats, loss: Loss, asked: Text | str) -> None:
    """`y` holds the targets of the table's rows, and `asked` is the option that brought the loss."""
    if len(rows := np.flatnonzero(~loss.admits(y))):
        facts = {"column": column, "place": table.place(rows[0]), "value": y[rows[0]], "rows": len(rows)}
        way = say("losses.way_out.zeros" if loss.least == 0 == y.min() else "losses.way_out.other")
        raise InputError(say("losses.not_admitted", asked=asked, admitted=loss.admitted, way=way, **facts))


def suggested_loss(column: str, y: Floats) -> Iterator[Finding]:
    """A finding for training targets that look like counts or skewed amounts.

    >>> [each.evidence["loss"] for each in suggested_loss("claims", np.random.default_rng(0).poisson(1.0, 200) * 1.0)]
    ['poisson']
    """
    if len(y) < LEAST_ROWS or y.min() < 0:
        return
    clipped = np.minimum(y, np.quantile(y, 1 - TAIL, method="lower"))
    if not (spread := float(clipped.std())):
        return
    skewness, zeros = float(np.mean(((clipped - clipped.mean()) / spread) ** 3)), float(np.mean(y == 0))
    # Whole amounts of money start far above 1.
    if (y == y.round()).all() and y.min() == 0 and y[y > 0].min() <= 2 and skewness >= COUNT_SKEWNESS:
        code, loss = "count_target", "poisson"
    elif skewness >= AMOUNT_SKEWNESS and spread >= AMOUNT_SPREAD * clipped.mean():
        code, loss = "skewed_target", "tweedie" if zeros else "gamma"
    else:
        return
    facts = {"skewness": skewness, "zeros": zeros}
    yield Finding(
        code, "flagged", column, say(f"losses.suggest.{loss}", column=column, **facts), facts | {"loss": loss}
    )
