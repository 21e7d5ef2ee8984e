"""Penalised linear models under every loss, and their cross-validated paths."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foldwise.linear.estimators import LinearClassifier, LinearRegressor
    from foldwise.linear.path import Path, cv_path

__all__ = ["LinearClassifier", "LinearRegressor", "Path", "cv_path"]

# Loaded on first use: the estimators bring scikit-learn with them, and the solvers Numba.
_HOMES = {"LinearClassifier": "estimators", "LinearRegressor": "estimators", "Path": "path", "cv_path": "path"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
