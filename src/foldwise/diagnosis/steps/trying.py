"""Proposals and the probe, put through the selection's own procedure on its own folds.

Where time does not reach to the whole search again, a part of it must beat the whole choice. A gain is then
understated, and never made up.
"""

import time
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.data.dataset import Dataset
from foldwise.data.splits.folds import Folds
from foldwise.data.splits.listed import ListedFolds
from foldwise.data.splits.scheme import Splitter
from foldwise.diagnosis.evidence import Entry, Evidence
from foldwise.diagnosis.steps.columns import RecodedRunner
from foldwise.diagnosis.steps.proposals import Proposal, Proposer
from foldwise.diagnosis.verdict import is_scored
from foldwise.models.family import BLEND, families, family_of
from foldwise.models.grid import PROBE_EFFORT
from foldwise.models.search_space import MANY_FOLDS, SearchSpace
from foldwise.search.choosing import Choice, Procedure, choose
from foldwise.search.execution.jobs import Runner
from foldwise.search.rules import Simplicity, best_of, one_se
from foldwise.search.trials import Contender

# The formulas leave out the scoring and the blending, so diagnosis plans for only this part of its time.
PLANNED_PART = 0.75
# The curves and segments keep this part of the time, or as much as the selection took if that is less.
CURVES_PART = 0.4
# Short of time, a search is made with these parts of its effort, and then with the probe's.
EFFORT_PARTS = (1, 1 / 3)
# The probe learns from at most so many of a fold's rows, or it would take many times as long as a linear search.
PROBE_ROWS = 40_000


@dataclass(frozen=True)
class Attempt:
    """What the procedure chose under a proposal."""

    proposal: Proposal
    name: str
    cv: float
    out_of_fold: Floats
    # Leave-one-out is too slow for the probe. On other folds it can still show a fault, but measures no step.
    same_folds: bool = True
    # The one-se rule would not take this model from among the others, so its step must also change the rule.
    passed_over: bool = False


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
        proposal = replace(proposal, space=replace(proposal.space, options=quick))
        data, folds, splitter = evidence.data, evidence.folds, procedure.splitter
        if other_folds := folds.scheme == "loo" or folds.count > MANY_FOLDS:
            splitter = Splitter(seed=evidence.seed).within(data, np.arange(len(data)))
            folds = splitter.folds(data)
        if len(folds[len(folds) - 1].train) > PROBE_ROWS:
            folds = ListedFolds.thinned(folds, PROBE_ROWS, evidence.seed)
            splitter = replace(splitter, kept=folds)
            proposal = replace(proposal, facts=proposal.facts | {"whole_search": False})
        procedure = replace(procedure, space=proposal.space, splitter=splitter, rule="best")
        self._attempt(proposal, procedure, _seconds(proposal.space, data, folds), "probe", same=not other_folds)

    def try_proposals(self) -> None:
        for number, proposal in enumerate(self.proposer.proposals()):
            data, space = proposal.recoding(self.evidence.data), proposal.space
            left = self.allowance - min(CURVES_PART * self.allowance, self.seconds) - self.spent
            if proposal.adds_family:
                cost, whole = _seconds(space, data, self.evidence.folds), True
                if not cost:  # It does not suit the table.
                    continue
            elif {*self._ranked} & {*(each.name for each in space.families), *space.estimators}:
                space, cost = self._affordable(proposal, data, left)
                kept = {*(each.name for each in space.families), *space.estimators}
                whole = space.options == proposal.space.options and kept >= {*self._ranked}
            else:
                continue
            if 0 < cost <= left:
                proposal = replace(proposal, facts=proposal.facts | {"whole_search": whole})
                self._attempt(proposal, replace(self.procedure, space=space), cost, str(number))
            else:
                self.untried.append(proposal)

    @cached_property
    def allowance(self) -> float:
        """The time for all of diagnosis: that of the selection, or of a default one if that is longer."""
        space = self.procedure.space
        if not space.options.named:
            return PLANNED_PART * self.seconds
        usual = tuple(family for family in families().values() if family.by_default)
        options = replace(space.options, degree=None, alpha=None, named=False, effort=1.0)
        default = replace(space, families=usual, options=options, estimators={})
        return max(self.seconds, PLANNED_PART * _seconds(default, self.evidence.data, self.evidence.folds))

    def try_the_best(self) -> None:
        """Where the one-se rule gave up too much. The best candidate has been through the folds already."""
        evidence, best = self.evidence, self.evidence.entries[self.evidence.best].candidate
        if any(each.code == "se_too_wide" and each.status == "flagged" for each in self.proposer.findings):
            proposal = Proposal("take_best", "rule", {"rule": "best"}, {}, self.procedure.space)
            self.attempts.append(Attempt(proposal, best.name, best.cv, evidence.out_of_fold(evidence.best)))

    def _affordable(self, proposal: Proposal, data: Dataset, left: float) -> tuple[SearchSpace, float]:
        """As much of the search as fits, and its cost. First the effort is lowered; then trailing families leave."""
        space, folds = proposal.space, self.evidence.folds
        parts = {each.name: replace(space, families=(each,), estimators={}) for each in space.families}
        parts |= {name: replace(space, families=(), estimators={name: own}) for name, own in space.estimators.items()}
        ranked = [name for name in self._ranked if name in parts]
        efforts = [effort for part in EFFORT_PARTS if (effort := part * space.options.effort) > PROBE_EFFORT]
        for effort in (*efforts, min(PROBE_EFFORT, space.options.effort)):
            options = replace(space.options, effort=effort)
            costs = {name: _seconds(replace(parts[name], options=options), data, folds) for name in ranked}
            if effort > PROBE_EFFORT:
                costs = {name: cost * self._overrun.get(name, 1.0) for name, cost in costs.items()}
            if sum(costs[name] for name in ranked if name == ranked[0] or family_of(name).boosted) <= left:
                break
        kept, cost = {BLEND.name}, 0.0
        for name in ranked:
            if costs[name] and cost + costs[name] <= left:
                kept, cost = kept | {name}, cost + costs[name]
        estimators = {name: own for name, own in space.estimators.items() if name in kept}
        families_kept = tuple(each for each in space.families if each.name in kept)
        return replace(space, families=families_kept, estimators=estimators, options=options), cost

    @cached_property
    def _overrun(self) -> dict[str, float]:
        """How many times its forecast a boosted family cost. Only the search finds out how long boosting goes on."""
        data, folds, space, overrun = self.evidence.data, self.evidence.folds, self.procedure.space, {}
        grids = {id(e.grid): e.grid for e in self.evidence.entries if e.grid and is_scored(e.candidate)}.values()
        for family in (each for each in space.families if each.boosted):
            spent = sum(grid.cross_validation_seconds(data, folds) for grid in grids if grid.family == family.name)
            forecast = _seconds(replace(space, families=(family,), estimators={}), data, folds)
            overrun[family.name] = max(spent / forecast, 1.0) if forecast else 1.0
        return overrun

    @cached_property
    def _ranked(self) -> list[str]:
        """The families that were scored, best first."""
        scored = [entry.candidate for entry in self.evidence.entries if entry.grid and is_scored(entry.candidate)]
        scored.sort(key=lambda candidate: self.evidence.scorer.metric.as_loss(candidate.cv))
        return list(dict.fromkeys(candidate.family for candidate in scored))

    def _attempt(self, proposal: Proposal, procedure: Procedure, cost: float, key: str, same: bool = True) -> None:
        evidence, runner = self.evidence, RecodedRunner(self.runner, f"step {key}", proposal.recoding)
        if self.deadline is not None and time.monotonic() > self.deadline:
            self.untried.append(proposal)
            return
        self.spent += cost
        try:
            choice = choose(procedure, proposal.recoding(evidence.data), runner, self.deadline) if cost else None
        except InputError:  # Nothing could be fitted in that way, so it is no step.
            return
        if choice is None:
            return
        passed_over = proposal.adds_family and self._is_passed_over(choice)
        if passed_over:
            proposal = replace(proposal, options=proposal.options | {"rule": "best"})
        chosen, rows = choice.contenders[choice.best if passed_over else choice.chosen], evidence.folds.validation_rows
        prediction = chosen.out_of_fold()
        if not np.array_equal(own_rows := choice.validation.folds.validation_rows, rows):
            by_row = np.full((len(evidence.data), *prediction.shape[1:]), np.nan)
            by_row[own_rows] = prediction
            prediction, same = by_row[rows], False
        name, cv = chosen.candidate.name, chosen.candidate.cv
        self.attempts.append(Attempt(proposal, name, cv, prediction, same, passed_over))

    def _is_passed_over(self, alone: Choice) -> bool:
        """Whether the run's rule would pick another model, once a family searched `alone` stood among the rest."""
        if self.procedure.rule == "best":
            return False
        together: list[Contender | Entry] = [*alone.contenders, *self.evidence.entries]
        losses = self.evidence.scorer.metric.as_loss(np.array([each.candidate.cv for each in together]))
        order = [Simplicity(each.candidate.family, each.complexity) for each in together]
        best = best_of(losses, order)
        return one_se(losses, order, best, together[best].candidate.se) != alone.chosen


def _seconds(space: SearchSpace, data: Dataset, folds: Folds) -> float:
    """The formulas' cost of a search; 0 if it has nothing to try on these rows."""
    try:
        return space.seconds(data, folds)
    except InputError:
        return 0.0
