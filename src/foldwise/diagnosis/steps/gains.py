"""Which of the changes that were tried are worth making."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from foldwise.core.options.declaration import flag
from foldwise.core.results.diagnosis import Step
from foldwise.core.words import Text, listing, say
from foldwise.diagnosis.evidence import Evidence
from foldwise.diagnosis.steps.proposals import Proposal
from foldwise.diagnosis.steps.trying import Attempt
from foldwise.diagnosis.ties import paired_rows, rounding
from foldwise.diagnosis.verdict import Probe
from foldwise.diagnosis.wording import worded
from foldwise.search.leads import error_in

# A step that mends the cause is preferred to a more general one, unless that removes so much more of the error.
GENERAL_HANDICAP = 0.05


def as_probe(attempt: Attempt) -> Probe:
    """Another family or setting that is clearly better shows the candidates at fault, as the boosted probe does."""
    comparable = attempt.proposal.is_comparable
    name = attempt.name if comparable else f"{attempt.name} {flags_of(attempt.proposal.options)}"
    return Probe(name, attempt.cv, attempt.out_of_fold, comparable)


def measured_steps(evidence: Evidence, attempts: Sequence[Attempt]) -> tuple[list[Step], list[Step]]:
    """The best change for each aim whose gain is clear, best first; and those that brought no clear gain.

    Other models are counted apart from the other changes, as they are for the verdict, or a probe could be clearly
    better there and not here. Only a gain is offered, so each of the two kinds spends half of the test's 5%.
    """
    tried = Counter(attempt.proposal.is_comparable for attempt in attempts)
    if not (attempts := [attempt for attempt in attempts if attempt.same_folds]):
        return [], []
    metric, now = evidence.scorer.metric, evidence.entries[evidence.chosen].candidate.cv
    offered: dict[str, Step] = {}
    rejected, rows = [], paired_rows(evidence, evidence.chosen)
    handicap = GENERAL_HANDICAP * error_in(metric, now)
    for attempt in sorted(attempts, key=lambda each: metric.as_loss(each.cv) + handicap * each.proposal.is_general):
        proposal, count = attempt.proposal, tried[attempt.proposal.is_comparable]
        lead, change = rows.lead(attempt.out_of_fold, count, (now, attempt.cv)), change_of(proposal)
        scores = {"metric": metric.name, "now": now, "then": attempt.cv, "flags": flags_of(proposal.options)}
        facts = proposal.facts | scores | {"model": attempt.name, "p_value": lead.p_value}
        gains = lead.is_gain and metric.as_loss(now - attempt.cv) > rounding(evidence)
        if gains and (not attempt.passed_over or _beats_the_best(evidence, attempt, count)):
            shares = {"gain_share": lead.gain.value, "low_share": lead.gain.low, "high_share": lead.gain.high}
            message = worded("tried.gained", scores | shares | {"change": change, "flags": _edit(proposal.options)})
            offered.setdefault(proposal.aim, Step(proposal.code, message, facts, proposal.options, lead.gain))
        else:
            change = change if facts.get("whole_search", True) else say("diagnosis.tried.shortened", change=change)
            rejected.append(Step(proposal.code, change, facts, proposal.options, lead.gain))
    return list(offered.values()), rejected


def _beats_the_best(evidence: Evidence, attempt: Attempt, tried: int) -> bool:
    """Otherwise the gain is that of the other rule, and none of the family's."""
    scores = evidence.entries[evidence.best].candidate.cv, attempt.cv
    return paired_rows(evidence, evidence.best).lead(attempt.out_of_fold, tried, scores).is_gain


def untried_step(proposal: Proposal) -> Step:
    message = say("diagnosis.tried.not", change=change_of(proposal), flags=_edit(proposal.options))
    return Step(proposal.code, message, proposal.facts | {"flags": flags_of(proposal.options)}, proposal.options)


def _edit(options: Mapping[str, Any]) -> str:
    """The flags to type, and those to take out."""
    stale = " ".join(flag(name) for name, value in options.items() if value is None)
    return say("diagnosis.tried.in_place_of", flags=flags_of(options), stale=stale) if stale else flags_of(options)


def change_of(proposal: Proposal) -> Text:
    """A proposal as a phrase, with its reason."""
    columns = {"columns": listing(proposal.facts["columns"], 4)} if "columns" in proposal.facts else {}
    return worded(f"change.{proposal.code}", proposal.facts | columns)


def flags_of(options: Mapping[str, Any]) -> str:
    """Options as they are typed. One that is None has no flag.

    >>> flags_of({"na": ["net pay=-999"], "categorical": ["zip", "a,b"], "transform": "log"})
    '--na \\'net pay=-999\\' --categorical \\'zip,"a,b"\\' --transform log'
    """

    def typed(value: Any) -> str:
        items = map(str, value) if isinstance(value, list) else [str(value)]
        return ",".join(f'"{item}"' if "," in item else item for item in items)

    given = {name: value for name, value in options.items() if value is not None}
    return " ".join(f"{flag(name)} {shlex.quote(typed(value))}" for name, value in given.items())
