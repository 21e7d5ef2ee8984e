"""`select`: choose on the training rows, then score the test rows once. No other layer holds the test rows."""

from foldwise.study.options import SelectOptions
from foldwise.study.running import Finished, run_study

__all__ = ["Finished", "SelectOptions", "run_study"]
