"""`drift` from a run: its model's score and columns on new rows, and its metric where they have the target."""

from foldwise.workflows.monitor.running import run_monitor

__all__ = ["run_monitor"]
