"""One row as a dict through the default model, against LightGBM's own on a one-row pandas frame."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import foldwise as fw
from benchmarks.harness import Figure

CREDIT = Path(__file__).parents[1] / "examples" / "credit.csv"
CALLS, ORDERS = 200, 3000
AGREEMENT = 1e-12

# What is called, and the rows that it is given in turn.
Calls = tuple[Callable[[Any], Any], Sequence[Any]]


def orders() -> pd.DataFrame:
    """A date, twelve words of free text, two numbers and a category, all of which matter."""
    rng = np.random.default_rng(0)
    vocabulary = np.array(["w" + "".join(letters) for letters in product("abcdefghijklmnopqrst", repeat=2)])
    words, day = rng.integers(0, len(vocabulary), (ORDERS, 12)), rng.integers(0, 700, ORDERS)
    amount, items, shop = rng.lognormal(4, 1, ORDERS), rng.integers(1, 9, ORDERS), rng.integers(0, 12, ORDERS)
    score = 0.8 * (words < 30).sum(axis=1) + (day % 7 > 4) * np.log(amount) / 2 + np.sin(shop) * (items > 4) - 1.5
    columns = {
        "placed": (np.datetime64("2023-01-01") + day).astype(str),
        "note": list(map(" ".join, vocabulary[words])),
    }
    columns |= {"amount": amount, "items": items, "shop": [f"s{number}" for number in shop]}
    return pd.DataFrame(columns | {"returned": score > rng.logistic(size=ORDERS)})


def milliseconds(*sides: Calls) -> list[float]:
    """Each side's median CPU time for a call. The sides take turns, so that a busy moment falls on all alike."""
    times = np.empty((len(sides), CALLS))
    for first, (side, (work, rows)) in product(range(0, CALLS, 10), enumerate(sides)):
        for call in range(first, first + 10):
            start = time.process_time()
            work(rows[call])
            times[side, call] = time.process_time() - start
    return [1e3 * float(each) for each in np.median(times, axis=1)]


def peer(table: pd.DataFrame, y: Any, *steps: Any) -> Calls:
    """LightGBM's default 100 trees on one thread, which is its quickest for one row. The frames are made beforehand."""
    model = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1)
    fitted = (make_pipeline(*steps, model) if steps else model).fit(table, y)
    return fitted.predict_proba, [table.iloc[[row]] for row in range(CALLS)]


def against(name: str, ours: Calls, their_name: str, theirs: Calls, has_target: bool = True) -> Figure:
    own, other = milliseconds(ours, theirs)
    measured = f"{other / own:.1f} x {their_name} ({own:.2f} ms against {other:.2f} ms)"
    return Figure(name, measured, "1 x", own <= other) if has_target else Figure(name, measured)


def agreement(model: Any, table: pd.DataFrame, rows: Sequence[Any]) -> Figure:
    gap = np.abs(np.vstack([model.predict_proba(row) for row in rows]) - model.predict_proba(table.head(CALLS))).max()
    return Figure("largest difference from the batch", f"{gap:.1e}", f"{AGREEMENT:g}", gap <= AGREEMENT)


def credit_figures() -> Iterator[Figure]:
    study, table = fw.select(CREDIT, "Status", diagnose=False), pd.read_csv(CREDIT)
    y, model, name = table.pop("Status"), study.model, f"credit, {study.chosen.family}"
    rows, categories = table.head(CALLS).to_dict("records"), table.select_dtypes(exclude="number").columns
    typed = table.astype(dict.fromkeys(categories, "category"))
    usual, coded = peer(typed, y), peer(typed.assign(**{each: typed[each].cat.codes for each in categories}), y)
    yield against(name, (model.predict_proba, rows), "LightGBM", usual)
    yield against(name, (model.predict_proba, rows), "LightGBM given numbers alone", coded)
    yield agreement(model, table, rows)
    new = [row | {"Job": f"job {number}"} for number, row in enumerate(rows)]
    yield against(f"{name}, a new level in each call", (model.predict_proba, new), "LightGBM", usual, False)
    (reasons,) = milliseconds((lambda row: study.predict(row, reasons=3), rows))
    yield Figure(f"{name}, study.predict with three reasons", f"{reasons:.1f} ms")


def order_figures() -> Iterator[Figure]:
    study = fw.select(table := orders(), "returned", diagnose=False)
    y, rows = table.pop("returned"), table.head(CALLS).to_dict("records")
    coded = table.assign(placed=table["placed"].rank(), shop=table["shop"].rank())
    words = make_column_transformer((TfidfVectorizer(), "note"), remainder="passthrough")
    name, ours = f"dates and text, {study.chosen.family}", (study.model.predict_proba, rows)
    yield against(name, ours, "TF-IDF and LightGBM", peer(coded, y, words))
    yield agreement(study.model, table, rows)


def run() -> Iterator[Figure]:
    with warnings.catch_warnings(action="ignore"):
        figures = [*credit_figures(), *order_figures()]
    yield from figures
