"""`select`: choose on the training rows, then score the test rows once. No other layer holds the test rows."""

from foldwise.core.options.select import SelectOptions
from foldwise.workflows.select.running import Finished, run_select

__all__ = ["Finished", "SelectOptions", "run_select"]
