"""Give a function the signature, checks and docstring of a class of options, so that each is declared once."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Concatenate, ParamSpec, TypeVar

from foldwise.core.options.declaration import Option, Options
from foldwise.core.options.kinds import LANGUAGE
from foldwise.core.words import language, speaking, translated

Arguments = ParamSpec("Arguments")
Checked = TypeVar("Checked", bound=Options)
Owner = TypeVar("Owner")
Answer = TypeVar("Answer")

DOCSTRING_WIDTH = 116


@contextmanager
def in_language(lang: str | None) -> Iterator[None]:
    """Speak `lang`; None keeps the present language."""
    with speaking(language() if lang is None else LANGUAGE.check("lang", lang)):
        yield


def taking(
    options: Callable[Arguments, Checked],
) -> Callable[[Callable[[Checked], Answer]], Callable[Arguments, Answer]]:
    """Make a function of checked options into one of the options' fields. It speaks `lang`, if that is among them."""
    return lambda work: _wrapped(options, work)


def method_taking(
    options: Callable[Arguments, Checked],
) -> Callable[[Callable[[Owner, Checked], Answer]], Callable[Concatenate[Owner, Arguments], Answer]]:
    """`taking` for a method. It speaks its object's `lang`."""
    return lambda work: _wrapped(options, work)


def _wrapped(options: Any, work: Callable[..., Any]) -> Any:
    declared, own = options.declared(), inspect.signature(work)
    leading = list(own.parameters.values())[:-1]  # `self`, or nothing.
    fields = inspect.signature(options).parameters
    parameters = [fields[name].replace(annotation=option.type) for name, option in declared.items()]
    signature = own.replace(parameters=[*leading, *parameters])

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{work.__name__}() {error}") from None
        owner, given = args[: len(leading)], args[len(leading) :]
        with in_language(kwargs.get("lang", owner[0].lang if owner else None)):
            return work(*owner, options(*given, **kwargs))

    summary, _, rest = inspect.cleandoc(work.__doc__ or "").partition("\n\n")
    listed = "\n".join(_entry(option) for option in declared.values() if not option.argument)
    call.__doc__ = "\n\n".join(filter(None, [summary, inspect.cleandoc(options.__doc__ or ""), listed, rest]))
    call.__name__, call.__qualname__, call.__module__ = work.__name__, work.__qualname__, work.__module__
    call.__dict__["__signature__"] = signature
    return call


def _entry(option: Option) -> str:
    """An option's sentence of help, with flags spelt as Python spells them."""
    sentence = re.sub(
        r"--([a-z][a-z0-9-]*)", lambda found: f"`{found[1].replace('-', '_')}`", translated(option.help, "en")
    )
    turned = f"={not option.default}" if option.kind.typed == "switch" else ""
    return textwrap.fill(f"{option.name}{turned}: {sentence}", DOCSTRING_WIDTH, subsequent_indent="    ")
