"""What differs between two runs."""

from collections.abc import Iterator
from typing import Any

from foldwise.core.options.declaration import flag
from foldwise.core.options.select import SelectOptions
from foldwise.core.results.rounds import Change
from foldwise.core.results.selection import SelectResult
from foldwise.core.words import listing, quoted, say
from foldwise.core.words.names import model_label

# What these change is told as features and rows.
TOLD_OTHERWISE = ("data", "target", "split_from", "features", "drop")


def changes_between(first: SelectResult, second: SelectResult, shared: int, relabelled: int) -> list[Change]:
    """`shared` rows are in both runs, and `relabelled` of them have another target now."""
    of_data = [*_features(first, second), *_rows(first, second, shared, relabelled)]
    hashes = first.run.data_hash, second.run.data_hash
    if not of_data and hashes[0] != hashes[1]:
        of_data.append(Change("cells", None, *hashes, say("compare.change.cells")))
    changes = [*of_data, *_options(first.run.options, second.run.options)]
    if (before := first.chosen.name) != (after := second.chosen.name):
        changes.append(
            Change(
                "model",
                None,
                before,
                after,
                say("compare.change.model", before=model_label(before), after=model_label(after)),
            )
        )
    if (before := first.run.version) != (after := second.run.version):
        message = say("compare.change.version", before=before, after=after)
        changes.append(Change("version", None, before, after, message))
    return changes


def _features(first: SelectResult, second: SelectResult) -> Iterator[Change]:
    before, after = set(first.model.features), set(second.model.features)
    if added := [name for name in second.model.features if name not in before]:
        yield Change(
            "features_added", None, None, added, say("compare.change.added", names=listing(map(quoted, added)))
        )
    if removed := [name for name in first.model.features if name not in after]:
        message = say("compare.change.removed", names=listing(map(quoted, removed)))
        yield Change("features_removed", None, removed, None, message)


def _rows(first: SelectResult, second: SelectResult, shared: int, relabelled: int) -> Iterator[Change]:
    before, after = (result.rows.train + result.rows.test for result in (first, second))
    if after > shared:
        yield Change("rows_added", None, None, after - shared, say("compare.change.rows_added", rows=after - shared))
    if before > shared:
        yield Change("rows_removed", None, before - shared, None, say("compare.change.rows_gone", rows=before - shared))
    if relabelled:
        yield Change("targets", None, None, relabelled, say("compare.change.targets", rows=relabelled))


def _options(first: dict[str, Any], second: dict[str, Any]) -> Iterator[Change]:
    declared = SelectOptions.declared()
    for name in dict.fromkeys([*first, *second]):
        before, after = first.get(name), second.get(name)
        if name not in TOLD_OTHERWISE and _written(before) != _written(after):
            typed = declared[name].flag if name in declared else flag(name)
            how = "set" if before is None else "unset" if after is None else "option"
            message = say(f"compare.change.{how}", flag=typed, before=_written(before), after=_written(after))
            if isinstance(before if after is None else after, bool):
                message = say(
                    "compare.change.switched_off" if after is None else "compare.change.switched_on", flag=typed
                )
            yield Change("option", name, before, after, message)


def _written(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}={_written(item)}" for key, item in value.items())
    return ",".join(map(_written, value)) if isinstance(value, list) else str(value)
