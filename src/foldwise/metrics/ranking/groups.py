"""The AUC within each group."""

from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Arrays, Floats, Ints
from foldwise.core.threads import map_threads
from foldwise.metrics.ranking.ordering import cut, falling_keys, gathered, running_sums, sort_keys
from foldwise.metrics.ranking.sweep import ranked_rows
from foldwise.metrics.sample import Sample


@dataclass(frozen=True)
class GroupAucs:
    """The groups that hold both classes, each with its AUC and its weight in GAUC, and how many do not."""

    group: Ints
    auc: Floats
    weight: Floats
    skipped: int


def weighed_groups(group: Ints, auc: Floats, pos: Floats, neg: Floats, weighting: str | Floats) -> GroupAucs:
    """Give groups their weights, by a named rule or their sums of a column, and count out those with one class."""
    if isinstance(weighting, str):
        weighting = {"rows": pos + neg, "positives": pos, "equal": np.ones(len(pos))}[weighting]
    both = (pos > 0) & (neg > 0)
    return GroupAucs(group[both], auc[both], weighting[both], int(np.count_nonzero(~both)))


def _starts(new: np.ndarray) -> Ints:
    return np.flatnonzero(np.concatenate([[True], new]))


def _range_aucs(rows: Arrays, weighting: str) -> GroupAucs:
    keys, by_score = sort_keys(falling_keys(rows["score"]))
    group, by_group = sort_keys(gathered(rows["group"], by_score))
    keys, order = gathered(keys, by_group), gathered(by_score, by_group)
    new_group = group[1:] != group[:-1]
    firsts, new_score = _starts(new_group), new_group | (keys[1:] != keys[:-1])

    weight = gathered(rows["weight"], order) if "weight" in rows else None
    pos = gathered(rows["positive"], order).astype(np.float64)
    pos, neg = (pos, 1.0 - pos) if weight is None else (pos * weight, (1.0 - pos) * weight)
    positives, negatives = np.add.reduceat(pos, firsts), np.add.reduceat(neg, firsts)
    passed = positives
    if weight is not None:
        # One running sum serves all groups, so each adds 1 to it: a heavy group would round a light one away.
        passed = (positives > 0).astype(np.float64)
        pos /= np.repeat(np.where(positives > 0, positives, 1.0), np.diff(firsts, append=len(pos)))
    ends = firsts
    if not new_score.all():
        starts = _starts(new_score)
        pos, neg, ends = np.add.reduceat(pos, starts), np.add.reduceat(neg, starts), np.searchsorted(starts, firsts)
    above = running_sums(pos)
    above -= np.repeat(above[ends] - pos[ends], np.diff(ends, append=len(pos)))
    with np.errstate(all="ignore"):
        auc = np.clip(np.add.reduceat(neg * (above - 0.5 * pos), ends) / (passed * negatives), 0.0, 1.0)

    if "share" not in rows:
        return weighed_groups(group[firsts], auc, positives, negatives, weighting)
    shares = gathered(rows["share"], order) * (1.0 if weight is None else weight)
    return weighed_groups(group[firsts], auc, positives, negatives, np.add.reduceat(shares, firsts))


def group_aucs(rows: Arrays, weighting: str) -> GroupAucs:
    """The AUCs of rows that hold whole groups. A column `share` takes the place of the named `weighting`."""
    found = map_threads(lambda piece: _range_aucs(piece, weighting), cut(rows, "group"))
    group, auc, weight = (np.concatenate([getattr(f, name) for f in found]) for name in ("group", "auc", "weight"))
    return GroupAucs(group, auc, weight, sum(f.skipped for f in found))


def sample_group_aucs(sample: Sample) -> GroupAucs:
    """The AUCs of a sample's groups."""
    assert sample.group is not None
    rows = {**ranked_rows(sample), "group": sample.group.astype(np.int64, copy=False)}
    if isinstance(sample.group_weight, str):
        return group_aucs(rows, sample.group_weight)
    return group_aucs({**rows, "share": sample.group_weight}, "rows")
