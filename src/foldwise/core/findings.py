"""A finding is the outcome of one check, as data. `findings.toml` declares each code, and when it is flagged."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from foldwise.core.words import say

Status = Literal["flagged", "passed", "not_applicable", "error"]


@dataclass(frozen=True)
class Finding:
    """Programs read `code` and `evidence`; people read `message`. `subject` is the column or model concerned."""

    code: str
    status: Status
    subject: str | None
    message: str
    evidence: dict[str, Any] = field(default_factory=dict)


def guarded(code: str, check: Callable[[], Iterable[Finding]]) -> list[Finding]:
    """Run a check so that, if it breaks, it takes no other down."""
    try:
        return list(check())
    except Exception as error:
        return [Finding(code, "error", None, say("common.check_broke", error=f"{type(error).__name__}: {error}"))]
