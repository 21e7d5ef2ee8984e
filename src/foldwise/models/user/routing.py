"""Fitting a user's estimator so that weights and groups reach every step that takes them.

scikit-learn's metadata routing reaches furthest, so it is switched on for the fit whatever the user's own setting is.
Where a step does not support it, the arguments are addressed to the steps by name instead.
"""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold
from sklearn.utils.metadata_routing import get_routing_for_object

from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.data.dataset import Dataset
from foldwise.data.splits.kfold import kfold
from foldwise.data.splits.scheme import DEFAULT_FOLDS
from foldwise.models.user.parts import children, every_part, is_a, is_frozen, library, settings, steps, wrapped

# These fit what they hold to the very rows that they are given.
KEEP_ROWS = (
    *("Pipeline", "ColumnTransformer", "FeatureUnion", "TransformedTargetRegressor", "_BaseVoting"),
    *("FixedThresholdClassifier", "SelectFromModel", "OneVsRestClassifier", "RFE"),
)
# These honour weights by drawing rows, whatever they hold.
DRAW_ROWS = ("BaseBagging", "AdaBoostRegressor")
# These refuse any argument of `fit` while routing is on.
NO_ROUTING = ("_RoutingNotSupportedMixin",)
# A stack hands whatever it is given to its final estimator too, which takes no groups.
STACK = "_BaseStacking"


def fitted(estimator: Any, X: Any, y: Any, data: Dataset, seed: int) -> Any:
    """A fitted copy. `X` and `y` are the rows of `data` as the estimator takes them."""
    estimator = clone(estimator)
    if data.weight is not None and (part := _unweighted(estimator)) is not None:
        raise InputError(say("families.no_weights", estimator=type(part).__name__))
    parts = [part for part in every_part(estimator) if not is_frozen(part)]
    can_route = not any(is_a(part, *NO_ROUTING) for part in parts)
    given: dict[str, Any] = {} if data.weight is None or not parts else {"sample_weight": data.weight}
    if data.group is not None:
        needs_routing = _keep_groups_whole(estimator, X, y, data, seed, can_route)
        if needs_routing or any(_takes(part, "groups") and "cv" not in settings(part) for part in parts):
            given["groups"] = data.group
    if given and can_route and len(parts) > 1:
        with config_context(enable_metadata_routing=True), suppress(UnsetMetadataPassedError, NotImplementedError):
            return _routed(clone(estimator), X, y, given)
    with config_context(enable_metadata_routing=False):
        estimator.fit(X, y, **{key: given[name] for name in given for key in _addresses(estimator, name)})
    return estimator


def _routed(estimator: Any, X: Any, y: Any, given: dict[str, Any]) -> Any:
    _request(estimator, dict.fromkeys(given, True))
    routing = get_routing_for_object(estimator)
    # An argument that nothing asks for is an error: so it is where the user has declined it in every step.
    asked = {name: value for name, value in given.items() if routing.consumes("fit", [name]) or _takes(estimator, name)}
    estimator.fit(X, y, **asked)
    return estimator


def _request(part: Any, names: dict[str, bool]) -> None:
    """Ask for each of `names` wherever it is taken, unless the user has declined it."""
    if is_frozen(part):
        return
    for child in children(part):
        _request(child, names | {"groups": False} if is_a(part, STACK) else names)
    for method in ("fit", "partial_fit", "score"):
        if hasattr(part, f"set_{method}_request"):
            requests = getattr(part._get_metadata_request(), method).requests
            wanted = {name: asked for name, asked in names.items() if requests.get(name, False) is not False}
            if wanted:
                getattr(part, f"set_{method}_request")(**wanted)
    scoring = settings(part).get("scoring")
    if scoring is not None and "sample_weight" in names and library(part) == "sklearn" and "cv" in settings(part):
        part.scoring = _weighted(scoring)


def _weighted(scoring: Any) -> Any:
    """The same scorer or scorers, asking for weights if they take any."""
    if isinstance(scoring, dict | list | tuple | set):
        return {name: _weighted(scoring[name] if isinstance(scoring, dict) else name) for name in scoring}
    scorer = check_scoring(scoring=scoring)
    if not hasattr(scorer, "set_score_request"):
        return scorer
    if scorer.get_metadata_routing().score.requests.get("sample_weight") is False:
        return scorer
    takes = "sample_weight" in inspect.signature(getattr(scorer, "_score_func", scorer)).parameters
    return scorer.set_score_request(sample_weight=takes)


def _takes(part: Any, name: str) -> bool:
    return hasattr(part, "fit") and name in inspect.signature(part.fit).parameters


def _passes_on(part: Any) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in inspect.signature(part.fit).parameters.values())


def _unweighted(part: Any) -> Any:
    """The part that predicts and cannot take weights, if there is one."""
    if is_frozen(part) or is_a(part, *DRAW_ROWS):
        return None
    if steps(part):
        return _unweighted(steps(part)[-1][1])
    if not _takes(part, "sample_weight") and not _passes_on(part):
        return part
    inner = wrapped(part) if library(part) == "sklearn" else []
    return next((found for child in inner if (found := _unweighted(child)) is not None), None)


def _addresses(part: Any, name: str) -> Iterator[str]:
    """The keywords of `part.fit` under which `name` reaches the steps that take it, without routing."""
    if is_frozen(part) or (name == "groups" and is_a(part, STACK)):
        return
    if steps(part):
        yield from (f"{step}__{key}" for step, inner in steps(part) for key in _addresses(inner, name))
        return
    inner = wrapped(part) if _passes_on(part) else []
    keys = {key for child in inner for key in _addresses(child, name)}
    predicts = hasattr(part, "predict") and name == "sample_weight"
    if _takes(part, name) or (predicts and _passes_on(part) and not inner):
        keys.add(name)
    yield from sorted(keys)


def _keep_groups_whole(
    part: Any, X: Any, y: Any, data: Dataset, seed: int, can_route: bool, whole: bool = True
) -> bool:
    """Make inner folds of whole groups, and say whether any of them must be routed the groups.

    A part that is fitted to the `whole` of the rows gets its folds as lists, since few can be told of groups. One
    inside another's folds sees rows that are not known yet, and gets a splitter.
    """
    assert data.group is not None
    has_folds = not is_frozen(part) and "cv" in settings(part)
    cv: Any = part.cv if has_folds else "none"
    is_count = library(part) == "sklearn" and (cv is None or isinstance(cv, int))
    count = max(2, min(cv or DEFAULT_FOLDS, len(np.unique(data.group)))) if is_count else 0
    takes_groups = is_a(cv, "GroupsConsumerMixin")
    if whole and is_count and not is_a(part, "TargetEncoder"):
        folds = kfold(len(data), count, seed, strata=data.task.fold_strata(data.y), group=data.group)
        part.cv = [(fold.train, fold.validation) for fold in folds]
    elif whole and hasattr(cv, "get_n_splits") and not is_a(cv, "KFold", "StratifiedKFold", "TimeSeriesSplit"):
        part.cv, takes_groups = list(cv.split(X, y, data.group)), False
    elif is_count and can_route and not is_a(part, STACK):
        part.cv, takes_groups = (StratifiedGroupKFold if data.n_classes else GroupKFold)(count), True
    if is_a(part, STACK) or not (has_folds or is_a(part, *KEEP_ROWS)):
        return False
    inner = [_keep_groups_whole(c, X, y, data, seed, can_route, whole and not has_folds) for c in children(part)]
    return takes_groups or any(inner)
