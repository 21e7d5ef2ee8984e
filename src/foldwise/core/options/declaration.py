"""An option as a value, and the base of the classes that declare them.

    repeats: Annotated[int, Option(whole(1, 100), "splits")] = 1

The type is what callers may give. Once the class is built, the field holds the checked value. The sentence of help is
`help.repeats` in the `options` catalogue, or `help.VERB.repeats` where one verb needs its own.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields, replace
from enum import Enum
from functools import cache
from typing import Any, ClassVar, Literal, cast, get_args, get_type_hints

from foldwise.core.words import Text, catalogue, say

# In the order of the help.
Heading = Literal["columns", "candidates", "splits", "judging", "running", "reading", "output"]
# What a repeated flag means: the `last` counts, it may be given only `once`, its texts are `joined` by commas, or
# `each` is an item of a list. A `switch` takes no text.
Typed = Literal["last", "once", "joined", "each", "switch"]

NO_DEFAULT = object()
ARRAY = "<array>"
MOST_RECORDED = 1000


def flag(name: str) -> str:
    """An option as the command spells it.

    >>> flag("test_size")
    '--test-size'
    """
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Kind:
    """A kind of value. `check` takes the option's name, and the command's text or a Python value.

    `shape` stands for the value in the help; without one, a value can be given only in Python. Where a kind
    `holds_rows`, a list is the user's data, and is never recorded.
    """

    check: Callable[[str, Any], Any]
    shape: str = ""
    typed: Typed = "last"
    holds_rows: bool = False

    @property
    def has_flag(self) -> bool:
        return bool(self.shape) or self.typed == "switch"

    def shown_as(self, shape: str) -> "Kind":
        return replace(self, shape=shape)


@dataclass(frozen=True)
class Option:
    """What a field's type and default leave unsaid.

    An `argument` is typed without a flag. The command asks for it, and for a `required` flag, even where Python can do
    without. An option that is not `recorded` says only where and how fast the work is done.
    """

    kind: Kind
    heading: Heading
    argument: bool = False
    required: bool = False
    recorded: bool = True
    # These come from the field and its class.
    name: str = ""
    verb: str = ""
    type: Any = None
    default: Any = NO_DEFAULT

    @property
    def flag(self) -> str:
        """A switch that is on by default is turned off by --no-NAME."""
        if self.argument:
            return self.kind.shape
        return flag(f"no_{self.name}" if self.default is True else self.name)

    @property
    def help(self) -> Text:
        own = f"{self.verb}.{self.name}"
        key = own if f"help.{own}" in catalogue("en", "options") else self.name
        return say(f"options.help.{key}", default=self.default)

    def checked(self, value: Any) -> Any:
        """None stands for the default."""
        if value is None:
            return None if self.default is NO_DEFAULT else self.default
        return value if value is self.default else self.kind.check(self.name, value)

    def described(self, value: Any) -> Any:
        """The value as a run records it: plain JSON, with no cell of the user's table."""
        return ARRAY if self.kind.holds_rows and isinstance(value, list | tuple | Mapping) else _plain(value)


@dataclass(frozen=True)
class Options:
    """A subclass is a frozen dataclass, each of whose fields is annotated with an `Option`."""

    verb: ClassVar[str] = ""

    def __post_init__(self) -> None:
        for name, option in self.declared().items():
            object.__setattr__(self, name, option.checked(getattr(self, name)))
        self.check_together()

    def check_together(self) -> None:
        """Refuse options that are each in order, but not beside each other."""

    @classmethod
    def declared(cls) -> Mapping[str, Option]:
        """The options by name: the positional ones, and then the others under their headings."""
        return _declared(cast(Any, cls))

    def record(self) -> dict[str, Any]:
        """The options that differ from their defaults and can change the result."""
        given = {}
        for name, option in self.declared().items():
            value = option.described(getattr(self, name))
            is_default = option.default is not NO_DEFAULT and value in (_plain(option.default), None, [], {})
            if option.recorded and not is_default:
                given[name] = value
        return given


@cache
def _declared(options: Any) -> dict[str, Option]:
    hints, headings = get_type_hints(options, include_extras=True), get_args(Heading)
    placed = []
    for field in fields(options):
        kind, option = get_args(hints[field.name])
        default = NO_DEFAULT if field.default is MISSING else field.default
        option = replace(option, name=field.name, verb=options.verb, type=kind, default=default)
        # Under one heading, a verb's own options come before those that it inherits.
        inherited = field.name not in options.__annotations__
        placed.append(((headings.index(option.heading), inherited) if field.kw_only else (-1, False), option))
    return {option.name: option for _, option in sorted(placed, key=lambda pair: pair[0])}


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if getattr(value, "shape", None) == ():  # One of NumPy's numbers.
        return _plain(value.item())
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return str(value)
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value] if len(value) <= MOST_RECORDED else ARRAY
    return ARRAY if hasattr(value, "shape") or hasattr(value, "collect_schema") else f"<{type(value).__name__}>"
