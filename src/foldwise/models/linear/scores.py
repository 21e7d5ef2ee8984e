"""Scoring a fold's path, and keeping just enough of it to give its out-of-fold predictions later."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np

from foldwise.core.arrays import Arrays, Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.losses import Link
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.linear.problem import Solutions
from foldwise.models.grid import BLEND_TRAIN_FOLDS
from foldwise.models.linear.predictor import Columns, Linear, chunks
from foldwise.models.predictor import Part
from foldwise.models.scorer import Scorer

# A grid keeps its out-of-fold predictions while they are fewer than this; otherwise it keeps coefficients.
MOST_KEPT = 2**20
# Settings are scored so many predictions at a time.
MOST_SCORED = 2**23


@dataclass(frozen=True)
class FoldFit:
    """Every setting's fit to one set of rows. `solutions` has a single fold."""

    design: Columns
    solutions: Solutions
    link: Link

    def __post_init__(self) -> None:
        if np.isnan(self.solutions.intercepts).all():
            raise InputError(say("linear.out_of_range"))

    def __len__(self) -> int:
        return len(self.solutions.intercepts[0])

    def predictor(self, setting: int) -> Linear:
        weights, intercept = self.solutions.coefficients[0, setting], self.solutions.intercepts[0, setting]
        return Linear(self.design, weights.copy(), np.array(intercept), self.link.name)

    def predictions(self, X: Floats, rows: Ints) -> Iterator[Floats]:
        """Each setting's predictions for `rows` of `X`."""
        whole, classes = self.solutions, self.solutions.intercepts.shape[2:]
        at_once = max(1, MOST_SCORED // (len(rows) * max(classes, default=1)))
        for start in range(0, len(self), at_once):
            some = np.s_[:, start : start + at_once]
            part = Solutions(whole.coefficients[some], whole.intercepts[some], whole.converged[some])
            scores = np.empty((part.converged.size, len(rows), *classes))
            for piece in chunks(len(rows), self.design.width):
                scores[:, piece] = part.scores(0, self.design.expand(X[rows[piece]]))
            yield from map(self.link.prediction, scores)


def score_fold(
    data: Dataset, folds: Folds, scorer: Scorer, number: int, fit: FoldFit, squares: tuple[Floats, Floats] | None = None
) -> Arrays:
    """One fold's part of an answer. `squares` are its training and validation MSE, where the solver gave them."""
    fold, solutions = folds[number], fit.solutions
    keeps = folds.scheme == "loo" or len(folds.validation_rows) * solutions.intercepts.size <= MOST_KEPT
    kept = np.stack(list(fit.predictions(data.X, fold.validation))) if keeps else None
    if squares is not None and scorer.metric.squared_error:
        train = scorer.from_squared_error(data, fold.train, squares[0])
        validation = scorer.from_squared_error(data, fold.validation, squares[1])
    else:
        train = _scored(data, fold.train, scorer, fit.predictions(data.X, fold.train))
        predictions = fit.predictions(data.X, fold.validation) if kept is None else iter(kept)
        pooled = folds.scheme == "loo"
        validation = np.full(len(fit), np.nan) if pooled else _scored(data, fold.validation, scorer, predictions)
    part: Arrays = {"train": train, "validation": validation, "converged": solutions.converged[0]}
    if kept is not None:
        part["predictions"] = kept
    if kept is None or number < BLEND_TRAIN_FOLDS:
        stored = {each.name: getattr(fit.design, each.name) for each in fields(fit.design)}
        stored["kind"] = np.array(fit.design.kind)
        stored |= {"weights": solutions.coefficients[0], "intercepts": solutions.intercepts[0]}
        part |= {f"fold {number} {name}": value for name, value in stored.items()}
    return part


def gathered(parts: list[Arrays], numbers: Sequence[int]) -> Arrays:
    """The folds' parts as the answer of `cross_validate`."""
    answer: Arrays = {name: value for part in parts for name, value in part.items() if name.startswith("fold ")}
    answer |= {name: np.stack([part[name] for part in parts]) for name in ("train", "validation")}
    answer |= {"converged": np.all([part["converged"] for part in parts], axis=0), "numbers": np.array(numbers)}
    if "predictions" in parts[0]:
        answer["predictions"] = np.concatenate([part["predictions"] for part in parts], axis=1)
    return answer


def left_out_answer(data: Dataset, numbers: Sequence[int], scorer: Scorer, fit: FoldFit, predictions: Floats) -> Arrays:
    """The answer of `cross_validate` under leave-one-out, with the training error of the fit to all rows."""
    everyone = np.arange(len(data))
    return {
        "train": _scored(data, everyone, scorer, fit.predictions(data.X, everyone))[None],
        "validation": np.full((len(numbers), len(fit)), np.nan),
        "converged": fit.solutions.converged[0],
        "predictions": predictions[:, np.asarray(numbers)],
    }


def recall(data: Dataset, folds: Folds, link: Link, setting: int, answer: Arrays) -> Floats:
    """One setting's predictions for the rows that the folds of `answer` validate."""
    if "predictions" in answer:
        return np.asarray(answer["predictions"][setting])
    predictions = []
    for number in answer["numbers"]:
        fit = stored_fit(link, [answer], number)
        assert fit is not None
        model, rows = fit.predictor(setting), folds.validation_rows[folds.bounds[number] : folds.bounds[number + 1]]
        predictions += [model.predict(data.X[rows[piece]]) for piece in chunks(len(rows), data.X.shape[1])]
    return np.concatenate(predictions)


def stored_fit(link: Link, answers: Sequence[Arrays], number: int) -> FoldFit | None:
    """Every setting's fit to one fold, if one of `answers` holds it."""
    prefix = f"fold {number} "
    for answer in answers:
        if stored := {name.removeprefix(prefix): answer[name] for name in answer if name.startswith(prefix)}:
            solutions = Solutions(
                stored.pop("weights")[None], stored.pop("intercepts")[None], answer["converged"][None]
            )
            design = Part.kinds[str(stored.pop("kind"))](**stored)
            assert isinstance(design, Columns)
            return FoldFit(design, solutions, link)
    return None


def _scored(data: Dataset, rows: Ints, scorer: Scorer, predictions: Iterator[Floats]) -> Floats:
    return np.array(list(scorer.each(data, rows, predictions)))
