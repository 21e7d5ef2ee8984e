"""What a command leaves undone so as to start sooner. On a small file, starting is most of its time."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from foldwise.core.garbage import collection_paused


@contextmanager
def importing() -> Iterator[None]:
    """What is loaded here stays to the end, so the garbage collector need never search it, not even at exit."""
    modules = len(sys.modules)
    with collection_paused():
        yield
        if len(sys.modules) > modules:
            gc.freeze()


def without_conversion(parser: Any) -> Any:
    """The parser, passing on what was typed. Options check themselves, and Typer would load Pydantic to do it again."""
    context = parser.context_class(parser, **parser.context_settings)
    for command in (parser, *parser.commands.values()):
        for parameter in command.get_params(context):
            parameter.process_value = partial(_as_typed, parameter, parameter.process_value)
    return parser


def _as_typed(parameter: Any, typers: Any, context: Any, value: Any) -> Any:
    needs_typer = parameter.callback if value else parameter.required
    return typers(context, value) if needs_typer else value
