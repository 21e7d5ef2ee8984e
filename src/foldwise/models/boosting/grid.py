"""One style of boosting at every number of iterations, from a single fit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.losses import Loss
from foldwise.data.dataset import Dataset, Inputs
from foldwise.models.additive.grid import solving_seconds
from foldwise.models.boosting.fitting import Style, boosted
from foldwise.models.grid import Grid, Setting
from foldwise.models.packing import as_arrays, from_arrays
from foldwise.models.predictor import Predictor
from foldwise.models.simple import Constant
from foldwise.models.stopping import StoppingGrid, Watch
from foldwise.models.trees.inputs import rough_width
from foldwise.models.trees.predictor import Averaged, Trees

ITERATIONS = (5, 10, 20, 35, 50, 75, 100, 150, 200, 300, 400, 550, 750, 1000, 1400, 2000, 2800, 4000, 5600)
MOST_DOUBLED = 400
# The formula for the cost. Before the first fold has run, a fit is taken to last until the rates add up to this.
USUAL_REACH = 25.0
START_SECONDS, CELL_SECONDS = 4e-3, 1e-7
TREE_SECONDS, SPLIT_SECONDS, SPLIT_INPUT_SECONDS, ROW_SECONDS, ROW_INPUT_SECONDS = 4e-5, 6e-6, 2e-6, 3e-8, 1e-9
ADDITIVE_SOLVES = 8


@dataclass(frozen=True)
class BoostingGrid(StoppingGrid):
    style: Style
    loss: Loss
    seed: int

    @classmethod
    def of(
        cls, style: Style, span: tuple[int, int], loss: Loss, seed: int, least_gain: float | None = None
    ) -> "BoostingGrid":
        """With the iterations above the first of `span`, up to the second."""
        settings = tuple(_setting(style, count) for count in ITERATIONS if span[0] < count <= span[1])
        return cls("boosting", "iterations", settings, style, loss, seed, least_gain=least_gain)

    def fit(self, data: Dataset, setting: int) -> Predictor:
        return self._grown(data, self.lengths[setting], None)[0]

    def predict_settings(self, train: Dataset, X: Floats) -> Iterator[Floats]:
        return _stages(self._grown(train, self.lengths[-1], None)[0], self.lengths, X)

    def fit_fold(self, train: Dataset, inputs: Inputs, watched: Dataset | None) -> tuple[Iterable[Floats], Arrays]:
        model, done = self._grown(train, self.lengths[-1], self.watch(watched))
        return _stages(model, [count for count in self.lengths if count <= done], inputs.X), as_arrays(model)

    def kept_model(self, kept: Sequence[Arrays], train: Dataset, setting: int) -> Predictor:
        models = [from_arrays(arrays) for arrays in kept]
        grown = [m.first(self.lengths[setting] * len(m.base)) for m in models if isinstance(m, Trees)]
        if len(grown) < len(models):  # Some fold had nothing to learn from.
            return models[0] if len(models) == 1 else self.fit(train, setting)
        return grown[0] if len(grown) == 1 else Averaged(tuple(grown))

    def beyond(self, data: Dataset, setting: int) -> Grid | None:
        """Twice the iterations, once, for a grid that was short by design."""
        last = self.lengths[-1]
        if not self.on_edge(setting) or self.lengths[0] > ITERATIONS[0] or last > MOST_DOUBLED:
            return None
        return self.of(self.style, (last, 2 * last), self.loss, self.seed)

    def seconds(self, rows: int, data: Dataset) -> float:
        style, width = self.style, rough_width(data)
        iterations = min(self.lengths[-1], USUAL_REACH / style.rate if self.stops_early else np.inf)
        inputs, leaves = width * style.columns, min(style.leaves, 2 + rows / style.min_leaf)
        tree = TREE_SECONDS + leaves * (SPLIT_SECONDS + SPLIT_INPUT_SECONDS * inputs)
        tree += rows * (ROW_SECONDS + ROW_INPUT_SECONDS * inputs * np.log2(leaves))
        additive = ADDITIVE_SOLVES * solving_seconds(rows, data) * style.from_additive
        trees = iterations * (data.n_classes if data.task.column_per_class else 1)
        return float(START_SECONDS + rows * width * CELL_SECONDS + additive + trees * tree)

    def _grown(self, data: Dataset, iterations: int, watch: Watch | None) -> tuple[Predictor, int]:
        grown = boosted(data, self.loss, self.style, iterations, self.seed, watch)
        return grown or (Constant(self.loss.best_constant(data.y, data.weight, data.n_classes)), iterations)


def style_of(setting: Setting) -> Style:
    """The style that a candidate's `params` describe."""
    named = {name: value for name, value in setting.params.items() if name not in ("iterations", "learning_rate")}
    return Style(rate=setting.params["learning_rate"], **named)


def _setting(style: Style, iterations: int) -> Setting:
    """Its name and `params` hold what is not as usual."""
    usual = Style(style.leaves, style.rate)
    more: dict[str, Any] = {f.name: v for f in fields(style) if (v := getattr(style, f.name)) != getattr(usual, f.name)}
    spelt = "".join(f", {name}" if value is True else f", {name}={value}" for name, value in more.items())
    return Setting(
        f"boosting(leaves={style.leaves}, iterations={iterations}, rate={style.rate:g}{spelt})",
        {"leaves": style.leaves, "iterations": iterations, "learning_rate": style.rate, **more},
        (style.leaves, iterations * style.rate),
    )


def _stages(model: Predictor, iterations: Sequence[int], X: Floats) -> Iterator[Floats]:
    if not isinstance(model, Trees):
        return iter([model.predict(X)] * len(iterations))
    return map(model.linked, model.staged_scores(X, [count * len(model.base) for count in iterations]))
