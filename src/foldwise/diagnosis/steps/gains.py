"""Which of the changes that were tried are worth making."""

import shlex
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
    comparable = attempt.proposal.aim == "fit"
    name = attempt.name if comparable else f"{attempt.name} {flags_of(attempt.proposal.options)}"
    return Probe(name, attempt.cv, attempt.out_of_fold, comparable)


def measured_steps(evidence: Evidence, attempts: Sequence[Attempt]) -> tuple[list[Step], list[Step]]:
    """The best change for each aim whose gain is clear, best first; and those that brought no clear gain."""
    attempts = [attempt for attempt in attempts if attempt.same_folds]
    metric, now = evidence.scorer.metric, evidence.entries[evidence.chosen].candidate.cv
    offered: dict[str, Step] = {}
    rejected, rows = [], paired_rows(evidence, evidence.chosen) if attempts else None
    handicap = GENERAL_HANDICAP * error_in(metric, now)
    for attempt in sorted(attempts, key=lambda each: metric.as_loss(each.cv) + handicap * each.proposal.is_general):
        assert rows is not None
        proposal, lead = attempt.proposal, rows.lead(attempt.out_of_fold, len(attempts), (now, attempt.cv))
        scores = {"metric": metric.name, "now": now, "then": attempt.cv, "flags": flags_of(proposal.options)}
        facts = proposal.facts | scores | {"model": attempt.name, "p_value": lead.p_value}
        if lead.is_gain and metric.as_loss(now - attempt.cv) > rounding(evidence):
            shares = {"gain_share": lead.gain.value, "low_share": lead.gain.low, "high_share": lead.gain.high}
            message = worded("tried.gained", scores | shares | {"change": change_of(proposal)})
            offered.setdefault(proposal.aim, Step(proposal.code, message, facts, proposal.options, lead.gain))
        else:
            change = change_of(proposal)
            change = change if facts.get("whole_search", True) else say("diagnosis.tried.shortened", change=change)
            rejected.append(Step(proposal.code, change, facts, proposal.options, lead.gain))
    return list(offered.values()), rejected


def untried_step(proposal: Proposal) -> Step:
    flags = flags_of(proposal.options)
    message = say("diagnosis.tried.not", change=change_of(proposal), flags=flags)
    return Step(proposal.code, message, proposal.facts | {"flags": flags}, proposal.options)


def change_of(proposal: Proposal) -> Text:
    """A proposal as a phrase, with its reason."""
    columns = {"columns": listing(proposal.facts["columns"], 4)} if "columns" in proposal.facts else {}
    return worded(f"change.{proposal.code}", proposal.facts | columns)


def flags_of(options: Mapping[str, Any]) -> str:
    """Options as they are typed.

    >>> flags_of({"na": ["net pay=-999"], "categorical": ["zip", "a,b"], "transform": "log"})
    '--na \\'net pay=-999\\' --categorical \\'zip,"a,b"\\' --transform log'
    """

    def typed(value: Any) -> str:
        items = map(str, value) if isinstance(value, list) else [str(value)]
        return ",".join(f'"{item}"' if "," in item else item for item in items)

    return " ".join(f"{flag(name)} {shlex.quote(typed(value))}" for name, value in options.items())
