"""Curves and tables read from a sweep, or from an outline that has their points. Thresholds are the user's own."""

from typing import Literal

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.results.scores import GainsBand
from foldwise.metrics.formulas.ranking import positives_within
from foldwise.metrics.ranking.cutoffs import above_all
from foldwise.metrics.ranking.outline import Marks, band_marks, steps
from foldwise.metrics.ranking.sweep import Sweep, joined
from foldwise.metrics.sample import Sample
from foldwise.metrics.summaries import slot_totals

Curve = dict[str, Floats]
KsBand = Literal["none", "marginal", "good", "very_good", "suspicious"]

# Each band starts at its value.
KS_BANDS: dict[KsBand, float] = {"suspicious": 0.75, "very_good": 0.6, "good": 0.4, "marginal": 0.2, "none": 0.0}
CALIBRATION_BINS = 10
CALIBRATION_MARKS = Marks(depths=steps(CALIBRATION_BINS))


def band_of_ks(ks: float) -> KsBand | None:
    """The name of a KS, as credit scoring grades it.

    >>> band_of_ks(0.39), band_of_ks(0.4)
    ('marginal', 'good')
    """
    return next((band for band, start in KS_BANDS.items() if round(ks, 12) >= start), None)


def _share(part: Floats, whole: Floats | float) -> Floats:
    with np.errstate(all="ignore"):
        return np.clip(np.divide(part, whole), 0.0, 1.0)


def ks_points(sweep: Sweep, sample: Sample) -> Curve:
    """TPR and FPR against depth, from the point at which no row is predicted positive."""
    sweep = joined([above_all(sweep), sweep])
    return {
        "threshold": sample.oriented(sweep.thresholds),
        "depth": _share(sweep.depth, sweep.positives + sweep.negatives),
        "tpr": _share(sweep.tp, sweep.positives),
        "fpr": _share(sweep.fp, sweep.negatives),
    }


def roc_points(sweep: Sweep, sample: Sample) -> Curve:
    """TPR against FPR, from (0, 0)."""
    points = ks_points(sweep, sample)
    return {name: points[name] for name in ("threshold", "fpr", "tpr")}


def pr_points(sweep: Sweep, sample: Sample) -> Curve:
    """Precision against recall."""
    recall, precision = _share(sweep.tp, sweep.positives), _share(sweep.tp, sweep.depth)
    return {"threshold": sample.oriented(sweep.thresholds), "recall": recall, "precision": precision}


def _positives_down_to(sweep: Sweep, marks: Marks) -> Floats:
    cut = sweep.take(marks.reaching(sweep))
    return cut.tp - cut.pos + positives_within(cut, marks.depths * (sweep.positives + sweep.negatives))


def gain_points(sweep: Sweep, bins: int) -> Curve:
    """Gain, capture and lift down to each of `bins` equal depths."""
    depth, total = steps(bins), sweep.positives + sweep.negatives
    positives = _positives_down_to(sweep, band_marks(bins)[1])
    capture = _share(positives, sweep.positives)
    return {"depth": depth, "gain": _share(positives, depth * total), "capture": capture, "lift": capture / depth}


def gains_bands(sweep: Sweep, sample: Sample, bins: int) -> list[GainsBand]:
    """The gains table."""
    firsts, lasts = band_marks(bins)
    rows = np.full(bins, (sweep.positives + sweep.negatives) / bins)
    positives = np.maximum(np.diff(_positives_down_to(sweep, lasts), prepend=0.0), 0.0)
    ends = np.sort([sample.oriented(sweep.thresholds[marks.reaching(sweep)]) for marks in (firsts, lasts)], axis=0)
    columns = [*gain_points(sweep, bins).values(), rows, positives, _share(positives, rows), *ends]
    return [GainsBand(*band) for band in np.transpose(columns).tolist()]


def bin_ends(sweep: Sweep, marks: Marks) -> Sweep:
    """The last point of each bin that ends at one of the marks' depths. Ties merge bins."""
    return sweep.take(np.unique(np.append(marks.reaching(sweep)[:-1], len(sweep.thresholds) - 1)))


def confusion_counts(sample: Sample) -> Floats:
    """The weight of each true class, in rows, that is given each class, both in the order of their codes."""
    classes = sample.class_count()
    cell = sample.y.astype(np.intp) * classes + sample.predicted_classes()
    return slot_totals(cell, classes**2, sample.weight, None).reshape(classes, classes)


def counts_at(sweep: Sweep, thresholds: Floats) -> tuple[Floats, Floats]:
    """The weight of the positives and of the negatives that reach each oriented threshold."""
    reached = np.searchsorted(-sweep.thresholds, -thresholds, side="right")
    return np.append(0.0, sweep.tp)[reached], np.append(0.0, sweep.fp)[reached]
