"""Proposals and the probe, put through the selection's own procedure on its own folds.

Where time does not reach to the whole search again, a part of it must beat the whole choice. A gain is then
understated, and never made up.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.data.splits.scheme import Splitter
from foldwise.diagnosis.evidence import Evidence
from foldwise.diagnosis.steps.columns import RecodedRunner
from foldwise.diagnosis.steps.proposals import Proposal, Proposer
from foldwise.diagnosis.verdict import is_scored
from foldwise.models.family import BLEND, Family, Tried, families
from foldwise.models.grid import PROBE_EFFORT, FamilyOptions, Grid
from foldwise.models.search_space import MANY_FOLDS, SearchSpace
from foldwise.search.choosing import Procedure, choose
from foldwise.search.execution.jobs import Runner

# A default selection costs at least so many probes, and diagnosis may take as long as that.
PROBES_A_SELECTION = 6
# The part of the time that goes to proposals, and the most of what is left that goes to one.
STEPS_PART, ONE_STEPS_PART = 0.6, 0.75


@dataclass(frozen=True)
class Attempt:
    """What the procedure chose under a proposal."""

    proposal: Proposal
    name: str
    cv: float
    out_of_fold: Floats
    # Leave-one-out is too slow for the probe. On other folds it can still show a fault, but measures no step.
    same_folds: bool = True


class OneGrid(Family):
    """A dear family cut down to the grid that holds one of the settings `liked`, or else to its first."""

    def __init__(self, family: Family, liked: Sequence[str] = ()) -> None:
        self.family, self.liked = family, liked
        self.name, self.tier, self.turn, self.tasks = family.name, family.tier, family.turn, family.tasks

    def grids(self, data: Dataset, folds: Folds, options: FamilyOptions) -> Sequence[Grid]:
        grids = self.family.grids(data, folds, options) if self.family.minimises(options.loss) else []
        holding = [grid for name in self.liked for grid in grids if any(each.name == name for each in grid.settings)]
        return [*holding, *grids][:1]

    def further(self, tried: Sequence[Tried], data: Dataset, folds: Folds, options: FamilyOptions) -> Sequence[Grid]:
        return []


@dataclass
class Experiments:
    """`seconds` is the formulas' cost of the selection. `spent` is that of the attempts, and `untried` had no room."""

    evidence: Evidence
    procedure: Procedure
    proposer: Proposer
    runner: Runner
    deadline: float | None
    seconds: float
    spent: float = 0.0
    attempts: list[Attempt] = field(default_factory=list)
    untried: list[Proposal] = field(default_factory=list)

    def probe(self) -> None:
        """Fit one small boosted model, if the candidates hold none."""
        evidence, procedure = self.evidence, self.procedure
        boosted = [family for family in families().values() if family.boosted]
        if any(is_scored(e.candidate) and e.candidate.family == f.name for e in evidence.entries for f in boosted):
            return
        proposal = self.proposer.with_family(boosted[0])
        quick = replace(proposal.space.options, effort=PROBE_EFFORT)
        proposal = replace(proposal, space=replace(proposal.space, families=(boosted[0],), options=quick))
        if evidence.folds.scheme == "loo" or evidence.folds.count > MANY_FOLDS:
            splitter = Splitter(seed=evidence.seed).within(evidence.data, np.arange(len(evidence.data)))
            procedure = replace(procedure, splitter=splitter)
        cost = _seconds(proposal.space, evidence.data, procedure.splitter.folds(evidence.data))
        self.seconds = max(self.seconds, PROBES_A_SELECTION * cost)
        self._attempt(proposal, replace(procedure, space=proposal.space, rule="best"), cost, "probe")

    def try_proposals(self) -> None:
        for number, proposal in enumerate(self.proposer.proposals()):
            data, left = proposal.recoding(self.evidence.data), STEPS_PART * self.seconds - self.spent
            space, cost, complete = self._affordable(proposal, data, left)
            if cost > 0 and complete:
                self._attempt(proposal, replace(self.procedure, space=space), cost, str(number))
            elif not complete:
                self.untried.append(proposal)

    def try_the_best(self) -> None:
        """Where the one-se rule gave up too much. The best candidate has been through the folds already."""
        evidence, best = self.evidence, self.evidence.entries[self.evidence.best].candidate
        if any(each.code == "se_too_wide" and each.status == "flagged" for each in self.proposer.findings):
            proposal = Proposal("take_best", "rule", {"rule": "best"}, {}, self.procedure.space)
            self.attempts.append(Attempt(proposal, best.name, best.cv, evidence.out_of_fold(evidence.best)))

    def _affordable(self, proposal: Proposal, data: Dataset, left: float) -> tuple[SearchSpace, float, bool]:
        """As much of the search as fits, leading families first; its cost; and whether the leader is in it."""
        space, folds = proposal.space, self.evidence.folds
        if proposal.adds_family:
            return space, (cost := _seconds(space, data, folds)), cost <= left
        kept, cost, ours = replace(space, families=(), estimators={}), 0.0, {each.name: each for each in space.families}
        ranked = [name for name in self._ranked if name in ours or name in space.estimators]
        for name in ranked:
            room = left if name == ranked[0] else ONE_STEPS_PART * left
            parts = [replace(space, families=(), estimators={name: space.estimators.get(name)})]
            if name in ours:
                versions = (ours[name], OneGrid(ours[name], self._ranked[name]))
                parts = [replace(space, families=(each,), estimators={}) for each in versions]
            costs = ((part, _seconds(part, data, folds)) for part in parts)
            if (found := next(((part, more) for part, more in costs if cost + more <= room), None)) is not None:
                part, cost = found[0], cost + found[1]
                kept = replace(
                    kept, families=(*kept.families, *part.families), estimators={**kept.estimators, **part.estimators}
                )
            elif name == ranked[0]:
                return kept, cost, False
        return replace(kept, families=(*kept.families, *([BLEND] if space.blends else []))), cost, True

    @cached_property
    def _ranked(self) -> dict[str, list[str]]:
        """The names of each family's scored candidates; families and names best first."""
        metric, ranked = self.evidence.scorer.metric, dict[str, list[str]]()
        scored = [entry.candidate for entry in self.evidence.entries if entry.grid and is_scored(entry.candidate)]
        for candidate in sorted(scored, key=lambda candidate: metric.as_loss(candidate.cv)):
            ranked.setdefault(candidate.family, []).append(candidate.name)
        return ranked

    def _attempt(self, proposal: Proposal, procedure: Procedure, cost: float, key: str) -> None:
        evidence, runner = self.evidence, RecodedRunner(self.runner, f"step {key}", proposal.recoding)
        if self.deadline is not None and time.monotonic() > self.deadline:
            self.untried.append(proposal)
            return
        self.spent += cost
        try:
            choice = choose(procedure, proposal.recoding(evidence.data), runner, self.deadline) if cost else None
        except InputError:  # Nothing could be fitted in that way, so it is no step.
            return
        if choice is not None:
            chosen, rows = choice.contenders[choice.chosen], choice.validation.folds.validation_rows
            prediction, same = chosen.out_of_fold(), procedure.splitter is self.procedure.splitter
            if not np.array_equal(rows, evidence.folds.validation_rows):
                by_row = np.full((len(evidence.data), *prediction.shape[1:]), np.nan)
                by_row[rows] = prediction
                prediction, same = by_row[evidence.folds.validation_rows], False
            self.attempts.append(Attempt(proposal, chosen.candidate.name, chosen.candidate.cv, prediction, same))


def _seconds(space: SearchSpace, data: Dataset, folds: Folds) -> float:
    """The formulas' cost of a search; 0 if it has nothing to try on these rows."""
    try:
        return space.seconds(data, folds)
    except InputError:
        return 0.0
