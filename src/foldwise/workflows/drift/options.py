"""This has moved to `foldwise.core.options.drift`."""

from foldwise.core.options import drift
from foldwise.core.options.values import names
from foldwise.data.reader import Reading


class DriftOptions(drift.DriftOptions):
    @property
    def reading(self) -> Reading:
        return Reading(self.encoding, self.sheet, names(self.na))
