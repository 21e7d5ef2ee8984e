"""Encoding, predictor and cut-off: all that a saved model is."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldwise.core.arrays import Floats, Ints
from foldwise.core.decisions import decided_classes
from foldwise.core.errors import InputError
from foldwise.core.words import quoted, say
from foldwise.data.one_row import RowReader
from foldwise.data.schema import Schema
from foldwise.models.contributions.background import Background
from foldwise.models.predictor import Part, Predictor
from foldwise.models.profile import Profile
from foldwise.models.ranges.bounds import ErrorBounds
from foldwise.models.reference import TrainingReference
from foldwise.models.seen import SeenRows
from foldwise.models.user.feeds import layouts_in
from foldwise.models.user.margins import unsquashed


@dataclass(frozen=True)
class Pipeline(Part, kind="pipeline"):
    """`classes` are the labels as typed, and `labels` the same as the user's own values; a regression has none.

    In a binary task, `positive` is a place among the classes, and is predicted from `threshold` up.
    Among more classes, any `costs` (the truth in rows) give a row the class of least expected cost.
    A run of format 1 has no `profile` or `background` of its training rows, nor hashes of those that it has `seen`.
    """

    schema: Schema
    predictor: Predictor
    classes: tuple[str, ...] = ()
    labels: tuple[Any, ...] = ()
    positive: int | None = None
    threshold: float | None = None
    profile: Profile | None = None
    seen: tuple[SeenRows, ...] = ()
    costs: Floats | None = None
    background: Background | None = None
    ranges: ErrorBounds | None = None
    reference: TrainingReference | None = None

    def __post_init__(self) -> None:
        if (read := self.predictor.features_read()) is not None:
            spare = tuple(feature.name for j, feature in enumerate(self.schema.features) if j not in read)
            object.__setattr__(self, "schema", replace(self.schema, spare=spare))

    def check(self) -> None:
        """Raise unless the parts fit together."""
        for each in self.schema.derived:
            try:
                each.checked_kind()
            except InputError as error:
                raise InputError(say("derive.in_saved_model", name=quoted(each.name), cause=error.args[0])) from None
        expected = (1, len(self.classes)) if len(self.classes) > 2 else (1,)
        with suppress(InputError):  # A user's estimator may refuse a row of zeros, as one that takes logarithms does.
            if self.predictor.predict(np.zeros((1, len(self.schema.features)))).shape != expected:
                raise ValueError("the predictor does not match the classes")
        if self.profile is not None and len(self.profile.missing) != len(self.schema.features):
            raise ValueError("the profile does not match the features")
        if self.reference is not None and len(self.reference.totals) != len(self.schema.features) + 1:
            raise ValueError("the reference does not match the features")
        if self.costs is not None and self.costs.shape != (len(self.classes),) * 2:
            raise ValueError("the costs do not match the classes")
        if self.ranges is not None and any(each.column >= len(self.schema.features) for each in self.ranges.factors):
            raise ValueError("the ranges do not match the features")
        if len(self.labels) != len(self.classes):
            raise ValueError("the labels do not match the classes")
        if len(self.classes) == 2 and (self.positive not in (0, 1) or not isinstance(self.threshold, float | int)):
            raise ValueError("the positive class or the cut-off is missing")

    @cached_property
    def row_reader(self) -> RowReader | None:
        """None where a user's estimator must be given a table of the user's own cells."""
        return None if any(layouts_in(self.predictor)) else RowReader(self.schema)

    @property
    def has_margin(self) -> bool:
        """Whether the predictor's output is the positive class's margin, squashed."""
        return self.positive is not None and self.predictor.gives == "margins"

    @property
    def scores_a_number(self) -> bool:
        """Whether one of `columns` ranks the rows. Otherwise the predicted class is all that there is to watch."""
        return not self.classes or (self.positive is not None and self.predictor.gives != "decisions")

    @property
    def score_name(self) -> str:
        """That of `columns` which is watched for drift."""
        if self.positive is None or not self.scores_a_number:
            return "prediction"
        return f"{'margin' if self.has_margin else 'probability'}_{self.classes[self.positive]}"

    def score(self, prediction: Floats, own: Ints | None = None) -> Floats:
        """That column, with a class as its place."""
        return (
            self.unsquashed(prediction) if self.scores_a_number else self.decisions(prediction, own).astype(np.float64)
        )

    def unsquashed(self, prediction: Floats) -> Floats:
        """The predictor's output on the model's own scale."""
        return unsquashed(prediction) if self.has_margin else prediction

    def ranges_for(self, level: float) -> ErrorBounds:
        """Raises InputError unless the model can give prediction intervals at this level."""
        if self.ranges is None:
            raise InputError(say("ranges.for_numbers" if self.classes else "ranges.not_held"))
        self.ranges.check_level(level)
        return self.ranges

    def probabilities(self, prediction: Floats) -> Floats:
        """The predictor's output with a column for each class, in the order of `classes`."""
        if self.positive is None:
            return prediction
        return np.column_stack([1 - prediction, prediction] if self.positive else [prediction, 1 - prediction])

    def decisions(self, prediction: Floats, own: Ints | None = None) -> Ints:
        """The place of each row's predicted class. `own` is what the predictor's `own_decisions` gave."""
        if own is not None and self.costs is None:
            return own
        if self.positive is None or self.threshold is None:
            return decided_classes(prediction, costs=self.costs)
        return np.where(prediction >= self.threshold, self.positive, 1 - self.positive)

    def columns(self, prediction: Floats, own: Ints | None = None) -> dict[str, NDArray[Any]]:
        """The predictor's output as the columns that `predict` writes."""
        if not self.classes:
            return {"prediction": prediction}
        shares, named = self.probabilities(prediction), {}
        if self.predictor.gives == "estimates":
            named = {f"probability_{name}": shares[:, place] for place, name in enumerate(self.classes)}
        elif self.has_margin:
            named = {f"margin_{self.classes[self.positive or 0]}": unsquashed(prediction)}
        return {"prediction": np.array(self.classes)[self.decisions(prediction, own)], **named}
