"""The command: parse, call, print."""

from foldwise.cli.entry import main

__all__ = ["main"]
