"""Large tables get their gradients from a kernel, and small ones from NumPy. Here the kernel gets small ones too."""

import numpy as np
import pytest

from foldwise.core.losses import Gamma, Poisson, Tweedie
from foldwise.linear import cv_path, likelihood
from foldwise.linear.likelihood import ClassLikelihood, DevianceLikelihood, SmoothLikelihood

ROWS, WIDTH = 301, 7


@pytest.fixture
def both_ways(monkeypatch):
    def answers(work):
        plain = work()
        monkeypatch.setattr(likelihood, "KERNEL_ROWS", 0)
        return plain, work()

    return answers


def rows_of(fits, scores):
    """What every likelihood is made of, and points that leave one column unused."""
    rng = np.random.default_rng(fits)
    weight, trains = rng.random(ROWS), rng.random((fits, ROWS)) < 0.8
    points = rng.normal(size=(fits, scores, WIDTH)) * (np.arange(WIDTH) != 2)
    return (np.c_[np.ones(ROWS), rng.normal(size=(ROWS, WIDTH - 1))], weight, trains, trains @ weight), points


# The kernel has a way for one score, and takes more in panels of twelve.
@pytest.mark.parametrize("fits", [1, 2, 5, 13])
@pytest.mark.parametrize(("classes", "size"), [(2, 0), (2, 1), (2, 1000), (5, 1), (5, 1000)])
def test_the_log_loss_is_numpys(both_ways, classes, size, fits):
    scores = 1 if classes == 2 else classes
    parts, points = rows_of(fits, scores)
    costs = ClassLikelihood(*parts, np.arange(ROWS) % float(classes), scores)
    plain, compiled = both_ways(lambda: costs.evaluate([*range(fits)][::-1], size * points))
    np.testing.assert_allclose(compiled[0], plain[0], rtol=1e-13)
    np.testing.assert_allclose(compiled[1], plain[1], atol=1e-13)


@pytest.mark.parametrize("fits", [1, 5])
@pytest.mark.parametrize("loss", [Poisson(), Gamma(), Tweedie(1.3)], ids=str)
def test_a_deviance_is_numpys(both_ways, loss, fits):
    parts, points = rows_of(fits, 1)
    smooth = SmoothLikelihood(*parts, loss, 1.0 + np.arange(ROWS) % 9)
    plain, compiled = both_ways(
        lambda: DevianceLikelihood.of(smooth, loss, 0 * points).evaluate([*range(fits)], points / 2)
    )
    np.testing.assert_allclose(compiled[0], plain[0], rtol=1e-12)
    np.testing.assert_allclose(compiled[1], plain[1], rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize(("loss", "levels"), [("log", 2), ("log", 3), ("poisson", 8)])
def test_a_whole_path_is_numpys(both_ways, loss, levels):
    X = rows_of(1, 1)[0][0][:, 1:]
    y = np.argsort(np.argsort(X[:, 0] + np.random.default_rng(9).normal(size=ROWS))) * levels // ROWS
    plain, compiled = both_ways(lambda: cv_path(X, y, loss=loss, l1_ratio=1, alphas=[0.1, 0.01, 0.001], cv=3))
    np.testing.assert_allclose(compiled.folds, plain.folds, rtol=1e-6)
