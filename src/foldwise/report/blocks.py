"""What a report is made of, before it is laid out for a page or a terminal. A plain string is a paragraph."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from foldwise.plot.marks import Figure

Tone = Literal["good", "warn", "bad", "plain"]


@dataclass(frozen=True)
class TextTable:
    """Cells that are already text. `align` has an `l` or an `r` for each column; `marked` rows stand out."""

    title: str
    header: Sequence[str]
    align: str
    rows: Sequence[Sequence[str]]
    marked: Sequence[int] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Remark:
    """A sentence in a list, with the name of its kind."""

    text: str
    code: str | None = None


@dataclass(frozen=True)
class Remarks:
    """A list under a title."""

    title: str
    items: Sequence[Remark]
    tone: Tone = "plain"
    numbered: bool = False


@dataclass(frozen=True)
class Figures:
    """Charts that share a grid, perhaps with a narrow table."""

    figures: Sequence[Figure | TextTable]


@dataclass(frozen=True)
class Slider:
    """The counts at each cut-off of each model, for the page's script."""

    positive: str
    models: Sequence[dict[str, Any]]
    cost: dict[str, float]
    rule: str


@dataclass(frozen=True)
class Code:
    """Something to copy and run."""

    title: str
    text: str
    note: str = ""


@dataclass(frozen=True)
class Folded:
    """Detail that a reader opens on a screen."""

    title: str
    blocks: Sequence["Block"]


Block: TypeAlias = str | TextTable | Remarks | Figures | Slider | Code | Folded


@dataclass(frozen=True)
class Section:
    """A question, its answer, and the evidence."""

    anchor: str
    question: str
    answer: str
    blocks: Sequence[Block] = ()


@dataclass(frozen=True)
class Bar:
    """A figure, with a bar that fills `share` of its room."""

    label: str
    text: str
    share: float


@dataclass(frozen=True)
class Card:
    """One fact of the first screen."""

    label: str
    value: str
    detail: str = ""
    tone: Tone = "plain"
    bars: Sequence[Bar] = ()


@dataclass(frozen=True)
class Overview:
    """The first screen."""

    kind: str
    title: str
    context: str
    cards: Sequence[Card]
    answer: str
    lists: Sequence[Block]


def present(*blocks: Block | None) -> list[Block]:
    """The blocks that have something to show."""
    return [block for block in blocks if block and _contents(block)]


def _contents(block: Block | None) -> object:
    match block:
        case TextTable():
            return block.rows
        case Remarks():
            return block.items
        case Figures():
            return block.figures
        case Folded():
            return block.blocks
    return block


def figures(*kinds: Iterable[Figure | TextTable]) -> Figures:
    """Figures of several kinds in one grid."""
    return Figures([figure for kind in kinds for figure in kind])


def folded(title: str, *blocks: Block | None) -> Folded:
    """Those of `blocks` that have something to show, folded away."""
    return Folded(title, present(*blocks))
