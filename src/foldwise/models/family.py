"""A family of models as a value, and the catalogue of families.

A family is a class in `models/NAME/family.py`, marked `@declared`. Nothing else needs to know of it.
"""

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TypeVar

import foldwise.models
from foldwise.core.errors import InputError
from foldwise.core.losses import Loss
from foldwise.core.results.selection import BLEND_NAME
from foldwise.core.tasks import Task
from foldwise.core.words import listing, say
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.models.grid import FamilyOptions, Grid


class Tier(IntEnum):
    """The order of simplicity. No penalty is less simple than any penalty."""

    PENALISED = 0
    LINEAR = 1
    CURVED = 2
    TREES = 3
    NETWORK = 4
    USERS = 5
    BLEND = 6


@dataclass(frozen=True)
class Tried:
    """One setting that was cross-validated, and its `cv` as a loss: infinite if it failed or was dropped."""

    grid: Grid
    setting: int
    loss: float


class Family:
    """What is to be tried of one kind of model, and what the layers above need to know of it."""

    name: str
    tier: Tier
    # Families run in this order. Cheap ones come first, so that a budget cuts the dear ones.
    turn: int = 100
    tasks: tuple[Task, ...] = tuple(Task)
    # The options of `select` that it obeys.
    options: tuple[str, ...] = ("loss",)
    # Whether it runs when no families are named.
    by_default: bool = True
    # Boosted trees find most of what there is to find, so candidates that include them need no probe.
    boosted: bool = False
    # Whether its training error is low by construction, and so says nothing of overfitting.
    interpolates: bool = False
    # So many of its grids may each put their best setting forward for the blend.
    blend_members: int = 3
    # Whether its predictions follow each feature's `direction`. If not, it is left out where a feature has one.
    monotone: bool = False
    # Whether it follows fixed rules, with no simpler or richer setting to try. Users who name such a family must often
    # keep to it, so its catalogue has advice of its own, under `step`.
    fixed_rules: bool = False

    def missing(self) -> str | None:
        """What this system lacks to run it, and how to get that; None if it can run."""
        return None

    def minimises(self, loss: Loss) -> bool:
        """Whether it can be fitted under this loss."""
        return True

    def is_monotone_under(self, loss: Loss) -> bool:
        """Whether it is `monotone` under this loss too."""
        return self.monotone

    def grids(self, data: Dataset, folds: Folds, options: FamilyOptions) -> Sequence[Grid]:
        """What to try first on these training rows. If they do not suit it: nothing, or an InputError if named."""
        return []

    def further(self, tried: Sequence[Tried], data: Dataset, folds: Folds, options: FamilyOptions) -> Sequence[Grid]:
        """What to try next, given its settings so far, best first. A grid that repeats a setting is passed over."""
        grid = tried[0].grid.beyond(data, tried[0].setting)
        return [grid] if grid else []


Declared = TypeVar("Declared", bound=type[Family])
DECLARED: dict[str, Family] = {}


def declared(kind: Declared) -> Declared:
    """Offer the family below under its name."""
    DECLARED[kind.name] = kind()
    return kind


@declared
class BlendFamily(Family):
    """A weighted mean of the other families' leading models, made from their out-of-fold predictions.

    In each fold the weights come from the other folds alone, and so does the single model that the blend must beat. So
    it can win with a slightly worse `cv` than a single model, whose `cv` is flattered by having won. Named alone, it
    blends the default families. There is none under `--cv holdout`.
    """

    name = BLEND_NAME
    tier = Tier.BLEND
    turn = 1000
    options = ()
    interpolates = True


class UsersFamily(Family):
    """A user's estimator or `Search`, under the user's name for it."""

    tier = Tier.USERS
    options = ()

    def __init__(self, name: str) -> None:
        self.name = name


BLEND = DECLARED[BLEND_NAME]


def families() -> dict[str, Family]:
    """Our families by name, in the order in which they run."""
    _import_families()
    return dict(sorted(DECLARED.items(), key=lambda item: (item[1].turn, item[0])))


def find_family(name: object) -> Family:
    """The family that a user names, forgiving case, spaces and hyphens.

    >>> find_family("Elastic-Net").options
    ('loss', 'alpha', 'l1_ratio')
    """
    known = families()
    if (family := known.get(str(name).strip().lower().replace("-", "_"))) is None:
        raise InputError(say("families.unknown", name=name, names=listing(known, len(known))))
    return family


def family_of(name: str) -> Family:
    """The family of a candidate or grid. A user's estimator never bears a name of ours."""
    _import_families()
    return DECLARED.get(name) or UsersFamily(name)


@cache
def _import_families() -> None:
    for folder in pkgutil.iter_modules(foldwise.models.__path__, "foldwise.models."):
        if folder.ispkg and find_spec(f"{folder.name}.family"):
            import_module(f"{folder.name}.family")
