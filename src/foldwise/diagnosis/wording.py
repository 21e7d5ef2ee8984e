"""Metrics and numbers as the sentences of a diagnosis give them."""

from collections.abc import Mapping
from typing import Any

from foldwise.core.words import Text, say
from foldwise.metrics.registry import loss_label, metric_label

# The catalogue writes these as percentages.
SHARES = ("could_remove", "error_share")
LEAST_SHOWN_P = 0.001


def worded(key: str, facts: Mapping[str, Any]) -> Text:
    """A sentence from facts that are kept as evidence too: the metric by its name for readers, and scores rounded.

    >>> worded("baseline_used", {"metric": "log_loss", "baseline": 105044.0})
    'Verdicts are held against your baseline, log loss 105,000.'
    """
    return say(f"diagnosis.{key}", **{name: _shown(name, fact) for name, fact in facts.items()})


def _shown(name: str, fact: Any) -> Any:
    if name == "metric":
        return metric_label(fact)
    if name == "row_loss":
        return loss_label(fact)
    if name == "p_value":
        return f"p < {LEAST_SHOWN_P}" if fact < LEAST_SHOWN_P else f"p = {fact:.2g}"
    return f"{float(f'{fact:.4g}'):,.12g}" if isinstance(fact, float) and name not in SHARES else fact
