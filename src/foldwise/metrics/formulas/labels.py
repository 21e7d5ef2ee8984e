"""The metrics of predicted classes."""

from functools import partial
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.metrics.declaration import BINARY, CLASSES, Ratio, metric
from foldwise.metrics.sample import Sample
from foldwise.metrics.summaries import Tally, tally_of

of_positives = partial(metric, source=tally_of, needs="labels", tasks=BINARY, sided=True)
of_classes = partial(metric, source=tally_of, needs="labels", tasks=CLASSES)


def right_rows(sample: Sample) -> Floats:
    """1 for each row whose class is predicted."""
    return np.equal(sample.predicted_classes(), sample.y).astype(np.float64)


def wrong_rows(sample: Sample) -> Floats:
    """1 for each row whose class is missed."""
    return 1.0 - right_rows(sample)


def _class_f1(tally: Tally) -> Floats:
    return 2 * tally.hits / (tally.actual + tally.predicted)


def _mean_over(values: Floats, counted: Any) -> Any:
    """The mean over the counted classes, in which 0/0 is taken as 0."""
    return (np.nan_to_num(values) * counted).sum(axis=-1) / counted.sum(axis=-1)


def _present(tally: Tally) -> Any:
    return tally.actual + tally.predicted > 0


def _shares(tally: Tally) -> tuple[Any, Floats, Floats]:
    """The share of rows predicted rightly, and each class's share of the truth and of the predictions."""
    actual, predicted = (counts / counts.sum(axis=-1, keepdims=True) for counts in (tally.actual, tally.predicted))
    return tally.hits.sum(axis=-1) / tally.actual.sum(axis=-1), actual, predicted


@of_classes(interval="wilson", test="mcnemar", rows=right_rows, row_loss="zero_one")
def accuracy(tally: Tally) -> Ratio:
    """The share of rows whose class is predicted: (TP + TN) / N."""
    return Ratio(tally.hits.sum(axis=-1), tally.actual.sum(axis=-1))


@of_classes(better="lower", interval="wilson", test="mcnemar", rows=wrong_rows, row_loss="zero_one")
def error_rate(tally: Tally) -> Ratio:
    """The mean 0-1 loss: 1 - accuracy."""
    return Ratio(tally.misses.sum(axis=-1), tally.actual.sum(axis=-1))


@of_positives(interval="wilson", undefined="none_predicted")
def precision(tally: Tally) -> Ratio:
    """TP / (TP + FP)."""
    return Ratio(tally.tp, tally.tp + tally.fp)


@of_positives(interval="wilson", undefined="no_positives")
def recall(tally: Tally) -> Ratio:
    """TP / (TP + FN), also called sensitivity and TPR."""
    return Ratio(tally.tp, tally.tp + tally.fn)


@of_positives(interval="wilson", undefined="no_negatives")
def specificity(tally: Tally) -> Ratio:
    """TN / (TN + FP)."""
    return Ratio(tally.tn, tally.tn + tally.fp)


@of_positives(better="lower", interval="wilson", undefined="no_negatives")
def fpr(tally: Tally) -> Ratio:
    """FP / (TN + FP): 1 - specificity."""
    return Ratio(tally.fp, tally.tn + tally.fp)


@of_positives(undefined="none_positive")
def f1(tally: Tally) -> Ratio:
    """2 TP / (2 TP + FN + FP)."""
    return Ratio(2 * tally.tp, 2 * tally.tp + tally.fn + tally.fp)


@of_positives(parameters=("beta",), undefined="none_positive")
def fbeta(tally: Tally) -> Ratio:
    """(1 + β²) TP / ((1 + β²) TP + β² FN + FP)."""
    found = (1 + tally.beta**2) * tally.tp
    return Ratio(found, found + tally.beta**2 * tally.fn + tally.fp)


@of_classes()
def balanced_accuracy(tally: Tally) -> Any:
    """The mean recall of both classes or, among several, of those in the truth."""
    recalls = tally.hits / tally.actual
    return recalls.mean(axis=-1) if tally.binary else _mean_over(recalls, tally.actual > 0)


@of_classes(bounds=(-1.0, 1.0), undefined="one_class_in_both")
def kappa(tally: Tally) -> Ratio:
    """Cohen's kappa: agreement beyond chance, as a share of the most there could be."""
    right, actual, predicted = _shares(tally)
    chance = (actual * predicted).sum(axis=-1)
    return Ratio(right - chance, 1 - chance)


@of_classes(bounds=(-1.0, 1.0), undefined="one_class_in_either")
def mcc(tally: Tally) -> Ratio:
    """Matthews' correlation between the true and the predicted class."""
    right, actual, predicted = _shares(tally)
    spreads = (1 - (actual**2).sum(axis=-1)) * (1 - (predicted**2).sum(axis=-1))
    return Ratio(right - (actual * predicted).sum(axis=-1), np.sqrt(spreads))


@of_classes()
def macro_precision(tally: Tally) -> Any:
    """The mean of the classes' precisions. A class never predicted counts 0."""
    return _mean_over(tally.hits / tally.predicted, _present(tally))


@of_classes()
def macro_recall(tally: Tally) -> Any:
    """The mean of the classes' recalls. A class never true counts 0."""
    return _mean_over(tally.hits / tally.actual, _present(tally))


@of_classes()
def macro_f1(tally: Tally) -> Any:
    """The mean of the classes' F1, as in scikit-learn."""
    return _mean_over(_class_f1(tally), _present(tally))


@of_classes()
def macro_f1_harmonic(tally: Tally) -> Any:
    """The harmonic mean of macro precision and macro recall, as in Chinese textbooks."""
    return 2 / (1 / macro_precision(tally) + 1 / macro_recall(tally))


@of_classes(interval="wilson", test="mcnemar")
def micro_precision(tally: Tally) -> Ratio:
    """Precision from the classes' summed counts. With one label a row, it equals accuracy."""
    return accuracy(tally)


@of_classes(interval="wilson", test="mcnemar")
def micro_recall(tally: Tally) -> Ratio:
    """Recall from the classes' summed counts. With one label a row, it equals accuracy."""
    return accuracy(tally)


@of_classes(interval="wilson", test="mcnemar")
def micro_f1(tally: Tally) -> Ratio:
    """F1 from the classes' summed counts. With one label a row, it equals accuracy."""
    return accuracy(tally)


@of_classes()
def weighted_f1(tally: Tally) -> Any:
    """The mean of the classes' F1, each weighted by its true rows."""
    return _mean_over(_class_f1(tally), tally.actual)
