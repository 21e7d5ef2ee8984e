"""How far columns have moved from a reference sample."""

from foldwise.core.options.drift import DriftOptions
from foldwise.workflows.drift.running import run_drift
from foldwise.workflows.drift.stability import score_stability

__all__ = ["DriftOptions", "run_drift", "score_stability"]
