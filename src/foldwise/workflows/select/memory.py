"""How much memory a selection may take."""

from typing import Any

import psutil

from foldwise.core.errors import InputError
from foldwise.core.options.select import SelectOptions
from foldwise.core.options.values import byte_size
from foldwise.core.words import say
from foldwise.data.reader import estimated_bytes

# The table, its matrix, and a fold's copy of that.
WORKING_COPIES = 3


def allowed_bytes(options: SelectOptions) -> int:
    """`--memory`, or else what is free."""
    return int(psutil.virtual_memory().available) if options.memory is None else byte_size(options.memory)


def refuse_if_too_large(options: SelectOptions, columns: list[Any] | None) -> None:
    """Before reading, since a table that does not fit would take the machine down with it."""
    allowed = allowed_bytes(options)
    sources = [options.data] + ([] if options.test is None or isinstance(options.test, tuple) else [options.test])
    needed = WORKING_COPIES * sum(estimated_bytes(source, columns) for source in sources)
    if needed > allowed:
        raise InputError(say("select.too_large", needed=needed / 1e6, allowed=allowed / 1e6, share=allowed / needed))
