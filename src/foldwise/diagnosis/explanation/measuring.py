"""Importance and effects within an allowance of time. The plan rests on cost formulas, never on the clock."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from foldwise.core.results.explanation import Explanation, Importance, JointImportance
from foldwise.core.words import say
from foldwise.diagnosis.explanation.effects import MOST_EFFECTS, MOST_POINTS, effects_of
from foldwise.diagnosis.explanation.shuffles import BLOCKS, Judging, Shuffles
from foldwise.diagnosis.explanation.stand_ins import stand_in_sets
from foldwise.models.costs import seconds_a_row
from foldwise.models.user.feeds import layouts_in

# Shuffled rows for one column: no more than the first, and no fewer than the second or, in a first look, the third.
MOST_ROWS, LEAST_ROWS, GLANCE_ROWS = 30_000, 1_500, 100
MOST_SHUFFLES = 8
# A metric that is no mean over rows is computed many times for each shuffle.
MOST_BLOCK_SHUFFLES = 2
LEADING_COLUMNS = 15
LEAST_COLUMNS = 100
# Parts of the allowance. The leading columns get the rest.
GLANCE_PART, EFFECTS_PART = 0.4, 0.15
EFFECT_ROWS = (100, 500)
# Copying a cell, and scoring a row.
CELL_SECONDS, SCORING_SECONDS = 3e-9, 1e-7


def explain(judging: Judging, classes: Sequence[str], seconds: float, seed: int) -> Explanation:
    """`classes` are the labels in the order of the target's codes."""
    data, metric, random = judging.data, judging.scorer.metric, np.random.default_rng([seed, 17])
    scoring = SCORING_SECONDS * max(data.n_classes - 1, 1) * (1 if metric.rows else BLOCKS)
    affordable = seconds / (seconds_a_row(judging.parts[0].predictor) + CELL_SECONDS * data.X.shape[1] + scoring)
    columns, notes = _columns(judging), list[str]()

    found: dict[str, JointImportance] = {}
    leading, left = columns, (1 - EFFECTS_PART) * affordable
    if len(columns) > LEADING_COLUMNS and left < 2 * LEAST_ROWS * len(columns):
        found, leading, glanced = _glance(judging, columns, GLANCE_PART * affordable, random)
        left -= GLANCE_PART * affordable
        if glanced < len(judging.rows):
            notes.append(say("explanation.note.glanced", columns=len(leading), rows=glanced))
    shuffles = _planned(judging, max(left / (len(leading) + 1), LEAST_ROWS), random)
    found |= zip(leading, shuffles.rises([[name] for name in leading])[0], strict=True)
    ranked = sorted(columns, key=lambda name: _rank(found.get(name)))

    sets = stand_in_sets(data, [name for name in ranked if name in found], random)
    # Columns that the model does not use at all are no news, alike or not.
    together = [each for each in shuffles.rises(sets)[0] if each.value or each.high]
    partners = {name: each.columns for each in together for name in each.columns}
    undefined = metric.reason(shuffles.sample) if len(data) > 1 else say("explanation.reason.one_row")
    importance = [_importance(name, found.get(name), partners.get(name, []), undefined) for name in ranked]

    shown = [each.column for each in importance if each.low > 0] or [ranked[0]]
    rows = int(np.clip(EFFECTS_PART * affordable / (min(len(shown), MOST_EFFECTS) * MOST_POINTS), *EFFECT_ROWS))
    effects = effects_of(data, shuffles.typical(rows), shown, classes)
    if len(found) < len(columns):
        notes.append(say("explanation.note.unmeasured", columns=len(found), total=len(columns)))
    together.sort(key=_rank)
    return Explanation(metric.name, len(shuffles.sample), importance, together, effects, _scale(judging), notes)


def _columns(judging: Judging) -> list[str]:
    """The features, and any other column that a user's estimator reads. An exposure is given, not learnt."""
    schema = judging.data.schema
    read = [column.name for layout in layouts_in(judging.parts[0].predictor) for column in layout.columns]
    names = dict.fromkeys([*(feature.name for feature in schema.features), *read])
    return [name for name in names if name != schema.exposure]


def _planned(judging: Judging, rows: float, random: np.random.Generator) -> Shuffles:
    """More rows are worth more than more shuffles of the same ones."""
    rows = min(rows, MOST_ROWS)
    most = MOST_SHUFFLES if judging.scorer.metric.rows else MOST_BLOCK_SHUFFLES
    return judging.shuffles(int(rows), int(np.clip(rows // len(judging.rows), 1, most)), random)


def _glance(
    judging: Judging, columns: list[str], affordable: float, random: np.random.Generator
) -> tuple[dict[str, JointImportance], list[str], int]:
    """Every column on few rows, the leading ones, and the number of rows. Of too many, whole blocks are set aside.

    Columns lead by how far they move the predictions. Picking them by the loss would flatter those that were lucky.
    """
    most = max(LEAST_COLUMNS, int(affordable / GLANCE_ROWS))
    shuffles = _planned(judging, max(affordable / len(columns), GLANCE_ROWS), random)
    while len(columns) > most:
        blocks = [columns[start :: min(len(columns), most)] for start in range(min(len(columns), most))]
        order = np.argsort(-shuffles.rises(blocks)[1], kind="stable")
        columns = [name for at in order for name in blocks[at]][: max(most, len(columns) // 4)]
    rises, moved = shuffles.rises([[name] for name in columns])
    leading = [columns[at] for at in np.argsort(-moved, kind="stable")[:LEADING_COLUMNS]]
    return dict(zip(columns, rises, strict=True)), leading, len(shuffles.sample)


def _rank(rise: JointImportance | None) -> float:
    return math.inf if rise is None or math.isnan(rise.value) else -rise.value


def _importance(name: str, rise: JointImportance | None, partners: list[str], undefined: str) -> Importance:
    if rise is None:
        return Importance(name, math.nan, reason=say("explanation.reason.unmeasured"))
    found = Importance(name, rise.value, rise.low, rise.high, [other for other in partners if other != name])
    if math.isnan(rise.low):
        return replace(found, reason=undefined if math.isnan(rise.value) else say("explanation.reason.no_interval"))
    return found


def _scale(judging: Judging) -> Literal["value", "probability", "margin", "decision"]:
    task, gives = judging.data.task, judging.parts[0].predictor.gives
    if not task.has_classes:
        return "value"
    if gives == "margins":
        return "margin"
    return "probability" if gives == "estimates" else "decision"
