"""The top-k metrics: the mean over groups of a value for the head of each one's list.

Each formula gives the mean over all orders of tied rows. A run of n tied rows with r relevant puts a relevant row in
any one of its places with chance r / n, and in any two with chance r (r - 1) / (n (n - 1)).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.options import kinds
from foldwise.core.tasks import Task
from foldwise.core.threads import map_threads
from foldwise.core.words import Text, quoted, say
from foldwise.metrics.declaration import Metric
from foldwise.metrics.ranking.lists import Lists, Ties, has_whole_weights, listed_rows
from foldwise.metrics.ranking.ordering import cut
from foldwise.metrics.sample import Sample
from foldwise.metrics.summaries import Mean, mean_of


def _dcg(lists: Lists, ties: Ties) -> Floats:
    return lists.summed(ties.owner, ties.gain / ties.size * ties.over_places(1 / np.log2(ties.places + 1)))


def _found(lists: Lists, k: int) -> Floats:
    ties = lists.by_score.within(k)
    return lists.summed(ties.owner, ties.relevant * ties.shown / ties.size)


def _first_relevant(lists: Lists, k: int, worth: Callable[[Floats], Any]) -> Floats:
    """The mean `worth` of the place of the first relevant row, which lies in a list's first run."""
    ties = lists.by_score.within(k)
    above, size, relevant, shown = (
        each[ties.firsts, None] for each in (ties.above, ties.size, ties.relevant, ties.shown)
    )
    total, none_yet, going, passed = np.zeros(len(above)), np.ones_like(size), np.arange(len(above)), 0
    # The stretches double, so that one long run costs few steps and many short ones little room.
    while len(going):
        steps = np.arange(passed, 2 * passed + 1)
        chance = (steps < shown[going]) * relevant[going] / np.maximum(size[going] - steps, relevant[going])
        still_none = np.column_stack([none_yet[going], 1 - chance]).cumprod(axis=1)
        total[going] += (still_none[:, :-1] * chance * worth(above[going] + steps + 1.0)).sum(axis=1)
        none_yet[going], passed = still_none[:, -1:], 2 * passed + 1
        going = going[(shown[going, 0] > passed) & (still_none[:, -1] > 0)]
    return lists.summed(ties.owner[ties.firsts], total)


def ndcg(lists: Lists, k: int) -> Floats:
    """Σ relevance / log₂(rank + 1) over the first k, divided by that of the best order."""
    return _dcg(lists, lists.by_score.within(k)) / _dcg(lists, lists.by_relevance.within(k))


def average_precision(lists: Lists, k: int) -> Floats:
    """Σ precision at each relevant rank up to k, over all the group's relevant rows."""
    ties = lists.by_score.within(k)
    reciprocals, others = ties.over_places(1 / ties.places), (ties.relevant - 1) / np.maximum(ties.size - 1, 1)
    # A relevant row at a run's place i has itself, those above the run, and on average (i - 1) × others before it.
    precisions = (ties.relevant_above + 1) * reciprocals + others * (ties.shown - (ties.above + 1) * reciprocals)
    return np.asarray(lists.summed(ties.owner, ties.relevant / ties.size * precisions) / lists.relevant)


def recall(lists: Lists, k: int) -> Floats:
    """The relevant rows among the first k, over all the group's relevant rows."""
    return np.asarray(_found(lists, k) / lists.relevant)


def precision(lists: Lists, k: int) -> Floats:
    """The relevant rows among the first k, over k."""
    return _found(lists, k) / k


def hit(lists: Lists, k: int) -> Floats:
    """1 if any of the first k rows is relevant."""
    return _first_relevant(lists, k, np.ones_like)


def mrr(lists: Lists, k: int) -> Floats:
    """1 / the rank of the first relevant row, or 0 if that is past k."""
    return _first_relevant(lists, k, np.reciprocal)


FORMULAS = {"ndcg": ndcg, "map": average_precision, "recall": recall, "precision": precision, "hit": hit, "mrr": mrr}


@dataclass(frozen=True, kw_only=True)
class TopMetric(Metric):
    """A metric of the first `k` rows of each group. Its summary is the mean of its `list_values`."""

    stem: str
    k: int

    @property
    def summary_key(self) -> str:
        return self.name

    @property
    def companions(self) -> list[Metric]:
        return list(top_metrics(self.k))

    def list_values(self, lists: Lists) -> Floats:
        """The value for each list that holds a relevant row."""
        return FORMULAS[self.stem](lists, self.k)

    def value(self, sample: Sample) -> float:
        if len(sample) == 0 or self.obstacle(sample) or not has_whole_weights(sample.weight):
            return math.nan
        found = map_threads(lambda rows: self.list_values(Lists(rows, self.k)), cut(listed_rows(sample), "group"))
        return float(self.of(mean_of(np.concatenate(found), None, None)))

    def reason(self, sample: Sample) -> Text:
        whole = has_whole_weights(sample.weight)
        return self.obstacle(sample) or say("top_k.no_relevant_row" if whole else "top_k.part_weights")

    def for_choosing(self, sample: Sample) -> Metric:
        if math.isnan(self.value(replace(sample, prediction=np.zeros(len(sample))))):
            raise InputError(say("top_k.cannot_choose", name=self.name, reason=self.reason(sample)))
        return self


def top_metric(stem: str, k: Any) -> TopMetric:
    """One of `FORMULAS` at a depth, which is checked.

    >>> top_metric("ndcg", "10").name
    'ndcg@10'
    """
    try:
        k = kinds.DEPTH.check("k", k)
    except InputError:
        raise InputError(say("top_k.bad_depth", name=stem, value=quoted(k), most=kinds.MOST_DEPTH)) from None
    return TopMetric(
        name=f"{stem}@{k}",
        definition=FORMULAS[stem].__doc__ or "",
        formula=_mean,
        source="lists",
        needs="ranking",
        tasks=(Task.BINARY, Task.REGRESSION),
        listed=False,
        sided=True,
        stem=stem,
        k=k,
    )


def _mean(values: Mean) -> Floats:
    return values.mean


def top_metrics(k: int) -> list[TopMetric]:
    """All of them at one depth."""
    return [top_metric(stem, k) for stem in FORMULAS]
