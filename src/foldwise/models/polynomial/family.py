"""Polynomials in the numeric columns, with all their interactions. Categories and gaps enter as indicators."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import comb
from typing import Self

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.losses import Loss, Shape
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.linear.leave_one_out import closed_form
from foldwise.linear.problem import ROUNDING, Problem, centre, shares
from foldwise.models.family import Family, Tier, declared
from foldwise.models.grid import FamilyOptions, Setting
from foldwise.models.linear.columns import is_numeric, learn_columns, plain_width
from foldwise.models.linear.family import ridge_suffices
from foldwise.models.linear.grid import LinearGrid, falling, given_edges, spelt
from foldwise.models.linear.predictor import Columns
from foldwise.models.linear.scores import FoldFit
from foldwise.models.polynomial.predictor import Monomials, Orthogonal, take_away

# An expansion past any of these is refused: its terms, its cells, and the multiply-adds of one fit.
MOST_TERMS = 5000
MOST_CELLS = 2 * 10**8
MOST_PRODUCTS = 10**11
# Left to ourselves, we try polynomials on so few numeric columns, and up to these degrees and sizes.
FEW_COLUMNS = 8
TOP_DEGREE = {Shape.QUADRATIC: 10, Shape.KINKED: 5, Shape.CLASS_LIKELIHOOD: 4, Shape.SMOOTH: 4}
USUAL_TERMS = {Shape.QUADRATIC: 170, Shape.KINKED: 30, Shape.CLASS_LIKELIHOOD: 30, Shape.SMOOTH: 30}
USUAL_CELLS = 10**7
ROWS_PER_TERM = 4
# A product with less than this share outside the earlier terms is one of them, as a 0/1 column's square is.
# A column whose mean is large has fewer digits of its own, and needs more.
REDUNDANT = 1e-10
# A product that keeps less than this share through one sweep needs a second to be orthogonal.
SWEEP_AGAIN = 0.1
RECURRENCE_SECONDS = 5e-10


@dataclass(frozen=True)
class PolynomialGrid(LinearGrid):
    """`degrees` has an entry for each setting. Either they are all the same, or the alphas are."""

    degrees: tuple[int, ...] = ()

    def learn(self, data: Dataset) -> Monomials:
        # A penalty falls on the standardised monomials. Without one any basis gives the same fit, so take the best.
        return (_monomials if any(self.alphas) else _orthogonal)(data, max(self.degrees))

    def width(self, data: Dataset) -> int:
        numeric = int(is_numeric(data).sum())
        return plain_width(data) - numeric + _terms(numeric, max(self.degrees))

    def problems(self, data: Dataset, design: Columns) -> Iterator[Problem]:
        assert isinstance(design, Monomials)
        (whole,) = super().problems(data, design)
        for degree in dict.fromkeys(self.degrees):
            X = np.ascontiguousarray(whole.X[:, : design.up_to(degree).width])
            yield replace(whole, X=X, alphas=whole.alphas[np.array(self.degrees) == degree])

    def only(self, setting: int) -> Self:
        return replace(super().only(setting), degrees=(self.degrees[setting],))

    def seconds(self, rows: int, data: Dataset) -> float:
        each = [LinearGrid.seconds(self.only(setting), rows, data) for setting in range(len(self.settings))]
        return sum(each) + rows * self.width(data) ** 2 * RECURRENCE_SECONDS

    def left_out(self, data: Dataset) -> tuple[FoldFit, Floats]:
        if any(self.alphas):
            return super().left_out(data)
        parts = [closed_form(problem) for problem in self.problems(data, self.learn(data))]
        predictions = data.y - np.hstack([left_out.residuals for left_out, _ in parts]).T
        doubtful = np.hstack([doubt for _, doubt in parts])
        # Without an extreme row the basis of all rows is far from orthogonal, so its refit learns its own.
        for row in np.flatnonzero(doubtful.any(axis=1)):
            refit = self.path(data.take(np.delete(np.arange(len(data)), row)))
            refitted = np.concatenate(list(refit.predictions(data.X, np.array([row]))))
            predictions[doubtful[row], row] = refitted[doubtful[row]]
        return self.path(data), predictions


@declared
class PolynomialFamily(Family):
    """Every product of the numeric columns up to a degree, such as `Age^2*Income`, beside the levels' indicators.

    A default run tries it on tables with at most 8 numeric columns. Without `--alpha` it is fitted in an orthogonal
    basis, so high degrees stay accurate; the coefficients shown are then for reading only. With `--alpha` the penalty
    is ridge's, unless you give `--l1-ratio`.
    """

    name = "polynomial"
    tier = Tier.CURVED
    turn = 20
    options = ("loss", "degree", "alpha", "l1_ratio")

    def grids(self, data: Dataset, folds: Folds, options: FamilyOptions) -> list[PolynomialGrid]:
        grids = polynomial_grids(data, folds, options.loss, options)
        return [grid for grid in grids if not ridge_suffices(grid, data, folds, options)]


def polynomial_grids(data: Dataset, folds: Folds, loss: Loss, options: FamilyOptions) -> list[PolynomialGrid]:
    """One grid over the degrees or, with several alphas, a grid over those for each degree."""
    numeric = int(is_numeric(data).sum())
    wanted = options.named or options.degree is not None
    if not numeric and wanted:
        raise InputError(say("linear.no_numbers"))
    degrees = tuple(sorted(set(options.degree or _usual_degrees(len(folds[0].train), numeric, loss, data.n_classes))))
    if not wanted and not (0 < numeric <= FEW_COLUMNS and len(degrees) > 1):
        return []
    if options.degree is None and len(degrees) == 1 and _fits(len(data), numeric, 2):
        degrees = (1, 2)
    _refuse_too_large(len(data), numeric, degrees[-1])

    alphas = falling(options.alpha or (0.0,))
    l1_ratio = float(options.l1_ratio or 0.0) if options.alpha else 0.0
    penalty = {} if options.alpha is None else {"l1_ratio": l1_ratio}

    def grid(parameter: str, pairs: list[tuple[int, float]], edges: tuple[int, ...]) -> PolynomialGrid:
        settings = tuple(_setting(degree, alpha, penalty) for degree, alpha in pairs)
        each_degree, each_alpha = zip(*pairs, strict=True)
        return PolynomialGrid("polynomial", parameter, settings, loss, l1_ratio, each_alpha, edges, degrees=each_degree)

    ends = () if len(degrees) == 1 else (len(degrees) - 1,) if degrees[0] <= 1 else (0, len(degrees) - 1)
    swept = [alpha for alpha in alphas if alpha > 0]  # Alpha 0 has a basis, and so a grid, of its own.
    swept = swept if len(swept) > 1 else []
    return [
        *(grid("alpha", [(degree, alpha) for alpha in swept], given_edges(alphas)) for degree in degrees if swept),
        *(grid("degree", [(degree, alpha) for degree in degrees], ends) for alpha in alphas if alpha not in swept),
    ]


def _setting(degree: int, alpha: float, penalty: dict[str, float]) -> Setting:
    if not penalty:
        return Setting(f"polynomial(degree={degree})", {"degree": degree}, (degree, 0.0))
    params = {"degree": degree, "alpha": alpha, **penalty}
    return Setting(f"polynomial(degree={degree}, alpha={spelt(alpha)})", params, (degree, -alpha))


def _terms(columns: int, degree: int) -> int:
    return comb(columns + degree, degree) - 1


def _usual_degrees(rows: int, columns: int, loss: Loss, n_classes: int) -> list[int]:
    most = min(USUAL_TERMS[loss.shape] // max(n_classes - 1, 1), rows // ROWS_PER_TERM, USUAL_CELLS // rows)
    return [1, *(degree for degree in range(2, TOP_DEGREE[loss.shape] + 1) if _terms(columns, degree) <= most)]


def _fits(rows: int, columns: int, degree: int) -> bool:
    terms = _terms(columns, degree)
    small = terms <= MOST_TERMS and rows * terms <= MOST_CELLS and rows * terms * min(rows, terms) <= MOST_PRODUCTS
    return small or degree <= 1


def _refuse_too_large(rows: int, columns: int, degree: int) -> None:
    if not _fits(rows, columns, degree):
        most = next(lower for lower in range(1, degree + 1) if not _fits(rows, columns, lower + 1))
        facts = {"degree": degree, "columns": columns, "terms": _terms(columns, degree), "rows": rows, "most": most}
        raise InputError(say("linear.too_many_terms", **facts))


def _children(factors: list[int], parents: range, columns: int) -> list[tuple[int, int]]:
    """The next degree's products. A term is multiplied only by columns from its own last on, so none comes twice."""
    return [(parent, factor) for parent in parents for factor in range(factors[parent - 1] if parent else 0, columns)]


def _units(values: Floats) -> Floats:
    """For each column, a power of two that keeps its high powers in range, and divides exactly."""
    return np.asarray(np.ldexp(1.0, np.frexp(np.abs(values).max(axis=0))[1]))


def _monomials(data: Dataset, degree: int) -> Monomials:
    plain = learn_columns(data)
    products: list[tuple[int, int]] = []
    newest = range(1)
    for _ in range(degree):
        products += _children([factor for _, factor in products], newest, len(plain.numbers))
        newest = range(newest.stop, len(products) + 1)
    parents, factors = np.array(products, dtype=np.int64).reshape(-1, 2).T.copy()
    units = _units(plain.filled(data.X))  # Standardising undoes them.
    return Monomials(**vars(plain), centres=np.zeros(len(units)), units=units, parents=parents, factors=factors)


def _orthogonal(data: Dataset, degree: int) -> Orthogonal:
    plain, share = learn_columns(data), shares(data.weight, len(data))
    deviations, none = plain.filled(data.X), np.empty(0, dtype=np.int64)
    centres = centre(deviations, share)
    frame = Monomials(**vars(plain), centres=centres, units=_units(deviations), parents=none, factors=none)
    variables = frame.variables(data.X)
    spreads = np.sqrt(variables**2 @ share) * frame.units
    redundant = np.maximum(REDUNDANT, ROUNDING * np.abs(centres) / np.where(spreads > 0, spreads, np.inf))

    most = min(_terms(len(variables), degree), len(data) - 1)
    terms, overlaps, norms = np.ones((most + 1, len(data))), np.zeros((most + 1, 2, most + 1)), np.empty(most)
    parents: list[int] = []
    factors: list[int] = []
    newest = range(1)
    for _ in range(degree):
        for parent, factor in _children(factors, newest, len(variables)):
            if (count := len(parents)) == most:
                break
            product = terms[parent] * variables[factor]
            taken = overlaps[count, :, : count + 1]
            if norm := _orthogonalise(product, terms[: count + 1], share, taken, redundant[factor]):
                terms[count + 1], norms[count] = product / norm, norm
                parents.append(parent)
                factors.append(factor)
        newest = range(newest.stop, len(parents) + 1)
    count = len(parents)
    frame = replace(frame, parents=np.array(parents, dtype=np.int64), factors=np.array(factors, dtype=np.int64))
    return Orthogonal(**vars(frame), overlaps=overlaps[:count, :, :count].copy(), norms=norms[:count])


def _orthogonalise(product: Floats, terms: Floats, share: Floats, overlaps: Floats, redundant: float) -> float:
    """Take the terms out of `product` and note how much of each. The answer is the norm left, or 0 if none is."""
    before = norm = float(np.sqrt(share @ product**2))
    overlaps[:] = 0
    for sweep in overlaps:
        sweep[:] = terms @ (share * product)
        take_away(product, terms, sweep.copy())
        norm = float(np.sqrt(share @ product**2))
        if norm > SWEEP_AGAIN * before:
            break
    return norm if norm > redundant * before else 0.0
