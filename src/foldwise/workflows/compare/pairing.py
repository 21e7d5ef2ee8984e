"""Two runs' out-of-fold predictions, row beside row."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.options.values import is_cost_table
from foldwise.core.results.rounds import MatchedBy
from foldwise.core.words import listing, say
from foldwise.data.cells.labels import positions
from foldwise.metrics.decisions import costs_of, grades_of
from foldwise.metrics.registry import Metric
from foldwise.metrics.sample import GROUP_WEIGHTINGS, Form, Sample
from foldwise.models.calibration import CalibrationCurve
from foldwise.workflows.select.rounds import Round

LEAST_ROWS = 2


@dataclass(frozen=True)
class Pairs:
    """`frames` hold each run's predictions for the same rows, repeat by repeat, with their `place` in its ledger.

    `shared` rows are in both runs, on any side. `relabelled` of them differ in their target, and are not paired.
    """

    rounds: tuple[Round, Round]
    frames: tuple[pl.DataFrame, pl.DataFrame]
    matched_by: MatchedBy
    shared: int
    relabelled: int

    @classmethod
    def of(cls, first: Round, second: Round) -> "Pairs":
        first.refuse_other_target(second.result.target, second.result.classes)
        if (positions(first.result.classes, second.result.classes) < 0).any():
            facts = {"first": listing(first.result.classes), "second": listing(second.result.classes)}
            raise InputError(say("compare.other_labels", **facts))
        keyed = first.ledger.has("key") and second.ledger.has("key")
        keys = (first.ledger["key"], second.ledger["key"]) if keyed else None
        found, alike = first.paired(second.ledger, keys, second.result.run.data_hash)
        partner = found.place.copy()
        partner[np.flatnonzero(found.known)[~alike]] = -1
        before, after = _validated(first), _validated(second)
        asked = pl.DataFrame({"place": partner[after["place"].to_numpy()], "turn": after["turn"]}).with_row_index("b")
        both = before.select("place", "turn").with_row_index("a").join(asked, on=["place", "turn"]).sort("a")
        if both["place"].n_unique() < LEAST_ROWS:
            raise InputError(say("compare.none_validated", first=first.name, second=second.name))
        return cls((first, second), (before[both["a"]], after[both["b"]]), found.by, len(alike), int((~alike).sum()))

    @property
    def rows(self) -> Ints:
        """A number for each pair's row, which its repeats share."""
        return self.frames[0]["place"].to_numpy()

    @property
    def same_folds(self) -> bool:
        """Whether rows that one run validated together, the other did too."""
        folds = pl.DataFrame({"turn": self.frames[0]["turn"], "a": self.frames[0]["fold"], "b": self.frames[1]["fold"]})
        return folds.n_unique() == folds.n_unique(["turn", "a"]) == folds.n_unique(["turn", "b"])

    def noted(self, name: str) -> Any:
        """The rows' `group`, `group_weight` or `time`, from the first run that has it."""
        for each, frame in zip(self.rounds, self.frames, strict=True):
            if each.ledger.has(name):
                return each.ledger[name][frame["place"].to_numpy()]
        return None

    def samples(self, metric: Metric) -> tuple[Sample, Sample] | None:
        """Both runs' predictions in the form that the metric reads, under one set of weights, if both have it."""
        result, options = self.rounds[0].result, self.rounds[0].result.run.options
        cost, order = self._option("cost", is_cost_table), self._option("classes", bool)
        weighting = options.get("group_weight") if options.get("group_weight") in GROUP_WEIGHTINGS else None
        shares = self.noted("group_weight")
        group = None if (group := self.noted("group")) is None else group.astype(np.int64)
        samples = []
        for side in (0, 1):
            if (given := self._prediction(side, metric)) is None:
                return None
            sample = Sample(
                result.task,
                self._truth,
                given[0],
                self._weight,
                group,
                weighting or ("rows" if shares is None else shares),
                beta=options.get("beta", 1.0),
                n_features=len(result.model.features),
                grades=grades_of(self.labels, order),
                costs=costs_of(self.labels, cost),
                form=given[1],
                n_classes=len(result.classes) or None,
            )
            if metric.obstacle(sample):
                return None
            samples.append(sample)
        return samples[0], samples[1]

    @property
    def labels(self) -> list[str]:
        """The first run's classes in the order of their codes, which puts the positive one last."""
        result = self.rounds[0].result
        return sorted(result.classes, key=lambda label: label == result.positive)

    @property
    def values(self) -> list[Any]:
        """The `labels` as a user's function most likely knows them. A run holds them as text."""
        if set(self.labels) == {"true", "false"}:
            return [label == "true" for label in self.labels]
        are_whole = all(re.fullmatch(r"0|-?[1-9][0-9]*", label) for label in self.labels)
        return [int(label) if are_whole else label for label in self.labels]

    def _option(self, name: str, counts: Callable[[Any], bool]) -> Any:
        """The first run's, or else the second's."""
        return next(filter(counts, (run.result.run.options.get(name) for run in self.rounds)), None)

    @cached_property
    def _truth(self) -> Floats:
        return self._coded(self.frames[0]["actual"])

    @cached_property
    def _weight(self) -> Floats | None:
        """The first run's weights, or else the second's, and under any base rate the positives have that share."""
        weight = next((frame["weight"].to_numpy() for frame in self.frames if "weight" in frame.columns), None)
        if self._base_rate is None or not 0 < (share := np.average(self._truth, weights=weight)) < 1:
            return weight
        factor = np.where(self._truth == 1, self._base_rate / share, (1 - self._base_rate) / (1 - share))
        return factor if weight is None else factor * weight

    @cached_property
    def _base_rate(self) -> float | None:
        return self._own_base_rate(0) or self._own_base_rate(1)

    def _own_base_rate(self, side: int) -> float | None:
        """Of the first run's positive class."""
        result = self.rounds[side].result
        if (rate := result.run.options.get("base_rate")) is None:
            return None
        return float(rate if positions([str(result.positive)], self.labels)[0] == 1 else 1 - rate)

    def _at_base_rate(self, side: int, probability: Floats) -> Floats:
        """A run whose probabilities are for another share of positives would lose for that alone."""
        frame = self.frames[side]
        weight = frame["weight"].to_numpy() if "weight" in frame.columns else None
        own = self._own_base_rate(side) or float(np.average(self._truth, weights=weight))
        if self._base_rate is None or own in (0, 1, self._base_rate):
            return probability
        return CalibrationCurve().moved(own, self._base_rate)(probability)

    def _coded(self, cells: pl.Series) -> Floats:
        if not self.labels:
            return cells.to_numpy()
        names = cells.unique().to_list()
        return cells.replace_strict(names, positions(names, self.labels).tolist()).to_numpy().astype(np.float64)

    def _prediction(self, side: int, metric: Metric) -> tuple[Floats, Form] | None:
        frame, result = self.frames[side], self.rounds[side].result
        if not self.labels or metric.needs == "labels":
            return self._coded(frame["prediction"]), "labels" if self.labels else "values"
        own = [result.classes[at] for at in positions(self.labels, result.classes)]
        if f"probability_{own[0]}" in frame.columns:
            shares = frame.select([frame[f"probability_{label}"] for label in own]).to_numpy()
            shares = self._at_base_rate(side, shares[:, 1]) if result.task.has_positive else shares
            return np.ascontiguousarray(shares), "probabilities"
        if (margin := f"margin_{result.positive}") in frame.columns:
            return frame[margin].to_numpy() * (1 if result.positive == own[1] else -1), "scores"
        return None


def _validated(run: Round) -> pl.DataFrame:
    frame = run.predictions.filter(split="validation")
    frame = frame.drop(frame.columns[: frame.get_column_index("row")])  # The user's key may have any name.
    return frame.with_columns(place=run.ledger.places(frame), turn=pl.int_range(pl.len()).over("row"))
