"""Judging predictions made anywhere."""

from foldwise.evaluation.judging import run_evaluation, score_sample
from foldwise.evaluation.options import EvaluateOptions

__all__ = ["EvaluateOptions", "run_evaluation", "score_sample"]
