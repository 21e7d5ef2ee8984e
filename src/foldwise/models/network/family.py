"""Which networks are tried, each at every length from a single fit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.errors import InputError
from foldwise.core.losses import Loss
from foldwise.core.words import say
from foldwise.data.dataset import Dataset, Inputs
from foldwise.data.splits.folds import Folds
from foldwise.models.family import Family, Tier, declared
from foldwise.models.grid import FamilyOptions, Grid, Setting, effort_in_a_fold
from foldwise.models.network.inputs import rough_inputs
from foldwise.models.network.training import BATCH_ROWS, MOST_ROWS, STEPS, Design, trained
from foldwise.models.packing import as_arrays, from_arrays
from foldwise.models.predictor import Predictor
from foldwise.models.simple import Blend, Constant
from foldwise.models.stopping import StoppingGrid, Watch, least_gain

# The most steps without a fold that can say when to stop, and with one at an effort of 1 in the usual folds.
SET_STEPS, USUAL_STEPS = 800, 2400
# Each check nearly doubles the steps, so it must gain so many times what one of boosting must.
DEARNESS = 5
# With fewer rows a network costs as much as the rest of the search. With more, its inputs take too much memory.
USUAL_ROWS = range(5000, 100_000)
LEAST_ROWS, USUAL_INPUTS = 500, 1000
# The limits of a network that the user names. Its inputs are held whole, at four bytes a cell.
MOST_INPUTS, MOST_CELLS = 5000, 250_000_000
# The effort from which each design is tried.
DESIGNS = {Design(): 1, Design(96, 2, decay=0.25, dropout=0.05): 4}
HIGH_EFFORT = 2
# The formula for the cost. Before the first fold has run, a fit is taken to last so many steps.
LIKELY_STEPS = 800
CELL_SECONDS, STEP_SECONDS, WEIGHT_SECONDS, ROW_WEIGHT_SECONDS = 2e-8, 3e-4, 5e-9, 6e-11


@declared
class NetworkFamily(Family):
    """A small neural network, which finds smooth effects and interactions that trees can only approach in steps.

    It reads a date's parts, categories of many levels and free text, and carries no trend forward. A default run tries
    it from 5,000 to 100,000 rows, and from `--effort 2` on any table of 500 rows or more. The model is usually the mean
    of the folds' models. A candidate's name gives its `layers`, their `units`, and its `steps` of about 256 rows each.

    The same data and seed give the same network on one kind of processor. Another kind rounds differently, and so gives
    a slightly different network, much as another seed would. With more than four columns its contributions add up, but
    are not exact.
    """

    name = "network"
    tier = Tier.NETWORK
    turn = 55

    def grids(self, data: Dataset, folds: Folds, options: FamilyOptions) -> list[Grid]:
        needed = 1 if len(data) in USUAL_ROWS else HIGH_EFFORT
        inputs, rows = rough_inputs(data), min(len(data), MOST_ROWS)
        suits = options.effort >= needed and rows >= LEAST_ROWS and inputs <= USUAL_INPUTS
        if not (suits or options.named):
            return []
        if inputs > (most_inputs := min(MOST_INPUTS, MOST_CELLS // rows)):
            raise InputError(say("network.too_large", inputs=inputs, rows=rows, most=most_inputs))
        gain = least_gain(folds, options)
        gain = gain and DEARNESS * gain
        most = SET_STEPS if gain is None else USUAL_STEPS * max(effort_in_a_fold(folds, options), 1)
        designs = [design for design, effort in DESIGNS.items() if effort <= max(options.effort, 1)]
        return [NetworkGrid.of(design, most, options.loss, options.seed, gain) for design in designs]


@dataclass(frozen=True)
class NetworkGrid(StoppingGrid):
    """One design, at rising numbers of steps."""

    design: Design
    loss: Loss
    seed: int

    @classmethod
    def of(cls, design: Design, most: float, loss: Loss, seed: int, gain: float | None = None) -> "NetworkGrid":
        settings = tuple(_setting(design, steps) for steps in STEPS if steps <= most)
        return cls("network", "steps", settings, design, loss, seed, least_gain=gain)

    def fit(self, data: Dataset, setting: int) -> Predictor:
        return self.only(setting)._models(data, None)[0]

    def predict_settings(self, train: Dataset, X: Floats) -> Iterator[Floats]:
        return (model.predict(X) for model in self._models(train, None))

    def fit_fold(self, train: Dataset, inputs: Inputs, watched: Dataset | None) -> tuple[Iterable[Floats], Arrays]:
        models = self._models(train, self.watch(watched))
        kept = {
            f"{n}/{k}": a for n, model in zip(self.lengths, models, strict=False) for k, a in as_arrays(model).items()
        }
        return [model.predict(inputs.X) for model in models], kept

    def kept_model(self, kept: Sequence[Arrays], train: Dataset, setting: int) -> Predictor:
        prefix = f"{self.lengths[setting]}/"
        own = ({k.removeprefix(prefix): a for k, a in arrays.items() if k.startswith(prefix)} for arrays in kept)
        models = tuple(map(from_arrays, own))
        return models[0] if len(models) == 1 else Blend(models, np.full(len(models), 1 / len(models)))

    def seconds(self, rows: int, data: Dataset) -> float:
        inputs, units = rough_inputs(data), self.design.units
        weights = units * (inputs + units * (self.design.layers - 1) + max(data.n_classes, 1))
        steps = min(self.lengths[-1], LIKELY_STEPS if self.stops_early else np.inf)
        step = STEP_SECONDS + weights * (WEIGHT_SECONDS + ROW_WEIGHT_SECONDS * min(rows, BATCH_ROWS))
        return float(min(rows, MOST_ROWS) * inputs * CELL_SECONDS + steps * step)

    def _models(self, data: Dataset, watch: Watch | None) -> list[Predictor]:
        models: list[Predictor] = []
        losses: list[float] = []
        for model in trained(data, self.loss, self.design, self.lengths, self.seed):
            models.append(model)
            if watch is not None:
                rows = watch.rows
                losses.append(float(np.average(self.loss.rows(rows.y, model.predict(rows.X)), weights=rows.weight)))
                if watch.has_stalled(losses):
                    break
        return models or [Constant(self.loss.best_constant(data.y, data.weight, data.n_classes))] * len(self.settings)


def _setting(design: Design, steps: int) -> Setting:
    name = f"network(layers={design.layers}, units={design.units}, steps={steps})"
    return Setting(name, {**asdict(design), "steps": steps}, (design.layers, design.units, steps))
