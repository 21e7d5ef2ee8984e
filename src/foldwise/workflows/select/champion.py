"""Today's model beside the chosen one, on the test rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from foldwise.core.arrays import Ints
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.results.common import Comparison
from foldwise.core.results.scores import Scores
from foldwise.core.words import listing, say
from foldwise.data.intake.target import Target
from foldwise.data.table import Table
from foldwise.metrics.inference import adjusted, compare
from foldwise.metrics.ranking.whole_scores import scores_in
from foldwise.metrics.registry import METRICS, Metric
from foldwise.metrics.sample import Sample


@dataclass(frozen=True)
class Champion:
    """A column of the test `table`. If `is_reversed`, its low scores are the positive class."""

    table: Table
    column: str
    target: Target
    is_reversed: bool

    def meet(
        self,
        name: str,
        ours: Sample,
        classes: list[str],
        metric: Metric,
        scored: Callable[[str, Sample], tuple[Scores, list[Finding]]],
        seed: int,
    ) -> tuple[Scores, list[Comparison], list[Finding]]:
        """Its scores, the comparisons with the model `name`, and what was noticed."""
        rival, known = self._sample(ours, classes)
        # Its calibration and the like are no fault of our model's.
        scores, remarks = scored(self.column, rival)
        findings = []
        if left := len(ours) - len(rival):
            message = say("select.dropped.no_champion", rows=left, column=self.column)
            evidence = {"rows": left, "cause": "no_champion"}
            findings.append(Finding("rows_dropped", "flagged", self.column, message, evidence))

        def compared(other: Sample) -> list[Comparison]:
            metrics = _shared_metrics(metric, other)
            return adjusted([compare(m, name, ours.take(known), self.column, other, seed) for m in metrics], metrics)

        comparisons, auc = compared(rival), scores.metrics.get("auc")
        if auc is not None and auc.value < 0.5 and rival.form != "labels":
            # The direction is never guessed, so no lead is claimed that rests on it.
            is_clear = any(each.code == "reversed_score" and each.status == "flagged" for each in remarks)
            turned = replace(rival, lower_is_positive=not self.is_reversed)
            if is_clear or [each.leader for each in compared(turned)] != [each.leader for each in comparisons]:
                key = "traps.champion_not_reversed" if self.is_reversed else "traps.champion_reversed"
                message, facts = say(key, column=self.column, auc=auc.value), {"auc": auc.value, "high": auc.high}
                return scores, [], [*findings, Finding("reversed_score", "flagged", self.column, message, facts)]
        return scores, comparisons, findings

    def _sample(self, ours: Sample, classes: list[str]) -> tuple[Sample, Ints]:
        """Its values, scores of the positive class, or labels, and the test rows that have one."""
        table, column = self.table, self.column
        if self.is_reversed and not (ours.task.has_positive and table.is_numeric(column)):
            raise InputError(say("traps.reversed_needs_scores", column=column))
        as_labels = bool(classes) and not self.is_reversed and self._holds_labels()
        if not as_labels:
            values = scores_in(table.column(column)) if classes else table.numbers(column)
        else:
            labels = table.labels(column)
            values = replace(self.target, classes=tuple(classes)).coded(labels)
            if len(unknown := np.flatnonzero(values < 0)):
                facts = {"label": labels.names[labels.codes[unknown[0]]], "place": table.place(unknown[0])}
                raise InputError(say("select.champion_label", column=column, classes=listing(classes), **facts))
        known = np.flatnonzero(~np.isnan(values))
        if not len(known):
            raise InputError(say("select.champion_empty", column=column))
        rival = replace(
            ours, prediction=values, decided=None, form="labels" if as_labels else None, n_classes=len(classes) or None
        )
        rival = replace(rival.take(known), lower_is_positive=self.is_reversed)
        # Our cut-off was tuned for our probabilities. It is cut at one half, if it gives probabilities at all.
        return replace(rival, threshold=0.5 if rival.prediction_form() != "scores" else np.nan), known

    def _holds_labels(self) -> bool:
        """Numbers are scores, unless they are the two classes' labels, whose order says nothing of the positive one."""
        if self.target.positive is None or not self.table.is_numeric(self.column):
            return True
        codes = self.target.coded(self.table.labels(self.column))
        return not (codes < 0).any() and not np.array_equal(codes, self.table.numbers(self.column), equal_nan=True)


def _shared_metrics(chosen_by: Metric, rival: Sample) -> list[Metric]:
    """The selection metric, and for classes one that suits whatever today's model gives."""
    usual = {"values": [], "labels": ["accuracy"]}.get(rival.prediction_form(), ["auc"])
    metrics = [chosen_by, *(METRICS[name] for name in usual if name != chosen_by.name)]
    return [metric for metric in metrics if not metric.obstacle(rival)]
