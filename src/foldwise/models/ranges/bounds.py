"""What a saved model holds in order to give a prediction interval at any level."""

import math
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.losses import LOGARITHM
from foldwise.core.words import say
from foldwise.models.predictor import Part
from foldwise.models.ranges.sizes import SizeFactor, sizes_of

TINY = float(np.finfo(np.float64).tiny)


@dataclass(frozen=True)
class ErrorScale(Part, kind="error_scale"):
    """How an error is measured before any factor is learnt.

    It is a ratio's logarithm if `by_ratio`, for a target above 0. Otherwise it is a difference, in units of the
    prediction, taken as at least `least_prediction`, to a `power`. No target is below `floor`, if there is one.
    """

    floor: float | None = None
    by_ratio: bool = False
    power: float = 0.0
    least_prediction: float = 1.0

    def errors(self, y: Floats, prediction: Floats) -> Floats:
        if self.by_ratio:
            return np.asarray(np.log(y) - np.log(np.maximum(prediction, TINY)))
        return (y - prediction) / self._unit(prediction)

    def targets(self, errors: Floats, prediction: Floats) -> Floats:
        """The targets that would have these errors."""
        if self.by_ratio:
            return np.maximum(prediction * LOGARITHM.prediction(errors), TINY)
        return np.maximum(prediction + errors * self._unit(prediction), -np.inf if self.floor is None else self.floor)

    def _unit(self, prediction: Floats) -> Floats:
        return np.asarray(np.maximum(prediction, self.least_prediction) ** self.power)


@dataclass(frozen=True)
class ErrorSpread(Part, kind="error_spread"):
    """Each of the rising `shares` of some scaled out-of-fold errors lay from its `lows` to its `highs`.

    They are worth as much as `rows` independent ones, and `centre` is their median prediction.
    """

    shares: Floats
    lows: Floats
    highs: Floats
    rows: float
    centre: float

    def __post_init__(self) -> None:
        if not self.shares.size or {self.shares.shape, self.lows.shape, self.highs.shape} != {(self.shares.size,)}:
            raise ValueError("the arrays of the errors' spread differ in length")

    def reaches(self, level: float) -> bool:
        return self.rows + 1e-6 >= _rows_needed(level)

    def ends(self, level: float) -> tuple[float, float]:
        """The widest that there are, for a level that it does not reach."""
        # A new error falls among the middle k of n with a chance of (k - 1) / (n + 1).
        share = (level * (self.rows + 1) + 1) / self.rows
        at = min(int(np.searchsorted(self.shares, share - 1e-9)), len(self.shares) - 1)
        return float(self.lows[at]), float(self.highs[at])


@dataclass(frozen=True)
class ErrorBounds(Part, kind="error_bounds"):
    """The spread of the scaled errors as a `whole` and, given enough rows, in rising `bands` of the prediction.

    Errors of one size may still differ in shape: where a model is biased they all lie to one side.
    If `exposed`, the last column is an exposure. If also `of_rates`, all was measured for one unit of it.
    """

    scale: ErrorScale
    factors: tuple[SizeFactor, ...]
    whole: ErrorSpread
    bands: tuple[ErrorSpread, ...] = ()
    exposed: bool = False
    of_rates: bool = False

    @property
    def rows(self) -> float:
        return self.whole.rows

    def reaches(self, level: float) -> bool:
        return self.whole.reaches(level)

    def check_level(self, level: float) -> None:
        """Raises InputError if the rows were too few for it."""
        if self.reaches(level):
            return
        facts = {"level": level, "needed": math.ceil(_rows_needed(level) - 1e-6), "rows": int(self.rows + 1e-6)}
        highest = math.floor(1e4 * (self.rows - 1) / (self.rows + 1) + 1e-6) / 1e4
        way_out = say("ranges.ask_less", highest=highest) if highest > 0 else say("ranges.more_rows")
        raise InputError(say("ranges.too_few_rows", **facts, way_out=way_out))

    def bounds(self, X: Floats, prediction: Floats, level: float) -> tuple[Floats, Floats]:
        """The ends of each row's interval, which holds its prediction."""
        self.check_level(level)
        units = np.where(np.asarray(X[:, -1]) > 0, X[:, -1], 1.0) if self.of_rates else 1.0
        prediction = prediction / units
        bands, size = self.bands or (self.whole,), sizes_of(self.factors, X, prediction)
        centres, ends = [band.centre for band in bands], np.array([self._ends(band, level) for band in bands])
        low, high = (self.scale.targets(np.interp(prediction, centres, end) * size, prediction) for end in ends.T)
        if self.exposed:
            low, high = (np.where(np.asarray(X[:, -1]) > 0, end * units, 0.0) for end in (low, high))
        return low, high

    def _ends(self, band: ErrorSpread, level: float) -> tuple[float, float]:
        (low, high), (least, most) = band.ends(level), self.whole.ends(level)
        return (low, high) if band.reaches(level) else (min(low, least), max(high, most))


def _rows_needed(level: float) -> float:
    return (1 + level) / (1 - level)
