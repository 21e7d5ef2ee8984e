"""The families that are linear in a design: linear, ridge, lasso, elastic_net, polynomial and spline."""

from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.models.grid import FamilyOptions, Grid
from foldwise.models.linear.family import plain_grid
from foldwise.models.polynomial.family import polynomial_grids
from foldwise.models.spline.family import spline_grids


def linear_grids(family: str, data: Dataset, folds: Folds, options: FamilyOptions) -> list[Grid]:
    """The family's grids for these training rows. One that does not suit them has none, or is refused if named."""
    loss = options.loss
    if family == "polynomial":
        return [*polynomial_grids(data, folds, loss, options)]
    if family == "spline":
        return [*spline_grids(data, folds, loss, options)]
    return [plain_grid(family, data, loss, options)]
