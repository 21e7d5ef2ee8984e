"""What more effort would bring. It would cost several times the selection, so it is forecast and not tried."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.results.diagnosis import Step
from foldwise.diagnosis.wording import worded
from foldwise.models.family import family_of
from foldwise.search.choosing import Choice
from foldwise.search.leads import LEAST_LEAD, error_in

MULTIPLE = 4
# Multiplying the effort again is taken to remove this share of what its last multiplying did.
DECAY = 1 / 3


def more_effort(choice: Choice) -> Iterator[Step]:
    """From what the search gained after the first quarter of its boosting, which is where effort goes."""
    validation, metric = choice.validation, choice.validation.scorer.metric
    if choice.chosen != choice.best or not any(family_of(grid.family).boosted for grid, _ in choice.recipe.members):
        return
    boosted = [trial for trial in choice.trials if family_of(trial.grid.family).boosted]
    spent = np.cumsum([trial.grid.cross_validation_seconds(validation.data, validation.folds) for trial in boosted])
    later = boosted[1 + int(np.searchsorted(spent, spent[-1] / MULTIPLE)) :]
    early = [error_in(metric, c.candidate.cv) for c in choice.contenders if c.ok and c.trial and c.trial not in later]
    if not later or not early or not min(early) > 0:
        return
    last = 1 - error_in(metric, choice.contenders[choice.best].candidate.cv) / min(early)
    if DECAY * last >= LEAST_LEAD:
        flags = f"--effort {MULTIPLE * choice.procedure.space.options.effort:g}"
        facts = {"flags": flags, "last_share": last, "gain_share": DECAY * last}
        yield Step("more_effort", worded("step.more_effort", facts), facts)
