"""Model selection, evaluation and diagnosis on tables.

`select` chooses, tests and diagnoses a model; `evaluate` judges predictions made anywhere; `drift` measures how far
columns have moved; `compare` pairs two studies. Each name is imported on first use, so that importing costs nothing.
"""

import importlib
from typing import TYPE_CHECKING

from foldwise.core.errors import (
    InputError,
    NotConvergedWarning,
    SeenRowsWarning,
    UndefinedMetricWarning,
    UnlikeTrainingWarning,
)
from foldwise.core.version import VERSION

__version__ = VERSION

__all__ = [
    "Drift",
    "Evaluation",
    "InputError",
    "Metric",
    "NotConvergedWarning",
    "RunComparison",
    "Search",
    "SeenRowsWarning",
    "Study",
    "UndefinedMetricWarning",
    "UnlikeTrainingWarning",
    "__version__",
    "compare",
    "diagnosis",
    "drift",
    "evaluate",
    "linear",
    "load",
    "metrics",
    "plot",
    "select",
]

_PACKAGES = ("diagnosis", "linear", "metrics", "plot")
_HOMES = {
    "Drift": "api.outcomes",
    "Evaluation": "api.evaluation",
    "Metric": "metrics.own",
    "RunComparison": "api.outcomes",
    "Search": "models.user.family",
    "Study": "api.study",
    "compare": "api.compare",
    "drift": "api.drift",
    "evaluate": "api.evaluate",
    "load": "api.load",
    "select": "api.select",
}
# Inside the package, `Metric` is any metric, ours or a user's.
_INNER_NAMES = {"Metric": "UserMetric"}

if TYPE_CHECKING:
    from foldwise import diagnosis, linear, metrics, plot
    from foldwise.api.compare import compare
    from foldwise.api.drift import drift
    from foldwise.api.evaluate import evaluate
    from foldwise.api.evaluation import Evaluation
    from foldwise.api.load import load
    from foldwise.api.outcomes import Drift, RunComparison
    from foldwise.api.select import select
    from foldwise.api.study import Study
    from foldwise.metrics.own import UserMetric as Metric
    from foldwise.models.user.family import Search
else:

    def __getattr__(name: str) -> object:
        if name in _PACKAGES:
            return importlib.import_module(f"{__name__}.{name}")
        if name in _HOMES:
            return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), _INNER_NAMES.get(name, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
