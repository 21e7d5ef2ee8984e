"""A network as steps of a query: its inputs, and then each layer's sums and activations."""

from collections.abc import Iterator

import numpy as np

from foldwise.core.arrays import Floats
from foldwise.models.network.encoding import Encoding
from foldwise.models.network.predictor import Network
from foldwise.models.sql.features import Features
from foldwise.models.sql.links import exponential
from foldwise.models.sql.syntax import case, number, product, real, steps, total
from foldwise.models.sql.trees import day_slots
from foldwise.models.trees.derivations import DateParts

# Beyond this, the hyperbolic tangent is 1 or -1 to the last bit.
SATURATED = 20.0
# A level's values are cut from texts that list so many, since a branch for each would be too many to plan.
LISTED, CHARACTERS = 64, 24


def network_scores(network: Network, features: Features) -> list[str]:
    """The names of its scores, before the link."""
    query = features.query

    def sums(values: list[str], weights: Floats, biases: Floats) -> list[str]:
        terms = ([product(w, x) for w, x in zip(own, values, strict=True) if w] for own in weights.T.tolist())
        return [query.value(total(bias, own)) for bias, own in zip(biases, terms, strict=True)]

    found = sums([query.value(real(each)) for each in _inputs(network.encoding, features)], *network.layers[0])
    # The inputs of all a blend's networks would be too many columns for one step.
    query.wait_for(found[0])
    for layer in network.layers[1:]:
        decays = (exponential(f"(-2 * {z})", -2 * SATURATED, 2 * SATURATED) for z in found)
        found = sums([query.value(f"2 * {z} / (1 + {e})") for z, e in zip(found, decays, strict=True)], *layer)
    return found


def _inputs(encoding: Encoding, features: Features) -> Iterator[str]:
    readings: list[tuple[int, str]] = []
    for part in encoding.derived:
        if not isinstance(part, DateParts):
            raise features.free_text_refusal(part.column)
        readings += [(part.column, name) for name in part.parts]
    readings += [(column, "value") for column in range(len(features.schema.features))]
    for source, low, high, fill in zip(encoding.ramp_source, encoding.low, encoding.high, encoding.fill, strict=True):
        x = features.value(*readings[source])
        ends = [(f"{x} IS NULL", number(fill)), (f"{x} <= {number(low)}", "0"), (f"{x} >= {number(high)}", "1")]
        yield case(ends, f"({x} - {number(low)}) / {number(high - low)}")
    for source, level in zip(encoding.flag_source, encoding.flag_level, strict=True):
        column = readings[source][0]
        yield case(
            [(features.is_missing(column) if np.isnan(level) else f"{features.value(column)} = {level:.0f}", "1")], "0"
        )
    dates = {part.column: part for part in encoding.derived if isinstance(part, DateParts)}
    looked_up = []
    for source, table in zip(encoding.lookup_source, np.split(encoding.table, encoding.bounds[1:-1]), strict=False):
        (column, reading), slot = readings[source], features.value(*readings[source])
        if reading == "day":
            slot, codes = day_slots(slot, dates[column], features)
            table = table[np.nan_to_num(codes, nan=-2).astype(np.int64)]
        looked_up.append([_of_slot(slot, values) for values in table.T.tolist()])
    for of_each_lookup in zip(*looked_up, strict=True):
        yield from of_each_lookup


def _of_slot(slot: str, values: list[float]) -> str:
    def cut(start: int) -> str:
        listed = "".join(f"{value:{CHARACTERS}.16e}" for value in values[start : start + LISTED])
        return real(f"SUBSTR('{listed}', {CHARACTERS} * ({slot} - {start}) + 1, {CHARACTERS})")

    starts = range(0, len(values), LISTED)
    return steps(slot, [start - 1 for start in starts[1:]], [*map(cut, starts)])
