"""Judging predictions made anywhere."""

from foldwise.core.options.evaluate import EvaluateOptions
from foldwise.workflows.evaluate.running import run_evaluation, score_sample

__all__ = ["EvaluateOptions", "run_evaluation", "score_sample"]
