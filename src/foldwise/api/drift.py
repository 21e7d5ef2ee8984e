"""`fw.drift`."""

from foldwise.api.outcomes import Drift, deliver
from foldwise.core.options.signatures import taking
from foldwise.workflows.drift import DriftOptions, run_drift


@taking(DriftOptions)
def drift(options: DriftOptions) -> Drift:
    """Measure how far each column has moved from a reference sample, by its population stability index.

    >>> drift({"age": list(range(1000))}, {"age": list(range(500, 1500))}).columns["age"].band
    'unstable'
    """
    return deliver(Drift, lambda: run_drift(options), [options.reference, options.current], options.out)
