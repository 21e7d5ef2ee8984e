"""The numbers that tune a metric, checked for the functions as the command checks them."""

from typing import Any

from foldwise.core.options import kinds

MOST_CLASSES = 1000
# With the heaviest weight outside these, products of sums of weights would overflow or vanish.
WEIGHT_SCALES = (1e-100, 1e100)

_KINDS = {
    "threshold": kinds.number(),
    "beta": kinds.BETA,
    "bins": kinds.whole(1, kinds.MOST_BINS),
    "n_features": kinds.whole(0),
    "lower_is_positive": kinds.SWITCH,
}


def checked_settings(**given: Any) -> dict[str, Any]:
    """Those of the settings that are not None, checked.

    >>> checked_settings(bins="20", beta=None)
    {'bins': 20}
    """
    return {name: checked_setting(name, value) for name, value in given.items() if value is not None}


def checked_setting(name: str, value: Any) -> Any:
    """One setting, or an error that gives its rule."""
    return _KINDS[name].check(name, value)
