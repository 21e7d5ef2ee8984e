"""One penalised linear fit, as scikit-learn estimators."""

import warnings
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError, NotConvergedWarning
from foldwise.core.losses import LOSSES, Loss
from foldwise.core.tasks import Task
from foldwise.core.words import listing, say
from foldwise.linear.arguments import check_choice, check_penalty, checked_exposure, checked_target, checked_weight
from foldwise.linear.descent import descend
from foldwise.linear.logistic import log_path
from foldwise.linear.problem import Problem, Solutions
from foldwise.linear.solve import solve

SOLVERS = ("auto", "gd")


class _Linear(BaseEstimator):  # type: ignore[misc]
    _task: Task

    def __init__(
        self,
        alpha: float,
        l1_ratio: float,
        loss: str,
        solver: str,
        standardize: bool,
        learning_rate: float | None,
        max_iter: int | None,
        tol: float | None,
    ) -> None:
        self.alpha, self.l1_ratio, self.loss, self.solver, self.standardize = alpha, l1_ratio, loss, solver, standardize
        self.learning_rate, self.max_iter, self.tol = learning_rate, max_iter, tol

    def _check_settings(self) -> None:
        check_choice("loss", self.loss, [name for name, loss in LOSSES.items() if self._task in loss.tasks])
        check_penalty(self.l1_ratio, self.standardize)
        check_choice("solver", self.solver, SOLVERS)
        if not (isinstance(self.alpha, Real) and 0 <= self.alpha < np.inf):
            raise InputError(say("solver.bad_alpha", value=self.alpha))
        for name, kind in {"learning_rate": Real, "max_iter": Integral, "tol": Real}.items():
            value: Any = getattr(self, name)
            if value is None:
                continue
            if self.solver != "gd":
                raise InputError(say("solver.only_for_gd", name=name))
            if not (isinstance(value, kind) and 0 < float(value) < np.inf):
                raise InputError(
                    say("solver.not_positive" if kind is Real else "solver.not_count", name=name, value=value)
                )

    def _loss(self) -> Loss:
        return LOSSES[self.loss]

    def _problem(
        self,
        X: Floats,
        y: Floats,
        sample_weight: ArrayLike | None,
        n_classes: int = 0,
        exposure: ArrayLike | None = None,
    ) -> Problem:
        weight = checked_weight(sample_weight, "sample_weight", len(y))
        exposures = checked_target(y, exposure, self._loss(), np.full(len(y), True) if weight is None else weight > 0)
        alphas = np.array([self.alpha], dtype=float)
        problem = Problem(X, y, weight, alphas, float(self.l1_ratio), bool(self.standardize), n_classes, exposures)
        return problem if weight is None or weight.all() else problem.take(np.flatnonzero(weight))

    def _solve(self, problem: Problem) -> Solutions:
        self.n_iter_ = 1
        for stale in ("cost_history_", "learning_rate_"):
            self.__dict__.pop(stale, None)
        if self.solver == "gd":
            descent = descend(problem, self._loss(), self.learning_rate, self.max_iter, self.tol)
            self.cost_history_, self.learning_rate_, self.n_iter_ = descent.costs, descent.rate, len(descent.costs) - 1
            solution = descent.solution
        else:
            solution = solve(problem, self._loss())
        if np.isnan(solution.intercepts).all():
            raise InputError(say("linear.out_of_range"))
        self.converged_ = bool(solution.converged[0, 0])
        if not self.converged_:
            warnings.warn(self._why_not_converged(problem), NotConvergedWarning, stacklevel=3)
        return solution

    def _why_not_converged(self, problem: Problem) -> str:
        if problem.n_classes and self.alpha == 0 and log_path(problem, [np.arange(len(problem.y))]).separable[0]:
            return say("solver.separable")
        if self.solver == "auto" and self.alpha == 0 and problem.y.min() == self._loss().least:
            return say("losses.runs_away")
        if self.solver == "gd":
            return say("solver.gd_not_converged", steps=self.n_iter_, rate=self.learning_rate_)
        return say("solver.not_converged", alpha=float(self.alpha))

    def _scores(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "coef_")
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False) @ self.coef_.T + self.intercept_)

    def _by_name(self, coefficients: Floats) -> dict[str, float]:
        names = getattr(self, "feature_names_in_", [f"x{column}" for column in range(len(coefficients))])
        return dict(zip(map(str, names), coefficients.tolist(), strict=True))


class LinearRegressor(RegressorMixin, _Linear):  # type: ignore[misc]
    """Minimises `J + alpha * (l1_ratio * ‖w‖₁ + (1 - l1_ratio) / 2 * ‖w‖₂²)`, and leaves the intercept unpenalised.

    J is the mean absolute or quantile loss, or half the mean squared error or Poisson, gamma or Tweedie deviance. The
    deviances have a log link. `power` (1.5) and `quantile` (0.5) belong to the Tweedie and the quantile loss. With
    `standardize`, the penalty applies to the standardised columns. `coef_`, and `coefficients_` by column name, are on
    the original scale either way.
    `learning_rate`, `max_iter` and `tol` belong to `solver="gd"`, which also leaves a `cost_history_`.

    This `alpha` is that of scikit-learn's `ElasticNet`, `TweedieRegressor` and `QuantileRegressor`. Its `Ridge` needs
    `alpha * n`, and its `LogisticRegression` `C = 1 / (alpha * n)`. `X` must hold finite numbers. A constant column
    gets 0, and of many optima without a penalty the shortest is taken. If the fit is not the optimum, `converged_` is
    False and there is a `NotConvergedWarning`.

    Gradient descent is the textbook method, for teaching and checking. Its default rate, `learning_rate_`, is 1 over
    the largest curvature, and a rate at which the cost rises is refused. `n_iter_` counts its steps.

    >>> model = LinearRegressor(loss="absolute").fit([[0], [1], [2], [3], [4]], [1, 3, 5, 7, 1000])
    >>> round(model.coefficients_["x0"], 6), round(model.intercept_, 6)
    (2.0, 1.0)
    """

    _task = Task.REGRESSION
    # Those in runs of format 1 were saved without these.
    power: float | None = None
    quantile: float | None = None

    def __init__(
        self,
        alpha: float = 0.0,
        *,
        l1_ratio: float = 0.5,
        loss: str = "squared",
        power: float | None = None,
        quantile: float | None = None,
        solver: str = "auto",
        standardize: bool = True,
        learning_rate: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
    ) -> None:
        super().__init__(alpha, l1_ratio, loss, solver, standardize, learning_rate, max_iter, tol)
        self.power, self.quantile = power, quantile

    def _loss(self) -> Loss:
        return super()._loss().given(power=self.power, quantile=self.quantile)

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, exposure: ArrayLike | None = None
    ) -> Self:
        """Fit to these rows. Scaling all weights changes nothing, and weight 0 leaves a row out.

        With an `exposure`, each target is taken as its exposure times a rate, and the model is of the rate.
        """
        self._check_settings()
        rows, target = validate_data(self, X, y, dtype=np.float64, order="C", y_numeric=True)
        solution = self._solve(self._problem(rows, target.astype(float), sample_weight, 0, exposure))
        self.coef_, self.intercept_ = solution.coefficients[0, 0], float(solution.intercepts[0, 0])
        self.coefficients_ = self._by_name(self.coef_)
        return self

    def predict(self, X: ArrayLike, exposure: ArrayLike | None = None) -> Floats:
        """`X @ coef_ + intercept_`, through the loss's link, and times the `exposure` if there is one."""
        rates = LOSSES[self.loss].link.prediction(self._scores(X))
        return rates if exposure is None else rates * checked_exposure(exposure, self._loss(), len(rates))


class LinearClassifier(ClassifierMixin, _Linear):  # type: ignore[misc]
    """Logistic regression, multinomial for more than two classes, with the penalty of `LinearRegressor`.

    J is the mean log loss. For two classes `coef_` has one row, the log-odds of `classes_[1]`, and `coefficients_` maps
    column names to it. For more, both have an entry for each class. The default `alpha` is small but not 0, because
    separable classes have no unpenalised optimum.

    >>> model = LinearClassifier(alpha=0).fit([[0], [0], [0], [1], [1], [1]], list("nnynyy"))
    >>> model.predict_proba([[1]]).round(4)
    array([[0.3333, 0.6667]])
    """

    _task = Task.BINARY

    def __init__(
        self,
        alpha: float = 0.001,
        *,
        l1_ratio: float = 0.5,
        loss: str = "log",
        solver: str = "auto",
        standardize: bool = True,
        learning_rate: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
    ) -> None:
        super().__init__(alpha, l1_ratio, loss, solver, standardize, learning_rate, max_iter, tol)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to these rows. Scaling all weights changes nothing, and weight 0 leaves a row out."""
        self._check_settings()
        rows, labels = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(labels)
        classes, positions = np.unique(labels, return_inverse=True)
        problem = self._problem(rows, positions.astype(float), sample_weight, len(classes))
        if not np.ptp(problem.y):
            raise InputError(say("solver.one_class", label=listing([classes[int(problem.y[0])]])))
        solution = self._solve(problem)
        self.classes_ = classes
        self.coef_ = np.atleast_2d(solution.coefficients[0, 0].T)
        self.intercept_ = np.atleast_1d(solution.intercepts[0, 0])
        named = [self._by_name(row) for row in self.coef_]
        self.coefficients_ = named[0] if len(named) == 1 else dict(zip(classes.tolist(), named, strict=True))
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """The log-odds of `classes_[1]`, or with more classes a score for each."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: ArrayLike) -> Floats:
        """A column for each of `classes_`."""
        scores = self._scores(X)
        return np.asarray(expit(scores * [-1, 1]) if scores.shape[1] == 1 else softmax(scores, axis=1))

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """The logarithm of `predict_proba`, which stays finite where that rounds to 0."""
        scores = self._scores(X)
        return np.asarray(log_softmax(scores * [0, 1] if scores.shape[1] == 1 else scores, axis=1))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The most probable class. Of two, `classes_[1]` from a probability of 0.5."""
        scores = self.decision_function(X)
        return np.asarray(self.classes_[(scores >= 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)])
