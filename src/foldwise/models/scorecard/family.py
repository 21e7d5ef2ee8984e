"""The scorecard as a candidate."""

from collections.abc import Sequence
from dataclasses import dataclass

from foldwise.core.errors import InputError
from foldwise.core.tasks import Task
from foldwise.core.words import quoted, say
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.models.family import Family, Tier, declared
from foldwise.models.grid import FamilyOptions, Grid, Setting
from foldwise.models.predictor import Predictor
from foldwise.models.scorecard.fitting import CardRules, fit_card
from foldwise.models.scorecard.predictor import Scale

# The formula for the cost: of a column's search for bins, of a cell, and of a cell's part in each term's curvature.
COLUMN_SECONDS, CELL_SECONDS, CURVATURE_SECONDS = 1.5e-3, 2e-7, 3e-10


@dataclass(frozen=True)
class ScorecardGrid(Grid):
    """One setting: a card follows fixed rules, which a validator can read."""

    rules: CardRules

    always_finishes = True
    stays_additive = True

    def fit(self, data: Dataset, setting: int) -> Predictor:
        return fit_card(data, self.rules).card

    def seconds(self, rows: int, data: Dataset) -> float:
        width = len(data.schema.features)
        return width * (COLUMN_SECONDS + rows * (CELL_SECONDS + width * CURVATURE_SECONDS))


@declared
class ScorecardFamily(Family):
    """A credit scorecard: each column is cut into bins, and each bin is worth whole points.

    It is a logistic regression on the bins' weights of evidence, without weak, collinear or wrongly signed columns.
    """

    name = "scorecard"
    tier = Tier.LINEAR
    turn = 25
    tasks = (Task.BINARY,)
    options = ("loss", "points", "edges", "special")
    by_default = False
    monotone = True
    fixed_rules = True

    def grids(self, data: Dataset, folds: Folds, options: FamilyOptions) -> Sequence[Grid]:
        kinds = {feature.name: feature.kind for feature in data.schema.features}
        for flag, given in (("--edges", options.edges), ("--special", options.special)):
            for name in given:
                if (kind := kinds.get(name, "absent")) != "number":
                    raise InputError(say(f"scorecard.unfit.{kind}", flag=flag, column=quoted(name)))
        if not {"number", "category"} & {*kinds.values()}:
            raise InputError(say("scorecard.nothing_to_bin"))
        rules = CardRules(Scale(*options.points or ()), options.edges, options.special)
        return [ScorecardGrid(self.name, "", (Setting(self.name, {}),), rules)]
