"""Whether one candidate's lead over another is more than the folds' noise."""

import numpy as np

from foldwise.core.results.common import Comparison
from foldwise.metrics.inference import adjusted, compare
from foldwise.search.choosing import Choice, family_leaders
from foldwise.search.fold_tests import corrected_t
from foldwise.search.trials import Contender, CrossValidation


def comparisons(choice: Choice, seed: int) -> list[Comparison]:
    """The chosen candidate against the trivial predictor, and against the best of each other family."""
    chosen = choice.contenders[choice.chosen]
    rivals = [choice.trivial, *(c for c in family_leaders(choice.contenders, choice.validation) if c is not chosen)]
    pairs = [_compared(chosen, rival, choice.validation, seed) for rival in rivals if rival.ok]
    return adjusted(pairs, [choice.validation.scorer.metric])


def _over_rows(contender: Contender, validation: CrossValidation) -> bool:
    """Hold-out has one fold, and leave-one-out no fold values unless the metric is a row mean."""
    return len(validation.folds) == 1 or bool(
        validation.folds.scheme == "loo" and np.isnan(contender.fold_values).all()
    )


def _compared(a: Contender, b: Contender, validation: CrossValidation, seed: int) -> Comparison:
    folds, names = validation.folds, (a.candidate.name, b.candidate.name)
    if _over_rows(a, validation):
        first, second = (
            validation.scorer.sample(validation.data, folds.validation_rows, c.out_of_fold()) for c in (a, b)
        )
        return compare(validation.scorer.metric, names[0], first, names[1], second, seed)
    test = corrected_t(a.candidate.cv - b.candidate.cv, a.fold_values - b.fold_values, folds.validation_per_train)
    numbers = (test.value, test.low, test.high, test.p_value, test.p_value)
    return Comparison(*names, validation.scorer.name, "algorithms", *numbers, "nadeau_bengio")
