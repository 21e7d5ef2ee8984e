"""A search that is interrupted and resumed, held against one that runs through in worker processes."""

import pytest

from foldwise.core.options.select import SelectOptions
from foldwise.search.execution.jobs import Hooks
from foldwise.workflows.select import run_select


class Shelf(dict):
    """Checkpoints that stop the run when they hold `room` answers."""

    room = None

    def __bool__(self):
        return True

    def put(self, key, answer):
        if len(self) == self.room:
            raise KeyboardInterrupt
        assert key not in self
        self[key] = answer


def both_outcomes(table, room, **options):
    """The candidates and predictions: when resumed after `room` fits, and from two jobs."""

    def outcome(shelf, jobs):
        finished = run_select(SelectOptions(table, "y", **options | {"jobs": jobs}), Hooks(checkpoints=lambda _: shelf))
        return repr(finished.result.candidates), finished.model.predict(table).tolist()

    shelf = Shelf()
    shelf.room = room
    with pytest.raises(KeyboardInterrupt):
        outcome(shelf, 1)
    shelf.room = None
    return outcome(shelf, 1), outcome(Shelf(), 2)
