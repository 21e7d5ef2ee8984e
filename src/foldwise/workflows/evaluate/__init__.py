"""Judging predictions made anywhere."""

from foldwise.workflows.evaluate.options import EvaluateOptions
from foldwise.workflows.evaluate.running import run_evaluation, score_sample

__all__ = ["EvaluateOptions", "run_evaluation", "score_sample"]
