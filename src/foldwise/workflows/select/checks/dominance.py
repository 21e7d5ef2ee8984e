"""A nearly perfect model that rests on one column of many. It shows the leaks that only a model can decode."""

import numpy as np

from foldwise.core.findings import Finding
from foldwise.core.results.explanation import Explanation
from foldwise.core.tasks import Task
from foldwise.core.words import say
from foldwise.metrics.sample import Sample

# The share of a constant's squared error, or Brier score, that the model removes. Iris reaches 0.93.
LEAST_SKILL = {Task.BINARY: 0.85, Task.MULTICLASS: 0.96, Task.REGRESSION: 0.98}
LEAST_SHARE = 0.9
# Among fewer, it is no surprise that one does all the work.
LEAST_OTHERS = 3
LEAST_ROWS = 50


def with_dominance(findings: list[Finding], explanation: Explanation, out_of_fold: Sample) -> list[Finding]:
    """The `findings`, with a leak for such a column unless one has been flagged already."""
    ranked = explanation.ranked
    if len(ranked) <= LEAST_OTHERS or len(out_of_fold) < LEAST_ROWS or not ranked[0].low > 0:
        return findings
    if any(each.code == "leak" and each.status == "flagged" for each in findings):
        return findings
    share, skill = ranked[0].value / sum(max(each.value, 0.0) for each in ranked), _skill(out_of_fold)
    if share < LEAST_SHARE or not skill >= LEAST_SKILL[out_of_fold.task]:
        return findings
    column = ranked[0].columns[0]
    message = say("explanation.leak", column=column, share=share, skill=skill)
    leak = Finding("leak", "flagged", column, message, {"through": "importance", "strength": skill, "share": share})
    return [*(each for each in findings if each.code != "leak" or each.status != "passed"), leak]


def _skill(sample: Sample) -> float:
    truth = sample.task.outcomes(sample.y, sample.n_classes or 0)
    errors = (truth - sample.prediction, truth - np.average(truth, axis=0, weights=sample.weight))
    own, constant = (np.average(error**2, axis=0, weights=sample.weight).sum() for error in errors)
    return float(1 - own / constant)
