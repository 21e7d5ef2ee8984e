"""The arguments of `cv_path` and the estimators, checked at the door."""

import reprlib
from collections import Counter
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.losses import Loss, exposure_degree
from foldwise.core.options import kinds
from foldwise.core.tasks import Task
from foldwise.core.words import say
from foldwise.data.splits.folds import Fold
from foldwise.data.splits.kfold import kfold, leave_one_out
from foldwise.linear.moments import FoldList
from foldwise.linear.problem import Problem


@dataclass(frozen=True)
class CheckedArguments:
    """`problem` has no alphas yet, and holds only the rows that are `kept`: those of positive weight."""

    problem: Problem
    columns: list[str]
    classes: list[Any]
    kept: Bools
    # All rows as they were given, for a splitter to look at.
    given: tuple[Floats, NDArray[Any]]


def checked_rows(
    X: Any,
    y: ArrayLike,
    weight: ArrayLike | None,
    loss: Loss,
    l1_ratio: float,
    standardize: bool,
    exposure: ArrayLike | None = None,
) -> CheckedArguments:
    check_penalty(l1_ratio, standardize)
    of_classes = Task.BINARY in loss.tasks
    matrix = _finite(X, "X")
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(say("linear.not_a_matrix", shape=matrix.shape))
    target = _one_each(_labels(y) if of_classes else _finite(y, "y"), "y", len(matrix))
    weights = checked_weight(weight, "weight", len(matrix))
    kept = np.ones(len(matrix), dtype=bool) if weights is None else weights > 0
    if kept.sum() < 2:
        raise InputError(say("linear.few_rows", rows=int(kept.sum())))
    exposures = checked_target(target, exposure, loss, kept)
    used = np.s_[:] if kept.all() else kept
    classes, values = np.unique(target[used], return_inverse=True) if of_classes else (np.empty(0), target[used])
    if len(classes) == 1:
        raise InputError(say("linear.one_class", label=classes[0]))
    if classes.dtype.kind == "f" and len(classes) > 2 and len(fractions := classes[classes % 1 != 0]):
        raise InputError(say("linear.not_classes", value=fractions[0]))
    weights = None if weights is None else weights[used]
    problem = Problem(
        matrix[used],
        values.astype(float),
        weights,
        np.empty(0),
        float(l1_ratio),
        bool(standardize),
        len(classes),
        None if exposures is None else exposures[used],
    )
    return CheckedArguments(problem, _column_names(X, matrix.shape[1]), classes.tolist(), kept, (matrix, target))


def checked_target(y: NDArray[Any], exposure: ArrayLike | None, loss: Loss, kept: Bools) -> Floats | None:
    """Refuse a target or an exposure of the `kept` rows that the loss cannot fit, and give the exposures."""
    if len(rows := np.flatnonzero(kept & ~loss.admits(y))):
        facts = {"value": y[rows[0]], "row": int(rows[0]), "loss": loss.name, "admitted": loss.admitted}
        raise InputError(say("losses.not_admitted_at", **facts))
    if loss.least == 0 and not y[kept].any():
        raise InputError(say("losses.all_zero", loss=loss.name))
    if exposure is None:
        return None
    exposures = checked_exposure(exposure, loss, len(y))
    if len(rows := np.flatnonzero(kept & (exposures == 0))):
        raise InputError(say("losses.bad_exposure_at", value=0, row=int(rows[0])))
    return exposures


def checked_exposure(exposure: ArrayLike, loss: Loss, count: int) -> Floats:
    """One for each row, none of them negative."""
    exposure_degree(loss)
    exposures = _one_each(_finite(exposure, "exposure"), "exposure", count)
    if len(rows := np.flatnonzero(exposures < 0)):
        raise InputError(say("losses.negative_exposure_at", value=exposures[rows[0]], row=int(rows[0])))
    return exposures


def check_penalty(l1_ratio: Any, standardize: Any) -> None:
    kinds.SWITCH.check("standardize", standardize)
    if not isinstance(l1_ratio, Real) or not 0 <= float(l1_ratio) <= 1:
        raise InputError(say("linear.bad_l1_ratio", value=repr(l1_ratio)))


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    if value not in choices:
        raise InputError(say("solver.not_a_choice", name=name, value=value, choices=", ".join(map(repr, choices))))


def checked_weight(weight: ArrayLike | None, name: str, rows: int) -> Floats | None:
    """The weights as shares of the largest. Some may be 0."""
    if weight is None:
        return None
    weights = _one_each(_finite(weight, name), name, rows)
    if (weights < 0).any():
        raise InputError(say("linear.negative_weight", name=name, row=int(np.argmax(weights < 0))))
    if not weights.any():
        raise InputError(say("solver.no_weight"))
    return np.asarray(weights / weights.max())


def checked_alphas(alphas: Any) -> Floats | int:
    """The penalties, or how many to choose."""
    if isinstance(alphas, Integral) and int(alphas) > 0:
        return int(alphas)
    values = np.array(_finite(alphas, "alphas"), ndmin=1)
    if isinstance(alphas, Integral) or values.ndim > 1 or not len(values) or (values < 0).any():
        raise InputError(say("linear.bad_alphas"))
    return values


def checked_folds(rows: CheckedArguments, cv: Any, group: ArrayLike | None, seed: int) -> FoldList:
    """Folds over the rows that are kept."""
    problem = rows.problem
    seed = kinds.SEED.check("seed", seed)
    groups = None if group is None else _one_each(_labels(group, "group"), "group", len(rows.kept))
    if isinstance(cv, Integral) and int(cv) >= 2:
        codes = None if groups is None else np.unique(groups[rows.kept], return_inverse=True)[1]
        strata = problem.y.astype(np.int64) if problem.n_classes else None
        return kfold(len(problem.y), int(cv), seed, strata=strata, group=codes)
    splitter = hasattr(cv, "split") and not isinstance(cv, str)
    if groups is not None and not splitter:
        raise InputError(say("linear.unused_group"))
    if isinstance(cv, str) and cv == "loo":
        return leave_one_out(len(problem.y))
    if not splitter and (isinstance(cv, str) or not isinstance(cv, Iterable)):
        raise InputError(say("linear.bad_cv", value=repr(cv)))
    splits = list(cv.split(*rows.given, groups) if splitter else cv)
    if not all(isinstance(split, Sized) and len(split) == 2 for split in splits):
        raise InputError(say("linear.bad_cv", value=reprlib.repr(cv)))
    place = np.cumsum(rows.kept) - 1
    folds = [Fold(*(_kept_rows(side, rows.kept, place) for side in split)) for split in splits]
    # A fold whose validation rows all have weight 0 counts for nothing.
    folds = [fold for fold in folds if len(fold.validation)]
    if not folds or not all(len(fold.train) for fold in folds):
        raise InputError(say("linear.empty_fold"))
    return folds


def _column_names(X: Any, count: int) -> list[str]:
    given = getattr(X, "column_names", None) or getattr(X, "columns", (f"x{j}" for j in range(count)))
    names = list(map(str, given))
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(say("linear.repeated_name", name=name))
    return names


def _kept_rows(side: ArrayLike, kept: Bools, place: Ints) -> Ints:
    try:
        rows = np.arange(len(kept))[side] if np.size(side) else place[:0]  # type: ignore[index]
    except IndexError as error:
        raise InputError(say("linear.bad_split", error=error)) from error
    return np.sort(rows if place[-1] == len(kept) - 1 else place[rows[kept[rows]]], kind="stable")


def _finite(values: Any, name: str) -> Floats:
    try:
        # np.asarray would hand over whatever lies under a mask.
        bare = np.ma.filled(values.astype(np.float64), np.nan) if np.ma.isMaskedArray(values) else values
        array = np.asarray(bare, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(say("linear.not_numbers", name=name, error=error)) from error
    with np.errstate(all="ignore"):
        suspect = not np.isfinite(array.sum())
    if suspect and len(places := np.argwhere(~np.isfinite(np.atleast_1d(array)))):
        raise InputError(say("linear.not_finite", name=name, place=places[0].tolist()))
    return array


def _labels(values: ArrayLike, name: str = "y") -> NDArray[Any]:
    labels = np.asarray(values)
    try:
        distinct = np.unique(labels)
        missing = bool((distinct != distinct).any())
    except TypeError:  # None, or pandas' NA, among the labels.
        missing = True
    if missing:
        raise InputError(say("linear.missing_label", name=name))
    return labels


def _one_each(values: NDArray[Any], name: str, rows: int) -> NDArray[Any]:
    if values.shape not in ((rows,), (rows, 1)):
        raise InputError(say("linear.lengths", name=name, shape=values.shape, rows=rows))
    return values.reshape(rows)
