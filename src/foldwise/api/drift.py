"""`fw.drift`."""

from dataclasses import dataclass

from foldwise.api.outcomes import Drift, deliver
from foldwise.api.verbs import Delivery, verb
from foldwise.store.files import Location
from foldwise.workflows.drift import DriftOptions, run_drift


@dataclass(frozen=True)
class _Arguments(Delivery, DriftOptions):
    pass


@verb(DriftOptions, _Arguments)
def drift(options: DriftOptions, out: Location | None) -> Drift:
    """Measure how far each column has moved from a reference sample, by its population stability index.

    >>> drift({"age": list(range(1000))}, {"age": list(range(500, 1500))}).columns["age"].band
    'unstable'
    """
    return deliver(Drift, lambda: run_drift(options), [options.reference, options.current], out)
