"""How far columns have moved from a reference sample."""

from foldwise.stability.comparing import run_drift
from foldwise.stability.judging import score_stability
from foldwise.stability.options import DriftOptions

__all__ = ["DriftOptions", "run_drift", "score_stability"]
