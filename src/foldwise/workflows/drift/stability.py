"""From two samples' counts to the index, its band, its p-value and its findings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.findings import Finding
from foldwise.core.results.stability import Stability, StabilityBin
from foldwise.core.words import listing, say
from foldwise.data.cells.spelling import quoted
from foldwise.metrics.population import DEFAULT_BINS, bin_codes, index_terms, quantile_edges
from foldwise.workflows.drift.tallies import Counts

SHIFTED_FROM = 0.1
UNSTABLE_ABOVE = 0.2
# Noise explains a band whose p-value is at least this.
NOISE_LEVEL = 0.05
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


def interval_bins(edges: Floats, dates: bool = False) -> list[Bin]:
    """The bins of `bin_codes`, with ends written just precisely enough to differ.

    >>> [piece.label for piece in interval_bins(np.array([1.5, 20.0]))]
    ['(missing)', '(-inf, 1.5]', '(1.5, 20]', '(20, inf)']
    """
    if dates:
        moments = np.round(edges * SECONDS_A_DAY).astype("datetime64[s]")
        spellings = ([str(m).replace("T", " ") for m in moments.astype(f"datetime64[{unit}]")] for unit in "Dms")
    else:
        spellings = ([_written(edge, digits) for edge in edges.tolist()] for digits in range(LEAST_DIGITS, 18))
    written: list[str] = []
    for written in spellings:
        if len(set(written)) == len(edges):
            break
    lows, highs = ["-inf", *written], [*(f"{end}]" for end in written), "inf)"]
    ends = [math.nan, *edges.tolist(), math.nan]
    return [
        MISSING,
        *(Bin("interval", f"({a}, {b}", *ends[i : i + 2]) for i, (a, b) in enumerate(zip(lows, highs, strict=True))),
    ]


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


def _is_noise(stability: Stability) -> bool:
    return stability.band in ("shifted", "unstable") and stability.p_value >= NOISE_LEVEL


def stability_findings(subject: str, whole: Stability, levels: Mapping[str, Stability]) -> list[Finding]:
    """`empty_bin` and `small_sample`: once for all current rows, and once for the levels of `--by` concerned."""
    findings, column = [], quoted(subject)
    if empty := _empty_bins(whole):
        message = say("drift.empty_bin", column=column, bins=listing(map(quoted, empty), most=4))
        findings.append(Finding("empty_bin", "flagged", subject, message, {"bins": empty[:20], "count": len(empty)}))
    if _is_noise(whole):
        message = say("drift.small_sample", column=column, psi=whole.psi, p_value=whole.p_value)
        evidence = {"psi": whole.psi, "p_value": whole.p_value, "band": whole.band}
        findings.append(Finding("small_sample", "flagged", subject, message, evidence))
    for code, applies in (("empty_bin", _empty_bins), ("small_sample", _is_noise)):
        if concerned := [level for level, stability in levels.items() if applies(stability)]:
            message = say(f"drift.{code}_by", column=column, levels=listing(map(quoted, concerned), most=4))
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
    bins = interval_bins(edges)
    before = Counts.of(bin_codes(reference, edges), reference_weight, len(bins))
    stability = judge(bins, before, Counts.of(bin_codes(current, edges), current_weight, len(bins)))
    return stability, stability_findings(subject, stability, {})
