"""These have moved to `foldwise.core.options.values`."""

from foldwise.core.options.values import Condition, byte_size, conditions, costs, finite_number, names

__all__ = ["Condition", "byte_size", "conditions", "costs", "finite_number", "names"]
