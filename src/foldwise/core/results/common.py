"""The parts that every kind of result shares."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from foldwise.core.findings import Finding
from foldwise.core.results.document import plain
from foldwise.core.version import FORMAT, VERSION
from foldwise.core.words import language


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. Where the value or the interval is NaN, `reason` says why.

    A metric's `method` is `delong`, `wilson`, `newcombe`, `newcombe_jackknife`, `jackknife` or `bootstrap`. That of a
    selection's headline is `test`, `bbc` or `nested`.
    """

    value: float
    low: float = math.nan
    high: float = math.nan
    se: float = math.nan
    method: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Comparison:
    """`a` minus `b` in one metric: two fitted `models` on the same rows, or two `algorithms` over the same folds."""

    a: str
    b: str
    metric: str
    question: Literal["models", "algorithms"]
    difference: float
    low: float
    high: float
    p_value: float
    p_adjusted: float
    method: str
    # The name of the one that is better with `p_adjusted` under 5%, if either is.
    leader: str | None = None
    # Why the p-value or the interval is NaN.
    reason: str | None = None


@dataclass(frozen=True)
class Requirement:
    """One `--require` condition, held against one model or column, at one level of `--by`."""

    condition: str
    subject: str
    level: str | None
    value: float
    holds: bool


@dataclass(frozen=True)
class Run:
    """How a result was made. `options` holds what the user gave that can change it, under the Python names."""

    seed: int
    options: dict[str, Any]
    data_hash: str
    version: str = VERSION
    libraries: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Result:
    """What `select`, `evaluate` and `drift` all answer."""

    format: int = FORMAT
    run: Run
    findings: list[Finding]

    def to_dict(self, lang: str | None = None) -> dict[str, Any]:
        """The document that `--json` prints."""
        document: dict[str, Any] = plain(self, lang or language())
        return document
