"""A new family is one class, and every layer then knows it."""

from dataclasses import dataclass

import numpy as np
import pytest

import foldwise as fw
from foldwise.core.losses import SQUARED
from foldwise.core.tasks import Task
from foldwise.models import family
from foldwise.models.family import Family, Tier, declared
from foldwise.models.grid import Grid, Setting
from foldwise.models.predictor import Part, Predictor


@pytest.fixture
def steps(monkeypatch):
    """The mean target in equal steps of the first column, with twice the steps for as long as that helps."""
    monkeypatch.setattr(family, "DECLARED", family.families())
    monkeypatch.setattr(Part, "kinds", dict(Part.kinds))

    @dataclass(frozen=True)
    class Steps(Predictor, kind="steps"):
        means: np.ndarray

        def predict(self, X):
            return self.means[(X[:, 0] * len(self.means)).astype(int)]

    @dataclass(frozen=True)
    class StepsGrid(Grid):
        @classmethod
        def of(cls, count):
            return cls("steps", "count", (Setting(f"steps(count={count})", {"count": count}, (count,)),))

        def fit(self, data, setting):
            step = (data.X[:, 0] * self.settings[setting].params["count"]).astype(int)
            return Steps(np.bincount(step, data.y) / np.bincount(step))

        def seconds(self, rows, data):
            return 1e-8 * rows

    @declared
    class StepsFamily(Family):
        name = "steps"
        tier = Tier.CURVED
        tasks = (Task.REGRESSION,)

        def minimises(self, loss):
            return loss == SQUARED

        def grids(self, data, folds, options):
            return [StepsGrid.of(1)]

        def further(self, tried, data, folds, options):
            return [StepsGrid.of(2 * tried[0].grid.settings[0].params["count"])]


def staircase():
    rng = np.random.default_rng(0)
    x = rng.random((400, 1))
    return x, np.array([0.0, 1, 5, 2])[(4 * x[:, 0]).astype(int)] + rng.normal(scale=0.1, size=400)


@pytest.mark.usefixtures("steps")
def test_a_new_family_is_searched_chosen_saved_and_loaded(tmp_path):
    study = fw.select(*staircase(), models="ridge,steps", jobs=1)
    assert [c.params["count"] for c in study.candidates if c.family == "steps"] == [1, 2, 4, 8]
    assert study.chosen.name == "steps(count=4)"
    study.save(tmp_path / "run")
    middles = np.array([[0.1], [0.4], [0.6], [0.9]])
    assert fw.load(tmp_path / "run").model.predict(middles) == pytest.approx([0, 1, 5, 2], abs=0.05)


@pytest.mark.usefixtures("steps")
def test_a_family_is_refused_for_a_task_loss_or_option_that_it_lacks():
    x, y = staircase()
    for target, options in [(y > 1, {}), (y, {"loss": "absolute"})]:
        with pytest.raises(fw.InputError, match="steps cannot be fitted"):
            fw.select(x, target, models="steps", **options)
    with pytest.raises(fw.InputError, match="--degree"):
        fw.select(x, y, models="steps", degree=2)


def test_an_unknown_family_is_refused_with_the_known_ones():
    with pytest.raises(fw.InputError, match=r'no family "rigde".*"ridge"'):
        fw.select(*staircase(), models="rigde")


def test_two_parts_cannot_share_a_kind():
    from foldwise.models.simple import Constant

    with pytest.raises(TypeError, match="Constant is already saved"):
        type("Other", (Constant,), {}, kind=Constant.kind)
