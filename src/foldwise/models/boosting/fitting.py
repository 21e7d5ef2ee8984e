"""One fit of LightGBM, to binned columns and a target without units."""

import zlib
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.losses import Loss, Shape
from foldwise.data.dataset import Dataset
from foldwise.models.additive.crossfit import cross_fitted
from foldwise.models.boosting.export import exported
from foldwise.models.stopping import Watch
from foldwise.models.trees.binning import MISSING_BIN, Bins
from foldwise.models.trees.inputs import LevelCoding, as_floats, learn_inputs
from foldwise.models.trees.predictor import Trees
from foldwise.models.units import Units

FIXED_PARAMETERS = {
    # Fits run side by side. The last two make the result the same wherever it runs.
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
    # Our bins must not be merged again.
    "max_bin": MISSING_BIN + 1,
    "min_data_in_bin": 1,
    "feature_pre_filter": False,
    "min_data_per_group": 20,
}
# With fewer inputs than this, every tree sees them all.
FEW_INPUTS = 4
# LightGBM adds no tree when the columns that it drew cannot be split. It may draw so many times for each tree.
MOST_DRAWS = 25
# Folds are told apart by their first rows.
SEED_ROWS = 200


@dataclass(frozen=True)
class Style:
    """How trees are grown. `columns` is the share of the inputs that each tree sees, or each split if `by_split`.

    `rows` is a tree's share of the rows. `random_cuts` draws each input's threshold at random, as extremely randomised
    trees do, which makes smoother effects. With `from_additive`, the trees correct an additive model.
    """

    leaves: int
    rate: float
    levels: LevelCoding = "means"
    min_leaf: int = 10
    columns: float = 0.5
    by_split: bool = False
    rows: float = 1.0
    l2: float = 1.0
    random_cuts: bool = False
    from_additive: bool = False


@cache
def loading_error() -> str | None:
    """Why LightGBM cannot be used here, if it cannot. Its wheel needs the system's OpenMP."""
    try:
        import lightgbm  # noqa: F401
    except (ImportError, OSError) as error:
        return str(error).splitlines()[0]
    return None


def boosted(
    data: Dataset, loss: Loss, style: Style, iterations: int, seed: int, watch: Watch | None = None
) -> tuple[Trees, int] | None:
    """The trees, and the iterations that were run. None if the target is constant, or no column has a value."""
    import lightgbm

    inputs = learn_inputs(data, loss, style.levels, seed, style.leaves) if np.ptp(data.y) else None
    if inputs is None or not inputs.bins.size:
        return None
    units = Units.of(data, loss)
    additive = cross_fitted(data, loss, seed) if style.from_additive else None
    parameters = FIXED_PARAMETERS | loss.tree_objective(data.n_classes) | _parameters(style, inputs.bins, seed)
    if data.schema.is_directed:
        parameters["monotone_constraints"] = inputs.directions(data.schema)
    # Under a kinked loss LightGBM sets the leaves anew once a tree is grown, and so refuses constraints.
    own_steps = data.schema.is_directed and loss.shape is Shape.KINKED
    if own_steps:
        parameters["objective"] = "custom"

    def dataset(rows: Dataset, X: Any, start: Floats | None, **more: Any) -> Any:
        weight = None if rows.weight is None else rows.weight / rows.weight.mean()
        start = None if start is None else np.squeeze(units.score(start), axis=() if start.shape[1] > 1 else 1)
        given = {"weight": weight, "init_score": start, "params": parameters, "categorical_feature": inputs.unordered}
        return lightgbm.Dataset(X, units.target(rows.y), **given, **more).construct()

    train = dataset(data, inputs.as_floats(), additive.scores if additive else None)
    booster = lightgbm.Booster(parameters, train)
    if watch is not None:
        X = watch.rows.X
        start = additive.model.scores(X) if additive else None
        booster.add_valid(dataset(watch.rows, as_floats(inputs.binning.apply(X)), start, reference=train), "watched")
    done = _boost(booster, iterations, watch, loss, partial(_kinked_steps, loss) if own_steps else None)
    link = "softmax" if data.task.column_per_class else loss.link.name
    trees = exported(booster, inputs.binning, link, data.n_classes, inputs.bins)
    base = trees.base + (0.0 if additive else units.shift)
    return replace(
        trees, leaves=trees.leaves * units.stretch, base=base, start=additive.model if additive else None
    ), done


def _parameters(style: Style, bins: Bins, seed: int) -> dict[str, Any]:
    rows, inputs = bins.shape
    columns = style.columns if inputs >= FEW_INPUTS else 1.0
    # Each fold and style draws its own columns and cuts, so that their mean gains more.
    draws = np.random.SeedSequence([seed, zlib.crc32(bins[:SEED_ROWS].tobytes()), style.leaves])
    return {
        "num_leaves": style.leaves,
        "learning_rate": style.rate,
        "min_data_in_leaf": int(np.clip(rows // 50, 2, style.min_leaf)),
        "feature_fraction_bynode" if style.by_split else "feature_fraction": columns,
        "bagging_fraction": style.rows,
        "bagging_freq": int(style.rows < 1),
        "lambda_l2": style.l2,
        "extra_trees": style.random_cuts,
        "metric": "none",
        "seed": int(draws.generate_state(1)[0] >> 1),
    }


def _kinked_steps(loss: Loss, scores: Floats, rows: Any) -> tuple[Floats, Floats]:
    """Slopes and curvatures under which a leaf's step is about Newton's, by the present size of the errors."""
    y, errors = rows.get_label(), np.abs(scores - rows.get_label())
    weight = np.ones(len(y)) if rows.get_weight() is None else rows.get_weight()
    usual = float(np.median(errors) or errors.mean())
    curvature = loss.typical_curvature(y, weight, usual**2) if usual**2 else np.inf
    return weight * loss.gradient(y, scores) / curvature, weight


def _boost(booster: Any, iterations: int, watch: Watch | None, loss: Loss, objective: Any) -> int:
    def mean_loss(predictions: Floats, rows: Any) -> tuple[str, float, bool]:
        return "loss", float(np.average(loss.rows(rows.get_label(), predictions), weights=rows.get_weight())), False

    losses: list[float] = []
    finished = False
    for done in range(1, iterations + 1):
        # No iteration is skipped, so that the first trees of a long fit are those of a shorter one.
        finished = finished or not _add_trees(booster, done, objective)
        if watch is not None and done in watch.checks:
            losses.append(booster.eval_valid(mean_loss)[0][2])
            if watch.has_stalled(losses):
                return done
    return iterations


def _add_trees(booster: Any, iteration: int, objective: Any) -> bool:
    for _ in range(MOST_DRAWS):
        booster.update(fobj=objective)
        if booster.current_iteration() == iteration:
            return True
    return False
