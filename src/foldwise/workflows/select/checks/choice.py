"""What went wrong, or looks doubtful, in the search itself."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from foldwise.core.findings import Finding
from foldwise.core.results.diagnosis import Diagnosis
from foldwise.core.words import listing, say
from foldwise.core.words.names import model_label, parameter_label
from foldwise.models.family import families
from foldwise.search.choosing import Choice, family_leaders
from foldwise.search.leads import error_in
from foldwise.search.rules import WIDE_SE_SHARE
from foldwise.search.trials import Contender

FLAT_SHARE = 1e-5


def failed_fits(choice: Choice) -> Iterator[Finding]:
    for family, failed in _by_family([c for c in choice.contenders if c.candidate.status == "failed"]).items():
        first = failed[0].candidate
        message = say("checks.fit_failed", count=len(failed), name=model_label(first.name), error=first.reason)
        yield Finding("fit_failed", "flagged", family, message, {"candidates": _names(failed), "error": first.reason})


def unconverged_fits(choice: Choice) -> Iterator[Finding]:
    """Among the default families, only for what the choice rests on: one rare level can separate an unpenalised fit."""
    used = {grid.settings[setting].name for grid, setting in choice.recipe.members}
    used.add(choice.contenders[choice.best].candidate.name)
    named = choice.procedure.space.options.named
    noted = [c for c in choice.contenders if not c.converged and (named or c.candidate.name in used)]
    for family, stopped in _by_family(noted).items():
        message = say("checks.not_converged", names=listing(map(model_label, _names(stopped)), 3))
        yield Finding("not_converged", "flagged", family, message, {"candidates": _names(stopped)})


def missing_families(choice: Choice, with_probe: bool) -> Iterator[Finding]:
    """Diagnosis probes with boosted trees, so it misses them even where they are no candidates."""
    probing = [family for family in families().values() if family.boosted and with_probe]
    for family in dict.fromkeys([*choice.procedure.space.families, *probing]):
        if (message := family.missing()) is not None:
            yield Finding("family_unavailable", "flagged", family.name, message)


def not_monotone(choice: Choice) -> Iterator[Finding]:
    """Flagged where the user asked for a model that was left out."""
    space, tried = choice.procedure.space, dict.fromkeys(trial.grid.family for trial in choice.trials)
    if left_out := [family for family in tried if space.disobeys(family, choice.validation.data)]:
        asked = space.options.named or space.options.degree is not None or bool(space.estimators)
        message = say("monotone.left_out_finding", families=listing(map(model_label, left_out)))
        yield Finding("not_monotone", "flagged" if asked else "passed", None, message, {"families": left_out})


def cut_by_budget(choice: Choice) -> Iterator[Finding]:
    cut = [c for c in choice.contenders if c.trial and c.trial.out_of_time]
    if cut:
        message = say("checks.budget_cut", count=len(cut), families=listing(map(model_label, _by_family(cut))))
        yield Finding("budget_cut", "flagged", None, message, {"candidates": _names(cut)})


def winners_on_edge(choice: Choice) -> Iterator[Finding]:
    """Only the best single model's edge matters: no other family's could change the choice by much."""
    as_loss = choice.validation.scorer.metric.as_loss
    leader = min(family_leaders(choice.contenders, choice.validation), key=lambda c: as_loss(c.candidate.cv))
    trial, name = leader.trial, leader.candidate.name
    if trial is not None and trial.grid.on_edge(leader.setting) and not _is_flat(leader, choice):
        further = trial.grid.beyond(choice.validation.data, leader.setting)
        tried = {contender.candidate.name for contender in choice.contenders if contender.ok}
        if further is None or further.settings[0].name not in tried:
            message = say("checks.grid_edge", name=model_label(name), parameter=parameter_label(trial.grid.parameter))
            yield Finding("grid_edge", "flagged", name, message, {"params": leader.candidate.params})


def edges_settled(findings: Sequence[Finding], diagnosis: Diagnosis) -> list[Finding]:
    """A winner on the edge is no concern once the values beyond it have been tried without a gain."""
    if all(step.code != "widen_grid" for step in diagnosis.rejected or ()):
        return list(findings)
    return [
        replace(each, status="passed", message=say("checks.grid_edge_tried", name=model_label(str(each.subject))))
        if (each.code, each.status) == ("grid_edge", "flagged")
        else each
        for each in findings
    ]


def _is_flat(leader: Contender, choice: Choice) -> bool:
    """Whether the scores have levelled off at the edge, as they do where a penalty is as good as none."""
    beside = [c for c in choice.contenders if c.ok and c.trial is leader.trial and abs(c.setting - leader.setting) == 1]
    error = error_in(choice.validation.scorer.metric, leader.candidate.cv)
    return any(abs(each.candidate.cv - leader.candidate.cv) <= FLAT_SHARE * error for each in beside)


def wide_one_se(choice: Choice) -> Iterator[Finding]:
    as_loss = choice.validation.scorer.metric.as_loss
    best, simplest = (choice.contenders[position].candidate for position in (choice.best, choice.simplest))
    gain = as_loss(choice.trivial.candidate.cv) - as_loss(best.cv)
    if choice.procedure.rule == "one-se" and gain > 0:
        share = (as_loss(simplest.cv) - as_loss(best.cv)) / gain
        if share > WIDE_SE_SHARE:
            message = say("checks.se_too_wide", name=model_label(simplest.name), share=share)
            yield Finding("se_too_wide", "flagged", simplest.name, message, {"share_given_up": share})


def pooled_ranking(choice: Choice) -> Iterator[Finding]:
    metric = choice.validation.scorer.metric
    if choice.validation.folds.scheme == "loo" and metric.needs == "ranking":
        yield Finding("pooled_ranking", "flagged", metric.name, say("checks.pooled_ranking", metric=metric.label))


def omissions(choice: Choice) -> Iterator[Finding]:
    """What the chosen model cannot see of the columns."""
    found = [finding for grid, _ in choice.recipe.members for finding in grid.omissions(choice.validation.data)]
    counts = Counter((finding.code, finding.subject) for finding in found)
    unseen_by_all = {(f.code, f.subject): f for f in found if counts[f.code, f.subject] == len(choice.recipe.members)}
    yield from unseen_by_all.values()


CHOICE_CHECKS = {
    "fit_failed": failed_fits,
    "not_converged": unconverged_fits,
    "not_monotone": not_monotone,
    "budget_cut": cut_by_budget,
    "grid_edge": winners_on_edge,
    "se_too_wide": wide_one_se,
    "pooled_ranking": pooled_ranking,
    "levels_pooled": omissions,
}


def _by_family(contenders: list[Contender]) -> dict[str, list[Contender]]:
    grouped: dict[str, list[Contender]] = {}
    for contender in contenders:
        grouped.setdefault(contender.candidate.family, []).append(contender)
    return grouped


def _names(contenders: list[Contender]) -> list[str]:
    return [contender.candidate.name for contender in contenders]
