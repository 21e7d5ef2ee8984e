"""The loss of each row.

`y` holds a regression's values, 1.0 for the positive class, or class positions. `p` holds predicted values, the
positive class's probability, or a row of probabilities for each row.
"""

import numpy as np

from foldwise.core.arrays import Floats, Ints

LEAST_PROBABILITY = 1e-15


def predicted_classes(p: Floats, threshold: float = 0.5) -> Ints:
    """1 where the score reaches the threshold; among several classes, the first of the most probable."""
    return (p >= threshold).astype(np.intp) if p.ndim == 1 else p.argmax(axis=1)


def squared_loss(y: Floats, p: Floats) -> Floats:
    """(p - y)². For probabilities this is the Brier score, summed over the classes where each has a column.

    >>> squared_loss(np.array([0.0]), np.array([[0.5, 0.25, 0.25]]))
    array([0.375])
    """
    if p.ndim == 1:
        return np.square(p - y)
    error = p.copy()
    error[np.arange(len(y)), y.astype(np.intp)] -= 1.0
    squares: Floats = np.square(error).sum(axis=1)
    return squares


def absolute_loss(y: Floats, p: Floats) -> Floats:
    """|p - y|."""
    return np.abs(p - y)


def log_loss(y: Floats, p: Floats) -> Floats:
    """-ln of the probability given to the true class, which is taken as at least 1e-15.

    >>> log_loss(np.array([1.0, 1.0]), np.array([0.5, 0.0])).round(3)
    array([ 0.693, 34.539])
    """
    given = np.abs((1.0 - y) - p) if p.ndim == 1 else p[np.arange(len(y)), y.astype(np.intp)]
    return 0.0 - np.log(np.maximum(given, LEAST_PROBABILITY))


def zero_one_loss(y: Floats, p: Floats, threshold: float = 0.5) -> Floats:
    """1 where the predicted class is wrong."""
    return np.not_equal(predicted_classes(p, threshold), y).astype(np.float64)
