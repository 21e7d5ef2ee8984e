"""What the three verbs share: a signature taken from their options class, a language, and a folder to save in."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar, cast

from foldwise.core.errors import InputError
from foldwise.core.words import LANGUAGES, language, listing, say, speaking
from foldwise.store.files import Location

Arguments = ParamSpec("Arguments")
Options = TypeVar("Options")
Answer = TypeVar("Answer")

DELIVERY_DOC = """`lang` is "en" or "zh", for findings, errors and the report. Nothing is written unless `out` names a
folder to save the run in."""


@dataclass(frozen=True)
class Delivery:
    """The arguments of every verb that cannot change its result."""

    lang: str | None = field(default=None, kw_only=True)
    out: Location | None = field(default=None, kw_only=True)


@contextmanager
def in_language(lang: str | None) -> Iterator[None]:
    """Speak `lang`; None keeps the present language."""
    if lang not in (None, *LANGUAGES):
        raise InputError(say("cli.no_language", given=lang, known=listing(LANGUAGES)))
    with speaking(lang or language()):
        yield


def verb(
    options: type[Options], arguments: Callable[Arguments, Delivery]
) -> Callable[[Callable[[Options, Location | None], Answer]], Callable[Arguments, Answer]]:
    """Make a function of checked options into one of the options' fields, so that each is declared once.

    `arguments` is a dataclass of both `options` and `Delivery`. It is never built: it lends its signature to
    `help` and to type checkers.
    """

    def decorate(work: Callable[[Options, Location | None], Answer]) -> Callable[Arguments, Answer]:
        signature = inspect.signature(arguments).replace(return_annotation=inspect.signature(work).return_annotation)

        def call(*args: Any, lang: str | None = None, out: Location | None = None, **kwargs: Any) -> Answer:
            try:
                signature.bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(f"{work.__name__}() {error}") from None
            with in_language(lang):
                return work(options(*args, **kwargs), out)

        summary, _, example = inspect.cleandoc(work.__doc__ or "").partition("\n\n")
        call.__doc__ = "\n\n".join([summary, inspect.cleandoc(options.__doc__ or ""), DELIVERY_DOC, example])
        call.__name__ = call.__qualname__ = work.__name__
        call.__module__ = work.__module__
        call.__dict__["__signature__"] = signature
        return cast(Callable[Arguments, Answer], call)

    return decorate
