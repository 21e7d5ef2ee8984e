"""Results as users hold them: able to be saved, reported and shown."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.options.kinds import SWITCH
from foldwise.core.options.signatures import in_language
from foldwise.core.results.common import Comparison, Estimate, Requirement, Run
from foldwise.core.results.rounds import Change, CompareResult
from foldwise.core.results.scores import EvaluateResult
from foldwise.core.results.selection import SelectResult
from foldwise.core.results.stability import DriftResult, LevelStability, Stability
from foldwise.core.words import language, say
from foldwise.store import layout
from foldwise.store.documents import result_files
from foldwise.store.files import Location, expanded, input_paths, replacing, spare_inputs

if TYPE_CHECKING:
    from foldwise.store.drafts import Draft

Held = TypeVar("Held", SelectResult, EvaluateResult, DriftResult, CompareResult)
Delivered = TypeVar("Delivered", "Drift", "RunComparison")

PAGE_SUFFIXES = (".html", ".htm")


class Outcome(Generic[Held]):
    """A verb's `result`, whose fields can be read as attributes. `path` is where it was last saved or loaded from."""

    kind: ClassVar[str]
    run: Run
    findings: list[Finding]

    def __init__(self, result: Held, inputs: Sequence[Path] = (), path: Path | None = None) -> None:
        self.result: Held = result
        self.path = path
        self._inputs = inputs
        self.lang = language()

    def __getattr__(self, name: str) -> Any:
        result = self.__dict__.get("result")
        if name.startswith("_") or not hasattr(result, name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(result, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *(field.name for field in fields(self.result))})

    def to_dict(self, lang: str | None = None) -> dict[str, Any]:
        """The document that `--json` prints: plain values, with None where a number is undefined."""
        with in_language(lang or self.lang):
            return self.result.to_dict()

    def save(self, path: Location, *, overwrite: bool = False) -> Path:
        """Save as a run, in a folder that is new, is empty or holds an earlier run of the same verb.

        A run for another target is replaced only with `overwrite`.
        """
        from foldwise.store.drafts import Draft

        with in_language(self.lang):
            overwrite = SWITCH.check("overwrite", overwrite)
            with Draft(expanded(path), self.kind, self._inputs, overwrite=overwrite) as draft:
                self._finish(draft)
        return draft.folder

    def report(self, path: Location, lang: str | None = None) -> Path:
        """Write the report: one HTML file that needs no network."""
        file = expanded(path)
        with in_language(lang or self.lang):
            self._spare(file)
            if file.suffix.lower() not in PAGE_SUFFIXES and (file.suffix or file.is_file()):
                raise InputError(say("store.not_a_page", path=file))
            with replacing(file) as scratch:
                scratch.write_bytes(self._page().encode(errors="replace"))
        return file

    def summary(self, lang: str | None = None) -> str:
        """The verdict and table that the command prints."""
        from rich.console import Console

        from foldwise.report import print_result

        console = Console(markup=False, emoji=False, highlight=False, color_system=None, force_jupyter=False, width=120)
        with in_language(lang or self.lang), console.capture() as captured:
            print_result(self.result, console)
        return captured.get()

    def _repr_html_(self) -> str:
        from foldwise.report import render_inline

        with in_language(self.lang):
            return render_inline(self.result)

    def _page(self) -> str:
        from foldwise.report import render_page

        return render_page(self.result)

    def _files(self) -> dict[str, bytes]:
        return {**result_files(self.result, language()), layout.REPORT: self._page().encode(errors="replace")}

    def _finish(self, draft: "Draft") -> None:
        draft.finish(self._files())
        self.path = draft.folder

    def _spare(self, file: Path, sources: Iterable[object] = ()) -> None:
        """Refuse to write over a table that was read, or over what a run is made of."""
        spare_inputs(file, [*self._inputs, *input_paths(sources)])
        if file.name in layout.FILES and file.name != layout.REPORT and layout.kind_held(file.parent):
            raise InputError(say("store.part_of_a_run", path=file))

    def _flagged(self) -> list[str]:
        return sorted({finding.code for finding in self.findings if finding.status == "flagged"})


class Drift(Outcome[DriftResult]):
    """What `drift` answers. `columns["age"]` has the PSI, its band, its p-value and its bins."""

    kind = "drift"
    columns: dict[str, Stability]
    by: list[LevelStability]
    requirements: list[Requirement]

    @property
    def passed(self) -> bool:
        """Whether every condition of `require` holds."""
        return all(requirement.holds for requirement in self.requirements)

    def __repr__(self) -> str:
        bands = [column.band for column in self.columns.values()]
        counts = ", ".join(f"{band}={bands.count(band)}" for band in ("stable", "shifted", "unstable"))
        return f"Drift(columns={len(bands)}, {counts}, flagged={self._flagged()})"


class RunComparison(Outcome[CompareResult]):
    """What `compare` answers. `verdict` is the second run's: better, worse, tied or too_noisy."""

    kind = "compare"
    rows: int
    verdict: str
    leader: str | None
    gain: Estimate
    comparisons: list[Comparison]
    changes: list[Change]

    def __repr__(self) -> str:
        gain = f"gain={self.gain.value:.3g} [{self.gain.low:.3g}, {self.gain.high:.3g}] in {self.result.metric}"
        return f"RunComparison(verdict={self.verdict!r}, {gain}, rows={self.rows}, flagged={self._flagged()})"


def deliver(
    kind: type[Delivered],
    work: Callable[[], Any],
    sources: Iterable[object],
    out: Location | None,
    *,
    overwrite: bool = False,
) -> Delivered:
    """The outcome of `work`, saved in `out` if that is given. A bad folder is refused before the work starts."""
    inputs = input_paths(sources)
    if out is None:
        return kind(work(), inputs)
    from foldwise.store.drafts import Draft

    with Draft(expanded(out), kind.kind, inputs, overwrite=overwrite) as draft:
        outcome = kind(work(), inputs)
        outcome._finish(draft)
    return outcome
