"""This has moved to `foldwise.core.options.select`."""

from foldwise.core.options.select import SelectOptions

__all__ = ["SelectOptions"]
