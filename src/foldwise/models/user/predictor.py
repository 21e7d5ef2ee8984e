"""A user's own scikit-learn estimator as a predictor."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from foldwise.core.arrays import Floats, Ints
from foldwise.core.errors import InputError
from foldwise.core.threads import one_openmp_thread
from foldwise.core.words import say
from foldwise.data.dataset import Inputs
from foldwise.models.predictor import Output, Predictor, among_all_classes
from foldwise.models.user.feeds import Feed
from foldwise.models.user.margins import shortened, squashed
from foldwise.models.user.parts import is_a, library, steps

CUT_OFF_WORDS = ("thresh", "cut")


@dataclass(frozen=True)
class Foreign:
    """Marks an object that is not plain data, and so is stored through skops."""

    estimator: Any


@dataclass(frozen=True)
class UserPredictor(Predictor, kind="user"):
    """`classes` gives, for each of the estimator's `classes_`, its place among our `n_classes`."""

    fitted: Foreign
    feed: Feed
    classes: Ints
    n_classes: int
    # The setting of scikit-learn under which it was fitted.
    transform_output: str = "default"

    @property
    def gives(self) -> Output:
        return output_of(self.fitted.estimator) if self.n_classes else "estimates"

    def predict(self, X: Floats) -> Floats:
        return self.predict_inputs(Inputs(X))

    def predict_inputs(self, inputs: Inputs) -> Floats:
        """Raises InputError where the estimator fails on these rows, which is no fault of ours."""
        rows = self.feed(inputs)
        with _calling(self.transform_output):
            if self.n_classes == 0:
                prediction = np.asarray(self.fitted.estimator.predict(rows), dtype=np.float64)
                targets = prediction.shape[1] if prediction.ndim == 2 else 1
                prediction = prediction.reshape(len(inputs.X) * targets)
            else:
                prediction = among_all_classes(self._class_scores(rows), self.classes, self.n_classes)
        if len(prediction) > len(inputs.X):
            raise InputError(say("outside.many_targets", count=len(prediction) // len(inputs.X)))
        if not np.isfinite(prediction).all():
            raise InputError(say("families.not_finite"))
        return prediction

    def margins(self, inputs: Inputs) -> Floats:
        """The estimator's own margins: the positive class's or, with more than two classes, a column for each."""
        rows = self.feed(inputs)
        with _calling(self.transform_output):
            margin = self._margins(rows)
        margins = np.full((len(margin), self.n_classes), -np.inf)
        margins[:, self.classes] = margin
        return margins[:, 1] if self.n_classes == 2 else margins

    def own_cut_off(self, inputs: Inputs) -> float | None:
        """The prediction from which the estimator itself decides for the positive class, unless that is one half.

        A setting of its own is taken if it explains its decisions on these rows, and else the place where they turn.
        """
        chain = list(_deciding(self.fitted.estimator))
        if self.n_classes != 2 or len(self.classes) != 2 or self.gives == "decisions" or not any(map(_may_cut, chain)):
            return None
        score = self.predict_inputs(inputs)
        with _calling(self.transform_output):
            is_positive = self._decisions(self.feed(inputs))[:, int(self.classes.argmax())] > 0
        low, high = score[~is_positive].max(initial=-np.inf), score[is_positive].min(initial=np.inf)
        for cut in [*self._declared(chain), 0.5]:
            if low < cut <= high:
                return None if cut == 0.5 else cut
        return float((max(low, 0) + min(high, 1)) / 2) if low < high else None

    def own_decisions(self, inputs: Inputs) -> Ints | None:
        if self.n_classes <= 2 or not any(map(_may_cut, _deciding(self.fitted.estimator))):
            return None
        rows = self.feed(inputs)
        with _calling(self.transform_output):
            return np.asarray(self.classes[self._decisions(rows).argmax(axis=1)])

    def _declared(self, chain: list[Any]) -> Iterator[float]:
        for part in chain:
            their_positive = getattr(part, "pos_label", None) if is_a(part, "BaseThresholdClassifier") else None
            known = list(self.fitted.estimator.classes_)
            is_ours = self.classes[known.index(their_positive) if their_positive in known else 1] == 1
            on_margins = self.gives == "margins" or getattr(part, "response_method", "") == "decision_function"
            for name, value in vars(part).items():
                if isinstance(value, Real) and any(word in name.lower() for word in CUT_OFF_WORDS):
                    cut = float(value)
                    cut = float(squashed(cut) if self.gives == "margins" else expit(cut) if on_margins else cut)
                    yield cut if is_ours else float(np.nextafter(1 - cut, 2))

    def _class_scores(self, rows: Any) -> Floats:
        if self.gives == "estimates":
            return np.asarray(self.fitted.estimator.predict_proba(rows), dtype=np.float64)
        if self.gives == "decisions":
            return self._decisions(rows)
        margin = self._margins(rows)
        return squashed(margin) if len(self.classes) == 2 else np.asarray(softmax(shortened(margin), axis=1))

    def _margins(self, rows: Any) -> Floats:
        margin = np.asarray(self.fitted.estimator.decision_function(rows), dtype=np.float64)
        margin = margin.reshape(len(margin), -1)
        return np.hstack([-margin, margin]) if margin.shape[1] == 1 else margin

    def _decisions(self, rows: Any) -> Floats:
        estimator = self.fitted.estimator
        return np.asarray(np.asarray(estimator.predict(rows)).reshape(-1, 1) == estimator.classes_, dtype=np.float64)


def output_of(classifier: Any) -> Output:
    """One-against-one margins, with a column for each pair of classes, are of no use for ranking a class."""
    if hasattr(classifier, "predict_proba"):
        return "estimates"
    by_pairs = any(getattr(part, "decision_function_shape", "") == "ovo" for part in _deciding(classifier))
    many = len(getattr(classifier, "classes_", ())) > 2
    return "margins" if hasattr(classifier, "decision_function") and not (by_pairs and many) else "decisions"


@contextmanager
def _calling(transform_output: str) -> Iterator[None]:
    from sklearn import config_context

    try:
        with one_openmp_thread(), config_context(transform_output=transform_output):
            yield
    except Exception as error:
        raise InputError(say("estimators.cannot_predict", error=f"{type(error).__name__}: {error}")) from error


def _deciding(part: Any) -> Iterator[Any]:
    """A fitted estimator, and each one inside it to which `predict` may be handed on."""
    yield part
    inner = [step for _, step in steps(part)[-1:]]
    inner += [vars(part).get(name) for name in ("best_estimator_", "final_estimator_", "estimator_", "estimator")]
    if (found := next((child for child in inner if hasattr(child, "predict")), None)) is not None:
        yield from _deciding(found)


def _may_cut(part: Any) -> bool:
    return is_a(part, "BaseThresholdClassifier") or library(part) not in ("sklearn", "lightgbm", "xgboost")
