"""From two samples' counts to the index, its band, its p-value and its findings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.findings import Finding
from foldwise.core.results.stability import SHIFTED_FROM, UNSTABLE_ABOVE, Stability, StabilityBin, may_be_noise
from foldwise.core.words import listing, say
from foldwise.core.words.names import bin_label, level_label
from foldwise.data.cells.spelling import quoted
from foldwise.metrics.population import DEFAULT_BINS, bin_codes, index_terms, present, quantile_edges, share_one_bin

SECONDS_A_DAY = 86_400
LEAST_DIGITS = 4
SHORT_EDGE = 7


@dataclass(frozen=True)
class Bin:
    """What a bin holds. An open end is NaN."""

    kind: Literal["interval", "level", "missing"]
    label: str
    low: float = math.nan
    high: float = math.nan


MISSING = Bin("missing", "(missing)")


@dataclass(frozen=True)
class Counts:
    """A sample's weight in each bin, its number of rows, the sum of its squared weights, and its numbers' range."""

    bins: Floats
    rows: float
    squares: float
    least: float = math.inf
    greatest: float = -math.inf

    @classmethod
    def of(cls, values: Floats, weight: Floats | None, edges: Floats) -> "Counts":
        """The counts of some numbers between `edges`."""
        bins = np.bincount(bin_codes(values, edges), weight, len(edges) + 2).astype(np.float64)
        counted = present(values, weight)[0]
        extent = float(counted.min(initial=np.inf)), float(counted.max(initial=-np.inf))
        if weight is None:
            return cls(bins, len(values), len(values), *extent)
        return cls(bins, int(np.count_nonzero(weight)), float(np.square(weight).sum()), *extent)

    @property
    def effective_rows(self) -> float:
        """Kish's number of equally weighted rows that would be as informative."""
        return float(self.bins.sum() ** 2 / self.squares)


def interval_bins(edges: Floats, dates: bool = False) -> list[Bin]:
    """The bins of `bin_codes`. Two edges with no float between them hold a single value.

    >>> [piece.label for piece in interval_bins(np.array([1.5, np.nextafter(20, 0), 20]))]
    ['(missing)', '(-inf, 1.5]', '(1.5, 20)', '20', '(20, inf)']
    """
    # Such a pair is shown as one end, which the bin below it leaves out.
    is_open = np.zeros(len(edges), bool)
    is_open[:-1] = np.nextafter(edges[:-1], np.inf) == edges[1:]
    is_open[1:] &= ~is_open[:-1]
    ends = np.where(is_open, np.nextafter(edges, np.inf), edges) + 0.0
    bins, low, written_low = [MISSING], math.nan, "-inf"
    for high, written, leaves_out in zip(ends.tolist(), _written_apart(ends, dates), is_open, strict=True):
        label = written if low == high else f"({written_low}, {written}{')' if leaves_out else ']'}"
        bins.append(Bin("interval", label, low, high))
        low, written_low = high, written
    return [*bins, Bin("interval", f"({written_low}, inf)", low)]


def _written_apart(ends: Floats, dates: bool) -> list[str]:
    """The ends, written just precisely enough to differ."""
    if dates:
        moments = np.round(ends * SECONDS_A_DAY).astype("datetime64[s]")
        spellings = ([str(m).replace("T", " ") for m in moments.astype(f"datetime64[{unit}]")] for unit in "Dms")
    else:
        spellings = ([_written(end, digits) for end in ends.tolist()] for digits in range(LEAST_DIGITS, 18))
    written: list[str] = []
    for written in spellings:
        if len(set(written)) == len(set(ends.tolist())):
            break
    return written


def _written(edge: float, digits: int) -> str:
    """An edge to `digits` significant digits; in full if it is short anyway, as a user's own edges are."""
    short = f"{edge:.10g}"
    if len(short.lstrip("-")) <= SHORT_EDGE and digits < 10:
        return short
    return f"{edge:.0f}" if 10**digits <= abs(edge) < 1e12 else f"{edge:.{digits}g}"


def band_of(index: float) -> Literal["stable", "shifted", "unstable"]:
    """Stable under 0.1, shifted up to and including 0.2, unstable above."""
    return "stable" if index < SHIFTED_FROM else "shifted" if index <= UNSTABLE_ABOVE else "unstable"


def undefined(reason: str) -> Stability:
    """A column that has no index."""
    return Stability(math.nan, None, math.nan, [], reason)


def judge(bins: Sequence[Bin], reference: Counts, current: Counts) -> Stability:
    """The index over the bins that either sample uses. The bin of missing values is given first and shown last."""
    from scipy.special import chdtrc

    if not (reference.rows and current.rows):
        return undefined(say("drift.no_rows"))
    extent = min(reference.least, current.least), max(reference.greatest, current.greatest)
    if share_one_bin(reference.bins, current.bins, *extent):
        return undefined(say("drift.one_bin_reason"))
    used = np.flatnonzero(reference.bins + current.bins)
    used = np.roll(used, -1) if used[0] == 0 else used
    before, after = reference.bins[used], current.bins[used]
    terms, _ = index_terms(before, after, (reference.rows, current.rows))
    index = math.fsum(terms)
    # With no shift, the index is about (1/n + 1/m) times a chi-square.
    noise = 1 / reference.effective_rows + 1 / current.effective_rows
    p_value = float(chdtrc(len(used) - 1, index / noise)) if len(used) > 1 else 1.0
    figures = np.column_stack([before, after, before / before.sum(), after / after.sum(), terms]).tolist()
    pieces = (bins[j] for j in used.tolist())
    shown = [StabilityBin(b.kind, b.label, b.low, b.high, *row) for b, row in zip(pieces, figures, strict=True)]
    return Stability(index, band_of(index), p_value, shown)


def _empty_bins(stability: Stability) -> list[str]:
    return [piece.label for piece in stability.bins if not (piece.reference_count and piece.current_count)]


def _is_blind(stability: Stability) -> bool:
    return stability.reason == say("drift.one_bin_reason")


def stability_findings(subject: str, whole: Stability, levels: Mapping[str, Stability]) -> list[Finding]:
    """What to know of a column's bins: once for all current rows, and once for the levels of `--by` concerned."""
    findings, column = [], quoted(subject)
    if empty := _empty_bins(whole):
        message = say("drift.empty_bin", column=column, bins=listing(map(bin_label, empty), most=4))
        findings.append(Finding("empty_bin", "flagged", subject, message, {"bins": empty[:20], "count": len(empty)}))
    if _is_blind(whole):
        findings.append(Finding("one_bin", "flagged", subject, say("drift.one_bin", column=column)))
    if may_be_noise(whole):
        message = say("drift.small_sample", column=column, psi=whole.psi, p_value=whole.p_value)
        evidence = {"psi": whole.psi, "p_value": whole.p_value, "band": whole.band}
        findings.append(Finding("small_sample", "flagged", subject, message, evidence))
    for code, applies in (("empty_bin", _empty_bins), ("small_sample", may_be_noise), ("one_bin", _is_blind)):
        if concerned := [level for level, stability in levels.items() if applies(stability)]:
            message = say(f"drift.{code}_by", column=column, levels=listing(map(level_label, concerned), most=4))
            findings.append(Finding(code, "flagged", subject, message, {"levels": concerned}))
    return findings


def score_stability(
    reference: Floats,
    current: Floats,
    subject: str,
    reference_weight: Floats | None = None,
    current_weight: Floats | None = None,
) -> tuple[Stability, list[Finding]]:
    """The stability of one column of numbers, at the reference's deciles.

    >>> score_stability(np.arange(100.0), np.arange(100.0), "score")[0].band
    'stable'
    """
    edges = quantile_edges(reference, reference_weight, DEFAULT_BINS)
    before, after = Counts.of(reference, reference_weight, edges), Counts.of(current, current_weight, edges)
    stability = judge(interval_bins(edges), before, after)
    return stability, stability_findings(subject, stability, {})
