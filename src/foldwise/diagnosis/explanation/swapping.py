"""Predictions for rows in which some columns hold other rows' cells.

Cells are only ever moved, never made up. So a user's estimator gets its own types, and text stays text.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.core.arrays import Floats, Ints
from foldwise.core.threads import limit_cores, map_threads
from foldwise.data.dataset import Dataset, Inputs
from foldwise.data.user_frame import UserFrame
from foldwise.models.predictor import Predictor

# Swaps are predicted together up to so many cells, since each call has a cost of its own.
CELLS_AT_ONCE = 2**19


@dataclass(frozen=True)
class HeldOut:
    """A model, and rows of a data set that it was not fitted to."""

    predictor: Predictor
    rows: Ints


@dataclass(frozen=True)
class Swap:
    """`rows`, with the cells of `donors` in the `columns`."""

    rows: Ints
    donors: Ints
    columns: Sequence[str]


def predict_swaps(predictor: Predictor, data: Dataset, swaps: Sequence[Swap]) -> list[Floats]:
    """The predictions for each."""
    places = {feature.name: place for place, feature in enumerate(data.schema.features)}

    def predicted(batch: Sequence[Swap]) -> list[Floats]:
        rows, ends = np.concatenate([swap.rows for swap in batch]), np.cumsum([len(swap.rows) for swap in batch])
        X, sources = data.X[rows], dict[str, Ints]()
        for swap, end in zip(batch, ends, strict=True):
            span, moved = slice(end - len(swap.rows), end), [places[name] for name in swap.columns if name in places]
            X[span, moved] = data.X[swap.donors[:, None], moved]
            for name in swap.columns if data.frame is not None else ():
                sources.setdefault(name, rows.copy())[span] = swap.donors
        given = None if data.frame is None else _mixed(data.frame, rows, sources)
        return np.split(predictor.predict_inputs(Inputs(X, given)), ends[:-1])

    size = max(1, CELLS_AT_ONCE // (max(len(swap.rows) for swap in swaps) * max(len(places), 1)))
    # A user's estimator need not be safe on several threads.
    with limit_cores(None if data.frame is None else 1):
        answers = map_threads(predicted, [swaps[start : start + size] for start in range(0, len(swaps), size)])
    return [prediction for answer in answers for prediction in answer]


def _mixed(frame: UserFrame, rows: Ints, sources: dict[str, Ints]) -> UserFrame:
    """These `rows`, in which each column of `sources` has the cells of those rows."""
    whole, library = frame.take(rows).native(), frame.layout.library
    # Rows repeat here, and a step that joins on the index would multiply them.
    whole = whole.reset_index(drop=True) if library == "pandas" else whole
    for place, column in enumerate(frame.layout.columns):
        if column.name not in sources:
            continue
        donors = frame.rows[sources[column.name]]
        if library == "pandas":
            whole.isetitem(place, frame.whole.iloc[donors, place].set_axis(whole.index))
        elif library == "polars":
            whole = whole.with_columns(frame.whole.to_series(place).gather(donors))
        else:
            whole[:, place] = frame.whole[donors, place]
    return UserFrame(frame.layout, whole, np.arange(len(rows)))
