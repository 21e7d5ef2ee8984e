"""A user's estimator as the bytes of a skops file, and back."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from foldwise.core.errors import InputError
from foldwise.core.words import listing, say
from foldwise.models.user.parts import library

# Our own, none of which runs anything that a file could choose.
ALWAYS_TRUSTED = (
    "foldwise.linear.estimators.LinearRegressor",
    "foldwise.linear.estimators.LinearClassifier",
    "foldwise.metrics.scikit.MetricScorer",
    "foldwise.metrics.scikit.score_of_labels",
    # The list of folds that keeps groups whole inside a search.
    "sklearn.model_selection._split._CVIterableWrapper",
)
# skops rebuilds an object without its constructor. One of these is then an empty shell, whose use ends the process.
COMPILED_LIBRARIES = ("pyarrow", "polars", "pandas._libs")


class UntrustedError(InputError):
    """A stored estimator holds types that the user has not admitted."""


def dumped(estimator: Any) -> bytes:
    """Raises InputError if the estimator cannot be stored, or would not come back."""
    import skops.io

    try:
        stored: bytes = skops.io.dumps(_without_requests(deepcopy(estimator), set()))
        types = skops.io.get_untrusted_types(data=stored)
        if shells := [name for name in types if name.startswith(COMPILED_LIBRARIES)]:
            raise TypeError(listing(shells))
        # What cannot be read back, such as a lambda, is better known now than on the day it is needed.
        skops.io.loads(stored, trusted=types)
    except Exception as error:
        raise InputError(say("families.cannot_store", error=f"{type(error).__name__}: {error}")) from error
    return stored


def loaded(stored: bytes, trust: Sequence[str]) -> Any:
    """Raises InputError if it holds types that `trust` does not name."""
    import skops.io

    trusted = [*ALWAYS_TRUSTED, *trust]
    try:
        untrusted = [name for name in skops.io.get_untrusted_types(data=stored) if name not in trusted]
        if not untrusted:
            return skops.io.loads(stored, trusted=trusted)
    except Exception as error:
        raise InputError(say("families.cannot_load", error=f"{type(error).__name__}: {error}")) from error
    flags = " ".join(f"--trust {name}" for name in untrusted)
    raise UntrustedError(say("families.untrusted", types=listing(untrusted), flags=flags))


def _without_requests(value: Any, seen: set[int]) -> Any:
    """What a step asked to be routed matters only to a fit, and skops cannot store it."""
    if id(value) in seen or isinstance(value, type):
        return value
    seen.add(id(value))
    inside: Any = ()
    if isinstance(value, Mapping | list | tuple):
        inside = value.values() if isinstance(value, Mapping) else value
    elif hasattr(value, "__dict__") and (hasattr(value, "get_metadata_routing") or library(value) == "sklearn"):
        vars(value).pop("_metadata_request", None)
        inside = vars(value).values()
    for item in inside:
        _without_requests(item, seen)
    return value
