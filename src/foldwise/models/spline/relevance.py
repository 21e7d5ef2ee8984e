"""How much each part of the additive model matters, by MacKay's updates of the marginal likelihood.

Columns differ in how much they matter and how much they bend. So each column's line, its bends and a category's levels
get a prior variance of their own, learnt by least squares on the training rows.
"""

from bisect import bisect

import numpy as np
from scipy.linalg import lapack

from foldwise.core.arrays import Floats, Ints
from foldwise.core.losses import Deviance, Loss, Shape, exposure_degree
from foldwise.data.dataset import Dataset
from foldwise.linear.problem import centre, shares
from foldwise.models.spline.predictor import Splines

UPDATES = 6
# A column's curves are scaled in three groups, which start here: its line, its broad bends and its fine ones.
GROUP_STARTS = (0, 1, 4)
GAPS, LEVELS = len(GROUP_STARTS), len(GROUP_STARTS) + 1
# A curve is left out if the rows could determine less than this share of its coefficient.
FAINT = 0.005
# How many coefficients' worth of belief holds a group's scale to that of all groups of its kind.
POOLING = 0.1
# Under the absolute loss, this share of the target at either end is clipped before the columns are judged by it.
TAIL = 0.02
# The noise is taken to be at least this share of the target's variance, which keeps exact data well conditioned.
LEAST_NOISE = 1e-6
LEAST_DEGREE = 0.01  # A smaller power of the target is as good as its logarithm.


def relevance(design: Splines, sample: Dataset, loss: Loss, rows: int) -> Floats:
    """Each coefficient's likely size in units of the noise, from a `sample` of the `rows`; 0 for a faint curve."""
    Z, targets, share = design.expand(sample.X), _targets(sample, loss), shares(sample.weight, len(sample))
    for values in Z, targets:
        centre(values, share)
        values *= np.sqrt(share * len(sample))[:, None]
    spread = float(np.mean(targets**2))
    if spread == 0:
        return np.ones(design.width)
    variances, noise = _evidence(Z, targets / np.sqrt(spread), *_groups(design))
    faint = variances / noise * np.einsum("ij,ij->j", Z, Z) * (rows / len(sample)) < FAINT
    faint[design.width - design.n_indicators :] = False
    variances[faint] = 0
    curvature = loss.typical_curvature(sample.y, sample.weight, noise * spread)
    if (totals := sample.totals) is not None:  # The solver's cost is that of the totals.
        curvature *= float(np.average(totals.X[:, 0] ** exposure_degree(loss), weights=totals.weight))
    return np.asarray(np.sqrt(variances / noise / curvature))


def _targets(data: Dataset, loss: Loss) -> Floats:
    """What least squares is fitted to in order to judge the columns: for classes, their indicators."""
    if data.n_classes > 2:
        return np.array(data.y[:, None] == np.unique(data.y), dtype=float)
    if isinstance(loss, Deviance):  # On this scale the noise is about as large in every row.
        return np.array(
            (data.y ** (loss.degree / 2) if loss.degree > LEAST_DEGREE or not data.y.all() else np.log(data.y))[:, None]
        )
    y = np.clip(data.y, *np.quantile(data.y, [TAIL, 1 - TAIL])) if loss.shape is Shape.KINKED else data.y
    return np.array(y[:, None])


def _groups(design: Splines) -> tuple[Ints, Ints]:
    """Each column's group, and each group's kind."""
    curves = enumerate(design.shapes[:, 1])
    pairs = [(bisect(GROUP_STARTS, curve) - 1, j) for j, count in curves for curve in range(count)]
    pairs += [(GAPS, j) for j in design.with_gaps] + [(LEVELS, j) for j in design.level_columns]
    distinct, group = np.unique(pairs, axis=0, return_inverse=True)
    return group, distinct[:, 0]


def _evidence(Z: Floats, targets: Floats, group: Ints, kind: Ints) -> tuple[Floats, float]:
    """The prior variance of each coefficient, and the noise's variance, for targets of variance 1."""
    gram, pooling = Z.T @ Z if len(Z) > len(group) else None, POOLING / targets.shape[1]
    variances, noise = np.full(len(kind), 0.5 / len(kind)), 0.5
    for _ in range(UPDATES):
        weights, each = _posterior(Z, gram, targets, np.sqrt(variances[group] / noise))
        determined = np.bincount(group, np.maximum(each, np.finfo(float).eps))
        squares = np.bincount(group, np.mean(weights**2, axis=1))
        overall = squares.sum() / determined.sum()
        usual = (np.bincount(kind, squares) + POOLING * overall) / (np.bincount(kind, determined) + POOLING)
        variances = (squares + pooling * usual[kind]) / (determined + pooling)
        unexplained = np.square(targets - Z @ weights).mean(axis=1).sum()
        noise = max(float(unexplained / max(len(Z) - 1 - determined.sum(), 1)), LEAST_NOISE)
    return variances[group], noise


def _posterior(Z: Floats, gram: Floats | None, targets: Floats, scale: Floats) -> tuple[Floats, Floats]:
    """Ridge's coefficients under priors of these scales, and the share of each that the rows determine."""
    if gram is None:  # The same, through the rows, which are fewer.
        scaled = Z * scale
        inverse = _inverse_root(scaled @ scaled.T)
        whitened = scaled.T @ inverse
        return scale[:, None] * (whitened @ (inverse.T @ targets)), np.einsum("ij,ij->i", whitened, whitened)
    inverse = _inverse_root(gram * scale * scale[:, None])
    weights = inverse @ (inverse.T @ (scale[:, None] * (Z.T @ targets)))
    return scale[:, None] * weights, 1 - np.einsum("ij,ij->i", inverse, inverse)


def _inverse_root(products: Floats) -> Floats:
    """A triangle R with ``R R' = (products + I)⁻¹``."""
    products.flat[:: len(products) + 1] += 1
    return np.asarray(lapack.dtrtri(np.linalg.cholesky(products).T, overwrite_c=True)[0])
