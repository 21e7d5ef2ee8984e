"""What a selection leaves behind for diagnosis. It holds no test row."""

from collections.abc import Callable
from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.core.results.selection import Candidate
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.data.table import Table
from foldwise.models.grid import Grid
from foldwise.models.predictor import Predictor
from foldwise.models.scorer import Scorer


@dataclass(frozen=True)
class Entry:
    """A candidate and its place in a grid, which is None for the blend. In a family, less `complexity` is simpler."""

    candidate: Candidate
    complexity: tuple[float, ...]
    grid: Grid | None
    setting: int


@dataclass(frozen=True)
class Evidence:
    """The training rows, the candidates' scores on them, and the means to fit the chosen one again."""

    data: Dataset
    folds: Folds
    scorer: Scorer
    classes: list[str]
    positive: str | None
    entries: list[Entry]
    trivial: Candidate
    # Positions in `entries`.
    best: int
    chosen: int
    # An entry's predictions, and the trivial predictor's, for `folds.validation_rows`.
    out_of_fold: Callable[[int], Floats]
    trivial_out_of_fold: Floats
    # The chosen recipe, which can be pickled.
    refit: Callable[[Dataset], Predictor]
    # One fit of it to all rows, and the whole selection, by the grids' cost formulas.
    refit_seconds: float
    selection_seconds: float
    # The user's own cells, a row for each row of `data`.
    table: Table
    baseline: float | None
    seed: int
    threshold: float
    # The columns of `table` that an option gave a role, such as the target and the groups.
    role_columns: tuple[str, ...] = ()
