"""The estimators inside a user's estimator, however it is wrapped."""

from collections.abc import Iterator, Mapping
from typing import Any

# The parameters under which scikit-learn's wrappers keep what predicts.
WRAPPED = ("estimator", "regressor", "estimators")


def library(part: Any) -> str:
    """The package of the class itself. A user's subclass is their own code."""
    return type(part).__module__.partition(".")[0]


def is_a(part: Any, *names: str) -> bool:
    """By name, so that no library need be imported to ask."""
    return any(kind.__name__ in names for kind in type(part).__mro__)


def is_frozen(part: Any) -> bool:
    return is_a(part, "FrozenEstimator")


def settings(part: Any) -> dict[str, Any]:
    return dict(part.get_params(deep=False))


def estimators_in(value: Any) -> list[Any]:
    """The value itself, or those in a list of steps or a grid of values."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        return [value]
    items = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()
    return [found for item in items for found in estimators_in(item)]


def children(part: Any) -> list[Any]:
    """What a fit of `part` fits in turn."""
    return [] if is_frozen(part) else estimators_in(settings(part))


def every_part(estimator: Any) -> Iterator[Any]:
    yield estimator
    for child in children(estimator):
        yield from every_part(child)


def wrapped(part: Any) -> list[Any]:
    """The estimators to which a wrapper hands its rows as they come."""
    return estimators_in([value for name, value in settings(part).items() if name in WRAPPED])


def steps(part: Any) -> list[tuple[str, Any]]:
    """A pipeline's steps that do something; nothing for any other estimator."""
    return [(name, step) for name, step in part.steps if hasattr(step, "fit")] if is_a(part, "Pipeline") else []


def first_parts(part: Any) -> list[Any]:
    """Those that read the rows first."""
    if is_frozen(part):
        return [part]
    inner = [step for _, step in steps(part)[:1]] or wrapped(part)
    inner = children(part) if is_a(part, "FeatureUnion") else inner
    if library(part) != "sklearn" and not steps(part):
        inner = []
    return [found for child in inner for found in first_parts(child)] or [part]


def tamed(estimator: Any, seed: int) -> Any:
    """Seeded where the user left it to chance, and on one thread, since fits run side by side."""
    from foldwise.data.splits.listed import seeded

    for part in every_part(estimator):
        own = {} if is_frozen(part) else settings(part)
        changes = {"random_state": seed} if own.get("random_state", 0) is None else {}
        # To scikit-learn None is one thread, and some of its estimators warn of any other value.
        jobs = own.get("n_jobs", 1)
        if jobs != 1 and (jobs is not None or is_a(part, "LGBMModel", "XGBModel")):
            changes["n_jobs"] = None if library(part) == "sklearn" else 1  # type: ignore[assignment]
        if hasattr(own.get("cv"), "get_n_splits"):
            changes["cv"] = seeded(own["cv"], seed)
        if changes:
            part.set_params(**changes)
    return estimator
