"""Fitted models as plain values."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from foldwise.core.arrays import Bools, Floats, Ints
from foldwise.data.dataset import Inputs
from foldwise.data.schema import Schema

# What a predictor's numbers are: `estimates` of a value or of probabilities, squashed `margins`, or bare `decisions`.
Output = Literal["estimates", "margins", "decisions"]


class Part:
    """A frozen dataclass that can be saved. Its fields are arrays, JSON scalars, other parts, or tuples of these.

    `class Trees(Part, kind="trees")` is saved under that kind and its field names, which are part of the run format.
    A part that is loaded may be damaged, so `__post_init__` raises ValueError where its arrays disagree.
    """

    kinds: ClassVar[dict[str, type["Part"]]] = {}
    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            if (other := Part.kinds.get(kind, cls)).__qualname__ != cls.__qualname__:
                raise TypeError(f"{other.__qualname__} is already saved as {kind!r}, and its runs would open wrongly.")
            cls.kind = kind
            Part.kinds[kind] = cls

    @classmethod
    def from_saved(cls, fields: dict[str, Any]) -> "Part":
        """The part with these saved fields. A kind whose fields have changed translates an earlier format's here."""
        return cls(**fields)


@dataclass(frozen=True)
class Coefficients:
    """On the original scale. `values` is columns long, or columns by classes; `intercept` a number, or classes long.

    Given encoded rows, `support` counts for each name those in which its term is neither 0 nor missing.
    """

    names: list[str]
    values: Floats
    intercept: Any
    support: Callable[[Floats], Ints] | None = None


def holds_a_value(values: Floats) -> Bools:
    """The cells that are neither 0 nor missing."""
    return np.asarray(np.abs(values) > 0)


class Predictor(Part, ABC):
    """Predicts from rows as a schema encodes them."""

    @abstractmethod
    def predict(self, X: Floats) -> Floats:
        """A value or the positive class's probability for each row; with more classes, a column for each."""

    @property
    def gives(self) -> Output:
        return "estimates"

    def own_cut_off(self, inputs: Inputs) -> float | None:
        """The cut-off that came with the model, if any. `inputs` are the rows that it was fitted to."""
        return None

    def own_decisions(self, inputs: Inputs) -> Ints | None:
        """Each row's class among more than two, from a model that need not pick the likeliest."""
        return None

    def predict_inputs(self, inputs: Inputs) -> Floats:
        """The same, for rows that are at hand as the user gave them too. Encoding loses what their estimator reads."""
        return self.predict(inputs.X)

    def features_read(self) -> set[int] | None:
        """The places of the only features that it looks at, if it has set any aside for good."""
        return None

    def coefficients(self, schema: Schema) -> Coefficients | None:
        """The model's coefficients, if it has any that a person could read."""
        return None


def among_all_classes(shares: Floats, classes: Ints, n_classes: int) -> Floats:
    """Probabilities of `classes`, the ones that were fitted, in the form that `Predictor.predict` gives."""
    full = np.zeros((len(shares), n_classes))
    full[:, classes] = shares
    return full[:, 1].copy() if n_classes == 2 else full
