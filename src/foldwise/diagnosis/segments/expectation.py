"""How far each row departs from what the model's own prediction leads one to expect.

Large values have large errors, and rows near a probability of one half have a high loss, under a perfect model too.
So a row is only ever compared with its band: the rows whose predictions are nearly the same.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.special import entr

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.core.losses import Loss, log_loss
from foldwise.core.results.diagnosis import SliceKind
from foldwise.data.dataset import Dataset
from foldwise.diagnosis.row_losses import pull

BAND_ROWS, MOST_BANDS = 40, 100
# Predictions thin out toward both ends, so the outer bands are halved until they are about this small.
END_BAND_ROWS = 10
# So that one wild row can neither make nor hide a segment, an error counts for at most so many times its band's mean
# size, and a row's log loss for at most this. A lean's cap is loose, or the body of skewed errors would seem to lean.
MOST_LEAN, MOST_SIZE, MOST_LOG_LOSS = 10.0, 4.0, 5.0
MOST_CLASSES = 4
# Departures under this share of their values' size are rounding.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Departures:
    """A value for each row, with mean 0 in every band and variance 1 over all rows.

    They are residuals if `kind` is biased, and sizes of errors if it is noisy. `unit` is their spread before scaling.
    With several classes, `outcome` is the class whose residuals they are.
    """

    kind: SliceKind
    values: Floats
    band: Ints
    unit: float
    outcome: int | None = None

    @cached_property
    def band_rows(self) -> Ints:
        return np.bincount(self.band)

    @cached_property
    def band_variance(self) -> Floats:
        return np.asarray(np.bincount(self.band, self.values**2) / self.band_rows)

    @cached_property
    def worth(self) -> Floats:
        """How many average rows each row is worth as evidence. One whose class is all but certain says little."""
        return np.asarray(self.band_variance[self.band])

    @cached_property
    def skew(self) -> float:
        return float(np.mean(self.values**3))

    def variance_of_sums(self, in_band: Floats) -> Floats:
        """The variance of segments' sums under shuffling, from their numbers of rows in each band (bands first)."""
        return np.asarray(self.band_variance @ (in_band * (1 - in_band / self.band_rows[:, None])))

    def variance_of_sum(self, inside: Bools) -> float:
        return float(
            self.variance_of_sums(np.bincount(self.band, inside, len(self.band_rows)).astype(np.float64)[:, None])[0]
        )

    def toward(self, inside: Bools) -> Self:
        """Residuals turned so that those of the segment are the high ones."""
        turned = self.kind == "biased" and self.values[inside].sum() < 0
        return replace(self, values=-self.values) if turned else self


def departures_of(data: Dataset, prediction: Floats, aim: Loss) -> list[Departures]:
    """Every way in which the rows of `data` can depart from their `prediction`; none if all errors are alike.

    Weights stay out: a heavy row is still one observation, and heavy rows with a common feature would pass for weak.
    """
    residual = data.task.outcomes(data.y, data.n_classes) - prediction
    band = bands_of(prediction if prediction.ndim == 1 else prediction.max(axis=1))
    if not data.task.has_classes:
        typical, pulls = np.abs(residual).mean(), pull(aim, data.y, prediction)
        lean = _in_own_units(pulls - _band_means(pulls, band), band, np.abs(pulls).mean()).clip(-MOST_LEAN, MOST_LEAN)
        # Sizes are taken from the median. From the mean, skewed errors would grow wherever outliers pull the fit.
        size = _in_own_units(np.abs(residual - _band_medians(residual, band)), band, typical).clip(max=MOST_SIZE)
        return [each for each in (_scaled("biased", lean, band), _scaled("noisy", size, band)) if each]
    chances = prediction if prediction.ndim == 2 else np.column_stack([1 - prediction, prediction])
    surprise = np.minimum(log_loss(data.y, prediction), MOST_LOG_LOSS) - entr(chances).sum(axis=1)
    if prediction.ndim == 1:
        found = [_scaled("biased", residual, band)]
    else:
        most_missed = np.argsort(-(residual**2).sum(axis=0), kind="stable")[:MOST_CLASSES].tolist()
        found = [_scaled("biased", residual[:, k], bands_of(prediction[:, k]), k) for k in most_missed]
    return [each for each in (*found, _scaled("noisy", surprise, band)) if each]


def bands_of(prediction: Floats) -> Ints:
    """Each row's band, numbered from the lowest prediction. Equal predictions share a band.

    >>> np.bincount(bands_of(np.arange(160.0))).tolist()
    [10, 10, 20, 40, 40, 20, 10, 10]
    """
    rows = len(prediction)
    count = min(max(rows // BAND_ROWS, 1), MOST_BANDS)
    starts, end = [rows * band // count for band in range(1, count)], rows // count
    while count > 1 and (end := end // 2) >= END_BAND_ROWS:
        starts += [end, rows - end]
    edges = np.sort(prediction)[sorted(starts)]
    return np.unique(np.searchsorted(edges, prediction, side="right"), return_inverse=True)[1]


def _band_means(values: Floats, band: Ints) -> Floats:
    return np.asarray((np.bincount(band, values) / np.bincount(band))[band])


def _band_medians(values: Floats, band: Ints) -> Floats:
    return np.asarray(ndimage.median(values, band, np.arange(band.max() + 1)))[band]


def _in_own_units(errors: Floats, band: Ints, typical: float) -> Floats:
    """Errors over their band's mean size. A size that is rounding beside `typical` counts as none."""
    size = _band_means(np.abs(errors), band)
    return np.divide(errors, size, out=np.zeros(len(size)), where=size > ROUNDING * typical)


def _scaled(kind: SliceKind, values: Floats, band: Ints, outcome: int | None = None) -> Departures | None:
    centred = values - _band_means(values, band)
    unit = float(centred.std())
    return Departures(kind, centred / unit, band, unit, outcome) if unit > ROUNDING * np.abs(values).max() else None
