"""What a run is for, to tell retraining from a run that would take another's place."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Aim:
    """Many targets are called `y`, or have no name, so the classes and the features tell them apart too.

    Either is None where it says nothing of the table, because an option chose it.
    """

    target: str
    classes: Sequence[str] | None
    features: Sequence[str] | None

    @classmethod
    def given(
        cls, options: Mapping[str, Any], target: str, classes: Sequence[str] | None, features: Sequence[str] | None
    ) -> "Aim":
        """`options` are a run's record of them."""
        narrowed = options.get("features") or options.get("drop")
        return cls(target, None if options.get("task") else classes, None if narrowed else features)

    @classmethod
    def of(cls, document: Mapping[str, Any]) -> "Aim":
        """That of a result's JSON. Drift has no target, so all its runs have one aim."""
        try:
            options = document["run"].get("options", {})
            target = str(document.get("target", options.get("target", "")))
            return cls.given(options, target, document.get("classes"), document.get("model", {}).get("features"))
        except AttributeError:  # A later format, or a damaged result.
            return cls("?", None, None)

    def difference(self, other: "Aim") -> Literal["name", "classes", "numbers", "features"] | None:
        """What shows that `other` is another target. New rows, new columns and a new class do not."""
        if not _overlap([self.target], [other.target]):
            return "name"
        both_known = self.classes is not None and other.classes is not None
        if both_known and (self.classes or other.classes) and not _overlap(self.classes or (), other.classes or ()):
            return "classes" if self.classes else "numbers"
        if self.features and other.features and not _overlap(self.features, other.features):
            return "features"
        return None


def _overlap(first: Iterable[str], second: Iterable[str]) -> bool:
    folded = [{"".join(str(name).casefold().replace("_", " ").split()) for name in names} for names in (first, second)]
    return bool(folded[0] & folded[1])
