"""A classifier without probabilities is ranked by its margins, which travel through the search squashed into (0, 1).

The squashed values are no probabilities, and are turned back into margins wherever a user sees them.
"""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from foldwise.core.arrays import Floats

# Beyond this the logistic function soon rounds to 1, and would tie rows that the margins order.
STRAIGHT_UP_TO = 10.0


def shortened(margin: Any) -> Floats:
    """The same order and sign, with the long tails drawn in."""
    size = np.abs(margin)
    return np.asarray(
        np.sign(margin) * (np.minimum(size, STRAIGHT_UP_TO) + np.log1p(np.maximum(size - STRAIGHT_UP_TO, 0)))
    )


def squashed(margin: Any) -> Floats:
    """A margin of 0 becomes one half."""
    return np.asarray(expit(shortened(margin)))


def unsquashed(value: Any) -> Floats:
    """
    >>> unsquashed(squashed(np.array([-500.0, 0.0, 2.0, 80.0]))).round(5).tolist()
    [-500.0, 0.0, 2.0, 80.0]
    """
    short = logit(np.clip(value, 1e-16, 1 - 1e-16))
    size = np.abs(short)
    return np.asarray(
        np.sign(short) * (np.minimum(size, STRAIGHT_UP_TO) + np.expm1(np.maximum(size - STRAIGHT_UP_TO, 0)))
    )
