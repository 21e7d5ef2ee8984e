"""The findings, sorted into reasons for distrust and mere remarks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from foldwise.core.findings import Finding
from foldwise.core.results.common import Result
from foldwise.core.results.scores import EvaluateResult
from foldwise.core.results.selection import SelectResult
from foldwise.core.results.stability import DriftResult
from foldwise.core.words import language, listing, quoted, say
from foldwise.plot.digits import count
from foldwise.plot.wording import brief_name, finding_name, heading, level_name, sentences, short, shown, term
from foldwise.report.blocks import Remark, Remarks, TextTable
from foldwise.report.score_tables import columns, cut_short

LONGEST_MESSAGE = 1500
# These tell how the table was understood, or what the search left out, and cast no doubt on the numbers.
NOTICES = (
    "from_run",
    "count_target",
    "skewed_target",
    "few_values",
    "labels_merged",
    "positive_class",
    "split_kept",
    "metrics_differ",
    "budget_cut",
    "fit_failed",
    "not_converged",
    "grid_edge",
    "levels_pooled",
    "family_unavailable",
    "free_text",
    "later_dates",
    "not_monotone",
)
# Rows that are left out, or hold a new level, cast doubt only beyond this share.
SLIGHT_SHARE = 0.1
# What the test rows say against a model. The summary opens with these.
ALARMS = ("worse_than_trivial", "biased", "worse_than_validation")
# With one of these the model fails, or its scores mean nothing.
FATAL = (*ALARMS, "leak", "seen_rows", "reversed_score", "index_mismatch", "no_signal", "one_class", "labels_as_scores")
# The most harmful first: after those, the scores flatter the model; the data is wrong. The codes not listed come last.
GRAVE = (
    "worse_than_test",
    *FATAL,
    *("time_ignored", "group_overlap", "duplicate_rows", "ks_too_good", "score_shift"),
    *("missing_code", "extreme_value", "miscalibrated", "rare_class"),
)


def _harm(finding: Finding) -> int:
    order = (*GRAVE, None)
    return order.index(finding.code if finding.code in order and finding.status == "flagged" else None)


def alarms(result: Result) -> list[Finding]:
    """What the test rows say against the model, gravest first."""
    return [each for each in doubts(result) if each.code in ALARMS and each.status == "flagged"]


def is_unfit(result: Result) -> bool:
    """Whether something must be settled before the model is used."""
    return any(each.code in FATAL and each.status == "flagged" for each in result.findings)


def against_trivial(result: SelectResult, *, cut_off: bool = False) -> Finding | None:
    """How the model, or else its cut-off, fared beside the trivial predictor on the test rows."""
    made = [each for each in result.findings if each.code == "worse_than_trivial" and each.status != "error"]
    return next((each for each in made if ("cost" in each.evidence) == cut_off), None)


def loses_to_trivial(result: SelectResult) -> bool:
    return (finding := against_trivial(result)) is not None and finding.status == "flagged"


def _is_about_psi(result: Result, finding: Finding) -> bool:
    """A selection's remark on the PSI of its predictions, which the page makes beside that figure."""
    return (
        isinstance(result, SelectResult)
        and finding.subject == "prediction"
        and finding.code in ("small_sample", "empty_bin")
    )


def _share_concerned(result: Result, finding: Finding) -> float:
    """Of the rows or groups, for the findings that matter only if those are many."""
    match finding.code, finding.evidence:
        case ("unseen_level", {"rows": part, "total": whole}) | ("groups_skipped", {"skipped": part, "groups": whole}):
            return float(part / whole)
        case "unseen_level", {"columns": _}:  # Levels so rare that a fold's training rows lack them.
            return 0.0
        case "rows_dropped", {"count": part, "rows": whole}:
            return float(part / whole)
        case "rows_dropped", {"rows": part, "cause": _} if isinstance(result, SelectResult):
            return float(part / (part + result.rows.train + result.rows.test))
    return 1.0


def _is_notice(result: Result, finding: Finding) -> bool:
    is_slight = finding.code in NOTICES or _share_concerned(result, finding) <= SLIGHT_SHARE
    return finding.status == "flagged" and (is_slight or _is_about_thin_bins(result, finding))


def _is_about_thin_bins(result: Result, finding: Finding) -> bool:
    """A drift's remark on the few rows of a level, or on an empty bin of a column that is stable all the same."""
    if not isinstance(result, DriftResult) or finding.code not in ("empty_bin", "small_sample"):
        return False
    column = result.columns.get(str(finding.subject))
    return "levels" in finding.evidence or (column is not None and column.band == "stable")


def doubts(result: Result) -> list[Finding]:
    """The reasons for distrust, gravest first."""
    raised = [each for each in result.findings if each.status in ("flagged", "error")]
    return sorted(
        (each for each in raised if not _is_notice(result, each) and not _is_about_psi(result, each)), key=_harm
    )


def _tag(code: str) -> str:
    """The manual, which is in English, knows a finding by its code."""
    return code if language() == "en" else finding_name(code)


def _message(result: Result, finding: Finding) -> str:
    """A check on scores knows a candidate by its name in the JSON, which the reader's language may spell otherwise."""
    text, name = shown(finding.message), finding.subject
    if isinstance(result, SelectResult) and name == result.chosen.name:
        text = text.replace(f'"{quoted(name)}"', f'"{brief_name(result, result.chosen.name)}"')
    return short(text, LONGEST_MESSAGE)


def _joined(findings: Sequence[Finding]) -> list[Finding]:
    """Findings that differ only in the model or column that they name are told once."""
    alike: dict[tuple[str, str], list[Finding]] = {}
    for each in findings:
        nameless = shown(each.message).replace(f'"{each.subject}"', "")
        alike.setdefault((each.code, nameless), []).append(each)
    joined = []
    for first, *rest in alike.values():
        others = listing(quoted(each.subject) for each in rest if each.subject != first.subject)
        joined.append(
            replace(first, message=say("diagnosis.step.also", step=first.message, others=others)) if others else first
        )
    return joined


def _listed(result: Result, found: Sequence[Finding], most: int, overflow: str = "report.more_in_json") -> list[Remark]:
    findings = _joined(found)
    # Fifty of one kind must neither fill the list nor push the only one of another kind off its end.
    seen: Counter[str] = Counter()
    turns = []
    for finding in findings:
        seen[finding.code] += 1
        turns.append(seen[finding.code])
    kept = [at for at in sorted(sorted(range(len(turns)), key=turns.__getitem__)[:most]) if turns[at] <= most / 2]
    items = [Remark(_message(result, findings[at]), _tag(findings[at].code)) for at in kept]
    left = len(findings) - len(kept)
    return [*items, Remark(say(overflow, count=count(left)))] if left else items


def distrust(result: Result, most: int, overflow: str = "report.more_in_json") -> Remarks:
    """What was flagged, and the checks that broke. The sentence `overflow` counts those left out."""
    return Remarks(say("report.distrust.title"), _listed(result, doubts(result), most, overflow), "warn")


def further_distrust(result: Result, most: int) -> Remarks:
    """The same, for a summary that has opened with the alarms."""
    told = alarms(result)
    return distrust(replace(result, findings=[each for each in result.findings if each not in told]), most)


def notices(result: Result, most: int) -> Remarks:
    """What is worth knowing, but is no reason for distrust."""
    flagged = [each for each in result.findings if _is_notice(result, each)]
    return Remarks(say("report.notes"), _listed(result, flagged, most))


def _level_warnings(result: Result) -> list[Finding]:
    """Those that say no more than a warning over all rows are left out."""
    overall = {(each.code, each.subject) for each in result.findings if each.status == "flagged"}
    return [
        replace(each, message=say("report.reason", subjects=level_name(level.level), reason=each.message))
        for level in (result.by if isinstance(result, EvaluateResult) else ())
        for each in level.findings
        if each.status in ("flagged", "error") and (each.code, each.subject) not in overall
    ]


def at_levels(result: Result, most: int) -> Remarks:
    """What was flagged at a level of `--by`."""
    return Remarks(say("report.distrust.at_levels"), _listed(result, _level_warnings(result), most), "warn")


def tally(result: Result) -> str:
    """How many checks found something."""
    statuses = Counter(each.status for each in _joined(doubts(result)))
    local = len(_joined(_level_warnings(result)))
    overall = "some" if statuses["flagged"] else "none_overall" if local else "none"
    broke = say("report.distrust.broke", count=count(statuses["error"])) if statuses["error"] else None
    return sentences(
        say(f"report.distrust.{overall}", count=count(statuses["flagged"])),
        say("report.distrust.local", count=count(local)) if local else None,
        broke,
    )


def other_checks(result: Result, most: int) -> TextTable:
    """The checks that passed or did not apply."""
    quiet = [each for each in result.findings if each.status in ("passed", "not_applicable")]
    quiet = [each for each in quiet if each.code != "positive_class"]  # The first screen tells that.
    rows = [
        [heading(finding_name(each.code)), term("status", each.status), _message(result, each)] for each in quiet[:most]
    ]
    return TextTable(
        say("report.table.checks"),
        columns("check", "outcome", "detail"),
        "lll",
        rows,
        notes=cut_short(len(quiet), most),
    )
