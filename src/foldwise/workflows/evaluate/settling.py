"""Once all rows are read: the task, the classes, the models, and the rows coded as the metrics take them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foldwise.core.arrays import Arrays, Ints
from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.tasks import Task
from foldwise.core.words import listing, say
from foldwise.core.words.names import MISSING_LEVEL
from foldwise.data.cells.columns import time_order
from foldwise.data.cells.labels import Labels, unite
from foldwise.data.cells.spelling import matching_names, quoted
from foldwise.data.files.paths import is_path
from foldwise.data.intake.class_order import in_order, places_in_order
from foldwise.data.keys import names_a_key
from foldwise.data.table import merged_finding
from foldwise.metrics.classes import Classes, binary_classes, check_predicted_labels, probability_classes
from foldwise.metrics.decisions import costs_of, grades_of
from foldwise.metrics.inference.rows import ModelColumns, Rows
from foldwise.metrics.sample import DEFAULT_THRESHOLD, Form, Sample
from foldwise.metrics.settings import WEIGHT_SCALES
from foldwise.workflows.evaluate.intake import Intake, too_many

# The cells of all confusion matrices of one result.
MOST_CONFUSION_CELLS = 20_000_000


@dataclass(frozen=True)
class SettledRows:
    """Checked rows and what they mean. The column `by` holds positions in `levels`."""

    rows: Rows
    task: Task
    classes: Classes
    models: list[ModelColumns]
    levels: list[str]
    findings: list[Finding]
    # The user's own value for each class, in the order of the codes.
    labels: list[Any]


def _no_rows(intake: Intake) -> InputError:
    if intake.weightless:
        return InputError(say("evaluate.no_weight"))
    columns = listing(quoted(name) for name, count in intake.missing.items() if count)
    return InputError(say("evaluate.no_complete_row", columns=columns))


def _labels(intake: Intake, findings: list[Finding]) -> dict[str, Labels]:
    found = {}
    for array, vocabulary in intake.vocabularies.items():
        found[array] = labels = vocabulary.labels()
        field = intake.judged[array]
        if len(labels.names) > vocabulary.most_labels:
            key = "evaluate.too_many_classes" if array == "y" else "evaluate.too_many_predicted"
            raise too_many(key, field, vocabulary, list(labels.names))
        if not labels.names:
            raise InputError(say("evaluate.no_complete_row", columns=listing([quoted(field.name)])))
        if labels.merged:
            findings.append(merged_finding(field.name, labels))
    return dict(zip(found, unite(*found.values()), strict=True)) if found else {}


def _classes(intake: Intake, labels: dict[str, Labels]) -> tuple[Classes, dict[str, tuple[str, ...]]]:
    """The classes, and each model's arrays. `labels` is brought up to date with any class that only a column has."""
    options, fields = intake.options, intake.fields
    models: dict[str, tuple[str, ...]] = {field.name: (array,) for array, field in intake.predictions.items()}
    if intake.regression:
        return Classes(), models
    if options.role == "proba":
        columns = len(models) if fields.by_position else list(models)
        typed = fields.shared["target"].array is not None or not is_path(options.data)
        labels["y"], class_of = probability_classes(columns, labels["y"], options.positive, typed=typed)
        if intake.bad_row:
            raise intake.bad_row
        models = {"proba": tuple(f"p{at}" for at in np.argsort(class_of))}
    elif options.role == "pred":
        for array, field in intake.predictions.items():
            check_predicted_labels(quoted(field.name), labels["y"], labels[array])
    names = labels["y"].names
    if options.classes:
        places, order = places_in_order(names, options.classes).tolist(), in_order(names, options.classes)
        if options.role == "proba":
            models = {"proba": tuple(models["proba"][at] for at in order)}
        # Predicted labels may lack a class by chance. Columns of probabilities say which classes there are.
        spelt = dict(enumerate(options.classes if options.role == "pred" else ())) | dict(
            zip(places, names, strict=True)
        )
        names = [spelt[place] for place in sorted(spelt)]
    if options.task is Task.MULTICLASS or (len(names) > 2 and options.task is None and options.role != "score"):
        return Classes(names), models
    if len(names) > 2 and options.role == "score" and options.group is not None and all(map(str.isdigit, names)):
        raise InputError(say("top_k.graded_target", column=quoted(intake.judged["y"].name)))
    classes = binary_classes(names, options.positive)
    if options.role == "proba":
        models = {"proba": (models["proba"][classes.codes.index(1)],)}
    return classes, models


def _reversed(intake: Intake) -> set[str]:
    """The arrays of the scores that `reversed` names."""
    arrays = {field.name: array for array, field in intake.predictions.items()}
    found = {name: matching_names(name, list(arrays)) for name in intake.options.reversed or ()}
    if unknown := [name for name, matches in found.items() if not matches]:
        raise InputError(say("traps.reversed_unknown", names=listing(map(quoted, unknown)), scores=listing(arrays)))
    return {arrays[name if name in arrays else matches[0]] for name, matches in found.items()}


def _settings(intake: Intake, task: Task, classes: Classes, array: str) -> Sample:
    options, none = intake.options, np.empty(0)
    form: Form = "scores" if array in intake.improbable else "probabilities"
    if options.role == "pred":
        form = "values" if not task.has_classes else "labels"
    elif not task.has_classes:
        form = "scores"
    default = math.nan if form == "scores" else DEFAULT_THRESHOLD
    return Sample(
        task,
        none,
        none,
        group=None if options.group is None else np.empty(0, np.int64),
        group_weight=none if "group_weight" in intake.fields.shared else options.group_weight or "rows",
        threshold=default if options.threshold is None else options.threshold,
        beta=options.beta or 1.0,
        n_features=options.n_features,
        lower_is_positive=options.lower_is_positive or array in _reversed(intake),
        grades=grades_of(classes.by_code, options.classes),
        costs=costs_of(classes.by_code, options.cost),
        form=form,
        n_classes=len(classes.names) or None,
    )


def _levels(intake: Intake, findings: list[Finding]) -> tuple[list[str], Ints]:
    """The levels of `by`, and the level of each provisional number. The last entry serves -1, a missing cell."""
    by, group = intake.fields.shared["by"], intake.fields.shared.get("group")
    is_key = names_a_key(by.name) or (group is not None and bool(matching_names(by.name, [group.name])))
    levels = intake.levels.labels(as_typed=is_key)
    findings += [merged_finding(by.name, levels)] if levels.merged else []
    if len(levels.names) > intake.levels.most_labels:
        raise too_many("evaluate.too_many_levels", by, intake.levels, list(levels.names))
    order = time_order(levels.names)
    places = np.append(np.argsort(order), len(order)).astype(np.int16)
    return [*(levels.names[at] for at in order), MISSING_LEVEL], places[np.append(levels.codes, -1)]


def _recoded(intake: Intake, raw: Rows, tables: dict[str, Ints], binary: bool) -> Iterable[Arrays]:
    """The rows with their final codes, less those whose label has turned out to be a word for missing."""
    for part in raw.parts():
        arrays = part.columns | {array: table.take(part.columns[array]) for array, table in tables.items()}
        missing = {array: arrays[array] < 0 for array in intake.vocabularies if (tables[array] < 0).any()}
        if missing:
            intake.missing.update({intake.judged[array].name: int(rows.sum()) for array, rows in missing.items()})
            kept = ~np.any(list(missing.values()), axis=0)
            intake.dropped += int(np.count_nonzero(~kept))
            arrays = {array: values[kept] for array, values in arrays.items()}
        intake.watch_scores(arrays)
        yield (arrays | {"y": arrays["y"] == 1}) if binary else arrays
    raw.discard()


def _intake_findings(intake: Intake) -> Iterable[Finding]:
    if intake.dropped:
        missing = {name: count for name, count in intake.missing.items() if count}
        message = say("evaluate.rows_dropped", count=intake.dropped, rows=intake.rows, columns=listing(missing))
        evidence = {"count": intake.dropped, "rows": intake.rows, "columns": missing}
        yield Finding("rows_dropped", "flagged", None, message, evidence)
    for code, role, count in (("zero_weight", "weight", intake.weightless), ("no_group", "group", intake.groupless)):
        if count:
            name = intake.fields.shared[role].name
            yield Finding(code, "flagged", name, say(f"evaluate.{code}", count=count, column=name), {"count": count})
    values, name = intake.target_values, intake.judged["y"].name
    unasked = intake.options.task is None and not intake.options.metrics and not intake.ranks_lists
    if intake.regression and unasked and values and all(value.is_integer() for value in values):
        message = say("evaluate.few_values", column=name, count=len(values))
        yield Finding("few_values", "flagged", name, message, {"values": sorted(values)})


def _own_labels(classes: Classes, values: dict[str, Any], untyped: bool) -> list[Any]:
    """A file's whole numbers are numbers, as in `select`. A class that no row has is given the others' type."""
    names = classes.by_code
    kinds = {type(value) for value in values.values()}
    if kinds == {str} and not untyped:
        return names
    if len(kinds) == 1 and str not in kinds and values.keys() >= set(names):
        return [values[name] for name in names]
    if bool in kinds:
        return [name.lower() in ("true", "1") for name in names]
    whole = pl.Series(names, dtype=pl.String).cast(pl.Int64, strict=False)
    return whole.to_list() if whole.cast(pl.String).to_list() == names else names


def settle(intake: Intake, raw: Rows, collect: Callable[[Iterable[Arrays]], Rows]) -> SettledRows:
    """Make sense of the rows that `intake` has read into `raw`."""
    if not len(raw):
        raise _no_rows(intake)
    if intake.heaviest and not WEIGHT_SCALES[0] < intake.heaviest < WEIGHT_SCALES[1]:
        raise InputError(say("evaluate.weight_scale", heaviest=intake.heaviest, limits=WEIGHT_SCALES))
    findings = list(intake.noticed)
    labels = _labels(intake, findings)
    classes, columns = _classes(intake, labels)
    task = Task.REGRESSION if intake.regression else Task.MULTICLASS if classes.positive is None else Task.BINARY
    intake.options.check_against(task)

    code_of = dict(zip(classes.names, classes.codes, strict=True))
    tables: dict[str, Ints] = {
        array: np.array([*(code_of[name] for name in held.names), -1], np.int16)[held.codes]
        for array, held in labels.items()
    }
    levels: list[str] = []
    if "by" in intake.fields.shared:
        levels, tables["by"] = _levels(intake, findings)
    if (cells := len(classes.names) ** 2 * max(len(levels), 1) * len(columns)) > MOST_CONFUSION_CELLS:
        raise InputError(say("evaluate.too_many_cells", cells=cells, limit=MOST_CONFUSION_CELLS))
    rows = collect(_recoded(intake, raw, tables, task.has_positive)) if tables else raw
    if not len(rows):
        raise _no_rows(intake)
    models = [ModelColumns(name, own, _settings(intake, task, classes, own[0])) for name, own in columns.items()]
    values = dict(zip(labels["y"].names, labels["y"].values, strict=True)) if labels else {}
    own = _own_labels(classes, values, intake.untyped_target)
    return SettledRows(rows, task, classes, models, levels, [*findings, *_intake_findings(intake)], own)
