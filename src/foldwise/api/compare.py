"""`fw.compare`."""

from dataclasses import replace

from foldwise.api.outcomes import RunComparison, deliver
from foldwise.api.rounds import round_of
from foldwise.core.options.compare import CompareOptions
from foldwise.core.options.signatures import taking
from foldwise.core.results.rounds import CompareResult
from foldwise.workflows.compare import run_compare


@taking(CompareOptions)
def compare(options: CompareOptions) -> RunComparison:
    """Say what changed between two runs, and whether either is really ahead on the out-of-fold rows that they share.

    >>> import numpy as np, foldwise as fw
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    >>> table, quick = {"a": a, "b": b, "y": a * b + noise}, {"models": "linear", "diagnose": False}
    >>> first = fw.select(table, "y", **quick)
    >>> compare(first, fw.select(table, "y", derive="ab=a*b", split_from=first, **quick)).verdict
    'better'
    """

    def work() -> CompareResult:
        first, second = round_of(options.first, "first"), round_of(options.second, "second")
        if first.name == second.name:
            first, second = replace(first, name="first"), replace(second, name="second")
        return run_compare(first, second, options)

    return deliver(RunComparison, work, [], options.out, overwrite=options.overwrite)
