"""The families that are linear in a design: linear, ridge, lasso, elastic_net, polynomial and spline."""

from typing import cast

from foldwise.data.dataset import Dataset
from foldwise.families.grid import Grid, Wishes
from foldwise.families.linear_plain import plain_grid
from foldwise.families.polynomial import polynomial_grids
from foldwise.families.spline import spline_grids
from foldwise.linear.problem import Loss
from foldwise.splits.folds import Folds


def linear_grids(family: str, data: Dataset, folds: Folds, wishes: Wishes) -> list[Grid]:
    """The family's grids for these training rows. One that does not suit them has none, or is refused if named."""
    loss = cast(Loss, wishes.loss)
    if family == "polynomial":
        return [*polynomial_grids(data, folds, loss, wishes)]
    if family == "spline":
        return [*spline_grids(data, folds, loss, wishes)]
    return [plain_grid(family, data, loss, wishes)]
