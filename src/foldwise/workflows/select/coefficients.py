"""What each coefficient rests on: its rows, and how it varies from fold to fold."""

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.results.samples import CoefficientSupport
from foldwise.core.threads import map_threads
from foldwise.data.intake.side import Side
from foldwise.models.calibration import calibrated_like
from foldwise.models.grid import KEPT_FOLDS
from foldwise.models.pipeline import Pipeline
from foldwise.models.predictor import Coefficients
from foldwise.search.choosing import Choice

MOST_COEFFICIENTS = 2000
# Without the diagnosis or under a budget, the folds are fitted again only if the cost formulas call that quick.
QUICK_SECONDS = 1.0


def coefficient_support(
    choice: Choice, pipeline: Pipeline, sides: list[Side], *, thorough: bool
) -> list[CoefficientSupport]:
    """For the saved `pipeline`, which was fitted on the `sides`, the training rows first."""
    if (saved := pipeline.predictor.coefficients(pipeline.schema)) is None:
        return []
    rows = None
    if saved.support is not None:
        matrices = [sides[0].data.X, *(pipeline.schema.encode(side.table) for side in sides[1:])]
        rows = np.sum([saved.support(X) for X in matrices], axis=0)
    values = saved.values.reshape(len(saved.names), -1) if saved.names else np.empty((0, 1))
    by_fold = np.array([_aligned(each, saved.names) for each in _of_folds(choice, pipeline, thorough)])
    found = []
    for at, k in np.argwhere(values != 0)[:MOST_COEFFICIENTS].tolist():
        own = (
            saved.names[at],
            pipeline.classes[k] if values.shape[1] > 1 else None,
            None if rows is None else int(rows[at]),
        )
        if len(by_fold) < 2:
            found.append(CoefficientSupport(*own))
            continue
        seen = by_fold[:, at, k]
        alike = int(np.count_nonzero(np.sign(seen) == np.sign(values[at, k])))
        found.append(
            CoefficientSupport(*own, len(seen), float(seen.min()), float(seen.max()), float(seen.std(ddof=1)), alike)
        )
    return found


def _of_folds(choice: Choice, pipeline: Pipeline, thorough: bool) -> list[Coefficients]:
    """None under leave-one-out, whose fits share nearly all their rows and so would look steadier than they are."""
    data, folds, chosen = choice.validation.data, choice.validation.folds, choice.contenders[choice.chosen]
    count, trial = min(len(folds), KEPT_FOLDS), chosen.trial
    if trial is None or folds.scheme == "loo" or count < 2:
        return []
    if not thorough and count * choice.recipe.seconds(data) > QUICK_SECONDS:
        return []
    models = map_threads(lambda number: trial.fold_model(chosen.setting, number), range(count))
    found = (calibrated_like(pipeline.predictor, model).coefficients(data.schema) for model in models)
    return [each for each in found if each is not None]


def _aligned(fold: Coefficients, names: list[str]) -> Floats:
    """A term that a fold's model lacks, such as a level that it never saw, has no weight in it."""
    values = fold.values if fold.values.ndim == 2 else fold.values[:, None]
    places = {name: at for at, name in enumerate(fold.names)}
    return np.vstack([values, np.zeros(values.shape[1])])[[places.get(name, -1) for name in names]]
