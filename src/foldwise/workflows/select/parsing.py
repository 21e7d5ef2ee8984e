"""These have moved to `foldwise.core.options`."""

from collections.abc import Sequence
from typing import Any

from foldwise.core.options import kinds
from foldwise.core.options.declaration import flag

__all__ = ["flag", "one_of"]


def one_of(name: str, value: Any, allowed: Sequence[str]) -> str:
    return str(kinds.one_of(allowed).check(name, value))
