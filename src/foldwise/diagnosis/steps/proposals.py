"""Changes to a selection that its findings, its errors or its target give a reason to try."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from foldwise.core.arrays import Floats
from foldwise.core.findings import Finding
from foldwise.core.losses import IDENTITY, LOGARITHM, LOSSES, Shape
from foldwise.core.options.select import SelectOptions
from foldwise.core.options.values import names
from foldwise.data.schema import Feature, learn_schema
from foldwise.diagnosis.evidence import Entry, Evidence
from foldwise.diagnosis.row_losses import mean_by_row, outcomes
from foldwise.diagnosis.steps.columns import Recoding
from foldwise.diagnosis.verdict import is_scored
from foldwise.models.family import Family, Tier, families
from foldwise.models.search_space import SearchSpace
from foldwise.search.leads import error_in

LEAST_SKEW = 0.75
# A column of whole numbers may be codes if it has so many values, each in so many rows on average, and the errors
# differ between them at this level.
CODE_VALUES, ROWS_A_CODE, CODE_LEVEL = range(3, 1001), 10, 1e-4
SCREENED_ROWS = 20_000
# Under a time column, a feature that is this closely correlated with it has new values in every later fold.
CLOCK_CORRELATION = 0.9
# A penalty is worth trying where validation is worse than training by this share of the error.
CURABLE_GAP = 0.04
FURTHER_DECADES, FURTHER_DEGREES = 4, 3


@dataclass(frozen=True)
class Proposal:
    """`options` are those of `select` that carry it out; `space` and `recoding` do the same here.

    Of the proposals with one `aim`, only the best is offered. One that `adds_family` searches that family alone.
    """

    code: str
    aim: str
    options: dict[str, Any]
    facts: dict[str, Any]
    space: SearchSpace
    recoding: Recoding = field(default_factory=Recoding)
    adds_family: bool = False
    # Whether it would help with many faults, and so says less of this one.
    is_general: bool = False

    @property
    def is_comparable(self) -> bool:
        """Whether it changes only the model, and keeps the columns, the target and the loss."""
        return self.aim == "fit"


@dataclass(frozen=True)
class Proposer:
    """`space` is what the selection searched under `options`, and `findings` are those of its training rows."""

    evidence: Evidence
    space: SearchSpace
    options: SelectOptions
    findings: Sequence[Finding]

    def proposals(self) -> Iterator[Proposal]:
        """The likeliest first, as time may not reach to all."""
        yield from self._missing_codes()
        yield from self._log_target()
        yield from self._categories()
        yield from self._metrics_own_loss()
        yield from self._wider_grid()
        yield from self._cheap_families()
        yield from self._dropped_columns()
        yield from self._log_link()

    def with_family(self, family: Family) -> Proposal:
        """The user's own estimators cannot be named in a step. They are what the family would beat."""
        listed = [each.name for each in (*self.space.families, family)]
        # Left to itself, a family stays out of a table that does not suit it.
        alone = replace(self.space, families=(family,), estimators={}, options=replace(self.space.options, named=False))
        return Proposal(
            "add_family", "fit", {"models": listed}, {"family": family.name}, alone, adds_family=True, is_general=True
        )

    def suits(self, family: Family) -> bool:
        """Whether it is a usual family that could have been searched, and was not."""
        fits = self.evidence.data.task in family.tasks and family.minimises(self.space.options.loss)
        fits = fits and not self.space.disobeys(family.name, self.evidence.data)
        return fits and family.by_default and family not in self.space.families

    def _cheap_families(self) -> Iterator[Proposal]:
        chosen, metric = self.evidence.entries[self.evidence.chosen].candidate, self.evidence.scorer.metric
        overfits = metric.as_loss(chosen.cv - chosen.train) > CURABLE_GAP * error_in(metric, chosen.cv)
        for family in filter(self.suits, families().values()):
            # A mixed penalty lies between the two pure ones.
            penalises = family.tier is Tier.PENALISED and "l1_ratio" not in family.options
            if family.tier is Tier.CURVED or (penalises and overfits):
                yield self.with_family(family)

    def _wider_grid(self) -> Iterator[Proposal]:
        """Only a grid of the user's: ours are extended in the search."""
        options, params = self.space.options, self._best_single.candidate.params
        if options.degree and params.get("degree") in (max(options.degree), min(options.degree)):
            degrees = tuple(range(1, max(params["degree"] + FURTHER_DEGREES, *options.degree) + 1))
            space = replace(self.space, options=replace(options, degree=degrees), estimators={})
            yield Proposal("widen_grid", "fit", {"degree": list(degrees)}, {"parameter": "degree"}, space)
        if options.alpha and params.get("alpha") in (max(options.alpha), min(options.alpha)):
            decades = np.arange(-FURTHER_DECADES, FURTHER_DECADES + 1)
            further = [float(f"{(params['alpha'] or 0.01) * 10.0**decade:.3g}") for decade in decades if decade]
            alphas = tuple(sorted({*options.alpha, *further}, reverse=True))
            space = replace(self.space, options=replace(options, alpha=alphas), estimators={})
            yield Proposal("widen_grid", "fit", {"alpha": list(alphas[::-1])}, {"parameter": "alpha"}, space)

    def _log_target(self) -> Iterator[Proposal]:
        y, space = self.evidence.data.y, self.space
        if self._is_skewed and y.min() > 0 and abs(_skew(np.log(y))) < _skew(y):
            facts = {"skew": round(_skew(y), 1)}
            yield Proposal("log_target", "skew", {"transform": "log"}, facts, replace(space, log_target=True))

    def _log_link(self) -> Iterator[Proposal]:
        y, space = self.evidence.data.y, self.space
        if not self._is_skewed or space.options.loss.shape is not Shape.QUADRATIC:
            return
        if y.min() > 0 and any(family.boosted for family in space.families):
            return  # Boosting is dear, and the logarithm has tried much the same.
        if loss := next((each for each in LOSSES.values() if each.link is LOGARITHM and each.admits(y).all()), None):
            # A loss brings its own metric, and the gain is one in today's.
            options = {"loss": loss.name} | ({} if self.options.metric else {"metric": self.evidence.scorer.name})
            space = replace(space, options=replace(space.options, loss=loss), estimators={})
            yield Proposal(
                "log_link", "skew", options, {"loss": loss.name, "skew": round(_skew(y), 1)}, space, is_general=True
            )

    def _metrics_own_loss(self) -> Iterator[Proposal]:
        metric, space, data = self.evidence.scorer.metric, self.space, self.evidence.data
        loss = metric.loss
        if loss is None or data.task.has_classes or loss.name == space.options.loss.name or loss.name not in LOSSES:
            return
        clashes = (space.log_target and loss.link is not IDENTITY) or (
            data.exposure is not None and loss.degree is None
        )
        if loss.admits(data.y).all() and not clashes:
            unused = space.options.loss.parameters.keys() - loss.parameters.keys()
            stale = {name: None for name in unused if getattr(self.options, name) is not None}
            space = replace(space, options=replace(space.options, loss=loss), estimators={})
            yield Proposal(
                "match_loss", "loss", {"loss": loss.name} | stale, {"loss": loss.name, "metric": metric.name}, space
            )

    def _missing_codes(self) -> Iterator[Proposal]:
        recoded, written = {}, []
        for at, finding in self._flagged("missing_code").items():
            feature = self.evidence.data.schema.features[at]
            codes = [f"{feature.name}={str(code).removesuffix('.0')}" for code in finding.evidence["codes"]]
            recoded[at] = feature, feature.encode(self.evidence.table.with_na(codes).column(feature.name))
            written += codes
        yield from self._recoded("read_as_missing", {"na": [*names(self.options.na), *written]}, recoded)

    def _categories(self) -> Iterator[Proposal]:
        evidence, recoded = self.evidence, {}
        rows = np.unique(evidence.folds.validation_rows)
        prediction = mean_by_row(evidence.folds.validation_rows, evidence.out_of_fold(evidence.chosen))
        some = slice(None, None, 1 + len(rows) // SCREENED_ROWS)
        residuals = (outcomes(evidence.data, rows) - prediction)[some]
        for at, feature in self._features.items():
            is_free_number = feature.kind == "number" and not feature.direction
            if is_free_number and _may_be_codes(evidence.data.X[rows[some], at], residuals):
                (coded,) = learn_schema(evidence.table, [feature.name], [feature.name]).features
                recoded[at] = coded, coded.encode(evidence.table.column(feature.name))
        listed = [*names(self.options.categorical), *(feature.name for feature, _ in recoded.values())]
        yield from self._recoded("read_as_category", {"categorical": listed}, recoded)

    def _dropped_columns(self) -> Iterator[Proposal]:
        data, options = self.evidence.data, self.options
        suspects = {*self._flagged("id_column"), *self._flagged("extreme_value"), *self._clocks()}
        named = {_plain(name) for name in (*names(options.categorical), *names(options.text))}
        named |= {_plain(name) for name in options.monotone or ()}
        dropped = {at: f.name for at, f in self._features.items() if at in suspects and _plain(f.name) not in named}
        if len(dropped) == len(self._features):
            return
        # A constant column takes no part in any fit.
        constant = {at: (Feature(name, "number"), np.zeros(len(data))) for at, name in dropped.items()}
        yield from self._recoded("drop_column", {"drop": [*names(options.drop), *dropped.values()]}, constant)

    def _clocks(self) -> Iterator[int]:
        data = self.evidence.data
        for at, feature in self._features.items() if data.time is not None else ():
            known = ~np.isnan(x := data.X[:, at])
            if feature.kind in ("number", "date") and known.sum() > 2 and np.ptp(x[known]) > 0:
                assert data.time is not None
                if abs(np.corrcoef(x[known], data.time[known])[0, 1]) >= CLOCK_CORRELATION:
                    yield at

    def _recoded(
        self, code: str, options: dict[str, Any], columns: dict[int, tuple[Feature, Floats]]
    ) -> Iterator[Proposal]:
        """The user's estimators read their own frame, and so stay out."""
        if columns:
            facts = {"columns": [feature.name for feature, _ in columns.values()]}
            yield Proposal(code, code, options, facts, replace(self.space, estimators={}), Recoding(columns))

    def _flagged(self, code: str) -> dict[int, Finding]:
        found = {each.subject: each for each in self.findings if each.code == code and each.status == "flagged"}
        return {at: found[feature.name] for at, feature in self._features.items() if feature.name in found}

    @cached_property
    def _features(self) -> dict[int, Feature]:
        return dict(enumerate(self.evidence.data.schema.without_exposure().features))

    @cached_property
    def _is_skewed(self) -> bool:
        """Whether the target has a long upper tail, and nothing has been done about it."""
        untreated = self.space.options.loss.link is IDENTITY and not self.space.log_target
        untreated = untreated and self.evidence.data.exposure is None
        return untreated and not self.evidence.data.task.has_classes and _skew(self.evidence.data.y) >= LEAST_SKEW

    @cached_property
    def _best_single(self) -> Entry:
        singles = [entry for entry in self.evidence.entries if is_scored(entry.candidate) and entry.grid is not None]
        return min(singles, key=lambda entry: self.evidence.scorer.metric.as_loss(entry.candidate.cv))


def _plain(name: str) -> str:
    return "".join(name.casefold().split())


def _skew(values: Floats) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1.0)) ** 3))


def _may_be_codes(x: Floats, residuals: Floats) -> bool:
    """Whether a column holds repeated whole numbers between which the errors differ, by an analysis of variance."""
    known = ~np.isnan(x)
    if (x[known] % 1).any():
        return False
    values, code, sizes = np.unique(x[known], return_inverse=True, return_counts=True)
    if len(values) not in CODE_VALUES or len(code) < ROWS_A_CODE * len(values):
        return False
    for errors in residuals[known].reshape(len(code), -1).T:
        # Each value is judged by its own spread too, or a few rows with large errors would pass for an effect.
        sums, squares = (np.bincount(code, (errors - errors.mean()) ** power) for power in (1, 2))
        variance = np.maximum(squares, sizes * errors.var())
        if variance.all() and special.chdtrc(len(values) - 1, (sums**2 / variance).sum()) < CODE_LEVEL:
            return True
    return False
