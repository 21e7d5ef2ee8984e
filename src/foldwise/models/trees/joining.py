"""Several tree models as one with an output for each. For one row, a call costs more than a model's trees do."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.models.predictor import Predictor
from foldwise.models.trees.binning import Binning
from foldwise.models.trees.predictor import SET_BYTES, Trees


def can_be_joined(model: Predictor) -> TypeGuard[Trees]:
    """Whether it is trees alone, of the positive class's log-odds, on the table's own columns."""
    if not isinstance(model, Trees) or model.start is not None or model.binning.derived:
        return False
    return model.link == "logit" and model.n_classes == 2 and model.classes.tolist() == [0, 1]


def joined(models: Sequence[Trees]) -> Trees:
    """Its `scores` are those of the models, side by side."""

    def end_to_end(name: str, parts: Sequence[Any] = models) -> Any:
        return np.concatenate([getattr(part, name) for part in parts])

    def starts(sizes: Sequence[int], counts: Sequence[int]) -> Ints:
        return np.repeat(np.cumsum(sizes) - sizes, counts)

    binnings, nodes, trees = (
        [m.binning for m in models],
        [len(m.feature) for m in models],
        [len(m.roots) for m in models],
    )
    bounds = np.cumsum(np.concatenate([[0], *(np.diff(each.bounds) for each in binnings)]))
    source, is_lookup, table = (end_to_end(name, binnings) for name in ("source", "is_lookup", "table"))
    binning = Binning(source, is_lookup, bounds, table)
    sets = [np.empty((0, SET_BYTES), np.uint8) if m.level_sets is None else m.level_sets for m in models]
    level_set = np.concatenate([np.full(len(m.feature), -1) if m.level_set is None else m.level_set for m in models])
    feature, first_node = end_to_end("feature"), starts(nodes, nodes)
    return replace(
        models[0],
        binning=binning,
        roots=(end_to_end("roots") + starts(nodes, trees)).astype(np.int32),
        output=np.repeat(np.arange(len(models), dtype=np.int32), trees),
        feature=np.where(feature < 0, -1, feature + starts([len(each.source) for each in binnings], nodes)),
        left=end_to_end("left") + np.where(feature < 0, starts([len(m.leaves) for m in models], nodes), first_node),
        right=end_to_end("right") + first_node,
        level_set=np.where(level_set < 0, -1, level_set + starts([len(each) for each in sets], nodes)),
        level_sets=np.concatenate(sets),
        cover=None,
        **{name: end_to_end(name) for name in ("threshold", "missing_left", "leaves", "base")},
    )
