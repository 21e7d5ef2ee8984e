"""Two runs of `select`, held against each other on the rows that they share."""

from foldwise.workflows.compare.running import run_compare

__all__ = ["run_compare"]
