"""The parts of a selection's diagnosis that fit the chosen model again."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from foldwise.core.results.diagnosis import BiasVariance, BiasVarianceCurve, LearningCurve
from foldwise.core.words import say
from foldwise.data.splits.folds import Folds
from foldwise.diagnosis.curves.budget import MOST_FOLDS, Plan, plan_complexity, plan_learning
from foldwise.diagnosis.curves.complexity import lines_through
from foldwise.diagnosis.curves.decomposition import merged_terms, with_noise
from foldwise.diagnosis.curves.jobs import OneModel, RefitFold, SomeSettings, refit_folds, wide_folds
from foldwise.diagnosis.curves.learning import Size, curve_of, halves_of, sizes_of
from foldwise.diagnosis.evidence import Entry, Evidence
from foldwise.diagnosis.wording import worded
from foldwise.models.grid import Grid
from foldwise.search.execution.jobs import Failure, Job, Runner

MOST_SETTINGS = 7


@dataclass
class Refitter:
    """Plans the refits, runs them and reads the answers. `notes` gathers what was sampled or left out."""

    evidence: Evidence
    runner: Runner
    deadline: float | None
    learning_seconds: float
    # The user's baseline, if it was usable.
    baseline: float | None
    # The user's own shares of the training rows, falling; None leaves them to the plan.
    shares: tuple[float, ...] | None = None
    notes: list[str] = field(default_factory=list)
    failure: str | None = None

    def learning(self) -> tuple[LearningCurve | None, BiasVariance | None]:
        """The chosen model's learning curve, and its terms from the same fits."""
        evidence, data, plan = self.evidence, self.evidence.data, self._plan
        trials = refit_folds(data, self._folds, plan.folds, evidence.seed)
        sizes = sizes_of(data, trials, plan.shares, evidence.seed)
        smaller = [size for size in sizes if size.share < 1]
        if not smaller:
            self.notes.append(say("diagnosis.note.too_few_rows"))
            return None, None
        self._note_sampling(trials, smaller[0])
        named = [("learning", size) for size in sizes]
        if data.time is not None and (halves := halves_of(data, trials, smaller[0].share, evidence.seed)):
            named.append(("halves", halves))
        grid, predict = evidence.entries[evidence.chosen].grid, OneModel(evidence.refit)
        threaded = grid is not None and grid.all_folds_at_once
        jobs = [s.jobs(name, trials, predict, evidence.scorer, self._fit_seconds, threaded) for name, s in named]
        answered = self._answered([size for _, size in named], jobs, "learning")
        points = [size for size in answered[: len(sizes)] if size]
        known = evidence.entries[evidence.chosen].candidate if self._folds is evidence.folds else None
        if known:
            points.insert(0, self._stored(trials))
        share = sum(len(t.validation) for t in trials) / self._folds.bounds[self._folds.count] if known else 1.0
        whole = bool(points) and points[0].share == 1
        curve = curve_of(data, evidence.scorer, trials, points, known, share) if whole else None
        twice = [size for size in answered if size and len(size.subsets[0]) == 2]
        terms = self._split(merged_terms(data, trials, twice[0]), noted=True)[0] if twice else None
        if curve is None and all(answered):
            self.notes.append(worded("note.undefined_curve", {"metric": evidence.scorer.name}))
        return curve, terms

    def complexity(self, budget: float) -> BiasVarianceCurve | None:
        """The terms along the main parameter of the chosen family or, for a blend, of the best single one."""
        data, seed = self.evidence.data, self.evidence.seed
        if (line := self._main_line()) is None:
            return None
        parameter, entries = line
        by_grid: dict[int, tuple[Grid, list[Entry]]] = {}
        for entry in sorted(entries, key=lambda entry: entry.setting):
            assert entry.grid is not None
            by_grid.setdefault(id(entry.grid), (entry.grid, []))[1].append(entry)
        predict = SomeSettings(tuple((grid, tuple(e.setting for e in some)) for grid, some in by_grid.values()))
        seconds = partial(predict.seconds, data=data)
        if (plan := plan_complexity(budget, self._plan, self._training_rows, seconds)) is None:
            self.notes.append(worded("note.no_time_for_range", {"parameter": parameter}))
            return None
        trials = refit_folds(data, self._folds, plan.folds, seed)
        if (halves := halves_of(data, trials, plan.shares[0], seed)) is None:
            return None
        if plan.folds < self._plan.folds or plan.shares[0] < 1 / 2:
            facts = {"parameter": parameter, "used": plan.folds, "folds": self._folds.count, "rows": round(halves.rows)}
            self.notes.append(worded("note.sampled_range", facts))
        threaded = all(grid.all_folds_at_once for grid, _ in predict.members)
        jobs = halves.jobs("complexity", trials, predict, None, seconds, threaded)
        if (halves := self._answered([halves], [jobs], "complexity")[0]) is None:
            return None
        fitted = [id(entry) for _, some in by_grid.values() for entry in some]
        terms = dict(zip(fitted, self._split(merged_terms(data, trials, halves), noted=False), strict=True))
        values = [entry.candidate.params[parameter] for entry in entries]
        return BiasVarianceCurve(parameter, values, [terms[id(e)] for e in entries], entries[0].candidate.family)

    @cached_property
    def _folds(self) -> Folds:
        return wide_folds(self.evidence.data, self.evidence.folds, self.evidence.seed)

    @cached_property
    def _training_rows(self) -> int:
        return len(self._folds[self._folds.count // 2].train)

    @cached_property
    def _plan(self) -> Plan:
        count, refit_all = min(self._folds.count, MOST_FOLDS), self._folds is not self.evidence.folds
        if self.shares is not None:
            return Plan(count, (1.0, *self.shares) if refit_all else self.shares)
        return plan_learning(self.learning_seconds, count, self._training_rows, self._fit_seconds, refit_all)

    @cached_property
    def _grids(self) -> list[Grid]:
        chosen = self.evidence.entries[self.evidence.chosen]
        entries = self.evidence.entries if chosen.grid is None else [chosen]
        return list({id(entry.grid): entry.grid for entry in entries if entry.grid is not None}.values())

    def _fit_seconds(self, rows: int) -> float:
        """The cost of a fit to all rows, scaled as the grids' formulas scale: not all of it shrinks with the rows."""
        data = self.evidence.data
        some, every = (sum(grid.seconds(count, data) for grid in self._grids) for count in (rows, len(data)))
        return self.evidence.refit_seconds * (some / every if every > 0 else rows / len(data))

    def _stored(self, trials: Sequence[RefitFold]) -> Size:
        predictions = self.evidence.out_of_fold(self.evidence.chosen)
        train = np.array([[self.evidence.entries[self.evidence.chosen].candidate.train]])
        answers = [{"train": train, "predictions": predictions[trial.places][None, None]} for trial in trials]
        return Size(1.0, [(trial.train,) for trial in trials], answers)

    def _answered(self, sizes: Sequence[Size], jobs: Sequence[Sequence[Job]], part: str) -> list[Size | None]:
        """Each size with its answers, or None, with a note, if it lacks any."""
        everything = [job for some in jobs for job in some]
        answers = self.runner.run(everything, say(f"diagnosis.stage.{part}"), self.deadline)
        name = say(f"diagnosis.part.{part}")
        if failure := next((answer for answer in answers if isinstance(answer, Failure)), None):
            self.failure = say("diagnosis.note.refit_failed", part=name, error=failure.error)
            self.notes.append(self.failure)
        if any(answer is None for answer in answers):
            self.notes.append(say("diagnosis.note.out_of_time", part=name))
        count = len(jobs[0])
        each = [[a for a in answers[i : i + count] if isinstance(a, dict)] for i in range(0, len(answers), count)]
        return [replace(s, answers=some) if len(some) == count else None for s, some in zip(sizes, each, strict=True)]

    def _main_line(self) -> tuple[str, list[Entry]] | None:
        evidence, metric = self.evidence, self.evidence.scorer.metric
        lines = [line for line in lines_through(evidence.entries, metric) if line[1][0].grid is not None]
        chosen = evidence.entries[evidence.chosen]
        if chosen.grid is not None:
            lines = [line for line in lines if line[1][0].candidate.family == chosen.candidate.family]
        if not lines:
            return None
        parameter, entries = min(
            lines, key=lambda line: (min(metric.as_loss(e.candidate.cv) for e in line[1]), -len(line[1]))
        )
        places = np.unique(np.linspace(0, len(entries) - 1, MOST_SETTINGS).round().astype(int))
        best = int(np.argmin([metric.as_loss(entry.candidate.cv) for entry in entries]))
        places[np.abs(places - best).argmin()] = best
        return parameter, [entries[place] for place in places]

    def _split(self, terms: list[BiasVariance], *, noted: bool) -> list[BiasVariance]:
        scorer = self.evidence.scorer
        noise = None if self.baseline is None else scorer.as_squared_error(self.evidence.data, self.baseline)
        if noted:
            if noise is None:
                key = "merged" if self.baseline is None else "merged_in_other_metric"
            else:
                key = "noise_is_baseline" if noise <= terms[0].bias2_plus_noise else "baseline_above_noise"
            self.notes.append(worded(f"note.{key}", {"rows": terms[0].rows, "metric": scorer.name}))
        return terms if noise is None else [with_noise(term, noise) for term in terms]

    def _note_sampling(self, trials: Sequence[RefitFold], largest: Size) -> None:
        folds = self._folds
        if folds is not self.evidence.folds:
            self.notes.append(say("diagnosis.note.own_folds", folds=folds.count))
        scored = sum(len(trial.validation) for trial in trials)
        if scored < folds.bounds[folds.count] or largest.share < 1 / 2:
            facts = {"used": len(trials), "folds": folds.count, "rows": round(largest.rows), "scored": scored}
            self.notes.append(say("diagnosis.note.sampled_curve", **facts))
