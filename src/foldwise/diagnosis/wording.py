"""Metrics and numbers as the sentences of a diagnosis give them."""

from collections.abc import Mapping
from typing import Any

from foldwise.core.results.diagnosis import Slice
from foldwise.core.words import Text, say
from foldwise.core.words.names import model_label, parameter_label
from foldwise.metrics.registry import loss_label, metric_label

LEAST_SHOWN_P = 0.001


def worded(key: str, facts: Mapping[str, Any]) -> Text:
    """A sentence from facts that are kept as evidence too: the metric by its name for readers, and scores rounded.

    >>> worded("baseline_used", {"metric": "log_loss", "baseline": 105044.0})
    'Verdicts are held against your baseline, log loss 105,000.'
    """
    return say(f"diagnosis.{key}", **shown_facts(facts))


def shown_facts(facts: Mapping[str, Any]) -> dict[str, Any]:
    """Facts as a sentence gives them. A share stays a number, which the catalogue writes as a percentage."""
    return {name: _shown(name, fact) for name, fact in facts.items()}


def described(segment: Slice, row_loss: str | None) -> Text:
    """What is wrong in a segment, in the table's own names and units."""
    facts = {"rule": segment.rule, "rows": segment.rows, "row_loss": row_loss, "label": segment.label}
    if segment.kind != "biased":
        return worded("segment.noisy", facts | {"loss": segment.loss, "expected": segment.expected_loss})
    if segment.side:
        return worded(f"segment.score_{segment.side}", facts)
    side = "high" if segment.bias > 0 else "low"
    if segment.label is None:
        return worded(f"segment.value_{side}", facts | {"bias": float(f"{abs(segment.bias):.3g}")})
    return worded(f"segment.chance_{side}", facts | {"points": float(f"{100 * abs(segment.bias):.2g}")})


def _shown(name: str, fact: Any) -> Any:
    if name == "metric":
        return metric_label(fact)
    if name == "row_loss":
        return loss_label(fact)
    if name in ("best", "probe", "family") and isinstance(fact, str):
        return model_label(fact)
    if name == "parameter":
        return parameter_label(fact)
    if name == "p_value":
        return f"p < {LEAST_SHOWN_P}" if fact < LEAST_SHOWN_P else f"p = {fact:.2g}"
    return f"{float(f'{fact:.4g}'):,.12g}" if isinstance(fact, float) and not name.endswith("_share") else fact
